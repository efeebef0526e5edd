//! A store's pool: first as plain fields, then under Tallymark's rules.

use std::{collections::HashMap, ops::ControlFlow, thread, time::Duration};

use tallymark::{
    CounterStore, Error, ErrorKind, Store, UnixMillis,
    backend::{Backend, FieldChange, LeaseProvider, PoolStorage},
};
use tallymark_pool::{PoolConfigUpdate, WorkerPool};

use super::{
    MINUTE,
    leases::{lease_all, try_lease},
    race_with,
};
use crate::{LeaseFixture, TimedFixture};

type Fields = HashMap<String, String>;

const LEASE_TIME: Duration = Duration::from_mins(10);

/// A fixture for the group `pool`.
pub trait PoolFixture: TimedFixture<Store = Store> + Sync {}

impl<F: TimedFixture<Store = Store> + Sync> PoolFixture for F {}

/// The leases of a store's pool, as generators get them.
pub struct OnPool<F>(F);

impl<F: PoolFixture> Default for OnPool<F> {
    fn default() -> Self {
        let fixture = F::default();
        create_pool(&fixture);
        Self(fixture)
    }
}

impl<F: PoolFixture> LeaseFixture for OnPool<F> {
    fn open(&self) -> Box<dyn LeaseProvider> {
        rules(&self.0).lease_provider()
    }

    fn now(&self) -> UnixMillis {
        read(&self.0.open()).1
    }

    fn pass_time(&self, time: Duration) {
        self.0.pass_time(&mut self.0.open(), time);
    }
}

fn rules(fixture: &impl PoolFixture) -> WorkerPool {
    WorkerPool::of(&fixture.open()).unwrap()
}

/// Its permanent worker ids are 1 to 4, and its leases 5 to 8.
fn create_pool(fixture: &impl PoolFixture) -> WorkerPool {
    let (pool, mut settings) = (rules(fixture), PoolConfigUpdate::default());
    (settings.permanent, settings.leases) = (Some(1..=4), Some(5..=8));
    settings.lease_time = Some(LEASE_TIME);
    pool.open(&settings).unwrap();
    // A new pool may keep clear of an earlier one's leases, counting from its provider's first call.
    pool.lease_provider().layout().unwrap();
    fixture.pass_time(&mut fixture.open(), LEASE_TIME + MINUTE);
    pool
}

fn storage(store: &Store) -> &dyn PoolStorage {
    store.pool().expect("the store has no pool")
}

fn read(store: &Store) -> (Fields, UnixMillis) {
    let mut seen = None;
    let mut step = |fields: &Fields, now| {
        seen = Some((fields.clone(), now));
        Ok(Vec::new())
    };
    storage(store).update(false, &mut step).unwrap();
    seen.expect("the step was not run")
}

fn change(fields: &Fields, name: &str, new: Option<String>) -> FieldChange {
    FieldChange { name: name.into(), old: fields.get(name).cloned(), new }
}

fn write(store: &Store, changes: &[(&str, Option<&str>)]) {
    let mut step = |fields: &Fields, _| {
        Ok(changes.iter().map(|(name, new)| change(fields, name, new.map(Into::into))).collect())
    };
    storage(store).update(true, &mut step).unwrap();
}

fn number(fields: &Fields, name: &str) -> u32 {
    fields.get(name).map_or(0, |text| text.parse().unwrap())
}

/// Has 4 handles make 10 updates each. Every step takes a moment, so that they are sure to meet.
fn race_steps(
    fixture: &impl PoolFixture,
    step: impl Fn(&Fields, usize) -> Vec<FieldChange> + Sync,
) -> Fields {
    let update = |store: &mut Store, index| {
        let mut slow_step = |fields: &Fields, _| {
            thread::sleep(Duration::from_millis(1));
            Ok(step(fields, index))
        };
        (0..10).for_each(|_| storage(store).update(true, &mut slow_step).unwrap());
    };
    race_with(|| fixture.open(), 4, update);
    read(&fixture.open()).0
}

pub fn any_text_is_stored_and_outlives_its_handle(fixture: &impl PoolFixture) {
    let long = "\u{e9}".repeat(4000);
    let texts = [("a", "0 -\thost 1 x"), ("A", " 007 "), ("a_1", "'; --\n%0A\\n"), ("b", &long)];
    write(&fixture.open(), &[("a", Some("old")), ("gone", Some("old"))]);
    write(&fixture.open(), &texts.map(|(name, text)| (name, Some(text))));
    write(&fixture.open(), &[("gone", None), ("never", None)]);
    let (fields, _) = read(&fixture.open());
    for (name, text) in texts {
        assert_eq!(fields.get(name).map(String::as_str), Some(text), "the field {name}");
    }
    assert_eq!([fields.get("gone"), fields.get("never")], [None; 2], "a removed field is there");
}

