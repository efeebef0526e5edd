-- A counter whose row is gone would start again at 1, so every table has a trigger that calls this.
-- Tallymark turns `tallymark.may_delete` on around its own deletions.
CREATE FUNCTION @schema@.refuse_deletion() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE '% on %.% is refused, because Tallymark could then give out a number twice', TG_OP, TG_TABLE_SCHEMA, TG_TABLE_NAME
  USING ERRCODE = 'restrict_violation',
    HINT = 'Use tallymark counter delete, stock delete or journal keep. To discard the whole store, drop its schema.';
END $$;
