//! The conformance kit, through a server on SQLite.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use rusqlite::Connection;
use tallymark::{
    Sqlite, Store, SystemClock, UnixMillis,
    backend::{Backend, LeaseProvider},
};
use tallymark_conformance::{DamageFixture, Fixture, LeaseFixture, TimedFixture, conformance};
use tallymark_server::{Server, Settings};
use tokio::runtime::Runtime;

struct Served {
    url: String,
    now_ms: Arc<AtomicU64>,
    _runtime: Runtime,
    folder: tempfile::TempDir,
}

impl Default for Served {
    fn default() -> Self {
        let (folder, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
        let now_ms = Arc::new(AtomicU64::new(SystemClock::read().0));
        let clock = now_ms.clone();
        let store = Sqlite::new(folder.path().join("store.db"))
            .clock(move || UnixMillis(clock.load(Relaxed)));
        let mut settings = Settings::default();
        settings.listen.set_port(0);
        settings.tokens.push("s/cret".into());
        // The server leases one of them itself.
        settings.lease_workers = Some(512..=516);
        settings.lease_time = Some(Duration::from_mins(10));
        settings.is_first = true;
        let server = runtime.block_on(Server::bind(store.open().unwrap(), settings)).unwrap();
        let url = format!("http://:s%2Fcret@{}?timeout=60s", server.address());
        runtime.spawn(server.run(std::future::pending()));
        Self { url, now_ms, _runtime: runtime, folder }
    }
}

impl Served {
    fn edit_row(&self, sql: &str, name: &str) {
        let db = Connection::open(self.folder.path().join("store.db")).unwrap();
        assert_eq!(db.execute(sql, [name]), Ok(1));
    }
}

impl Fixture for Served {
    type Store = Store;

    fn open(&self) -> Store {
        tallymark::open(&self.url).unwrap()
    }
}

impl TimedFixture for Served {
    fn pass_time(&self, _: &mut Store, time: Duration) {
        LeaseFixture::pass_time(self, time);
    }
}

impl DamageFixture for Served {
    fn damage_counter(&self, name: &str) {
        self.edit_row("UPDATE counters SET value = 0 WHERE name = ?", name);
    }

    fn damage_stock(&self, name: &str) {
        self.edit_row("UPDATE stocks SET available = available + 1 WHERE name = ?", name);
    }
}

impl LeaseFixture for Served {
    fn open(&self) -> Box<dyn LeaseProvider> {
        Fixture::open(self).lease_provider().unwrap()
    }

    fn now(&self) -> UnixMillis {
        UnixMillis(self.now_ms.load(Relaxed))
    }

    fn pass_time(&self, time: Duration) {
        self.now_ms.fetch_add(time.as_millis() as u64, Relaxed);
    }
}

conformance!(Served: basics, durable, shared, holds, batches, damage, hold_damage, leases, suspension, hold_suspension);
