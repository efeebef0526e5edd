//! A seeded history with transactions and notes, beside the core's rules on a store in memory.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tallymark::{
    CounterStore, Entry, HoldStore, InMemory, JournalChange, JournalEntry, Request, Store,
    Transaction, UnixMillis,
};

use super::{
    MINUTE, all_counters, all_stocks, answered,
    details::entries,
    figures,
    journal::{all_entries, journaled, timeless_line},
    steps::{Step, TICK_MINUTES, any_stock_op, history},
    timeless,
};
use crate::TimedFixture;

pub fn every_transaction_is_the_cores(fixture: &impl TimedFixture<Store = Store>) {
    play(fixture, &mut fixture.open());
}

pub fn the_journal_is_the_cores_and_replays_to_the_figures(
    fixture: &impl TimedFixture<Store = Store>,
) {
    let mut store = journaled(fixture);
    let core = play(fixture, &mut store);
    let (found, expected) = (all_entries(&store, None), all_entries(&core, None));
    for (found, expected) in found.iter().zip(&expected) {
        // Holds that fall due together may expire in any order.
        if (found.op, expected.op) != ("hold_expire", "hold_expire") {
            assert_eq!(timeless_line(found), timeless_line(expected));
        }
    }
    assert_eq!(found.len(), expected.len());

    let (mut counters, mut stocks, mut available) =
        (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for entry in &found {
        counters.extend(entry.counter().map(|(name, value)| (name.to_owned(), value)));
        for ((name, stock), change) in entry.stocks().zip(available_changes(entry)) {
            let sum = available.entry(name).or_insert(0);
            *sum += change;
            assert_eq!(*sum, stock.unwrap_or_default().available().cast_signed(), "{entry:?}");
            stocks.insert(name.to_owned(), stock.map(figures));
        }
    }
    assert_eq!(present(counters), all_counters(&mut store));
    assert_eq!(present(stocks), all_stocks(&mut store));
}

fn available_changes(entry: &JournalEntry) -> Vec<i64> {
    match &entry.change {
        JournalChange::Stock { available_change, .. } => vec![*available_change],
        JournalChange::Hold { items, .. } => {
            items.iter().map(|item| item.available_change).collect()
        }
        _ => Vec::new(),
    }
}

fn present<T>(rows: BTreeMap<String, Option<T>>) -> Vec<(String, T)> {
    rows.into_iter().filter_map(|(name, row)| Some((name, row?))).collect()
}

/// Returns the store that it was compared with.
fn play(fixture: &impl TimedFixture<Store = Store>, store: &mut Store) -> Store {
    let now = Arc::new(AtomicU64::new(0));
    let clock = now.clone();
    let mut core = InMemory::new().clock(move || UnixMillis(clock.load(Relaxed))).open().unwrap();
    // Always in full: few of the transactions in a short history can be applied.
    let (steps, mut applied) = (history(3000, any_stock_op()), 0);
    for (at, (step, key)) in steps.iter().enumerate() {
        let note = ["", "", "a note"][at % 3];
        if let Step::Pass(ticks) = step {
            let time = MINUTE * TICK_MINUTES * *ticks;
            fixture.pass_time(store, time);
            now.fetch_add(time.as_millis() as u64, Relaxed);
            assert_eq!(store.stock("a").unwrap(), core.stock("a").unwrap());
            assert_eq!(timeless_entries(store), timeless_entries(&core));
        } else if at % 2 == 0 {
            let mut request = step.request().unwrap().with_note(note);
            request.key = key.as_deref();
            let [found, expected] = [&mut *store, &mut core]
                .map(|it| answered(it.apply_request(request)).map(timeless));
            assert_eq!(found, expected, "{request:?}");
        } else {
            let later = steps[at..].iter().step_by(2).take(1 + at % 3);
            let requests: Vec<Request<'_>> = later.filter_map(|(step, _)| step.request()).collect();
            let mut transaction = Transaction::new(&requests).with_note(note);
            transaction.key = key.as_deref();
            for _ in 0..1 + usize::from(key.is_some()) {
                let [found, expected] =
                    [&*store, &core].map(|it| match it.transaction(transaction) {
                        Ok(replies) => Ok(Vec::from_iter(replies.into_iter().map(timeless))),
                        Err(error) => Err((error.operation, answered::<(), _>(Err(error.cause)))),
                    });
                assert_eq!(found, expected, "{transaction:?}");
                applied += usize::from(found.is_ok() && requests.len() > 1);
            }
        }
    }
    assert!(applied > 30, "only {applied} transactions were applied");
    assert_eq!(timeless_entries(store), timeless_entries(&core));
    core
}

fn timeless_entries(store: &Store) -> Vec<String> {
    let text = |entry: Entry| match entry {
        Entry::Key { key, record } => format!("{key} {} {:?}", record.fingerprint, record.outcome),
        Entry::TransactionKey { key, record, outcomes } => {
            format!("{key} {} {}", record.fingerprint, outcomes.len())
        }
        Entry::HoldWithDetails(it) => {
            let times =
                [it.hold.due(), it.details.created, it.details.ended].map(|time| time.is_some());
            let details = (it.details.note, it.details.first_items, it.details.last_items);
            format!("{:?}", (it.key, it.hold.state(), it.hold.revision(), it.items, times, details))
        }
        other => format!("{other:?}"),
    };
    entries(store).into_iter().map(text).collect()
}
