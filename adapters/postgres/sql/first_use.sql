DO $first_use$ BEGIN
  PERFORM pg_advisory_xact_lock(hashtextextended('tallymark @name@', 0));
  IF EXISTS (
    SELECT FROM pg_class JOIN pg_namespace space ON space.oid = relnamespace WHERE nspname = '@name@' AND relname = 'store'
  ) THEN
    RETURN;
  END IF;
  SET LOCAL tallymark.has_created = 'on';
@sql@
EXCEPTION WHEN duplicate_schema OR duplicate_table THEN
  IF current_setting('transaction_isolation') = 'read committed' OR to_regclass('@schema@.store') IS NULL THEN
    RAISE;
  END IF;
  RAISE 'Tallymark''s tables are newer than this transaction' USING ERRCODE = 'serialization_failure';
END $first_use$
