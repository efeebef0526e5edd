//! The SQLite store's file, damaged, moved, locked and from another release.

use std::{fs, ops::ControlFlow, time::Duration};

use rusqlite::Connection;
use tallymark::{CounterStore, Error, ErrorKind, HoldStore, Sqlite, Store, StoreError, UnixMillis};

use crate::support::*;

pub fn settings(host: &Host) -> Sqlite {
    Sqlite::new(host.path("store.db")).without_sync().clock(|| UnixMillis(T0))
}

/// The counter `invoice` is at 41, and the hold `order` has 2 of 10 `seats`.
pub fn shop(host: &Host) -> Store {
    let mut store = settings(host).open().unwrap();
    store.set_counter("invoice", 41).unwrap();
    store.set_counter("other", 1).unwrap();
    store.init("seats", 10, false).unwrap();
    store.create_hold("order", &[("seats", 2)], Some(Duration::from_secs(60))).unwrap();
    store
}

pub fn sql(host: &Host, statements: &str) {
    Connection::open(host.path("store.db")).unwrap().execute_batch(statements).unwrap();
}

#[track_caller]
pub fn failure<T: std::fmt::Debug>(outcome: Result<T, StoreError<Error>>) -> Error {
    outcome.unwrap_err().into()
}

#[test]
fn any_one_flipped_bit_leaves_the_acknowledged_value_or_an_error() {
    let host = Host::new();
    drop(shop(&host));
    let (whole, mut errors) = (fs::read(host.path("store.db")).unwrap(), 0);
    // The pages of counters and of stocks, but for their unused middles.
    let used = (4096..3 * 4096).filter(|at| !(16..4096 - 96).contains(&(at % 4096)));
    for (at, bit) in used.flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << bit;
        fs::write(host.path("store.db"), bytes).unwrap();
        let mut store = settings(&host).open().unwrap();
        let found = [
            store.next("invoice").map(|value| value == 42),
            store.next("other").map(|value| value == 2),
            store.reserve_partial("seats", 99).map(|moved| moved == 8),
        ];
        for found in found {
            let is_right = found.map_err(|error| Error::from(error).kind());
            assert!(
                matches!(is_right, Ok(true) | Err(ErrorKind::Damaged)),
                "byte {at}, bit {bit}: {is_right:?}"
            );
            errors += u32::from(is_right.is_err());
        }
    }
    assert!(errors > 500);
}

#[test]
fn the_error_for_a_damaged_row_names_the_file_and_the_row() {
    let host = Host::new();
    let mut store = shop(&host);
    sql(&host, "UPDATE counters SET value = 14 WHERE name = 'invoice'");
    let message = failure(store.next("invoice")).to_string();
    assert!(message.contains("store.db is damaged: the counter \"invoice\""), "{message}");
}

#[test]
fn a_lost_row_is_an_error_and_never_zero() {
    for name in ["", "invoice", "other"] {
        let host = Host::new();
        let mut store = shop(&host);
        sql(&host, &format!("DELETE FROM counters WHERE name = '{name}'"));
        let listing = store.list_counters("", &mut |_, _| ControlFlow::Continue(()));
        for error in
            [listing.unwrap_err(), failure(store.next(if name.is_empty() { "a" } else { name }))]
        {
            assert!(error.to_string().contains("is lost"), "{error}");
        }
    }
}

#[test]
fn a_due_hold_whose_own_row_is_damaged_holds_up_nobody_else() {
    let host = Host::new();
    shop(&host).init("spare", 1, false).unwrap();
    sql(&host, "UPDATE holds SET crc = 0");
    let mut store = settings(&host).clock(|| UnixMillis(T0 + DAY)).open().unwrap();
    assert_eq!(store.reserve("spare", 1).unwrap(), 1);
    assert_eq!(failure(store.complete_hold("order")).kind(), ErrorKind::Damaged);
}

#[test]
fn a_file_that_is_cut_foreign_or_newer_is_refused_and_left_untouched() {
    let host = Host::new();
    let path = host.path("store.db");
    drop(shop(&host));
    let whole = fs::read(&path).unwrap();
    let edited = |statements| {
        fs::write(&path, &whole).unwrap();
        sql(&host, statements);
        fs::read(&path).unwrap()
    };
    for (content, kind) in [
        (Vec::new(), ErrorKind::Damaged),
        (whole[..100].to_vec(), ErrorKind::Damaged),
        (whole[..8192].to_vec(), ErrorKind::Damaged),
        (vec![0; whole.len()], ErrorKind::Damaged),
        (edited("DROP TABLE counters"), ErrorKind::Damaged),
        (edited("PRAGMA journal_mode = DELETE; PRAGMA application_id = 0"), ErrorKind::Damaged),
        (edited("PRAGMA user_version = 4"), ErrorKind::NewerFormat),
    ] {
        fs::write(&path, &content).unwrap();
        let counted = settings(&host).open().and_then(|mut store| Ok(store.next("invoice")?));
        let error = counted.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains("store.db"), "{error:?}");
        assert!(fs::read(&path).unwrap() == content, "{error:?}");
    }
}

#[test]
fn a_newer_schema_is_noticed_by_an_open_store() {
    let host = Host::new();
    let mut store = shop(&host);
    sql(&host, "PRAGMA user_version = 4");
    assert_eq!(failure(store.next("invoice")).kind(), ErrorKind::NewerFormat);
}

