//! The SQLite store's journal and settings: damaged, trimmed, and added while the file is in use.

use std::{fs, ops::ControlFlow, time::Duration};

use rusqlite::Connection;
use tallymark::{
    CounterOp, CounterStore, Error, ErrorKind, HoldStore, JournalEntry, JournalKeep, JournalQuery,
    Refusal, Request, Severity, Store, StoreError, Transaction, UnixMillis,
};

use crate::{
    sqlite::{failure, settings, shop, sql},
    support::*,
};

pub fn all_entries(
    store: &Store,
    name: Option<&str>,
) -> Result<Vec<JournalEntry>, StoreError<Error>> {
    let (mut all, mut query) = (Vec::new(), JournalQuery::new());
    query.name = name.map(Into::into);
    loop {
        let page = store.journal(&query)?;
        all.extend_from_slice(&page.entries);
        if page.is_last() {
            return Ok(all);
        }
        query.after = Some(page.next);
    }
}

pub fn is_sound(store: &Store) -> bool {
    store.inspect().iter().all(|finding| finding.severity != Severity::Fail)
}

/// Adds 1,000 entries in each batch. One of them is of the counter `rare`, and the others of `busy`.
fn count(store: &Store, batches: usize) {
    let name = |at| if at == 500 { "rare" } else { "busy" };
    let requests = Vec::from_iter((0..1000).map(|at| Request::counter(name(at), CounterOp::NEXT)));
    (0..batches).for_each(|_| assert!(store.batch(&requests).unwrap().iter().all(Result::is_ok)));
}

fn number(host: &Host, query: &str) -> i64 {
    Connection::open(host.path("store.db")).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
}

#[test]
fn any_one_flipped_bit_leaves_the_journal_and_the_settings_as_they_were_or_an_error() {
    let host = Host::new();
    let store = shop(&host);
    store.set_retention(Some(Duration::from_secs(7))).unwrap();
    let (entries, kept) = (all_entries(&store, None).unwrap(), store.settings().unwrap());
    drop(store);
    let page_of = |table| {
        let root =
            number(&host, &format!("SELECT rootpage FROM sqlite_schema WHERE name = '{table}'"));
        (root as usize - 1) * 4096
    };
    let used = [("settings", 32), ("journal", 384)].map(|(table, len)| {
        let page = page_of(table);
        (page..page + 20).chain(page + 4096 - len..page + 4096)
    });
    let (whole, mut errors) = (fs::read(host.path("store.db")).unwrap(), 0);
    for (at, bit) in used.into_iter().flatten().flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << bit;
        fs::write(host.path("store.db"), bytes).unwrap();
        let store = settings(&host).open().unwrap();
        let latest = store.journal(&JournalQuery::new().last(9)).map(|page| page.entries);
        for found in [
            all_entries(&store, None).map(|found| found == entries).map_err(Error::from),
            latest.map(|found| found == entries).map_err(Error::from),
            store.settings().map(|found| found == kept),
        ] {
            let found = found.map_err(|error| error.kind());
            assert!(matches!(found, Ok(true) | Err(ErrorKind::Damaged)), "{at} {bit}: {found:?}");
            errors += u32::from(found.is_err());
        }
    }
    assert!(errors > 3000);
}

#[test]
fn a_lost_or_changed_row_of_the_journal_or_its_index_is_an_error_until_it_is_turned_off() {
    let host = Host::new();
    let store = settings(&host).open().unwrap();
    count(&store, 40);
    assert!(all_entries(&store, Some("rare")).unwrap().len() == 40 && is_sound(&store));
    drop(store);
    let whole = fs::read(host.path("store.db")).unwrap();
    let index = |first| format!("id & ((1 << 54) - 1) = {first}");
    for damage in [
        "DELETE FROM journal WHERE id <= 501",
        "DELETE FROM journal WHERE id BETWEEN 20400 AND 20501",
        "DELETE FROM journal WHERE count = 0",
        "DELETE FROM journal WHERE id > 39000",
        "UPDATE journal SET body = replace(body, 'rare', 'rarE') WHERE id < 1000",
        "UPDATE journal SET body = replace(body, 'rare', 'rarE') WHERE id > 39000",
        "UPDATE journal SET tag = tag + 1 WHERE id < 1000",
        &format!("DELETE FROM journal_names WHERE {}", index(1)),
        &format!("DELETE FROM journal_names WHERE {}", index(17_001)),
        &format!("UPDATE journal_names SET body = x'' WHERE {}", index(1)),
    ] {
        fs::write(host.path("store.db"), &whole).unwrap();
        sql(&host, damage);
        let mut store = settings(&host).open().unwrap();
        for query in [JournalQuery::new(), JournalQuery::new().last(100)] {
            let error = failure(store.journal(&query.name("rare")));
            assert!(error.kind() == ErrorKind::Damaged, "{damage}: {error}");
            assert!(error.to_string().contains("turn the journal off"), "{damage}: {error}");
        }
        assert!(!is_sound(&store), "{damage}");

        store.keep_journal(JournalKeep::Off).unwrap();
        store.keep_journal(JournalKeep::Default).unwrap();
        assert_eq!(store.next("rare").unwrap(), 41);
        assert!(all_entries(&store, Some("rare")).unwrap().len() == 1 && is_sound(&store));
    }
}

