//! The pool's fields as rows.

use std::collections::HashMap;

use tallymark_std::{
    Error, SuspendReason,
    backend::{FieldChange, MissingPoolPolicy, PoolStep, PoolStorage},
};

use super::{PostgresBackend, link::Mode};
use crate::{schema::ALLOW_DELETION, step::garbled};

/// A value can have any character, so each follows its length.
const READ: &str = "SELECT string_agg(concat(name, ' ', octet_length(value), ' ', value), '') \
    FROM @schema@.pool WHERE name <> ''";

const WRITE: &str = "WITH gone AS (DELETE FROM @schema@.pool WHERE name = ANY ($1::text[])) \
    INSERT INTO @schema@.pool SELECT * FROM unnest($2::text[], $3::text[]) \
    ON CONFLICT (name) DO UPDATE SET value = excluded.value";

impl PoolStorage for PostgresBackend {
    fn location(&self) -> String {
        self.location.clone()
    }

    fn update(&self, may_write: bool, step: PoolStep) -> Result<(), Error> {
        self.transaction(if may_write { Mode::Patient } else { Mode::Brief }, |tx| {
            if may_write {
                // In this order, so that the time is read after the wait.
                let lock =
                    format!("{ALLOW_DELETION} FROM @schema@.pool WHERE name = '' FOR UPDATE");
                tx.link.run(&lock, &[])?.ok_or_else(garbled)?;
                tx.enter()?;
            }
            let now = tx.head()?.now;
            let fields = parse(&tx.link.run(READ, &[])?.unwrap_or_default()).ok_or_else(garbled)?;
            let mut changes = step(&fields, now)?;
            changes.retain(FieldChange::is_write);
            if changes.is_empty() {
                return Ok(());
            } else if tx.stored_status.has(SuspendReason::Moved) {
                tx.stored_status.check_open()?;
            }
            let (kept, gone): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.new.is_some());
            let names = |changes: &[&FieldChange]| array(changes.iter().map(|it| &it.name));
            let values = array(kept.iter().flat_map(|it| &it.new));
            tx.link.run(WRITE, &[&names(&gone), &names(&kept), &values]).map(drop)
        })
    }

    fn missing_pool_policy(&self) -> MissingPoolPolicy {
        if self.schema.creates { MissingPoolPolicy::MayBeLost } else { MissingPoolPolicy::Lost }
    }
}

fn parse(mut rest: &str) -> Option<HashMap<String, String>> {
    let mut fields = HashMap::new();
    while let Some((name, after_name)) = rest.split_once(' ') {
        let (len, after_len) = after_name.split_once(' ')?;
        let (value, after_value) = after_len.split_at_checked(len.parse().ok()?)?;
        fields.insert(name.into(), value.into());
        rest = after_value;
    }
    rest.is_empty().then_some(fields)
}

/// The text form of an array, which is sent as a parameter.
fn array<'a>(texts: impl Iterator<Item = &'a String>) -> String {
    let quoted = texts.map(|it| format!("\"{}\"", it.replace('\\', r"\\").replace('"', "\\\"")));
    format!("{{{}}}", Vec::from_iter(quoted).join(","))
}