pub fn the_error_of_a_step_is_returned(fixture: &impl PoolFixture) {
    let store = fixture.open();
    write(&store, &[("a", Some("1"))]);
    let mut step = |_: &Fields, _| Err(Error::new(ErrorKind::NoWorkerId, "none is free"));
    assert_eq!(storage(&store).update(true, &mut step).unwrap_err().kind(), ErrorKind::NoWorkerId);
    write(&store, &[("b", Some("2"))]);
    let (fields, _) = read(&store);
    assert_eq!([number(&fields, "a"), number(&fields, "b")], [1, 2]);
}

pub fn a_step_gets_the_stores_time(fixture: &impl PoolFixture) {
    let mut store = fixture.open();
    let (_, before) = read(&store);
    fixture.pass_time(&mut store, MINUTE * 60);
    assert_eq!((read(&store).1.since(before) + 1000) / 600_000, 6, "an hour should have passed");
}

pub fn the_pool_is_apart_from_the_tables(fixture: &impl PoolFixture) {
    let mut store = fixture.open();
    write(&store, &[("same", Some("7"))]);
    assert_eq!(store.next("same").unwrap(), 1);
    store.delete_counter("same").unwrap();
    assert_eq!(number(&read(&store).0, "same"), 7);
    let mut entries = Vec::new();
    let listed = store.snapshot(|entry| {
        entries.push(entry);
        ControlFlow::Continue(())
    });
    assert_eq!(listed.map(|()| entries).unwrap(), []);
}

pub fn racing_steps_are_atomic(fixture: &impl PoolFixture) {
    let fields = race_steps(fixture, |fields, _| {
        assert_eq!(number(fields, "a"), number(fields, "b"), "a step saw half of another");
        let raise = |name| change(fields, name, Some((number(fields, name) + 1).to_string()));
        vec![raise("a"), raise("b")]
    });
    assert_eq!([number(&fields, "a"), number(&fields, "b")], [40; 2], "an update was lost");
}

/// Each handle writes only its own field, with one more than the highest of them all.
pub fn a_field_that_a_step_relies_on_cannot_change_under_it(fixture: &impl PoolFixture) {
    let names = ["a", "b", "c", "d"];
    let highest = |fields: &Fields| names.iter().map(|name| number(fields, name)).max().unwrap();
    let fields = race_steps(fixture, |fields, index| {
        let mut changes = names.map(|name| change(fields, name, fields.get(name).cloned()));
        changes[index].new = Some((highest(fields) + 1).to_string());
        changes.into()
    });
    assert_eq!(highest(&fields), 40, "a step was stored although what it relied on had changed");
}

pub fn racing_hosts_and_leases_never_share_a_worker_id(fixture: &impl PoolFixture) {
    create_pool(fixture);
    let now = read(&fixture.open()).1;
    let take = |pool: &mut WorkerPool, index: usize| match index % 2 {
        0 => try_lease(&mut *pool.lease_provider(), now).map(|(_, grant)| grant.worker),
        _ => match pool.allocate(&format!("host {index}"), None) {
            Err(error) if error.kind() == ErrorKind::NoWorkerId => None,
            allocated => Some(allocated.unwrap().worker),
        },
    };
    let mut workers = Vec::from_iter(race_with(|| rules(fixture), 10, take).into_iter().flatten());
    workers.sort_unstable();
    assert_eq!(workers, Vec::from_iter(1..=8));
}

pub fn a_worker_id_that_gains_an_owner_is_never_leased_again(fixture: &impl PoolFixture) {
    let (pool, mut store) = (create_pool(fixture), fixture.open());
    let mut provider = pool.lease_provider();
    let (held, grant) = try_lease(&mut *provider, read(&store).1).unwrap();
    let free = if grant.worker == 8 { 7 } else { 8 };
    let synced = rules(fixture).sync("host", None, &[grant.worker, free], None).unwrap();
    assert_eq!(synced.contested, [grant.worker], "the owner must hear of the lease");
    assert_eq!(provider.renew(&[held], None).unwrap(), [None], "the holder must lose its lease");

    fixture.pass_time(&mut store, LEASE_TIME * 2);
    let leased = lease_all(&mut *provider, read(&store).1);
    let unowned = (5..=8).filter(|worker| ![grant.worker, free].contains(worker));
    assert_eq!(Vec::from_iter(leased.into_keys()), Vec::from_iter(unowned));
}