#[test]
fn a_damaged_block_stops_no_change_is_not_hidden_by_the_index_and_is_trimmed_in_its_turn() {
    let host = Host::new();
    let store = settings(&host).open().unwrap();
    count(&store, 2);
    sql(&host, "UPDATE journal SET body = replace(body, 'rare', 'rarE')");
    count(&store, 20);
    assert_eq!(failure(all_entries(&store, Some("rare"))).kind(), ErrorKind::Damaged);
    assert_eq!(
        store.journal(&JournalQuery::new().name("rare").last(20)).unwrap().entries.len(),
        20
    );

    store.keep_journal(JournalKeep::Count(15_000)).unwrap();
    count(&store, 10);
    assert!(all_entries(&store, Some("rare")).unwrap().len() == 15 && is_sound(&store));
}

#[test]
fn damaged_settings_stop_changes_but_not_a_rescue() {
    for damage in ["DELETE FROM settings", "UPDATE settings SET text = '- off'"] {
        let host = Host::new();
        let (mut store, mut rescued) = (shop(&host), 0);
        sql(&host, damage);
        assert!(failure(store.next("invoice")).to_string().contains("its settings"));
        let listed = store.snapshot(|_| {
            rescued += 1;
            ControlFlow::Continue(())
        });
        assert_eq!((rescued, listed.unwrap_err().kind()), (4, ErrorKind::Damaged));
        assert!(!is_sound(&store));
    }
}

#[test]
fn a_journal_that_is_trimmed_keeps_the_file_at_its_size() {
    for keep in [JournalKeep::Count(20_000), JournalKeep::Age(Duration::from_millis(1))] {
        let host = Host::new();
        let pages = [0, 1, 2, 3].map(|round| {
            let store = |ms| settings(&host).clock(move || UnixMillis(T0 + ms)).open().unwrap();
            store(0).keep_journal(keep).unwrap();
            (0..2).for_each(|half| count(&store(2 * round + half), 20));
            assert!(
                all_entries(&store(0), Some("rare")).unwrap().len() == 20 && is_sound(&store(0))
            );
            number(&host, "PRAGMA page_count")
        });
        assert!(pages[3] <= pages[1] + pages[1] / 20, "{keep}: {pages:?}");
        assert!(number(&host, "SELECT count(*) FROM journal_names") <= 3 * 256);
    }
}

#[test]
fn single_changes_trim_faster_than_they_add() {
    let host = Host::new();
    let mut store = settings(&host).open().unwrap();
    count(&store, 3);
    store.keep_journal(JournalKeep::Count(10)).unwrap();
    (0..1000).for_each(|_| _ = store.next("n").unwrap());
    assert!(number(&host, "SELECT sum(count) FROM journal") < 10 + 64);
}

#[test]
fn a_follower_that_starts_before_the_file_exists_sees_the_first_change() {
    let host = Host::new();
    let follower = settings(&host).open().unwrap();
    let before = follower.journal(&JournalQuery::new()).unwrap();
    assert_eq!(follower.journal(&JournalQuery::new().after(before.next)).unwrap(), before);
    assert_eq!(follower.settings().unwrap().journal, JournalKeep::Default);
    assert!(!host.path("store.db").exists());

    settings(&host).open().unwrap().next("n").unwrap();
    let page = follower.journal(&JournalQuery::new().after(before.next)).unwrap();
    assert_eq!(page.entries[0].counter(), Some(("n", Some(1))));
}

#[test]
fn an_old_file_keeps_its_form_until_another_handle_upgrades_it() {
    let host = Host::new();
    sql(&host, include_str!("../../../samples/store-1.sql"));
    let mut store = settings(&host).open().unwrap();
    let sale = [Request::counter("n", CounterOp::NEXT)];
    store.create_hold("early", &[("two words", 1)], Some(Duration::from_secs(60))).unwrap();
    let refused = store.transaction(Transaction::new(&sale)).unwrap_err();
    assert_eq!(refused.refusal(), Some(Refusal::NeedsUpgrade));
    assert!(matches!(all_entries(&store, None), Err(StoreError::Refused(Refusal::NeedsUpgrade))));
    let as_released = "SELECT count(*) FROM holds WHERE items = '1 0 two words' || char(10)";
    assert_eq!((number(&host, as_released), number(&host, "PRAGMA user_version")), (1, 1));

    assert!(settings(&host).open().unwrap().upgrade().unwrap());
    assert!(is_sound(&store) && number(&host, "SELECT sum(units) FROM stock_holds") >= 1);
    store.transaction(Transaction::new(&sale)).unwrap();
    store.complete_hold("early").unwrap();
    let entries = all_entries(&store, None).unwrap();
    assert!(entries.iter().map(|entry| entry.op).eq(["counter_next", "hold_complete"]));
    assert!(is_sound(&store));
}
