//! The settings that a store keeps itself.

use std::time::Duration;

use tallymark::{CounterOp, CounterStore, HoldStore, JournalKeep, JournalQuery, Request, Store};

use super::{
    MINUTE,
    journal::{all_entries, journaled},
    stocked,
};
use crate::TimedFixture;

const DAY: Duration = Duration::from_hours(24);

pub fn a_stores_own_retention_is_followed_by_every_handle(
    fixture: &impl TimedFixture<Store = Store>,
) {
    let mut store = stocked(fixture, &[("a", 1)]);
    assert_eq!(store.settings().unwrap().retention, None);
    for bad in [Duration::ZERO, DAY * 3651] {
        assert!(store.set_retention(Some(bad)).is_err());
    }
    fixture.open().set_retention(Some(DAY * 7)).unwrap();
    fixture.open().keep_journal(JournalKeep::Count(5)).unwrap();
    let settings = store.settings().unwrap();
    assert_eq!((settings.retention, settings.journal), (Some(DAY * 7), JournalKeep::Count(5)));

    store.with_key("long").next("n").unwrap();
    store.create_hold("h", &[("a", 1)], None).unwrap();
    store.release_hold("h").unwrap();
    fixture.open().set_retention(None).unwrap();
    store.with_key("short").next("n").unwrap();
    fixture.pass_time(&mut store, DAY * 6);
    assert_eq!(["long", "short"].map(|key| store.with_key(key).next("n").unwrap()), [1, 3]);
    assert!(store.hold("h").unwrap().is_some());
    fixture.pass_time(&mut store, DAY * 2);
    assert_eq!((store.with_key("long").next("n").unwrap(), store.hold("h").unwrap()), (4, None));
}

pub fn the_journal_keeps_what_it_is_told_to(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = journaled(fixture);
    let add = |store: &Store, name| {
        for _ in 0..20 {
            store.batch(&[Request::counter(name, CounterOp::NEXT); 500]).unwrap();
        }
    };
    assert!(store.keep_journal(JournalKeep::Count(0)).is_err());
    add(&store, "old");
    fixture.pass_time(&mut store, DAY);
    add(&store, "recent");
    assert_eq!(all_entries(&store, None).len(), 20_000);

    store.keep_journal(JournalKeep::Age(MINUTE * 30)).unwrap();
    add(&store, "new");
    assert_eq!(
        ["old", "recent", "new"].map(|name| all_entries(&store, Some(name)).len()),
        [0, 10_000, 10_000]
    );

    store.keep_journal(JournalKeep::Count(3)).unwrap();
    store.next("last").unwrap();
    let page = store.journal(&JournalQuery::new()).unwrap();
    assert_eq!(
        Vec::from_iter(page.entries.iter().map(|entry| &*entry.name)),
        ["new", "new", "last"]
    );
    assert_eq!(store.journal(&JournalQuery::new().after(page.start)).unwrap(), page);
}
