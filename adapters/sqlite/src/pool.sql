-- Version 2 is version 1 and this table, which a file gets with its pool of worker ids.

CREATE TABLE pool (
    name  TEXT NOT NULL PRIMARY KEY, -- the empty name has the sum of the other rows' checksums
    value TEXT,
    crc   INTEGER
) WITHOUT ROWID;
