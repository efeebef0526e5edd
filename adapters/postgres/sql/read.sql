-- Reads rows without locking them, all as of one moment. With a stock it can add up its due units.
CREATE FUNCTION @schema@.read_rows(lines text, now_ms bigint) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  lists text[] := string_to_array(lines, E'\n');
  reply text := '';
BEGIN
  IF lists[1] <> '' THEN
    SELECT concat(reply, string_agg(@schema@.line(it), '')) INTO reply
    FROM @schema@.request_keys it WHERE name = ANY (@schema@.list(lists[1]));
  END IF;
  IF lists[2] <> '' THEN
    SELECT concat(reply, string_agg(@schema@.line(it), '')) INTO reply
    FROM @schema@.holds it WHERE name = ANY (@schema@.list(lists[2]));
  END IF;
  IF lists[3] <> '' THEN
    SELECT concat(reply, string_agg(@schema@.line(it), '')) INTO reply
    FROM @schema@.stocks it WHERE name = ANY (@schema@.list(lists[3]));
  END IF;
  IF lists[4] <> '' THEN
    SELECT concat(reply, string_agg(@schema@.line(it), '')) INTO reply
    FROM @schema@.counters it WHERE name = ANY (@schema@.list(lists[4]));
  END IF;
  IF lists[5] <> '' THEN
    SELECT concat(reply, string_agg(@schema@.line(it), '')) INTO reply
    FROM @schema@.devices it WHERE name = ANY (@schema@.list(lists[5]));
  END IF;
  IF lists[6] <> '' THEN
    SELECT concat(reply, string_agg(format(E'\ndue units\t%s\t%s', name,
      (SELECT coalesce(sum(units), 0) FROM @schema@.hold_expiries WHERE stock = name AND due_ms <= now_ms)), ''))
    INTO reply FROM unnest(@schema@.list(lists[6])) name;
  END IF;
  RETURN reply;
END $$;

-- Each line asks for a page of due holds: of some stocks or of all, after a time and a key, up to a count.
CREATE FUNCTION @schema@.search_due(searches text, now_ms bigint) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  f text[];
  after_ms bigint;
  after_key text;
  most integer;
  part text;
  reply text := '';
BEGIN
  FOR f IN SELECT @schema@.fields(searches) LOOP
    after_ms := f[2];
    after_key := coalesce(f[3], '');
    most := f[4];
    IF f[1] IS NULL THEN
      SELECT string_agg(line, '' ORDER BY due_ms, name) INTO part FROM (
        SELECT due_ms, name, @schema@.line(it) FROM @schema@.holds it
        WHERE state = 'open' AND due_ms <= now_ms AND (due_ms, name) > (after_ms, after_key)
        ORDER BY due_ms, name LIMIT most
      ) page;
    ELSE
      SELECT string_agg((SELECT @schema@.line(it) FROM @schema@.holds it WHERE name = hold), '' ORDER BY due_ms, hold)
      INTO part FROM (
        SELECT DISTINCT due_ms, hold FROM unnest(@schema@.list(f[1])) wanted, LATERAL (
          SELECT due_ms, hold FROM @schema@.hold_expiries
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
