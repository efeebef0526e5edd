-- The first half of a step: locks rows in a fixed order, and reads them. Tallymark's rules then decide.
CREATE FUNCTION @schema@.load_@mode@(
  step text, last_step text, proof_lines text, key_names text, hold_names text, stock_names text,
  counter_names text, device_names text, at_ms text, searches text, reads text,
  head @schema@.store DEFAULT NULL
) RETURNS text LANGUAGE plpgsql @plans@ AS $$
DECLARE
  names text[];
  got text[];
  other_holds text[];
  part text;
  reply text := '';
  now_ms bigint;
  f text[];
BEGIN
  @check_schema@
  IF step = '' THEN
    SELECT * INTO head FROM @schema@.store;
    IF current_setting('transaction_read_only') = 'on' THEN
      reply := E'\nread only';
    END IF;
  ELSE
    IF last_step <> '' AND current_setting('tallymark.step', true) IS DISTINCT FROM last_step THEN
      RETURN 'apart';
    END IF;
    step := set_config('tallymark.step', step, true);
    head := @schema@.enter();
  END IF;

  -- Who waits takes devices, stocks, holds, counters and then keys. So repeats of a call queue for a row
  -- that exists, and look for its new hold or key only when it is their turn.
  IF device_names <> '' THEN
    names := @schema@.list(device_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, @schema@.line(it) FROM @schema@.devices it WHERE name = ANY (names) ORDER BY name @lock@
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tdevices\t' || name, '')) INTO reply
      FROM @schema@.devices WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF '@mode@' = 'waiting' AND hold_names <> '' THEN
    PERFORM FROM @schema@.stocks WHERE name = ANY (@schema@.list(stock_names) || ARRAY(
      SELECT unnest(it.stocks) FROM @schema@.holds it WHERE name = ANY (@schema@.list(hold_names)) AND state = 'open'
    )) ORDER BY name FOR UPDATE;
  END IF;
  IF hold_names <> '' THEN
    names := @schema@.list(hold_names);
    SELECT string_agg(line, ''), array_agg(name),
      concat_ws(E'\x1f', nullif(stock_names, ''), string_agg(DISTINCT of_stocks, E'\x1f'))
    INTO part, got, stock_names FROM (
      SELECT name, @schema@.line(it), CASE WHEN state = 'open' THEN array_to_string(it.stocks, E'\x1f') END AS of_stocks
      FROM @schema@.holds it WHERE name = ANY (names) ORDER BY name @lock@
    ) locked;
    reply := concat(reply, part);
    IF got IS NULL THEN
      other_holds := names;
    ELSIF cardinality(got) < cardinality(names) THEN
      other_holds := ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got));
    END IF;
  END IF;
  IF stock_names <> '' THEN
    names := @schema@.list(stock_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, @schema@.line(it) FROM @schema@.stocks it WHERE name = ANY (names) ORDER BY name @lock@
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tstocks\t' || name, '')) INTO reply
      FROM @schema@.stocks WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF counter_names <> '' THEN
    names := @schema@.list(counter_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, @schema@.line(it) FROM @schema@.counters it WHERE name = ANY (names) ORDER BY name @lock@
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\tcounters\t' || name, '')) INTO reply
      FROM @schema@.counters WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  IF key_names <> '' AND ('@mode@' <> 'waiting' OR strpos(reply, E'\nbusy\t') = 0) THEN
    names := @schema@.list(key_names);
    SELECT string_agg(line, ''), array_agg(name) INTO part, got FROM (
      SELECT name, @schema@.line(it) FROM @schema@.request_keys it WHERE name = ANY (names) ORDER BY name @lock@
    ) locked;
    reply := concat(reply, part);
    IF coalesce(cardinality(got), 0) < cardinality(names) THEN
      SELECT concat(reply, string_agg(E'\nbusy\trequest_keys\t' || name, '')) INTO reply
      FROM @schema@.request_keys WHERE name = ANY (ARRAY(SELECT unnest(names) EXCEPT SELECT unnest(got)));
    END IF;
  END IF;
  -- Only now, since a hold may have been added, with the last units of a stock, just before that was locked.
  IF other_holds IS NOT NULL THEN
    SELECT concat(reply, string_agg(E'\nbusy\tholds\t' || name, '')) INTO reply
    FROM @schema@.holds WHERE name = ANY (other_holds);
  END IF;
  -- A row was added just now. Starting again keeps the order, which waiting for that row alone would not.
  IF '@mode@' = 'waiting' AND strpos(reply, E'\nbusy\t') > 0 THEN
    RETURN @schema@.load_waiting(
      step, '', proof_lines, key_names, hold_names, stock_names, counter_names, device_names, at_ms, searches, reads);
  END IF;

  -- After the locks, so that the changes of one name have rising times.
  now_ms := coalesce(nullif(at_ms, '')::bigint, @schema@.now_ms());
  IF searches = 'any' THEN
    PERFORM FROM @schema@.holds WHERE state = 'open' AND due_ms <= now_ms ORDER BY due_ms LIMIT 1;
    IF NOT FOUND THEN
      reply := reply || E'\nnone due';
    END IF;
  ELSIF searches <> '' THEN
    reply := concat(reply, @schema@.search_due(searches, now_ms));
  END IF;
  IF reads <> '' THEN
    reply := concat(reply, E'\nread', @schema@.read_rows(reads, now_ms));
  END IF;
  FOREACH part IN ARRAY string_to_array(proof_lines, E'\n') LOOP
    f := string_to_array(part, E'\t');
    PERFORM FROM @schema@.proofs WHERE day = f[1]::integer AND id = f[2]::bigint AND last_commit >= f[3]::bigint;
    IF NOT FOUND THEN
      SELECT concat(reply, CASE WHEN proofs_from_day <= f[1]::integer THEN E'\nlost' END)
      INTO reply FROM @schema@.upkeep;
    END IF;
  END LOOP;
  RETURN format(E'%s\t%s\t%s\t%s\t%s\t%s%s',
    head.format, head.identity, now_ms, head.retention_ms, head.journal_keep, head.status, reply);
END $$;
