-- Gives a writer the store's row, which then stays as it is until the transaction ends.
CREATE FUNCTION @schema@.enter() RETURNS @schema@.store LANGUAGE plpgsql AS $$
DECLARE
  head @schema@.store;
BEGIN
  LOCK TABLE @schema@.store IN ROW SHARE MODE;
  IF current_setting('transaction_isolation') = 'read committed' THEN
    SELECT * INTO head FROM @schema@.store;
  ELSE
    -- The snapshot may be older than a suspension. This then fails to serialize.
    SELECT * INTO head FROM @schema@.store FOR SHARE;
    IF NOT FOUND THEN
      RAISE 'Tallymark''s tables are newer than this transaction' USING ERRCODE = 'serialization_failure';
    END IF;
  END IF;
  IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
    SET LOCAL synchronous_commit = on;
  END IF;
  RETURN head;
END $$;

-- Waits until no other transaction has this row, and locks it if it exists.
CREATE FUNCTION @schema@.await_row(table_name text, row_name text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  locked bigint;
BEGIN
  IF table_name = 'store' THEN
    LOCK TABLE @schema@.store IN ROW SHARE MODE;
    RETURN NULL;
  END IF;
  EXECUTE format('SELECT FROM @schema@.%I WHERE name = $1 FOR UPDATE', table_name) USING row_name;
  GET DIAGNOSTICS locked = ROW_COUNT;
  IF locked = 0 THEN
    -- Only an insert waits for another's insert. It is undone at once.
    BEGIN
      EXECUTE format('INSERT INTO @schema@.%I VALUES ($1, %s) ON CONFLICT DO NOTHING', table_name,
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
END $$;

-- Gives those of these rows that another transaction has locked, or is adding.
CREATE FUNCTION @schema@.locked_among(lines text) RETURNS text LANGUAGE plpgsql SET lock_timeout = '1ms' AS $$
DECLARE
  f text[];
  locked text := '';
BEGIN
  FOR f IN SELECT @schema@.fields(lines) LOOP
    BEGIN
      PERFORM @schema@.await_row(f[1], f[2]);
    EXCEPTION WHEN lock_not_available THEN
      locked := concat(locked, f[1], E'\t', f[2], E'\n');
    END;
  END LOOP;
  RETURN locked;
END $$;
