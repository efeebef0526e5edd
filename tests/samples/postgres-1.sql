SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA tallymark;
CREATE FUNCTION tallymark.await_row(table_name text, row_name text) RETURNS text
    LANGUAGE plpgsql
    AS $_$
DECLARE
  locked bigint;
BEGIN
  IF table_name = 'store' THEN
    LOCK TABLE "tallymark".store IN ROW SHARE MODE;
    RETURN NULL;
  END IF;
  EXECUTE format('SELECT FROM "tallymark".%I WHERE name = $1 FOR UPDATE', table_name) USING row_name;
  GET DIAGNOSTICS locked = ROW_COUNT;
  IF locked = 0 THEN
    -- Only an insert waits for another's insert. It is undone at once.
    BEGIN
      EXECUTE format('INSERT INTO "tallymark".%I VALUES ($1, %s) ON CONFLICT DO NOTHING', table_name,
        CASE table_name
          WHEN 'counters' THEN '0'
          WHEN 'stocks' THEN '0, 0, 0, 0'
          WHEN 'holds' THEN $v$'released', 0, 0, '{}', '{}', '{}'$v$
          WHEN 'devices' THEN $v$''$v$
          ELSE $v$0, 0, ''$v$
        END) USING row_name;
      RAISE 'undo';
    EXCEPTION WHEN raise_exception THEN NULL;
    END;
  END IF;
  RETURN NULL;
END $_$;
CREATE FUNCTION tallymark.count_up(counter text, times integer, last_status text, proof_day integer, proof_id bigint, commit_number bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
  has_journal boolean;
  taken bigint;
  now_ms bigint;
BEGIN
  LOCK TABLE "tallymark".store IN ROW SHARE MODE NOWAIT;
  SELECT journal_keep <> 'off' INTO has_journal FROM "tallymark".store
  WHERE format = 1 AND status = last_status AND current_setting('transaction_isolation') = 'read committed'
    AND current_setting('synchronous_commit') IN ('on', 'remote_apply')
    AND current_setting('client_min_messages') <> 'error';
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  UPDATE "tallymark".counters SET value = value + times
  WHERE ctid = (SELECT ctid FROM "tallymark".counters WHERE name = counter FOR UPDATE SKIP LOCKED)
    AND value <= 9223372036854775807 - times RETURNING value, "tallymark".now_ms() INTO taken, now_ms;
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  UPDATE "tallymark".proofs SET last_commit = commit_number, last_value = taken
  WHERE day = proof_day AND id = proof_id AND last_commit = commit_number - 1 AND fence < commit_number;
  IF NOT FOUND THEN
    RAISE 'this connection''s last commit is missing' USING ERRCODE = 'serialization_failure';
  ELSIF has_journal AND times = 1 THEN
    INSERT INTO "tallymark".journal_inbox (time_ms, entries, names, lines)
    VALUES (now_ms, 1, ARRAY[counter], "tallymark".entry_of_next(now_ms, counter, taken));
  ELSIF has_journal THEN
    INSERT INTO "tallymark".journal_inbox (time_ms, entries, names, lines)
    SELECT now_ms, times, ARRAY[counter], string_agg("tallymark".entry_of_next(now_ms, counter, value), '' ORDER BY value)
    FROM generate_series(taken - times + 1, taken) value;
  END IF;
  IF random() * 2048 < 2 THEN
    PERFORM "tallymark".request_upkeep(8192);
  END IF;
  RETURN taken;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE tallymark.store (
    only_row boolean DEFAULT true NOT NULL,
    identity uuid DEFAULT gen_random_uuid() NOT NULL,
    format integer NOT NULL,
    status text DEFAULT ''::text NOT NULL,
    is_suspended boolean DEFAULT false NOT NULL,
    retention_ms bigint,
    journal_keep text DEFAULT 'default'::text NOT NULL,
    journal_keep_entries bigint DEFAULT 1000000 NOT NULL,
    journal_keep_ms bigint DEFAULT 3600000 NOT NULL,
    CONSTRAINT store_only_row_check CHECK (only_row)
);
CREATE FUNCTION tallymark.enter() RETURNS tallymark.store
    LANGUAGE plpgsql
    AS $$
DECLARE
  head "tallymark".store;
BEGIN
  LOCK TABLE "tallymark".store IN ROW SHARE MODE;
  IF current_setting('transaction_isolation') = 'read committed' THEN
    SELECT * INTO head FROM "tallymark".store;
  ELSE
    -- The snapshot may be older than a suspension. This then fails to serialize.
    SELECT * INTO head FROM "tallymark".store FOR SHARE;
    IF NOT FOUND THEN
      RAISE 'Tallymark''s tables are newer than this transaction' USING ERRCODE = 'serialization_failure';
    END IF;
  END IF;
  IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
    SET LOCAL synchronous_commit = on;
  END IF;
  RETURN head;
END $$;
CREATE FUNCTION tallymark.entry_of_next(now_ms bigint, counter text, value bigint) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  SELECT format(E'%s counter_next\t%s\t\t\t\tc %s 1\n', now_ms, counter, value)
$$;
CREATE FUNCTION tallymark.fields(lines text) RETURNS SETOF text[]
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT string_to_array(unnest(string_to_array(lines, E'\n')), E'\t', '')
$$;
CREATE TABLE tallymark.holds (
    name text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    due_ms bigint,
    revision bigint NOT NULL,
    stocks text[] NOT NULL COLLATE pg_catalog."C",
    units bigint[] NOT NULL,
    completed bigint[] NOT NULL,
    created_ms bigint,
    ended_ms bigint,
    first_items bigint,
    last_items bigint,
    note text
);
CREATE FUNCTION tallymark.holds_in(lines text) RETURNS SETOF tallymark.holds
    LANGUAGE sql STABLE
    AS $$
  SELECT f[1], f[2], f[3]::bigint, f[4]::bigint,
    "tallymark".list(f[5]), "tallymark".list(f[6])::bigint[], "tallymark".list(f[7])::bigint[],
    f[8]::bigint, f[9]::bigint, f[10]::bigint, f[11]::bigint, f[12]
  FROM "tallymark".fields(lines) f
$$;
CREATE FUNCTION tallymark.keep_up(most_rows integer, waits boolean) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
DECLARE
  done "tallymark".upkeep;
  head "tallymark".store;
  now_ms bigint := "tallymark".now_ms();
  new_tag bigint := ('x' || left(gen_random_uuid()::text, 8))::bit(32)::bigint;
  taken bigint;
  numbered bigint;
  block record;
  old_start bigint;
  last_id bigint;
BEGIN
  IF waits THEN
    SELECT * INTO STRICT done FROM "tallymark".upkeep FOR UPDATE;
  ELSE
    SELECT * INTO done FROM "tallymark".upkeep FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
      RETURN false;
    END IF;
  END IF;
  SELECT * INTO STRICT head FROM "tallymark".store;
  SET LOCAL tallymark.may_delete = 'on';
  IF NOT waits AND current_setting('transaction_isolation') <> 'read committed' THEN
    -- Its own entries may follow some that its snapshot lacks, so they must wait.
    SELECT min(id) - 1 INTO last_id FROM "tallymark".journal_inbox WHERE age(xmin) <= 0;
  END IF;
  -- A block has the entries of about one second, and fits in a page.
  WITH waiting AS (
    DELETE FROM "tallymark".journal_inbox
    WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM "tallymark".journal_inbox WHERE id <= coalesce(last_id, 9223372036854775807) ORDER BY id LIMIT most_rows
    )) RETURNING *
  ), placed AS (
    SELECT waiting.*, sum(entries) OVER by_id - entries AS earlier,
      (sum(octet_length(lines)) OVER by_id) / 3800 AS page, (max(time_ms) OVER by_id) / 1000 AS second
    FROM waiting WINDOW by_id AS (ORDER BY id ROWS UNBOUNDED PRECEDING)
  ), blocks AS (
    SELECT done.journal_end + 1 + min(earlier) AS position, sum(entries) AS entries, max(time_ms) AS time_ms,
      string_agg(lines, '' ORDER BY id) AS lines, count(*) AS parts,
      string_agg(array_to_string(names, E'\x1f'), E'\x1f') AS names
    FROM placed GROUP BY page, second
  ), added AS (
    INSERT INTO "tallymark".journal SELECT position, entries, new_tag, time_ms, lines FROM blocks
  ), indexed AS (
    INSERT INTO "tallymark".journal_names
    SELECT name, position FROM blocks, LATERAL (SELECT DISTINCT unnest("tallymark".list(names)) COLLATE "C") of_block (name)
  )
  SELECT sum(parts), sum(entries) INTO taken, numbered FROM blocks;
  IF numbered > 0 THEN
    done.journal_end := done.journal_end + numbered;
    done.journal_end_tag := new_tag;
  END IF;
  -- A copy may be reading a suspended store.
  IF NOT head.is_suspended THEN
    old_start := done.journal_start;
    FOR block IN SELECT position + entries - 1 AS last, tag, time_ms FROM "tallymark".journal
      WHERE position > old_start ORDER BY position LIMIT most_rows
    LOOP
      EXIT WHEN done.journal_end - block.last < head.journal_keep_entries
        OR now_ms - block.time_ms < head.journal_keep_ms AND head.journal_keep_ms > 0;
      done.journal_start := block.last;
      done.journal_start_tag := block.tag;
    END LOOP;
    IF done.journal_start > old_start THEN
      DELETE FROM "tallymark".journal WHERE position > old_start AND position <= done.journal_start;
      DELETE FROM "tallymark".journal_names WHERE position > old_start AND position <= done.journal_start;
    END IF;
    DELETE FROM "tallymark".holds WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM "tallymark".holds WHERE state <> 'open' AND due_ms <= now_ms
      ORDER BY due_ms LIMIT most_rows FOR UPDATE SKIP LOCKED));
    DELETE FROM "tallymark".request_keys WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM "tallymark".request_keys WHERE kept_until_ms <= now_ms
      ORDER BY kept_until_ms LIMIT most_rows FOR UPDATE SKIP LOCKED));
    WITH dropped AS (
      DELETE FROM "tallymark".proofs WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM "tallymark".proofs WHERE day < (now_ms / 86400000 - 1)::integer
        ORDER BY day LIMIT most_rows FOR UPDATE SKIP LOCKED)) RETURNING day
    )
    SELECT greatest(done.proofs_from_day, max(day) + 1) INTO done.proofs_from_day FROM dropped;
  END IF;
  SET LOCAL tallymark.may_delete = '';
  UPDATE "tallymark".upkeep SET journal_start = done.journal_start, journal_start_tag = done.journal_start_tag,
    journal_end = done.journal_end, journal_end_tag = done.journal_end_tag, proofs_from_day = done.proofs_from_day;
  RETURN coalesce(taken = most_rows, false);
