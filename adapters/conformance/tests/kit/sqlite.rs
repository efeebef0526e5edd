use std::time::Duration;

use rusqlite::Connection;
use tallymark::{Sqlite, Store};
use tallymark_conformance::{DamageFixture, Fixture, TimedFixture, conformance};

use crate::support::ManualClock;

const FILE: &str = "new/store.db";

/// Handles meet at the file's locks, as processes do, or are clones that share commits.
struct InFile<const CLONES: bool> {
    settings: Sqlite,
    first: Store,
    clock: ManualClock,
    folder: tempfile::TempDir,
}

impl<const CLONES: bool> Default for InFile<CLONES> {
    fn default() -> Self {
        let (folder, clock) = (tempfile::tempdir().unwrap(), ManualClock::default());
        let settings = Sqlite::new(folder.path().join(FILE)).clock(clock.reader());
        Self { first: settings.clone().open().unwrap(), settings, clock, folder }
    }
}

impl<const CLONES: bool> Fixture for InFile<CLONES> {
    type Store = Store;

    fn open(&self) -> Store {
        if CLONES { self.first.clone() } else { self.settings.clone().open().unwrap() }
    }
}

impl<const CLONES: bool> TimedFixture for InFile<CLONES> {
    fn pass_time(&self, _: &mut Store, time: Duration) {
        self.clock.pass(time);
    }
}

impl InFile<false> {
    fn edit_row(&self, sql: &str, name: &str) {
        let db = Connection::open(self.folder.path().join(FILE)).unwrap();
        assert_eq!(db.execute(sql, [name]), Ok(1));
    }
}

impl DamageFixture for InFile<false> {
    fn damage_counter(&self, name: &str) {
        self.edit_row("UPDATE counters SET value = 0 WHERE name = ?", name);
    }

    fn damage_stock(&self, name: &str) {
        self.edit_row("UPDATE stocks SET available = available + 1 WHERE name = ?", name);
    }
}

conformance!(InFile<false>: basics, durable, shared, holds, batches, damage, hold_damage, pool, suspension, hold_suspension, sales, journal, devices);

mod clones {
    use super::*;

    conformance!(InFile<true>: shared, batches);
}
