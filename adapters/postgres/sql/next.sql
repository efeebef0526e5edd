-- Adds 1 to a counter and gives its new value, inside the caller's transaction.
CREATE FUNCTION @schema@.next(counter text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  head @schema@.store := @schema@.enter();
  taken bigint;
  now_ms bigint;
BEGIN
  IF counter IS NULL OR octet_length(counter) NOT BETWEEN 1 AND 200
    OR (counter COLLATE "C" !~ '^[ -~]*$' AND encode(convert_to(counter, 'UTF8'), 'hex') ~ '^(..)*([01]|7f|c2[89])')
  THEN
    RAISE 'a name must have 1 to 200 bytes, and no control characters' USING ERRCODE = 'invalid_parameter_value';
  ELSIF head.is_suspended IS NOT false THEN
    RAISE 'the store is suspended (%)', replace(head.status, E'\t', '; ')
    USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Run `tallymark doctor` to see what to do.';
  END IF;
  INSERT INTO @schema@.counters AS it VALUES (counter, 1)
  ON CONFLICT (name) DO UPDATE SET value = it.value + 1 RETURNING value INTO taken;
  IF taken IS NULL THEN
    RAISE 'the counter % is damaged', counter USING ERRCODE = 'data_corrupted';
  END IF;
  IF head.journal_keep <> 'off' THEN
    now_ms := @schema@.now_ms();
    INSERT INTO @schema@.journal_inbox (time_ms, entries, names, lines)
    VALUES (now_ms, 1, ARRAY[counter], format(E'%s counter_next\t%s\t\t\t\tc %s 1\n', now_ms, counter, taken));
  END IF;
  IF random() * 2048 < 2 THEN
    INSERT INTO @schema@.upkeep_requests (most_rows) VALUES (8192);
  END IF;
  RETURN taken;
END $$;
