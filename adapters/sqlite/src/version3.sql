-- Version 3 is version 2 and these tables. Its pool is of format 2.

CREATE TABLE settings (
    id   INTEGER PRIMARY KEY, -- 1
    text TEXT,                -- the retention in milliseconds or `-`, space, what the journal keeps
    crc  INTEGER
);

-- Each row has up to 64 entries of one commit. The last row has none, and marks the end.
CREATE TABLE journal (
    id    INTEGER PRIMARY KEY, -- the position of its first entry
    count INTEGER,
    tag   INTEGER,
    body  TEXT,                -- a line for each entry
    crc   INTEGER
);

-- Where in a stretch of the journal the names of one bucket are.
CREATE TABLE journal_names (
    id    INTEGER PRIMARY KEY, -- the bucket times 2^54, plus the stretch's first position
    count INTEGER,             -- the stretch's length
    tag   INTEGER,             -- 0
    body  BLOB,
    crc   INTEGER
);

-- The open holds under each of their stocks, in lists ordered by time and key.
CREATE TABLE stock_holds (
    stock     TEXT NOT NULL ON CONFLICT FAIL,
    due       INTEGER NOT NULL ON CONFLICT FAIL, -- of the list's first hold; 2^63 - 1 for never
    name      TEXT NOT NULL ON CONFLICT FAIL,    -- the key of the list's first hold
    last_due  INTEGER,
    units     INTEGER, -- the sum of the list's
    holds_crc INTEGER,
    crc       INTEGER, -- of the columns above, so that units are summed without reading the lists
    holds     TEXT,    -- a line each: milliseconds after `due`, space, held units, space, key
    PRIMARY KEY (stock, due, name) ON CONFLICT REPLACE
) WITHOUT ROWID;

-- The books of the devices that stock is lent to, or what a gateway has borrowed. It has secrets.
CREATE TABLE devices (
    name TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    text TEXT,
    crc  INTEGER
) WITHOUT ROWID;
