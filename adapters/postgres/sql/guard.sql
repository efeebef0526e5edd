-- A counter whose row is gone would start again at 1, so every table has a trigger that calls this.
-- Tallymark turns `tallymark.may_delete` on around its own deletions.
CREATE FUNCTION @schema@.refuse_deletion() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE '% on %.% is refused, because Tallymark could then give out a number twice', TG_OP, TG_TABLE_SCHEMA, TG_TABLE_NAME
  USING ERRCODE = 'restrict_violation',
    HINT = 'Tallymark drops old rows by itself, as the commands tallymark retention and tallymark journal keep tell it to.';
END $$;
