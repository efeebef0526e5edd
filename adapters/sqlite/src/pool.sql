-- Version 2 is version 1 and this table, which a file gets with its pool of worker ids.
-- Version 3 has the same tables, and its pool is of format 2.

CREATE TABLE pool (
    name  TEXT NOT NULL PRIMARY KEY, -- the empty name has the sum of the other rows' checksums
    value TEXT,
    crc   INTEGER
) WITHOUT ROWID;
