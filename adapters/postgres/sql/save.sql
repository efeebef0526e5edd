-- The second half of a step: writes what the rules decided. A row that was missing could not be locked,
-- so those are added first. If another transaction has added one meanwhile, nothing is written.
CREATE FUNCTION @schema@.save(
  step text, proof_line text, new_keys text, new_holds text, new_stocks text, new_counters text, new_devices text,
  old_keys text, old_holds text, old_stocks text, old_counters text, old_devices text,
  gone_stocks text, gone_counters text, gone_devices text,
  gone_expiries text, new_expiries text, inbox_rows text, weight text
) RETURNS text LANGUAGE plpgsql @plans@ AS $$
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
        INSERT INTO @schema@.request_keys
        SELECT f[1], f[2]::bigint, f[3]::bigint, coalesce(f[4], '') FROM @schema@.fields(new_keys) f;
      END IF;
      IF new_holds <> '' THEN
        INSERT INTO @schema@.holds SELECT * FROM @schema@.holds_in(new_holds);
      END IF;
      IF new_stocks <> '' THEN
        INSERT INTO @schema@.stocks
        SELECT f[1], f[2]::bigint, f[3]::bigint, f[4]::bigint, f[5]::bigint FROM @schema@.fields(new_stocks) f;
      END IF;
      IF new_counters <> '' THEN
        INSERT INTO @schema@.counters SELECT f[1], f[2]::bigint FROM @schema@.fields(new_counters) f;
      END IF;
      IF new_devices <> '' THEN
        INSERT INTO @schema@.devices SELECT f[1], coalesce(f[2], '') FROM @schema@.fields(new_devices) f;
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
    INSERT INTO @schema@.request_keys
    SELECT f[1], f[2]::bigint, f[3]::bigint, coalesce(f[4], '') FROM @schema@.fields(old_keys) f
    ON CONFLICT (name) DO UPDATE
    SET fingerprint = excluded.fingerprint, kept_until_ms = excluded.kept_until_ms, outcomes = excluded.outcomes;
  END IF;
  IF old_holds <> '' THEN
    INSERT INTO @schema@.holds SELECT * FROM @schema@.holds_in(old_holds) ON CONFLICT (name) DO UPDATE
    SET state = excluded.state, due_ms = excluded.due_ms, revision = excluded.revision, stocks = excluded.stocks,
      units = excluded.units, completed = excluded.completed, created_ms = excluded.created_ms,
      ended_ms = excluded.ended_ms, first_items = excluded.first_items, last_items = excluded.last_items,
      note = excluded.note;
  END IF;
  IF old_stocks <> '' THEN
    INSERT INTO @schema@.stocks
    SELECT f[1], f[2]::bigint, f[3]::bigint, f[4]::bigint, f[5]::bigint FROM @schema@.fields(old_stocks) f
    ON CONFLICT (name) DO UPDATE
    SET available = excluded.available, reserved = excluded.reserved, completed = excluded.completed, held = excluded.held;
  END IF;
  IF old_counters <> '' THEN
    INSERT INTO @schema@.counters SELECT f[1], f[2]::bigint FROM @schema@.fields(old_counters) f
    ON CONFLICT (name) DO UPDATE SET value = excluded.value;
  END IF;
  IF old_devices <> '' THEN
    INSERT INTO @schema@.devices SELECT f[1], f[2] FROM @schema@.fields(old_devices) f
    ON CONFLICT (name) DO UPDATE SET body = excluded.body;
  END IF;
  IF gone_stocks <> '' OR gone_counters <> '' OR gone_devices <> '' OR gone_expiries <> '' THEN
    SET LOCAL tallymark.may_delete = 'on';
    IF gone_stocks <> '' THEN
      DELETE FROM @schema@.stocks WHERE name = ANY (string_to_array(gone_stocks, E'\n'));
    END IF;
    IF gone_counters <> '' THEN
      DELETE FROM @schema@.counters WHERE name = ANY (string_to_array(gone_counters, E'\n'));
    END IF;
    IF gone_devices <> '' THEN
      DELETE FROM @schema@.devices WHERE name = ANY (string_to_array(gone_devices, E'\n'));
    END IF;
    IF gone_expiries <> '' THEN
      DELETE FROM @schema@.hold_expiries WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM @schema@.hold_expiries WHERE stock = f[1] AND due_ms = f[2]::bigint AND hold = f[3])
        FROM @schema@.fields(gone_expiries) f));
    END IF;
    SET LOCAL tallymark.may_delete = '';
  END IF;
  IF new_expiries <> '' THEN
    INSERT INTO @schema@.hold_expiries
    SELECT f[1], f[2]::bigint, f[3], f[4]::bigint FROM @schema@.fields(new_expiries) f;
  END IF;
  FOREACH inbox_rows IN ARRAY string_to_array(inbox_rows, E'\x1d') LOOP
    p := string_to_array(inbox_rows, E'\x1e');
    INSERT INTO @schema@.journal_inbox (time_ms, entries, names, lines)
    VALUES (p[1]::bigint, p[2]::integer, @schema@.list(p[3]), p[4]);
  END LOOP;
  -- By chance, so that writers share no count. It is at most once for every 2,048 rows, on average.
  IF random() * 2048 < weight::integer THEN
    PERFORM @schema@.request_upkeep(4 * greatest(weight::integer, 2048));
  END IF;
  IF proof_line <> '' THEN
    p := string_to_array(proof_line, E'\t');
    UPDATE @schema@.proofs SET last_commit = p[3]::bigint
    WHERE day = p[1]::integer AND id = p[2]::bigint AND fence < p[3]::bigint;
    IF NOT FOUND THEN
      -- This fails if the commit has been fenced off.
      INSERT INTO @schema@.proofs VALUES (p[1]::integer, p[2]::bigint, p[3]::bigint);
    END IF;
  END IF;
  RETURN 'saved';
END $$;
