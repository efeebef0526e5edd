-- Rows travel as lines, with tabs between their fields. No name or note has a control character.

CREATE FUNCTION @schema@.now_ms() RETURNS bigint LANGUAGE sql VOLATILE AS $$
  SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint
$$;

CREATE FUNCTION @schema@.fields(lines text) RETURNS SETOF text[] LANGUAGE sql IMMUTABLE AS $$
  SELECT string_to_array(unnest(string_to_array(lines, E'\n')), E'\t', '')
$$;

CREATE FUNCTION @schema@.list(field text) RETURNS text[] LANGUAGE sql IMMUTABLE AS $$
  SELECT string_to_array(field, E'\x1f')
$$;

CREATE FUNCTION @schema@.line(it @schema@.counters) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT concat(E'\ncounters\t', it.name, E'\t', it.value)
$$;

CREATE FUNCTION @schema@.line(it @schema@.stocks) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(E'\nstocks\t%s\t%s\t%s\t%s\t%s', it.name, it.available, it.reserved, it.completed, it.held)
$$;

CREATE FUNCTION @schema@.line(it @schema@.holds) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(E'\nholds\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s', it.name, it.state, it.due_ms, it.revision,
    array_to_string(it.stocks, E'\x1f'), array_to_string(it.units, E'\x1f'), array_to_string(it.completed, E'\x1f'),
    it.created_ms, it.ended_ms, it.first_items, it.last_items, it.note)
$$;

CREATE FUNCTION @schema@.line(it @schema@.request_keys) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(E'\nrequest_keys\t%s\t%s\t%s\t%s', it.name, it.fingerprint, it.kept_until_ms, it.outcomes)
$$;

CREATE FUNCTION @schema@.line(it @schema@.devices) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT concat(E'\ndevices\t', it.name, E'\t', it.body)
$$;

CREATE FUNCTION @schema@.holds_in(lines text) RETURNS SETOF @schema@.holds LANGUAGE sql STABLE AS $$
  SELECT f[1], f[2], f[3]::bigint, f[4]::bigint,
    @schema@.list(f[5]), @schema@.list(f[6])::bigint[], @schema@.list(f[7])::bigint[],
    f[8]::bigint, f[9]::bigint, f[10]::bigint, f[11]::bigint, f[12]
  FROM @schema@.fields(lines) f
$$;
