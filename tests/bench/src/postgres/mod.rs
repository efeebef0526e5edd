//! The PostgreSQL store beside plain SQL. Each part has a new database, with its default settings.

pub mod counters;
pub mod holds;
mod plain;
pub mod scale;
pub mod servers;
pub mod steady;

use tallymark::{CounterStore, Stock, Store};
use tallymark_postgres_rig::Server;

const CALLERS: usize = 64;

fn database() -> Server {
    let database = Server::with_defaults("");
    for setting in ["fsync", "synchronous_commit", "autovacuum"] {
        assert_eq!(database.run(&format!("SHOW {setting}")), "on", "{setting}");
    }
    database
}

/// Has the default journal, and the stock `bench`.
fn stocked(url: &str) -> Store {
    let mut store = tallymark::open(url).unwrap();
    store.init("bench", Stock::MAX_UNITS, false).unwrap();
    store
}
