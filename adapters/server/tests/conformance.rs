//! The conformance kit, through a server on SQLite.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    sync::{
        Arc, Barrier,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use rusqlite::Connection;
use tallymark::{
    Answer, CounterStore, Error, InMemory, Request, Sqlite, Store, SystemClock, UnixMillis,
    backend::{Backend, LeaseProvider, Span, Table, Visit},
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

conformance!(Served: basics, durable, shared, holds, batches, damage, hold_damage, leases, suspension, hold_suspension, sales, journal, devices);

#[test]
fn a_snapshot_that_is_slow_to_begin_keeps_its_client_waiting() {
    let runtime = Runtime::new().unwrap();
    let (mut store, mut settings) = (InMemory::new().open().unwrap(), Settings::default());
    store.next("n").unwrap();
    settings.listen.set_port(0);
    let gate = Arc::new(Barrier::new(2));
    let gated = Store::new(GatedSnapshots(store, gate.clone()));
    let server = runtime.block_on(Server::bind(gated, settings)).unwrap();
    let mut client = TcpStream::connect(server.address()).unwrap();
    runtime.spawn(server.run(std::future::pending()));

    client.write_all(b"GET /v1/snapshot HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut lines = BufReader::new(client).lines().map_while(Result::ok);
    let has_waited = lines.any(|line| line == " ");
    gate.wait();
    assert!(has_waited && lines.any(|line| line == r#"{"end":1}"#));
}

#[derive(Debug)]
struct GatedSnapshots(Store, Arc<Barrier>);

impl Backend for GatedSnapshots {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        self.0.run(requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.0.list(table, span, visit)
    }

    fn wrapped(&self) -> Option<&dyn Backend> {
        Some(&self.0)
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<tallymark::Cursor>, Error> {
        self.1.wait();
        Backend::snapshot(&self.0, visit)
    }
}
