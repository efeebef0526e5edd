-- Tallymark's tables, format 1. Run this once, in one transaction. Change the rows only through Tallymark.
-- Times are Unix milliseconds.

DO $$ BEGIN
  IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
    RAISE 'Tallymark needs a database whose encoding is UTF8' USING ERRCODE = 'invalid_parameter_value';
  END IF;
  -- CREATE SCHEMA IF NOT EXISTS would need the right to create schemas even if it exists.
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '@name@') THEN
    CREATE SCHEMA @schema@;
  END IF;
END $$;

-- One row. Every writer has a shared lock on this table, and whoever changes the row an exclusive one.
CREATE TABLE @schema@.store (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  identity uuid NOT NULL DEFAULT gen_random_uuid(),
  format integer NOT NULL,
  status text NOT NULL DEFAULT '',
  is_suspended boolean NOT NULL DEFAULT false,
  retention_ms bigint,
  journal_keep text NOT NULL DEFAULT 'default',
  -- An entry is kept if it is among this many of the latest, or younger than this.
  journal_keep_entries bigint NOT NULL DEFAULT 1000000,
  journal_keep_ms bigint NOT NULL DEFAULT 3600000
);
INSERT INTO @schema@.store (format) VALUES (1);

CREATE TABLE @schema@.counters (
  name text COLLATE "C" PRIMARY KEY,
  value bigint NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE @schema@.stocks (
  name text COLLATE "C" PRIMARY KEY,
  available bigint NOT NULL,
  reserved bigint NOT NULL,
  completed bigint NOT NULL,
  -- The part of `reserved` that is in holds.
  held bigint NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE @schema@.holds (
  name text COLLATE "C" PRIMARY KEY,
  state text NOT NULL,
  -- When an open hold expires, or an ended one is dropped.
  due_ms bigint,
  revision bigint NOT NULL,
  stocks text[] COLLATE "C" NOT NULL,
  units bigint[] NOT NULL,
  completed bigint[] NOT NULL,
  created_ms bigint,
  ended_ms bigint,
  -- Digests, by which a late repeat of its creation or completion is known.
  first_items bigint,
  last_items bigint,
  note text
);
CREATE INDEX holds_expiring ON @schema@.holds (due_ms, name) WHERE state = 'open' AND due_ms IS NOT NULL;
CREATE INDEX holds_ended ON @schema@.holds (due_ms) WHERE state <> 'open';

-- The open holds that have a time to live, under each stock of which they hold units.
CREATE TABLE @schema@.hold_expiries (
  stock text COLLATE "C",
  due_ms bigint,
  hold text COLLATE "C",
  units bigint NOT NULL,
  PRIMARY KEY (stock, due_ms, hold)
);

CREATE TABLE @schema@.request_keys (
  name text COLLATE "C" PRIMARY KEY,
  fingerprint bigint NOT NULL,
  kept_until_ms bigint NOT NULL,
  outcomes text NOT NULL
);
CREATE INDEX request_keys_kept ON @schema@.request_keys (kept_until_ms);

-- The books of the devices that sell offline, with their secrets. No call in a caller's transaction reads it.
CREATE TABLE @schema@.devices (
  name text COLLATE "C" PRIMARY KEY,
  body text NOT NULL
) WITH (fillfactor = 70);

-- Entries wait here, since transactions commit out of order. Those of one name have rising ids.
CREATE TABLE @schema@.journal_inbox (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  time_ms bigint NOT NULL,
  entries integer NOT NULL,
  names text[] COLLATE "C" NOT NULL,
  lines text NOT NULL
) WITH (toast_tuple_target = 8160);

-- Blocks of numbered entries, each under the position of its first.
CREATE TABLE @schema@.journal (
  position bigint PRIMARY KEY,
  entries integer NOT NULL,
  tag bigint NOT NULL,
  time_ms bigint NOT NULL,
  lines text NOT NULL
) WITH (toast_tuple_target = 8160);

CREATE TABLE @schema@.journal_names (
  name text COLLATE "C",
  position bigint,
  PRIMARY KEY (name, position)
);
CREATE INDEX journal_names_position ON @schema@.journal_names (position);

-- One row, locked by whoever numbers entries or drops old rows.
CREATE TABLE @schema@.upkeep (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  journal_start bigint NOT NULL,
  journal_start_tag bigint NOT NULL,
  journal_end bigint NOT NULL,
  journal_end_tag bigint NOT NULL,
  -- Proofs of earlier days have been dropped.
  proofs_from_day integer NOT NULL
);
INSERT INTO @schema@.upkeep
SELECT true, 0, tag, 0, tag, 0 FROM (SELECT ('x' || left(gen_random_uuid()::text, 8))::bit(32)::bigint) AS drawn (tag);

-- A writer asks for upkeep by adding a row, which is removed again as it commits.
CREATE TABLE @schema@.upkeep_requests (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  most_rows integer NOT NULL
);

-- Each connection of a handle counts its commits in a row of its own.
CREATE TABLE @schema@.proofs (
  day integer,
  id bigint,
  last_commit bigint NOT NULL,
  -- No commit with this number, or a lower one, can be made any more.
  fence bigint NOT NULL DEFAULT 0,
  -- What `count_up` last gave, in case its reply is lost.
  last_value bigint,
  PRIMARY KEY (day, id)
) WITH (fillfactor = 50);

-- The fields of the pool of worker ids. Its writers lock the row with no name.
CREATE TABLE @schema@.pool (
  name text COLLATE "C" PRIMARY KEY,
  value text NOT NULL
) WITH (fillfactor = 70);
INSERT INTO @schema@.pool VALUES ('', '');