END $$;
CREATE FUNCTION tallymark.keep_up_on_commit() RETURNS trigger
    LANGUAGE plpgsql
    SET lock_timeout TO '100ms'
    AS $$
BEGIN
  SET LOCAL tallymark.may_delete = 'on';
  DELETE FROM "tallymark".upkeep_requests WHERE id = NEW.id;
  SET LOCAL tallymark.may_delete = '';
  -- These fire it too, although the transaction keeps its locks.
  IF current_query() ~* '(set\s+constraints|prepare\s+transaction)' THEN
    RETURN NULL;
  END IF;
  BEGIN
    PERFORM "tallymark".keep_up(NEW.most_rows, false);
  EXCEPTION WHEN OTHERS THEN
    -- It must not fail a sale. Another writer tries again, and a reader of the journal reports damage.
    NULL;
  END;
  RETURN NULL;
END $$;
CREATE TABLE tallymark.counters (
    name text NOT NULL COLLATE pg_catalog."C",
    value bigint NOT NULL
)
WITH (fillfactor='70');
CREATE FUNCTION tallymark.line(it tallymark.counters) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  SELECT concat(E'\ncounters\t', it.name, E'\t', it.value)
$$;
CREATE TABLE tallymark.devices (
    name text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL
)
WITH (fillfactor='70');
CREATE FUNCTION tallymark.line(it tallymark.devices) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  SELECT concat(E'\ndevices\t', it.name, E'\t', it.body)
$$;
CREATE FUNCTION tallymark.line(it tallymark.holds) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  SELECT format(E'\nholds\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s', it.name, it.state, it.due_ms, it.revision,
    array_to_string(it.stocks, E'\x1f'), array_to_string(it.units, E'\x1f'), array_to_string(it.completed, E'\x1f'),
    it.created_ms, it.ended_ms, it.first_items, it.last_items, it.note)
$$;
CREATE TABLE tallymark.request_keys (
    name text NOT NULL COLLATE pg_catalog."C",
    fingerprint bigint NOT NULL,
    kept_until_ms bigint NOT NULL,
    outcomes text NOT NULL
);
CREATE FUNCTION tallymark.line(it tallymark.request_keys) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  SELECT format(E'\nrequest_keys\t%s\t%s\t%s\t%s', it.name, it.fingerprint, it.kept_until_ms, it.outcomes)
$$;
CREATE TABLE tallymark.stocks (
    name text NOT NULL COLLATE pg_catalog."C",
    available bigint NOT NULL,
    reserved bigint NOT NULL,
    completed bigint NOT NULL,
    held bigint NOT NULL
)
WITH (fillfactor='70');
CREATE FUNCTION tallymark.line(it tallymark.stocks) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  SELECT format(E'\nstocks\t%s\t%s\t%s\t%s\t%s', it.name, it.available, it.reserved, it.completed, it.held)
$$;
CREATE FUNCTION tallymark.list(field text) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    AS $$
  SELECT string_to_array(field, E'\x1f')
$$;
CREATE FUNCTION tallymark.load_skipping(step text, last_step text, proof_lines text, key_names text, hold_names text, stock_names text, counter_names text, device_names text, at_ms text, searches text, reads text, head tallymark.store DEFAULT NULL::tallymark.store) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
DECLARE
  names text[];
  got text[];
  other_holds text[];
  part text;
  reply text := '';
  now_ms bigint;
  f text[];
