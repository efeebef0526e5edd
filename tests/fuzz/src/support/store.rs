//! Calls that between them read every kind of record in the sample store.

use std::{fs, ops::ControlFlow::Continue, path::Path, sync::LazyLock, time::Duration};

use rusqlite::Connection;
use tallymark::{CounterOp, HoldOp, Op, Request, Sqlite, StockOp, Store};

pub const STOCK: &str = "two words";

pub fn exercise(store: &Store) {
    let ttl = Duration::from_secs(60);
    let _ = store.batch(&[
        Request::counter("invoice", CounterOp::Next { step: -3, last_used: Some(5) }),
        Request::counter("new", CounterOp::Next { step: 1, last_used: None }).with_key("first"),
        Request::stock(STOCK, StockOp::Reserve(2)),
        Request::stock(STOCK, StockOp::Release(1)),
        Request::stock(STOCK, StockOp::Restock(3)).with_key("delivery"),
        Request::hold("new", HoldOp::Create { items: &[(STOCK, 1)], ttl: Some(ttl) }),
        Request::hold("open", HoldOp::Extend(ttl)),
        Request::hold("open", HoldOp::CompletePart(&[(STOCK, 1)])),
        Request::hold("paid", HoldOp::Complete),
        Request::hold("other", HoldOp::Release),
        Request::new("click", Op::GetKey),
        Request::counter("=a;b", CounterOp::Delete),
    ]);
    let _ = store.snapshot(|_| Continue(()));
    store.inspect();
}

/// Puts the sample of schema version 1 at `path`.
pub fn write_sample(path: &Path) {
    static BYTES: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let sample = include_str!("../../../samples/store-1.sql");
        let script = format!("PRAGMA page_size = 512; {sample} PRAGMA journal_mode = WAL;");
        Connection::open(&file).unwrap().execute_batch(&script).unwrap();
        fs::read(&file).unwrap()
    });
    fs::write(path, &*BYTES).unwrap();
}

pub fn open_sample(path: &Path) -> Option<Store> {
    Sqlite::new(path).clock(|| super::NOW).without_sync().open().ok()
}
