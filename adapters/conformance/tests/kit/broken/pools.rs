use std::{collections::HashMap, time::Duration};

use tallymark::{
    Answer, Error, Request, Store,
    backend::{Backend, FieldChange, PoolStep, PoolStorage, Span, Table, Visit},
};
use tallymark_conformance::{Fixture, TimedFixture, checks::pools};

use crate::memory::OnHeap;

const COMPARES_NOTHING: u8 = 1;
const COMPARES_ONLY_WRITES: u8 = 2;
const NEVER_REMOVES: u8 = 3;

super::finds! { Flawed:
    a_lost_update: COMPARES_NOTHING, pools::racing_steps_are_atomic, "an update was lost";
    a_field_that_changed_unseen: COMPARES_ONLY_WRITES,
        pools::a_field_that_a_step_relies_on_cannot_change_under_it, "what it relied on";
    a_removal_that_is_not_stored: NEVER_REMOVES,
        pools::any_text_is_stored_and_outlives_its_handle, "a removed field";
}

#[derive(Default)]
struct Flawed<const FLAW: u8>(OnHeap);

/// Runs a step without a lock, and again if the pool has changed meanwhile.
#[derive(Debug)]
struct Optimistic<const FLAW: u8>(Store);

impl<const FLAW: u8> PoolStorage for Optimistic<FLAW> {
    fn location(&self) -> String {
        "optimistic".into()
    }

    fn update(&self, _: bool, step: PoolStep<'_>) -> Result<(), Error> {
        let (inner, mut is_stored) = (self.0.pool().unwrap(), false);
        while !is_stored {
            let mut seen = None;
            inner.update(false, &mut |fields, now| {
                seen = Some((fields.clone(), now));
                Ok(Vec::new())
            })?;
            let (fields, now) = seen.unwrap();
            let mut changes = step(&fields, now)?;
            changes.retain(|change| match FLAW {
                COMPARES_ONLY_WRITES => change.is_write(),
                NEVER_REMOVES => change.new.is_some(),
                _ => true,
            });
            inner.update(true, &mut |fields: &HashMap<_, _>, _| {
                let stands = |change: &FieldChange| fields.get(&change.name) == change.old.as_ref();
                is_stored = FLAW == COMPARES_NOTHING || changes.iter().all(stands);
                Ok(if is_stored { changes.clone() } else { Vec::new() })
            })?;
        }
        Ok(())
    }
}

impl<const FLAW: u8> Backend for Optimistic<FLAW> {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        self.0.run(requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.0.list(table, span, visit)
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(self)
    }
}

impl<const FLAW: u8> Fixture for Flawed<FLAW> {
    type Store = Store;

    fn open(&self) -> Store {
        Store::new(Optimistic::<FLAW>(self.0.open()))
    }
}

impl<const FLAW: u8> TimedFixture for Flawed<FLAW> {
    fn pass_time(&self, store: &mut Store, time: Duration) {
        self.0.pass_time(store, time);
    }
}
