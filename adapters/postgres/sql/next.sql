-- Adding 1 to a counter is the one rule that also stands here, so that it takes one statement.

CREATE FUNCTION @schema@.entry_of_next(now_ms bigint, counter text, value bigint) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(E'%s counter_next\t%s\t\t\t\tc %s 1\n', now_ms, counter, value)
$$;

-- For a caller's transaction. It gives null, and changes nothing, if the rules might refuse.
CREATE FUNCTION @schema@.try_next(counter text, head @schema@.store DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  taken bigint;
  now_ms bigint;
BEGIN
  @check_schema@
  head := @schema@.enter();
  IF head.is_suspended IS NOT false OR head.format <> 1 THEN
    RETURN NULL;
  ELSIF current_setting('tallymark.step', true) <> '' THEN
    -- A step of this transaction has loaded and not saved. What it read no longer holds.
    PERFORM set_config('tallymark.step', '', true);
  END IF;
  INSERT INTO @schema@.counters AS it VALUES (counter, 1) ON CONFLICT (name)
  DO UPDATE SET value = it.value + 1 WHERE it.value < 9223372036854775807 RETURNING value INTO taken;
  IF FOUND AND head.journal_keep <> 'off' THEN
    now_ms := @schema@.now_ms();
    INSERT INTO @schema@.journal_inbox (time_ms, entries, names, lines)
    VALUES (now_ms, 1, ARRAY[counter], @schema@.entry_of_next(now_ms, counter, taken));
  END IF;
  IF random() * 2048 < 2 THEN
    PERFORM @schema@.request_upkeep(8192);
  END IF;
  RETURN taken;
END $$;

-- The same, with an error in place of null.
CREATE FUNCTION @schema@.take_next(counter text, head @schema@.store DEFAULT NULL) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  taken bigint;
BEGIN
  @check_schema@
  IF counter IS NULL OR octet_length(counter) NOT BETWEEN 1 AND 200 OR counter COLLATE "C" !~ '^[ -~]*$' THEN
    IF (octet_length(counter) BETWEEN 1 AND 200
      AND encode(convert_to(counter, 'UTF8'), 'hex') !~ '^(..)*([01]|7f|c2[89])') IS NOT true
    THEN
      RAISE 'a name must have 1 to 200 bytes, and no control characters' USING ERRCODE = 'invalid_parameter_value';
    END IF;
  END IF;
  taken := @schema@.try_next(counter);
  IF taken IS NOT NULL THEN
    RETURN taken;
  END IF;
  head := @schema@.enter();
  IF head.is_suspended THEN
    RAISE 'the store is suspended (%)', substring(head.status FROM '^[a-z_]*')
    USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run `tallymark doctor` to see what to do.';
  ELSIF head.format = 1 AND EXISTS (SELECT FROM @schema@.counters WHERE name = counter AND value IS NOT NULL) THEN
    RAISE 'the counter % would overflow', counter USING ERRCODE = 'numeric_value_out_of_range';
  END IF;
  RAISE 'the store or its counter % is damaged', counter
  USING ERRCODE = 'data_corrupted', HINT = 'Run `tallymark doctor` to see what to do.';
END $$;

-- Adds 1 to a counter and gives its new value, inside the caller's transaction. A body that is not in
-- quotes follows a renamed schema.
CREATE FUNCTION @schema@.next(counter text) RETURNS bigint LANGUAGE sql RETURN @schema@.take_next(counter);

-- For a store's own commit, as a transaction by itself. It adds `times`, and gives the last value. Unless
-- all is as the handle last saw it and the counter is free, it gives null and the handle takes a step.
CREATE FUNCTION @schema@.count_up(
  counter text, times integer, last_status text, proof_day integer, proof_id bigint, commit_number bigint
) RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
  has_journal boolean;
  taken bigint;
  now_ms bigint;
BEGIN
  LOCK TABLE @schema@.store IN ROW SHARE MODE NOWAIT;
  SELECT journal_keep <> 'off' INTO has_journal FROM @schema@.store
  WHERE format = 1 AND status = last_status AND current_setting('transaction_isolation') = 'read committed'
    AND current_setting('synchronous_commit') IN ('on', 'remote_apply')
    AND current_setting('client_min_messages') <> 'error';
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  UPDATE @schema@.counters SET value = value + times
  WHERE ctid = (SELECT ctid FROM @schema@.counters WHERE name = counter FOR UPDATE SKIP LOCKED)
    AND value <= 9223372036854775807 - times RETURNING value, @schema@.now_ms() INTO taken, now_ms;
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  UPDATE @schema@.proofs SET last_commit = commit_number, last_value = taken
  WHERE day = proof_day AND id = proof_id AND last_commit = commit_number - 1 AND fence < commit_number;
  IF NOT FOUND THEN
    RAISE 'this connection''s last commit is missing' USING ERRCODE = 'serialization_failure';
  ELSIF has_journal AND times = 1 THEN
    INSERT INTO @schema@.journal_inbox (time_ms, entries, names, lines)
    VALUES (now_ms, 1, ARRAY[counter], @schema@.entry_of_next(now_ms, counter, taken));
  ELSIF has_journal THEN
    INSERT INTO @schema@.journal_inbox (time_ms, entries, names, lines)
    SELECT now_ms, times, ARRAY[counter], string_agg(@schema@.entry_of_next(now_ms, counter, value), '' ORDER BY value)
    FROM generate_series(taken - times + 1, taken) value;
  END IF;
  IF random() * 2048 < 2 THEN
    PERFORM @schema@.request_upkeep(8192);
  END IF;
  RETURN taken;
END $$;
