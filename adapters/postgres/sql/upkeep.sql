-- Numbers the entries that have been committed, and drops what has passed its retention. It takes up to
-- `most_rows` of each kind, and says whether more entries may be waiting.
CREATE FUNCTION @schema@.keep_up(most_rows integer, waits boolean) RETURNS boolean LANGUAGE plpgsql @plans@ AS $$
DECLARE
  done @schema@.upkeep;
  head @schema@.store;
  now_ms bigint := @schema@.now_ms();
  new_tag bigint := ('x' || left(gen_random_uuid()::text, 8))::bit(32)::bigint;
  taken bigint;
  numbered bigint;
  block record;
  old_start bigint;
  last_id bigint;
BEGIN
  IF waits THEN
    SELECT * INTO STRICT done FROM @schema@.upkeep FOR UPDATE;
  ELSE
    SELECT * INTO done FROM @schema@.upkeep FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
      RETURN false;
    END IF;
  END IF;
  SELECT * INTO STRICT head FROM @schema@.store;
  SET LOCAL tallymark.may_delete = 'on';

  IF NOT waits AND current_setting('transaction_isolation') <> 'read committed' THEN
    -- Its own entries may follow some that its snapshot lacks, so they must wait.
    SELECT min(id) - 1 INTO last_id FROM @schema@.journal_inbox WHERE age(xmin) <= 0;
  END IF;
  -- A block has the entries of about one second, and fits in a page.
  WITH waiting AS (
    DELETE FROM @schema@.journal_inbox
    WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM @schema@.journal_inbox WHERE id <= coalesce(last_id, 9223372036854775807) ORDER BY id LIMIT most_rows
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
    INSERT INTO @schema@.journal SELECT position, entries, new_tag, time_ms, lines FROM blocks
  ), indexed AS (
    INSERT INTO @schema@.journal_names
    SELECT name, position FROM blocks, LATERAL (SELECT DISTINCT unnest(@schema@.list(names)) COLLATE "C") of_block (name)
  )
  SELECT sum(parts), sum(entries) INTO taken, numbered FROM blocks;
  IF numbered > 0 THEN
    done.journal_end := done.journal_end + numbered;
    done.journal_end_tag := new_tag;
  END IF;

  -- A copy may be reading a suspended store.
  IF NOT head.is_suspended THEN
    old_start := done.journal_start;
    FOR block IN SELECT position + entries - 1 AS last, tag, time_ms FROM @schema@.journal
      WHERE position > old_start ORDER BY position LIMIT most_rows
    LOOP
      EXIT WHEN done.journal_end - block.last < head.journal_keep_entries
        OR now_ms - block.time_ms < head.journal_keep_ms AND head.journal_keep_ms > 0;
      done.journal_start := block.last;
      done.journal_start_tag := block.tag;
    END LOOP;
    IF done.journal_start > old_start THEN
      DELETE FROM @schema@.journal WHERE position > old_start AND position <= done.journal_start;
      DELETE FROM @schema@.journal_names WHERE position > old_start AND position <= done.journal_start;
    END IF;
    DELETE FROM @schema@.holds WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM @schema@.holds WHERE state <> 'open' AND due_ms <= now_ms
      ORDER BY due_ms LIMIT most_rows FOR UPDATE SKIP LOCKED));
    DELETE FROM @schema@.request_keys WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM @schema@.request_keys WHERE kept_until_ms <= now_ms
      ORDER BY kept_until_ms LIMIT most_rows FOR UPDATE SKIP LOCKED));
    WITH dropped AS (
      DELETE FROM @schema@.proofs WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM @schema@.proofs WHERE day < (now_ms / 86400000 - 1)::integer
        ORDER BY day LIMIT most_rows FOR UPDATE SKIP LOCKED)) RETURNING day
    )
    SELECT greatest(done.proofs_from_day, max(day) + 1) INTO done.proofs_from_day FROM dropped;
  END IF;
  SET LOCAL tallymark.may_delete = '';

  UPDATE @schema@.upkeep SET journal_start = done.journal_start, journal_start_tag = done.journal_start_tag,
    journal_end = done.journal_end, journal_end_tag = done.journal_end_tag, proofs_from_day = done.proofs_from_day;
  RETURN coalesce(taken = most_rows, false);
END $$;

-- It runs as its transaction commits, so that no reader waits for a transaction that stays open.
CREATE FUNCTION @schema@.keep_up_on_commit() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
BEGIN
  SET LOCAL tallymark.may_delete = 'on';
  DELETE FROM @schema@.upkeep_requests WHERE id = NEW.id;
  SET LOCAL tallymark.may_delete = '';
  -- These fire it too, although the transaction keeps its locks.
  IF current_query() ~* '(set\s+constraints|prepare\s+transaction)' THEN
    RETURN NULL;
  END IF;
  BEGIN
    PERFORM @schema@.keep_up(NEW.most_rows, false);
  EXCEPTION WHEN OTHERS THEN
    -- It must not fail a sale. Another writer tries again, and a reader of the journal reports damage.
    NULL;
  END;
  RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER keep_up AFTER INSERT ON @schema@.upkeep_requests
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION @schema@.keep_up_on_commit();

CREATE FUNCTION @schema@.request_upkeep(most_rows integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  -- The caller may have made all constraints immediate.
  SET CONSTRAINTS @schema@.keep_up DEFERRED;
  INSERT INTO @schema@.upkeep_requests (most_rows) VALUES (most_rows);
END $$;
