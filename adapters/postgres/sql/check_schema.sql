-- The type of `head` follows a renamed schema. The names below do not, and could lead to another store.
  IF pg_typeof(head) IS DISTINCT FROM to_regtype('@schema@.store') THEN
    RAISE 'this schema was created as @name@, and Tallymark works only under that name; rename it back, unless another has replaced it'
    USING ERRCODE = 'invalid_object_definition';
  ELSIF @has_row_security@ THEN
    RAISE 'row-level security can hide Tallymark''s rows from this role; disable it for the tables of @name@'
    USING ERRCODE = 'invalid_object_definition';
  END IF;
