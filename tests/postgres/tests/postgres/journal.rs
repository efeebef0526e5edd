//! Transactions commit in another order than they wrote in.

use std::{
    collections::BTreeMap,
    ops::ControlFlow,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use tallymark::{
    CounterStore, Entry, HoldStore, JournalEntry, JournalKeep, JournalQuery, Stock, Store,
    backend::Backend,
};
use tallymark_postgres_rig::{Server, racing};

use crate::support::*;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const WRITERS: usize = 6;

fn counted(entries: &[JournalEntry]) -> Vec<(&str, i64)> {
    let counters = entries.iter().filter_map(JournalEntry::counter);
    counters.map(|(name, value)| (name, value.unwrap())).collect()
}

#[test]
fn an_entry_that_was_written_first_and_committed_last_is_not_skipped() {
    for way in WAYS {
        let (server, mut store) = started();
        let mut cursor = journal_end(&store);
        let [mut early, mut late, mut undone] = [(); 3].map(|()| Caller::begin(&server));
        early.next(way, "early").unwrap();
        undone.next(way, "undone").unwrap();
        late.next(way, "shared").unwrap();
        late.commit();
        assert_eq!(counted(&read_on(&store, &mut cursor)), [("shared", 1)]);

        // The oldest transaction now follows younger ones on one name.
        store.next("shared").unwrap();
        early.next(way, "shared").unwrap();
        early.commit();
        undone.run("ROLLBACK");
        let entries = read_on(&store, &mut cursor);
        let (shared, others): (Vec<_>, Vec<_>) =
            counted(&entries).into_iter().partition(|it| it.0 == "shared");
        assert_eq!((shared, others), (vec![("shared", 2), ("shared", 3)], vec![("early", 1)]));
        assert_eq!(read_on(&store, &mut cursor), []);
    }
}

/// Callers and handles count and sell, while `readers` threads run `read` again and again, and
/// once more at the end.
fn under_load<T: Default + Send>(
    server: &Server,
    readers: usize,
    read: impl Fn(&mut Store, &mut T) + Sync,
) -> Vec<T> {
    struct Done<'a>(&'a AtomicUsize);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.fetch_add(1, SeqCst);
        }
    }
    let done = AtomicUsize::new(0);
    let mut results = racing(WRITERS + readers, |at| {
        let mut result = T::default();
        if at < WRITERS {
            let _done = Done(&done);
            write(server, at);
            return result;
        }
        let mut store = tallymark::open(&server.url()).unwrap();
        while done.load(SeqCst) < WRITERS {
            read(&mut store, &mut result);
            thread::sleep(Duration::from_millis(5));
        }
        read(&mut store, &mut result);
        result
    });
    results.split_off(WRITERS)
}

fn write(server: &Server, at: usize) {
    let mut random = fastrand::Rng::with_seed(at as u64);
    let mut store = tallymark::open(&format!("{}?{PATIENT}", server.url())).unwrap();
    let mut caller = Caller::in_autocommit(server);
    for round in 0..30 {
        let (name, key) = (NAMES[random.usize(..NAMES.len())], format!("{at} {round}"));
        if at < 2 {
            store.next(name).unwrap();
            store.restock(name, 1).unwrap();
            continue;
        }
        // Its transaction has an id before it has a lock.
        caller.run("BEGIN; SELECT txid_current()");
        caller.next(WAYS[at % 2], name).unwrap();
        caller.store().create_hold(&key, &[(name, 1)], None).unwrap();
        thread::sleep(Duration::from_millis(random.u64(..4)));
        caller.run(if round % 5 == 0 { "ROLLBACK" } else { "COMMIT" });
    }
}

fn stocked() -> (Server, Store) {
    let (server, mut store) = started();
    for name in NAMES {
        store.init(name, 1000, false).unwrap();
    }
    (server, store)
}