BEGIN
  -- The type of `head` follows a renamed schema. The names below do not, and could lead to another store.
  IF pg_typeof(head) IS DISTINCT FROM to_regtype('"tallymark".store') THEN
    RAISE 'this schema was created as tallymark, and Tallymark works only under that name; rename it back, unless another has replaced it'
    USING ERRCODE = 'invalid_object_definition';
  ELSIF row_security_active('"tallymark".store'::regclass)
    OR row_security_active('"tallymark".counters'::regclass)
    OR row_security_active('"tallymark".stocks'::regclass)
    OR row_security_active('"tallymark".holds'::regclass)
    OR row_security_active('"tallymark".hold_expiries'::regclass)
    OR row_security_active('"tallymark".request_keys'::regclass)
    OR row_security_active('"tallymark".devices'::regclass)
    OR row_security_active('"tallymark".journal_inbox'::regclass)
    OR row_security_active('"tallymark".journal'::regclass)
    OR row_security_active('"tallymark".journal_names'::regclass)
    OR row_security_active('"tallymark".upkeep'::regclass)
    OR row_security_active('"tallymark".upkeep_requests'::regclass)
    OR row_security_active('"tallymark".proofs'::regclass)
    OR row_security_active('"tallymark".pool'::regclass) THEN
    RAISE 'row-level security can hide Tallymark''s rows from this role; disable it for the tables of tallymark'
    USING ERRCODE = 'invalid_object_definition';
  END IF;
  IF step = '' THEN
    SELECT * INTO head FROM "tallymark".store;
    IF current_setting('transaction_read_only') = 'on' THEN
      reply := E'\nread only';
    END IF;
  ELSE
    IF last_step <> '' AND current_setting('tallymark.step', true) IS DISTINCT FROM last_step THEN
      RETURN 'apart';
    END IF;
    step := set_config('tallymark.step', step, true);
    head := "tallymark".enter();
  END IF;
  -- Who waits takes devices, stocks, holds, counters and then keys. So repeats of a call queue for a row
  -- that exists, and look for its new hold or key only when it is their turn.
  IF device_names <> '' THEN
    names := "tallymark".list(device_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, "tallymark".line(it) FROM "tallymark".devices it WHERE name = ANY (names) ORDER BY name FOR UPDATE SKIP LOCKED
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tdevices\t' || name, '')) INTO reply
      FROM "tallymark".devices WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF 'skipping' = 'waiting' AND hold_names <> '' THEN
    PERFORM FROM "tallymark".stocks WHERE name = ANY ("tallymark".list(stock_names) || ARRAY(
      SELECT unnest(it.stocks) FROM "tallymark".holds it WHERE name = ANY ("tallymark".list(hold_names)) AND state = 'open'
    )) ORDER BY name FOR UPDATE;
  END IF;
  IF hold_names <> '' THEN
    names := "tallymark".list(hold_names);
    SELECT string_agg(line, ''), array_agg(name),
      concat_ws(E'\x1f', nullif(stock_names, ''), string_agg(DISTINCT of_stocks, E'\x1f'))
    INTO part, got, stock_names FROM (
      SELECT name, "tallymark".line(it), CASE WHEN state = 'open' THEN array_to_string(it.stocks, E'\x1f') END AS of_stocks
      FROM "tallymark".holds it WHERE name = ANY (names) ORDER BY name FOR UPDATE SKIP LOCKED
    ) locked;
    reply := concat(reply, part);
    IF got IS NULL THEN
      other_holds := names;
    ELSIF cardinality(got) < cardinality(names) THEN
      other_holds := ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got));
    END IF;
  END IF;
  IF stock_names <> '' THEN
    names := "tallymark".list(stock_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, "tallymark".line(it) FROM "tallymark".stocks it WHERE name = ANY (names) ORDER BY name FOR UPDATE SKIP LOCKED
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tstocks\t' || name, '')) INTO reply
      FROM "tallymark".stocks WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF counter_names <> '' THEN
    names := "tallymark".list(counter_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, "tallymark".line(it) FROM "tallymark".counters it WHERE name = ANY (names) ORDER BY name FOR UPDATE SKIP LOCKED
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tcounters\t' || name, '')) INTO reply
      FROM "tallymark".counters WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF key_names <> '' AND ('skipping' <> 'waiting' OR strpos(reply, E'\nbusy\t') = 0) THEN
    names := "tallymark".list(key_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, "tallymark".line(it) FROM "tallymark".request_keys it WHERE name = ANY (names) ORDER BY name FOR UPDATE SKIP LOCKED
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\trequest_keys\t' || name, '')) INTO reply
      FROM "tallymark".request_keys WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  -- Only now, since a hold may have been added, with the last units of a stock, just before that was locked.
  IF other_holds IS NOT NULL THEN
    SELECT concat(reply, string_agg(E'\nbusy\tholds\t' || name, '')) INTO reply
    FROM "tallymark".holds WHERE name = ANY (other_holds);
  END IF;
  -- A row was added just now. Starting again keeps the order, which waiting for that row alone would not.
  IF 'skipping' = 'waiting' AND strpos(reply, E'\nbusy\t') > 0 THEN
    RETURN "tallymark".load_waiting(
      step, '', proof_lines, key_names, hold_names, stock_names, counter_names, device_names, at_ms, searches, reads);
  END IF;
  -- After the locks, so that the changes of one name have rising times.
  now_ms := coalesce(nullif(at_ms, '')::bigint, "tallymark".now_ms());
  IF searches = 'any' THEN
    PERFORM FROM "tallymark".holds WHERE state = 'open' AND due_ms <= now_ms ORDER BY due_ms LIMIT 1;
    IF NOT FOUND THEN
      reply := reply || E'\nnone due';
    END IF;
  ELSIF searches <> '' THEN
    reply := concat(reply, "tallymark".search_due(searches, now_ms));
  END IF;
  IF reads <> '' THEN
    reply := concat(reply, E'\nread', "tallymark".read_rows(reads, now_ms));
  END IF;
  FOREACH part IN ARRAY string_to_array(proof_lines, E'\n') LOOP
    f := string_to_array(part, E'\t');
    PERFORM FROM "tallymark".proofs WHERE day = f[1]::integer AND id = f[2]::bigint AND last_commit >= f[3]::bigint;
    IF NOT FOUND THEN
      SELECT concat(reply, CASE WHEN proofs_from_day <= f[1]::integer THEN E'\nlost' END)
      INTO reply FROM "tallymark".upkeep;
    END IF;
  END LOOP;
  RETURN format(E'%s\t%s\t%s\t%s\t%s\t%s%s',
    head.format, head.identity, now_ms, head.retention_ms, head.journal_keep, head.status, reply);
END $$;
CREATE FUNCTION tallymark.load_waiting(step text, last_step text, proof_lines text, key_names text, hold_names text, stock_names text, counter_names text, device_names text, at_ms text, searches text, reads text, head tallymark.store DEFAULT NULL::tallymark.store) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
DECLARE
  names text[];
  got text[];
  other_holds text[];
  part text;
  reply text := '';
  now_ms bigint;
  f text[];
BEGIN
  -- The type of `head` follows a renamed schema. The names below do not, and could lead to another store.
  IF pg_typeof(head) IS DISTINCT FROM to_regtype('"tallymark".store') THEN
    RAISE 'this schema was created as tallymark, and Tallymark works only under that name; rename it back, unless another has replaced it'
    USING ERRCODE = 'invalid_object_definition';
  ELSIF row_security_active('"tallymark".store'::regclass)
    OR row_security_active('"tallymark".counters'::regclass)
    OR row_security_active('"tallymark".stocks'::regclass)
    OR row_security_active('"tallymark".holds'::regclass)
    OR row_security_active('"tallymark".hold_expiries'::regclass)
    OR row_security_active('"tallymark".request_keys'::regclass)
    OR row_security_active('"tallymark".devices'::regclass)
    OR row_security_active('"tallymark".journal_inbox'::regclass)
    OR row_security_active('"tallymark".journal'::regclass)
    OR row_security_active('"tallymark".journal_names'::regclass)
    OR row_security_active('"tallymark".upkeep'::regclass)
    OR row_security_active('"tallymark".upkeep_requests'::regclass)
    OR row_security_active('"tallymark".proofs'::regclass)
    OR row_security_active('"tallymark".pool'::regclass) THEN
    RAISE 'row-level security can hide Tallymark''s rows from this role; disable it for the tables of tallymark'
    USING ERRCODE = 'invalid_object_definition';
  END IF;
  IF step = '' THEN
    SELECT * INTO head FROM "tallymark".store;
    IF current_setting('transaction_read_only') = 'on' THEN
      reply := E'\nread only';
    END IF;
  ELSE
    IF last_step <> '' AND current_setting('tallymark.step', true) IS DISTINCT FROM last_step THEN
      RETURN 'apart';
    END IF;
    step := set_config('tallymark.step', step, true);
    head := "tallymark".enter();
  END IF;
  -- Who waits takes devices, stocks, holds, counters and then keys. So repeats of a call queue for a row
  -- that exists, and look for its new hold or key only when it is their turn.
  IF device_names <> '' THEN
    names := "tallymark".list(device_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, "tallymark".line(it) FROM "tallymark".devices it WHERE name = ANY (names) ORDER BY name FOR UPDATE
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tdevices\t' || name, '')) INTO reply
      FROM "tallymark".devices WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF 'waiting' = 'waiting' AND hold_names <> '' THEN
    PERFORM FROM "tallymark".stocks WHERE name = ANY ("tallymark".list(stock_names) || ARRAY(
      SELECT unnest(it.stocks) FROM "tallymark".holds it WHERE name = ANY ("tallymark".list(hold_names)) AND state = 'open'
    )) ORDER BY name FOR UPDATE;
  END IF;
  IF hold_names <> '' THEN
    names := "tallymark".list(hold_names);
    SELECT string_agg(line, ''), array_agg(name),
      concat_ws(E'\x1f', nullif(stock_names, ''), string_agg(DISTINCT of_stocks, E'\x1f'))
    INTO part, got, stock_names FROM (
      SELECT name, "tallymark".line(it), CASE WHEN state = 'open' THEN array_to_string(it.stocks, E'\x1f') END AS of_stocks
      FROM "tallymark".holds it WHERE name = ANY (names) ORDER BY name FOR UPDATE
    ) locked;
    reply := concat(reply, part);
    IF got IS NULL THEN
      other_holds := names;
    ELSIF cardinality(got) < cardinality(names) THEN
      other_holds := ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got));
    END IF;
  END IF;
  IF stock_names <> '' THEN
    names := "tallymark".list(stock_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, "tallymark".line(it) FROM "tallymark".stocks it WHERE name = ANY (names) ORDER BY name FOR UPDATE
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tstocks\t' || name, '')) INTO reply
      FROM "tallymark".stocks WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF counter_names <> '' THEN
    names := "tallymark".list(counter_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, "tallymark".line(it) FROM "tallymark".counters it WHERE name = ANY (names) ORDER BY name FOR UPDATE
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tcounters\t' || name, '')) INTO reply
      FROM "tallymark".counters WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF key_names <> '' AND ('waiting' <> 'waiting' OR strpos(reply, E'\nbusy\t') = 0) THEN
    names := "tallymark".list(key_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, "tallymark".line(it) FROM "tallymark".request_keys it WHERE name = ANY (names) ORDER BY name FOR UPDATE
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\trequest_keys\t' || name, '')) INTO reply
      FROM "tallymark".request_keys WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  -- Only now, since a hold may have been added, with the last units of a stock, just before that was locked.
  IF other_holds IS NOT NULL THEN
    SELECT concat(reply, string_agg(E'\nbusy\tholds\t' || name, '')) INTO reply
    FROM "tallymark".holds WHERE name = ANY (other_holds);
  END IF;
  -- A row was added just now. Starting again keeps the order, which waiting for that row alone would not.
  IF 'waiting' = 'waiting' AND strpos(reply, E'\nbusy\t') > 0 THEN
    RETURN "tallymark".load_waiting(
      step, '', proof_lines, key_names, hold_names, stock_names, counter_names, device_names, at_ms, searches, reads);
  END IF;
  -- After the locks, so that the changes of one name have rising times.
  now_ms := coalesce(nullif(at_ms, '')::bigint, "tallymark".now_ms());
  IF searches = 'any' THEN
    PERFORM FROM "tallymark".holds WHERE state = 'open' AND due_ms <= now_ms ORDER BY due_ms LIMIT 1;
    IF NOT FOUND THEN
      reply := reply || E'\nnone due';
    END IF;
  ELSIF searches <> '' THEN
    reply := concat(reply, "tallymark".search_due(searches, now_ms));
  END IF;
  IF reads <> '' THEN
    reply := concat(reply, E'\nread', "tallymark".read_rows(reads, now_ms));
  END IF;
  FOREACH part IN ARRAY string_to_array(proof_lines, E'\n') LOOP
    f := string_to_array(part, E'\t');
    PERFORM FROM "tallymark".proofs WHERE day = f[1]::integer AND id = f[2]::bigint AND last_commit >= f[3]::bigint;
    IF NOT FOUND THEN
      SELECT concat(reply, CASE WHEN proofs_from_day <= f[1]::integer THEN E'\nlost' END)
      INTO reply FROM "tallymark".upkeep;
    END IF;
  END LOOP;
  RETURN format(E'%s\t%s\t%s\t%s\t%s\t%s%s',
    head.format, head.identity, now_ms, head.retention_ms, head.journal_keep, head.status, reply);
END $$;
CREATE FUNCTION tallymark.locked_among(lines text) RETURNS text
    LANGUAGE plpgsql
    SET lock_timeout TO '1ms'
    AS $$
DECLARE
  f text[];
  locked text := '';
BEGIN
  FOR f IN SELECT "tallymark".fields(lines) LOOP
    BEGIN
      PERFORM "tallymark".await_row(f[1], f[2]);
    EXCEPTION WHEN lock_not_available THEN
      locked := concat(locked, f[1], E'\t', f[2], E'\n');
    END;
  END LOOP;
  RETURN locked;
END $$;
CREATE FUNCTION tallymark.take_next(counter text, head tallymark.store DEFAULT NULL::tallymark.store) RETURNS bigint
    LANGUAGE plpgsql
    AS $_$
DECLARE
  taken bigint;
BEGIN
  -- The type of `head` follows a renamed schema. The names below do not, and could lead to another store.
  IF pg_typeof(head) IS DISTINCT FROM to_regtype('"tallymark".store') THEN
    RAISE 'this schema was created as tallymark, and Tallymark works only under that name; rename it back, unless another has replaced it'
    USING ERRCODE = 'invalid_object_definition';
  ELSIF row_security_active('"tallymark".store'::regclass)
    OR row_security_active('"tallymark".counters'::regclass)
    OR row_security_active('"tallymark".stocks'::regclass)
    OR row_security_active('"tallymark".holds'::regclass)
    OR row_security_active('"tallymark".hold_expiries'::regclass)
    OR row_security_active('"tallymark".request_keys'::regclass)
    OR row_security_active('"tallymark".devices'::regclass)
    OR row_security_active('"tallymark".journal_inbox'::regclass)
    OR row_security_active('"tallymark".journal'::regclass)
    OR row_security_active('"tallymark".journal_names'::regclass)
    OR row_security_active('"tallymark".upkeep'::regclass)
    OR row_security_active('"tallymark".upkeep_requests'::regclass)
    OR row_security_active('"tallymark".proofs'::regclass)
    OR row_security_active('"tallymark".pool'::regclass) THEN
    RAISE 'row-level security can hide Tallymark''s rows from this role; disable it for the tables of tallymark'
    USING ERRCODE = 'invalid_object_definition';
  END IF;
  IF counter IS NULL OR octet_length(counter) NOT BETWEEN 1 AND 200 OR counter COLLATE "C" !~ '^[ -~]*$' THEN
    IF (octet_length(counter) BETWEEN 1 AND 200
      AND encode(convert_to(counter, 'UTF8'), 'hex') !~ '^(..)*([01]|7f|c2[89])') IS NOT true
    THEN
      RAISE 'a name must have 1 to 200 bytes, and no control characters' USING ERRCODE = 'invalid_parameter_value';
    END IF;
  END IF;
  taken := "tallymark".try_next(counter);
  IF taken IS NOT NULL THEN
    RETURN taken;
  END IF;
  head := "tallymark".enter();
  IF head.is_suspended THEN
    RAISE 'the store is suspended (%)', substring(head.status FROM '^[a-z_]*')
    USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run `tallymark doctor` to see what to do.';
  ELSIF head.format = 1 AND EXISTS (SELECT FROM "tallymark".counters WHERE name = counter AND value IS NOT NULL) THEN
    RAISE 'the counter % would overflow', counter USING ERRCODE = 'numeric_value_out_of_range';
  END IF;
  RAISE 'the store or its counter % is damaged', counter
  USING ERRCODE = 'data_corrupted', HINT = 'Run `tallymark doctor` to see what to do.';
END $_$;
CREATE FUNCTION tallymark.next(counter text) RETURNS bigint
    LANGUAGE sql
    RETURN tallymark.take_next(counter);
CREATE FUNCTION tallymark.now_ms() RETURNS bigint
    LANGUAGE sql
    AS $$
  SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint
$$;
CREATE FUNCTION tallymark.read_rows(lines text, now_ms bigint) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
  lists text[] := string_to_array(lines, E'\n');
  reply text := '';
BEGIN
  IF lists[1] <> '' THEN
    SELECT concat(reply, string_agg("tallymark".line(it), '')) INTO reply
    FROM "tallymark".request_keys it WHERE name = ANY ("tallymark".list(lists[1]));
  END IF;
  IF lists[2] <> '' THEN
    SELECT concat(reply, string_agg("tallymark".line(it), '')) INTO reply
    FROM "tallymark".holds it WHERE name = ANY ("tallymark".list(lists[2]));
  END IF;
  IF lists[3] <> '' THEN
    SELECT concat(reply, string_agg("tallymark".line(it), '')) INTO reply
    FROM "tallymark".stocks it WHERE name = ANY ("tallymark".list(lists[3]));
  END IF;
  IF lists[4] <> '' THEN
    SELECT concat(reply, string_agg("tallymark".line(it), '')) INTO reply
    FROM "tallymark".counters it WHERE name = ANY ("tallymark".list(lists[4]));
  END IF;
  IF lists[5] <> '' THEN
    SELECT concat(reply, string_agg("tallymark".line(it), '')) INTO reply
    FROM "tallymark".devices it WHERE name = ANY ("tallymark".list(lists[5]));
  END IF;
  IF lists[6] <> '' THEN
    SELECT concat(reply, string_agg(format(E'\ndue units\t%s\t%s', name,
      (SELECT coalesce(sum(units), 0) FROM "tallymark".hold_expiries WHERE stock = name AND due_ms <= now_ms)), ''))
    INTO reply FROM unnest("tallymark".list(lists[6])) name;
  END IF;
  RETURN reply;
END $$;
CREATE FUNCTION tallymark.refuse_deletion() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
  RAISE '% on %.% is refused, because Tallymark could then give out a number twice', TG_OP, TG_TABLE_SCHEMA, TG_TABLE_NAME
  USING ERRCODE = 'restrict_violation',
    HINT = 'Tallymark drops old rows by itself, as the commands tallymark retention and tallymark journal keep tell it to.';
END $$;
CREATE FUNCTION tallymark.request_upkeep(most_rows integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
  -- The caller may have made all constraints immediate.
  SET CONSTRAINTS "tallymark".keep_up DEFERRED;
  INSERT INTO "tallymark".upkeep_requests (most_rows) VALUES (most_rows);
END $$;
CREATE FUNCTION tallymark.save(step text, proof_line text, new_keys text, new_holds text, new_stocks text, new_counters text, new_devices text, old_keys text, old_holds text, old_stocks text, old_counters text, old_devices text, gone_stocks text, gone_counters text, gone_devices text, gone_expiries text, new_expiries text, inbox_rows text, weight text) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
DECLARE
  p text[];
BEGIN
  -- Otherwise the locks are gone, or the transaction has taken another step in between.
  IF current_setting('tallymark.step', true) IS DISTINCT FROM step THEN
    RETURN 'apart';
  END IF;
  step := set_config('tallymark.step', '', true);
  IF new_keys <> '' OR new_holds <> '' OR new_stocks <> '' OR new_counters <> '' OR new_devices <> '' THEN
    BEGIN
      IF new_keys <> '' THEN
        INSERT INTO "tallymark".request_keys
        SELECT f[1], f[2]::bigint, f[3]::bigint, coalesce(f[4], '') FROM "tallymark".fields(new_keys) f;
      END IF;
      IF new_holds <> '' THEN
        INSERT INTO "tallymark".holds SELECT * FROM "tallymark".holds_in(new_holds);
      END IF;
      IF new_stocks <> '' THEN
        INSERT INTO "tallymark".stocks
        SELECT f[1], f[2]::bigint, f[3]::bigint, f[4]::bigint, f[5]::bigint FROM "tallymark".fields(new_stocks) f;
      END IF;
      IF new_counters <> '' THEN
        INSERT INTO "tallymark".counters SELECT f[1], f[2]::bigint FROM "tallymark".fields(new_counters) f;
      END IF;
      IF new_devices <> '' THEN
        INSERT INTO "tallymark".devices SELECT f[1], coalesce(f[2], '') FROM "tallymark".fields(new_devices) f;
      END IF;
    EXCEPTION WHEN unique_violation THEN
      IF current_setting('transaction_isolation') = 'read committed' THEN
        RETURN 'conflict';
      END IF;
      RAISE 'could not serialize access due to concurrent insert' USING ERRCODE = 'serialization_failure';
    END;
  END IF;
  -- These rows exist and are locked. Unlike a join, ON CONFLICT uses the index whatever the statistics say.
  IF old_keys <> '' THEN
    INSERT INTO "tallymark".request_keys
    SELECT f[1], f[2]::bigint, f[3]::bigint, coalesce(f[4], '') FROM "tallymark".fields(old_keys) f
    ON CONFLICT (name) DO UPDATE
    SET fingerprint = excluded.fingerprint, kept_until_ms = excluded.kept_until_ms, outcomes = excluded.outcomes;
  END IF;
  IF old_holds <> '' THEN
    INSERT INTO "tallymark".holds SELECT * FROM "tallymark".holds_in(old_holds) ON CONFLICT (name) DO UPDATE
    SET state = excluded.state, due_ms = excluded.due_ms, revision = excluded.revision, stocks = excluded.stocks,
      units = excluded.units, completed = excluded.completed, created_ms = excluded.created_ms,
      ended_ms = excluded.ended_ms, first_items = excluded.first_items, last_items = excluded.last_items,
      note = excluded.note;
  END IF;
  IF old_stocks <> '' THEN
    INSERT INTO "tallymark".stocks
    SELECT f[1], f[2]::bigint, f[3]::bigint, f[4]::bigint, f[5]::bigint FROM "tallymark".fields(old_stocks) f
    ON CONFLICT (name) DO UPDATE
    SET available = excluded.available, reserved = excluded.reserved, completed = excluded.completed, held = excluded.held;
  END IF;
  IF old_counters <> '' THEN
    INSERT INTO "tallymark".counters SELECT f[1], f[2]::bigint FROM "tallymark".fields(old_counters) f
    ON CONFLICT (name) DO UPDATE SET value = excluded.value;
  END IF;
  IF old_devices <> '' THEN
    INSERT INTO "tallymark".devices SELECT f[1], f[2] FROM "tallymark".fields(old_devices) f
    ON CONFLICT (name) DO UPDATE SET body = excluded.body;
  END IF;
  IF gone_stocks <> '' OR gone_counters <> '' OR gone_devices <> '' OR gone_expiries <> '' THEN
    SET LOCAL tallymark.may_delete = 'on';
    IF gone_stocks <> '' THEN
      DELETE FROM "tallymark".stocks WHERE name = ANY (string_to_array(gone_stocks, E'\n'));
    END IF;
    IF gone_counters <> '' THEN
      DELETE FROM "tallymark".counters WHERE name = ANY (string_to_array(gone_counters, E'\n'));
    END IF;
    IF gone_devices <> '' THEN
      DELETE FROM "tallymark".devices WHERE name = ANY (string_to_array(gone_devices, E'\n'));
    END IF;
    IF gone_expiries <> '' THEN
      DELETE FROM "tallymark".hold_expiries WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM "tallymark".hold_expiries WHERE stock = f[1] AND due_ms = f[2]::bigint AND hold = f[3])
        FROM "tallymark".fields(gone_expiries) f));
    END IF;
    SET LOCAL tallymark.may_delete = '';
  END IF;
  IF new_expiries <> '' THEN
    INSERT INTO "tallymark".hold_expiries
    SELECT f[1], f[2]::bigint, f[3], f[4]::bigint FROM "tallymark".fields(new_expiries) f;
  END IF;
  FOREACH inbox_rows IN ARRAY string_to_array(inbox_rows, E'\x1d') LOOP
    p := string_to_array(inbox_rows, E'\x1e');
    INSERT INTO "tallymark".journal_inbox (time_ms, entries, names, lines)
    VALUES (p[1]::bigint, p[2]::integer, "tallymark".list(p[3]), p[4]);
  END LOOP;
  -- By chance, so that writers share no count. It is at most once for every 2,048 rows, on average.
  IF random() * 2048 < weight::integer THEN
    PERFORM "tallymark".request_upkeep(4 * greatest(weight::integer, 2048));
  END IF;
  IF proof_line <> '' THEN
    p := string_to_array(proof_line, E'\t');
    UPDATE "tallymark".proofs SET last_commit = p[3]::bigint
    WHERE day = p[1]::integer AND id = p[2]::bigint AND fence < p[3]::bigint;
    IF NOT FOUND THEN
      -- This fails if the commit has been fenced off.
      INSERT INTO "tallymark".proofs VALUES (p[1]::integer, p[2]::bigint, p[3]::bigint);
    END IF;
  END IF;
  RETURN 'saved';
END $$;
CREATE FUNCTION tallymark.search_due(searches text, now_ms bigint) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
DECLARE
  f text[];
  after_ms bigint;
  after_key text;
  most integer;
  part text;
  reply text := '';
BEGIN
  FOR f IN SELECT "tallymark".fields(searches) LOOP
    after_ms := f[2];
    after_key := coalesce(f[3], '');
    most := f[4];
    IF f[1] IS NULL THEN
      SELECT string_agg(line, '' ORDER BY due_ms, name) INTO part FROM (
        SELECT due_ms, name, "tallymark".line(it) FROM "tallymark".holds it
        WHERE state = 'open' AND due_ms <= now_ms AND (due_ms, name) > (after_ms, after_key)
        ORDER BY due_ms, name LIMIT most
      ) page;
    ELSE
      SELECT string_agg((SELECT "tallymark".line(it) FROM "tallymark".holds it WHERE name = hold), '' ORDER BY due_ms, hold)
      INTO part FROM (
        SELECT DISTINCT due_ms, hold FROM unnest("tallymark".list(f[1])) wanted, LATERAL (
          SELECT due_ms, hold FROM "tallymark".hold_expiries
          WHERE (stock, due_ms, hold) > (wanted, after_ms, after_key) AND stock = wanted
            AND due_ms BETWEEN after_ms AND now_ms
          ORDER BY due_ms, hold LIMIT most
        ) of_one ORDER BY due_ms, hold LIMIT most
      ) page;
    END IF;
    reply := concat(reply, E'\ndue\t', f[1], part);
  END LOOP;
  RETURN reply;
END $$;
CREATE FUNCTION tallymark.try_next(counter text, head tallymark.store DEFAULT NULL::tallymark.store) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
  taken bigint;
  now_ms bigint;
BEGIN
  -- The type of `head` follows a renamed schema. The names below do not, and could lead to another store.
  IF pg_typeof(head) IS DISTINCT FROM to_regtype('"tallymark".store') THEN
    RAISE 'this schema was created as tallymark, and Tallymark works only under that name; rename it back, unless another has replaced it'
    USING ERRCODE = 'invalid_object_definition';
  ELSIF row_security_active('"tallymark".store'::regclass)
    OR row_security_active('"tallymark".counters'::regclass)
    OR row_security_active('"tallymark".stocks'::regclass)
    OR row_security_active('"tallymark".holds'::regclass)
    OR row_security_active('"tallymark".hold_expiries'::regclass)
    OR row_security_active('"tallymark".request_keys'::regclass)
    OR row_security_active('"tallymark".devices'::regclass)
    OR row_security_active('"tallymark".journal_inbox'::regclass)
    OR row_security_active('"tallymark".journal'::regclass)
    OR row_security_active('"tallymark".journal_names'::regclass)
    OR row_security_active('"tallymark".upkeep'::regclass)
    OR row_security_active('"tallymark".upkeep_requests'::regclass)
    OR row_security_active('"tallymark".proofs'::regclass)
    OR row_security_active('"tallymark".pool'::regclass) THEN
    RAISE 'row-level security can hide Tallymark''s rows from this role; disable it for the tables of tallymark'
    USING ERRCODE = 'invalid_object_definition';
  END IF;
  head := "tallymark".enter();
  IF head.is_suspended IS NOT false OR head.format <> 1 THEN
    RETURN NULL;
  ELSIF current_setting('tallymark.step', true) <> '' THEN
    -- A step of this transaction has loaded and not saved. What it read no longer holds.
    PERFORM set_config('tallymark.step', '', true);
  END IF;
  INSERT INTO "tallymark".counters AS it VALUES (counter, 1) ON CONFLICT (name)
  DO UPDATE SET value = it.value + 1 WHERE it.value < 9223372036854775807 RETURNING value INTO taken;
  IF FOUND AND head.journal_keep <> 'off' THEN
    now_ms := "tallymark".now_ms();
    INSERT INTO "tallymark".journal_inbox (time_ms, entries, names, lines)
    VALUES (now_ms, 1, ARRAY[counter], "tallymark".entry_of_next(now_ms, counter, taken));
  END IF;
  IF random() * 2048 < 2 THEN
    PERFORM "tallymark".request_upkeep(8192);
  END IF;
  RETURN taken;
END $$;
CREATE TABLE tallymark.hold_expiries (
    stock text NOT NULL COLLATE pg_catalog."C",
    due_ms bigint NOT NULL,
    hold text NOT NULL COLLATE pg_catalog."C",
    units bigint NOT NULL
);
CREATE TABLE tallymark.journal (
    "position" bigint NOT NULL,
    entries integer NOT NULL,
    tag bigint NOT NULL,
    time_ms bigint NOT NULL,
    lines text NOT NULL
)
WITH (toast_tuple_target='8160');
CREATE TABLE tallymark.journal_inbox (
    id bigint NOT NULL,
    time_ms bigint NOT NULL,
    entries integer NOT NULL,
    names text[] NOT NULL COLLATE pg_catalog."C",
    lines text NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE tallymark.journal_inbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME tallymark.journal_inbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE tallymark.journal_names (
    name text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL
);
CREATE TABLE tallymark.pool (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE tallymark.proofs (
    day integer NOT NULL,
    id bigint NOT NULL,
    last_commit bigint NOT NULL,
    fence bigint DEFAULT 0 NOT NULL,
    last_value bigint
)
WITH (fillfactor='50');
CREATE TABLE tallymark.upkeep (
    only_row boolean DEFAULT true NOT NULL,
    journal_start bigint NOT NULL,
    journal_start_tag bigint NOT NULL,
    journal_end bigint NOT NULL,
    journal_end_tag bigint NOT NULL,
    proofs_from_day integer NOT NULL,
    CONSTRAINT upkeep_only_row_check CHECK (only_row)
);
CREATE TABLE tallymark.upkeep_requests (
    id bigint NOT NULL,
    most_rows integer NOT NULL
);
ALTER TABLE tallymark.upkeep_requests ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME tallymark.upkeep_requests_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO tallymark.counters VALUES ('invoice', 41);
INSERT INTO tallymark.counters VALUES ('ticket', 1);
INSERT INTO tallymark.counters VALUES ('INV-{N}', 1);
INSERT INTO tallymark.devices VALUES ('device ferry-1', '4349899 04820b4050f00f399235375c317854f876aee5cd3072db13137367fb03f7f4b1 2 1798694258288 0 0 1798694258481 1 a 20 0 7 tickets i 4224819830579742832 1798694258798 0 1 l 20 0 0 20 - 0 7 tickets');
INSERT INTO tallymark.devices VALUES ('number 4349899', 'ferry-1');
INSERT INTO tallymark.hold_expiries VALUES ('seats', 2114128878651, 'open', 2);
INSERT INTO tallymark.holds VALUES ('tallymark-loan/ferry-1/1', 'open', NULL, 0, '{tickets}', '{20}', '{0}', 1798694258798, NULL, NULL, NULL, 'device ferry-1');
INSERT INTO tallymark.holds VALUES ('paid', 'completed', 2114128878630, 0, '{seats}', '{3}', '{1}', 1798768878609, 1798768878630, NULL, NULL, NULL);
INSERT INTO tallymark.holds VALUES ('open', 'open', 2114128878651, 0, '{seats}', '{2}', '{0}', 1798768878651, NULL, NULL, NULL, NULL);
INSERT INTO tallymark.holds VALUES ('basket', 'completed', 2114128878766, 1, '{tea}', '{2}', '{2}', 1798768878719, 1798768878766, 8290923565272752034, NULL, 'table 4');
INSERT INTO tallymark.journal VALUES (1, 1, 3660181531, 1798694258145, '1798694258145 stock_init	tickets				s 50 50 50 0 0 0
');
INSERT INTO tallymark.journal VALUES (2, 1, 2957248476, 1798694258288, '1798694258288 device_add	ferry-1				d	number 4349899
');
INSERT INTO tallymark.journal VALUES (3, 1, 15779742, 1798694258481, '1798694258481 device_allot	ferry-1				d	tickets=20
');
INSERT INTO tallymark.journal VALUES (4, 1, 894061310, 1798694258798, '1798694258798 hold_create 0	tallymark-loan/ferry-1/1			device ferry-1	h open - 0	20 0 -20 30 20 0 20 tickets
');
INSERT INTO tallymark.journal VALUES (5, 12, 2310972523, 1798768878766, '1798768878544 counter_set	invoice				c 41 -
1798768878566 counter_next	ticket	click			c 1 1
1798768878587 stock_init	seats				s 10 10 10 0 0 0
1798768878609 hold_create	paid				h open - 0	3 0 -3 7 3 0 3 seats
1798768878630 hold_complete	paid				h completed 2114128878630 0	3 1 2 9 0 1 0 seats
1798768878651 hold_create	open				h open 2114128878651 0	2 0 -2 7 2 1 2 seats
1798768878674 stock_reserve	seats				s 1 -1 6 3 1 2
1798768878695 stock_init	tea				s 20 20 20 0 0 0
1798768878719 hold_create	basket			table 4	h open - 0	1 0 -1 19 1 0 1 tea
1798768878740 hold_change	basket				h open - 1	2 0 -1 18 2 0 2 tea
1798768878766 hold_complete 0	basket	basket/pay			h completed 2114128878766 1	2 2 0 18 0 2 0 tea
1798768878766 number_next 1	INV-{N}	basket/pay			n 1	INV-0001
');
INSERT INTO tallymark.journal_inbox OVERRIDING SYSTEM VALUE VALUES (12, 1798768878818, 1, '{tea}', '1798768878818 stock_restock	tea				s 1 1 19 0 2 0
');
INSERT INTO tallymark.journal_names VALUES ('tickets', 1);
INSERT INTO tallymark.journal_names VALUES ('ferry-1', 2);
INSERT INTO tallymark.journal_names VALUES ('ferry-1', 3);
INSERT INTO tallymark.journal_names VALUES ('tallymark-loan/ferry-1/1', 4);
INSERT INTO tallymark.journal_names VALUES ('tickets', 4);
INSERT INTO tallymark.journal_names VALUES ('paid', 5);
INSERT INTO tallymark.journal_names VALUES ('ticket', 5);
INSERT INTO tallymark.journal_names VALUES ('invoice', 5);
INSERT INTO tallymark.journal_names VALUES ('basket', 5);
INSERT INTO tallymark.journal_names VALUES ('INV-{N}', 5);
INSERT INTO tallymark.journal_names VALUES ('tea', 5);
INSERT INTO tallymark.journal_names VALUES ('open', 5);
INSERT INTO tallymark.journal_names VALUES ('seats', 5);
INSERT INTO tallymark.pool VALUES ('', '');
INSERT INTO tallymark.pool VALUES ('first', '512');
INSERT INTO tallymark.pool VALUES ('format', '2');
INSERT INTO tallymark.pool VALUES ('identity', '5147572475832802061');
INSERT INTO tallymark.pool VALUES ('last', '1023');
INSERT INTO tallymark.pool VALUES ('layout', 'idworker');
INSERT INTO tallymark.pool VALUES ('lease_ms', '30000');
INSERT INTO tallymark.pool VALUES ('not_before', '1798768908405');
INSERT INTO tallymark.pool VALUES ('cursor', '560');
INSERT INTO tallymark.pool VALUES ('u560', '-');
INSERT INTO tallymark.pool VALUES ('used', '1');
INSERT INTO tallymark.pool VALUES ('o1', '0 -	host 1798768878490 10.0.0.7.app');
INSERT INTO tallymark.pool VALUES ('d2', '3600000');
INSERT INTO tallymark.pool VALUES ('last_allocated', '2');
INSERT INTO tallymark.pool VALUES ('o2', '0 -	device 1798768878507 SN-1');
INSERT INTO tallymark.pool VALUES ('revision', '5');
INSERT INTO tallymark.pool VALUES ('w560', '- 1798768908405 1798768908405 0');
INSERT INTO tallymark.proofs VALUES (20819, 4752830983433225303, 9, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 4823349823369993651, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 7226756927096728881, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, -2844352591650379984, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, -8421915828333934436, 2, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 5604694920480421384, 3, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, -3541289754906753033, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, -3750837586476347300, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, -2518320872404784007, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 2860538948442939275, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 5308647714404517429, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 8308395966100086627, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 5247702956580559567, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, -1535148448170797524, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, -2919596508202571376, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 7855542381567793754, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 2761757198079664997, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 8912040269394424959, 1, 0, NULL);
INSERT INTO tallymark.proofs VALUES (20819, 4650149697070000608, 1, 0, NULL);
INSERT INTO tallymark.request_keys VALUES ('click', 3032902596422544764, 2114128878566, '1');
INSERT INTO tallymark.request_keys VALUES ('basket/pay', -3093606996444521542, 2114128878766, ';h completed 2114128878766 1;n 2027-01-01 1');
INSERT INTO tallymark.stocks VALUES ('tickets', 30, 20, 0, 20);
INSERT INTO tallymark.stocks VALUES ('seats', 6, 3, 1, 2);
INSERT INTO tallymark.stocks VALUES ('tea', 19, 0, 2, 0);
INSERT INTO tallymark.store VALUES (true, 'dabdbd93-d307-4887-bf01-779e2ec9455b', 1, 'resumed 1798768878337', false, 315360000000, 'forever', 9223372036854775807, 0);
INSERT INTO tallymark.upkeep VALUES (true, 0, 1233930984, 16, 2310972523, 0);
SELECT pg_catalog.setval('tallymark.journal_inbox_id_seq', 12, true);
SELECT pg_catalog.setval('tallymark.upkeep_requests_id_seq', 1, false);
ALTER TABLE ONLY tallymark.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tallymark.devices
    ADD CONSTRAINT devices_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tallymark.hold_expiries
    ADD CONSTRAINT hold_expiries_pkey PRIMARY KEY (stock, due_ms, hold);
ALTER TABLE ONLY tallymark.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tallymark.journal_inbox
    ADD CONSTRAINT journal_inbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tallymark.journal_names
    ADD CONSTRAINT journal_names_pkey PRIMARY KEY (name, "position");
ALTER TABLE ONLY tallymark.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY tallymark.pool
    ADD CONSTRAINT pool_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tallymark.proofs
    ADD CONSTRAINT proofs_pkey PRIMARY KEY (day, id);
ALTER TABLE ONLY tallymark.request_keys
    ADD CONSTRAINT request_keys_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tallymark.stocks
    ADD CONSTRAINT stocks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY tallymark.store
    ADD CONSTRAINT store_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY tallymark.upkeep
    ADD CONSTRAINT upkeep_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY tallymark.upkeep_requests
    ADD CONSTRAINT upkeep_requests_pkey PRIMARY KEY (id);
CREATE INDEX holds_ended ON tallymark.holds USING btree (due_ms) WHERE (state <> 'open'::text);
CREATE INDEX holds_expiring ON tallymark.holds USING btree (due_ms, name) WHERE ((state = 'open'::text) AND (due_ms IS NOT NULL));
CREATE INDEX journal_names_position ON tallymark.journal_names USING btree ("position");
CREATE INDEX request_keys_kept ON tallymark.request_keys USING btree (kept_until_ms);
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.counters FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.counters ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.devices FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.devices ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.hold_expiries FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.hold_expiries ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.holds FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.holds ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.journal FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.journal ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.journal_inbox FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.journal_inbox ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.journal_names FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.journal_names ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.pool FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.pool ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.proofs FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.proofs ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.request_keys FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.request_keys ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.stocks FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.stocks ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.store FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.store ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.upkeep FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.upkeep ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON tallymark.upkeep_requests FOR EACH STATEMENT WHEN ((current_setting('tallymark.may_delete'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION tallymark.refuse_deletion();
ALTER TABLE tallymark.upkeep_requests ENABLE ALWAYS TRIGGER guard;
CREATE CONSTRAINT TRIGGER keep_up AFTER INSERT ON tallymark.upkeep_requests DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tallymark.keep_up_on_commit();
