-- Version 1. Times are Unix milliseconds. docs/formats.md says what each `crc` covers.
--
-- No constraint may ABORT, as STRICT and a plain NOT NULL do: SQLite would copy pages to be able to
-- undo each statement. The checksums find a wrong type.

CREATE TABLE counters (
    name  TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    value INTEGER,
    link  INTEGER, -- the CRC-32 of the next name, or -1; the first row has the empty name
    crc   INTEGER
) WITHOUT ROWID;

CREATE TABLE stocks (
    name      TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    available INTEGER,
    reserved  INTEGER,
    completed INTEGER,
    held      INTEGER, -- those of the reserved units that are in open holds
    link      INTEGER,
    crc       INTEGER
) WITHOUT ROWID;

CREATE TABLE holds (
    name  TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    state INTEGER, -- 0 open, 1 completed, 2 released, 3 expired
    due   INTEGER, -- when it expires if open, or is dropped if ended; -1 for never
    items TEXT,    -- a line each: units, space, completed units, space, the stock's name
    crc   INTEGER
) WITHOUT ROWID;

CREATE INDEX open_holds ON holds (due) WHERE state = 0 AND due >= 0;
CREATE INDEX ended_holds ON holds (due) WHERE state > 0;

CREATE TABLE request_keys (
    name        TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    fingerprint INTEGER,
    due         INTEGER, -- when it is dropped
    outcome     TEXT,    -- a counter's value; units moved and a stock's figures; or empty
    crc         INTEGER
) WITHOUT ROWID;

CREATE INDEX request_keys_by_due ON request_keys (due);
