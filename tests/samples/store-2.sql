-- A store of schema version 2. It stands for what users have, so it never changes.
PRAGMA application_id = 1416458859;
PRAGMA user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE counters (
    name  TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    value INTEGER,
    link  INTEGER, -- the CRC-32 of the next name, or -1; the first row has the empty name
    crc   INTEGER
) WITHOUT ROWID;
INSERT INTO counters VALUES('',0,-1,-1461892320);
CREATE TABLE stocks (
    name      TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    available INTEGER,
    reserved  INTEGER,
    completed INTEGER,
    held      INTEGER, -- those of the reserved units that are in open holds
    link      INTEGER,
    crc       INTEGER
) WITHOUT ROWID;
INSERT INTO stocks VALUES('',0,0,0,0,-1,-1383449148);
CREATE TABLE holds (
    name  TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    state INTEGER, -- 0 open, 1 completed, 2 released, 3 expired
    due   INTEGER, -- when it expires if open, or is dropped if ended; -1 for never
    items TEXT,    -- a line each: units, space, completed units, space, the stock's name
    crc   INTEGER
) WITHOUT ROWID;
CREATE TABLE request_keys (
    name        TEXT NOT NULL ON CONFLICT FAIL PRIMARY KEY ON CONFLICT REPLACE,
    fingerprint INTEGER,
    due         INTEGER, -- when it is dropped
    outcome     TEXT,    -- a counter's value; units moved and a stock's figures; or empty
    crc         INTEGER
) WITHOUT ROWID;
CREATE TABLE pool (
    name  TEXT NOT NULL PRIMARY KEY, -- the empty name has the sum of the other rows' checksums
    value TEXT,
    crc   INTEGER
) WITHOUT ROWID;
INSERT INTO pool VALUES('','-4381453044',-1571386217);
INSERT INTO pool VALUES('cursor','201',-499841046);
INSERT INTO pool VALUES('first','200',-1354937892);
INSERT INTO pool VALUES('format','1',-1787913600);
INSERT INTO pool VALUES('identity','11247608914134518798',-718992662);
INSERT INTO pool VALUES('last','299',1049869448);
INSERT INTO pool VALUES('last_allocated','50',1892088094);
INSERT INTO pool VALUES('layout','idworker',-46420959);
INSERT INTO pool VALUES('lease_ms','30000',-1852577873);
INSERT INTO pool VALUES('not_before','1711810314223',-130378502);
INSERT INTO pool VALUES('o1','0 -	host 1697000000000 10.0.0.7.app	host 1697000000001 10.0.0.8.two words',-1284363993);
INSERT INTO pool VALUES('o2','1696000000000 -	device 1697000000002 AA:01',371358576);
INSERT INTO pool VALUES('o200','0 -	host 1697000000000 10.0.0.7.app',-186494346);
INSERT INTO pool VALUES('o3','0 retired',-1866829987);
INSERT INTO pool VALUES('o4','0 -',1446634800);
INSERT INTO pool VALUES('permanent_first','1',679754542);
INSERT INTO pool VALUES('permanent_last','99',1334876947);
INSERT INTO pool VALUES('revision','3',-9608427);
INSERT INTO pool VALUES('sid_offset','+08:00',-885491294);
INSERT INTO pool VALUES('used','1',-1865863038);
INSERT INTO pool VALUES('w201','- 1711810314234 1711810314234 0',-988670603);
INSERT INTO pool VALUES('x200','owned',991242156);
INSERT INTO pool VALUES('x4','1',1331106615);
CREATE INDEX open_holds ON holds (due) WHERE state = 0 AND due >= 0;
CREATE INDEX ended_holds ON holds (due) WHERE state > 0;
CREATE INDEX request_keys_by_due ON request_keys (due);
COMMIT;