#[test]
fn a_store_whose_files_vanish_does_not_start_again_from_zero() {
    for name in ["store.db", "store.db-wal", "store.db-shm"] {
        let host = Host::new();
        let mut store = shop(&host);
        fs::rename(host.path(name), host.path("moved")).unwrap();
        assert!(failure(store.next("invoice")).to_string().contains("moved or replaced"));
        if name == "store.db" {
            assert!(settings(&host).open().unwrap_err().to_string().contains("but its log"));
        }
        fs::copy(host.path("moved"), host.path(name)).unwrap();
        assert!(store.counter("invoice").is_err());
    }
}

#[test]
fn a_backup_made_by_vacuum_opens() {
    let host = Host::new();
    let _open = shop(&host);
    sql(&host, &format!("VACUUM INTO '{}'", host.path("backup").display()));
    assert_eq!(Sqlite::new(host.path("backup")).open().unwrap().next("invoice").unwrap(), 42);
}

#[test]
fn the_wait_for_a_locked_store_is_bounded_and_reads_go_on() {
    let host = Host::new();
    drop(shop(&host));
    let mut store = settings(&host).lock_timeout(Duration::from_millis(50)).open().unwrap();
    let other = Connection::open(host.path("store.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(failure(store.next("invoice")).kind(), ErrorKind::Unavailable);
    assert_eq!(store.stock("seats").unwrap().unwrap().available(), 8);
    drop(other);
    assert_eq!(store.next("invoice").unwrap(), 42);
}

#[test]
fn an_expiry_once_reported_outlasts_a_clock_that_steps_back() {
    let host = Host::new();
    let mut behind = shop(&host);
    let mut ahead = settings(&host).clock(|| UnixMillis(T0 + 60_000)).open().unwrap();
    assert!(!ahead.hold("order").unwrap().unwrap().is_open());
    assert_eq!(failure(behind.complete_hold("order")).kind(), ErrorKind::Refused);
}

#[test]
fn old_holds_and_keys_leave_the_file() {
    let host = Host::new();
    drop(shop(&host));
    for day in 0..5 {
        let mut store = settings(&host).clock(move || UnixMillis(T0 + day * DAY)).open().unwrap();
        for key in (0..100).map(|order| format!("{day}/{order}")) {
            store.with_key(&key).create_hold(&key, &[("seats", 1)], None).unwrap();
            store.release_hold(&key).unwrap();
        }
    }
    let count = "SELECT (SELECT count(*) FROM holds) + (SELECT count(*) FROM request_keys)";
    let db = Connection::open(host.path("store.db")).unwrap();
    assert_eq!(db.query_row(count, [], |row| row.get::<_, i64>(0)).unwrap(), 200);
}

#[test]
fn a_snapshot_is_of_one_moment_and_does_not_hold_up_writers() {
    let host = Host::new();
    let (store, mut entries) = (shop(&host), Vec::new());
    let visit = |entry| {
        store.clone().complete_hold("order").unwrap();
        entries.push(format!("{entry:?}"));
        ControlFlow::Continue(())
    };
    store.snapshot(visit).unwrap();
    assert!(entries[2].contains("held: 2") && entries[3].contains("Open"), "{entries:?}");
}

#[test]
fn a_snapshot_whose_reader_stalls_does_not_let_the_log_grow() {
    let host = Host::new();
    let mut store = settings(&host).without_sync().open().unwrap();
    store.next("n").unwrap();
    let stall = |_| {
        (0..5000).for_each(|_| _ = store.clone().next("n").unwrap());
        ControlFlow::Continue(())
    };
    store.snapshot(stall).unwrap();
    // SQLite recycles the log at 1,000 pages. Each change adds one of 4 KiB.
    assert!(std::fs::metadata(host.path("store.db-wal")).unwrap().len() < 8 << 20);
    assert_eq!(store.counter("n").unwrap(), Some(5001));
}

#[test]
fn reads_and_refusals_create_nothing() {
    let host = Host::new();
    let mut store = Sqlite::new(host.path("new/store.db")).open().unwrap();
    assert_eq!((store.counter("n").unwrap(), store.hold("h").unwrap()), (None, None));
    assert!(store.reserve("s", 1).is_err() && store.create_hold("h", &[("s", 1)], None).is_err());
    assert!(!host.path("new").exists());
}

#[test]
fn a_database_of_schema_1_opens_whole() {
    let host = Host::new();
    sql(&host, include_str!("../../../samples/store-1.sql"));
    let mut store = settings(&host).open().unwrap();
    assert_eq!(store.with_key("first").next_by("invoice", -7, None).unwrap(), -7);
    assert_eq!(store.next("invoice").unwrap(), -6);
    assert_eq!(store.with_key("delivery").restock("two words", 3).unwrap().available(), 13);
    assert!(!store.complete_hold_in_part("paid", &[("two words", 1)]).unwrap().changed);
    assert!(
        !store.with_key("click").create_hold("open", &[("two words", 2)], None).unwrap().changed
    );
    assert!(store.complete_hold("open").unwrap().changed);
    assert_eq!(store.stock("two words").unwrap(), tallymark::Stock::new(10, 0, 3).ok());
}