#[test]
fn followers_get_each_entry_once_and_in_the_order_of_each_name() {
    let (server, mut store) = stocked();
    let start = journal_end(&store);
    let followed = under_load(&server, 2, |store, seen: &mut Vec<JournalEntry>| {
        seen.extend(read_on(store, &mut seen.last().map_or(start, |entry| entry.cursor)));
    });
    let all = read_on(&store, &mut { start });
    assert_eq!(all.len(), 2 * (2 * 30 + 4 * 24));
    assert!(followed.iter().all(|seen| *seen == all));
    for name in NAMES {
        let values = counted(&all).into_iter().filter(|it| it.0 == name).map(|it| it.1);
        assert!(values.eq(1..=store.counter(name).unwrap().unwrap()), "{name}");
        let by_name = store.journal(&JournalQuery::new().name(name).after(start)).unwrap().entries;
        let is_of_name = |entry: &&JournalEntry| {
            entry.name == name || entry.stocks().any(|stock| stock.0 == name)
        };
        assert!(by_name.iter().eq(all.iter().filter(is_of_name)), "{name}");
    }
}

#[derive(Debug, Default, PartialEq)]
struct Figures {
    counters: BTreeMap<String, i64>,
    stocks: BTreeMap<String, Stock>,
}

#[test]
fn a_snapshots_cursor_replays_to_the_present_figures() {
    let snapshot = |store: &Store| {
        let mut all = Figures::default();
        let cursor = Backend::snapshot(store, &mut |entry| {
            match entry {
                Entry::Counter { name, value } => _ = all.counters.insert(name, value),
                Entry::Stock { name, stock } => _ = all.stocks.insert(name, stock),
                _ => {}
            }
            ControlFlow::Continue(())
        });
        (all, cursor.unwrap().unwrap())
    };
    let (server, store) = stocked();
    let taken = under_load(&server, 2, |store, taken: &mut Vec<_>| taken.push(snapshot(store)));
    let present = snapshot(&store).0;
    assert!(taken[0].len() > 1);
    for (mut replayed, mut cursor) in taken.into_iter().flatten() {
        // Each entry must follow on the figures before it: none is missing, and none comes twice.
        for entry in read_on(&store, &mut cursor) {
            if let Some((name, Some(value))) = entry.counter() {
                assert_eq!(replayed.counters.insert(name.into(), value).unwrap_or(0), value - 1);
            }
            for (name, after) in entry.stocks().map(|(name, stock)| (name, stock.unwrap())) {
                let before = replayed.stocks.insert(name.into(), after).unwrap();
                assert_eq!(before.available().abs_diff(after.available()), 1);
            }
        }
        assert_eq!(replayed, present);
    }
}

#[test]
fn turning_the_journal_on_waits_for_a_writer_that_wrote_no_entry() {
    for way in WAYS {
        let (server, store) = started();
        store.keep_journal(JournalKeep::Off).unwrap();
        let mut caller = Caller::begin(&server);
        caller.next(way, "n").unwrap();
        let setting = spawn(&store, |store| store.keep_journal(JournalKeep::Default).unwrap());
        assert_waits(&server, &setting);
        caller.commit();
        setting.join().unwrap();

        caller.run("BEGIN");
        caller.next(way, "n").unwrap();
        caller.commit();
        assert_eq!(counted(&store.journal(&JournalQuery::new()).unwrap().entries), [("n", 2)]);
    }
}

#[test]
fn the_entries_of_a_transaction_stay_together() {
    let (server, store) = started();
    let sale = [tallymark::Request::counter("n", tallymark::CounterOp::NEXT); 100];
    store.transaction(tallymark::Transaction::new(&sale).with_key(&"k".repeat(200))).unwrap();
    // Another writer's row could get an id between two of its rows.
    let whole = "SELECT 1 FROM tallymark.journal_inbox WHERE entries = 100 \
        UNION SELECT 1 FROM tallymark.journal WHERE entries >= 100";
    assert_eq!(server.run(whole), "1");
}

#[test]
fn a_caller_that_checks_its_constraints_early_delays_no_reader() {
    // So many changes always ask for upkeep.
    let many = [tallymark::Request::counter("n", tallymark::CounterOp::NEXT); 3000];
    let (server, _) = started();
    let mut store = open(&server.url(), "lock_timeout=1s");
    let mut caller = Caller::begin(&server);
    for _ in 0..2 {
        caller.store().batch(&many).unwrap();
        caller.run("SET CONSTRAINTS ALL IMMEDIATE");
        let mut cursor = journal_end(&store);
        store.next("other").unwrap();
        assert_eq!(read_on(&store, &mut cursor).len(), 1);
    }
}
