//! The store conformance suite, through a server on SQLite.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tallymark::{Sqlite, Store, SystemClock};
use tallymark_conformance::{
    Fixture, HoldFixture, conformance, durable_conformance, hold_conformance, shared_conformance,
    store_conformance,
};
use tallymark_server::{Server, Settings};
use tokio::runtime::Runtime;

struct Served {
    url: String,
    now_ms: Arc<AtomicU64>,
    _runtime: Runtime,
    _folder: tempfile::TempDir,
}

impl Default for Served {
    fn default() -> Self {
        let (folder, runtime) = (tempfile::tempdir().unwrap(), Runtime::new().unwrap());
        let now_ms = Arc::new(AtomicU64::new(SystemClock::read().0));
        let clock = now_ms.clone();
        let store = Sqlite::new(folder.path().join("store.db"))
            .clock(move || tallymark::UnixMillis(clock.load(Relaxed)));
        let mut settings = Settings::default();
        settings.listen.set_port(0);
        settings.tokens.push("s/cret".into());
        let server = runtime.block_on(Server::bind(store.open().unwrap(), settings)).unwrap();
        let url = format!("http://:s%2Fcret@{}?timeout=60s", server.address());
        runtime.spawn(server.run(std::future::pending()));
        Self { url, now_ms, _runtime: runtime, _folder: folder }
    }
}

impl Fixture for Served {
    type Store = Store;

    fn open(&self) -> Store {
        tallymark::open(&self.url).unwrap()
    }
}

impl HoldFixture for Served {
    fn pass_time(&self, _: &mut Store, time: Duration) {
        self.now_ms.fetch_add(time.as_millis() as u64, Relaxed);
    }
}

conformance!(Served);
durable_conformance!(Served);
shared_conformance!(Served);
hold_conformance!(Served);
store_conformance!(Served);
