//! The journal's entries, pages and cursors.

use std::{ops::ControlFlow, thread, time::Duration};

use tallymark::{
    CounterOp, CounterStore, Cursor, Day, HoldOp, HoldStore, JournalChange, JournalEntry,
    JournalKeep, JournalQuery, Refusal, Request, StockOp, Store, Transaction, backend::Backend,
};

use super::{MINUTE, figures, refusal};
use crate::TimedFixture;

/// A store whose journal is on, and empty.
pub(super) fn journaled(fixture: &impl TimedFixture<Store = Store>) -> Store {
    let store = fixture.open();
    store.keep_journal(JournalKeep::Default).unwrap();
    store
}

pub(super) fn all_entries(store: &Store, name: Option<&str>) -> Vec<JournalEntry> {
    let (mut all, mut query) = (Vec::new(), JournalQuery::new());
    query.name = name.map(Into::into);
    loop {
        let page = store.journal(&query).unwrap();
        query.after = Some(page.next);
        all.extend(page.entries.iter().cloned());
        if page.is_last() {
            return all;
        }
    }
}

/// An entry's line without the times in it, and with `|` for a tab.
pub(super) fn timeless_line(entry: &JournalEntry) -> String {
    let line = entry.to_line().split_once(' ').unwrap().1.replace('\t', "|");
    match entry.change {
        JournalChange::Hold { hold, .. } if hold.due().is_some() => {
            line.replacen(&format!(" {} ", hold.due().unwrap().0), " DUE ", 1)
        }
        _ => line,
    }
}

pub fn each_change_has_an_entry_and_nothing_else_does(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = journaled(fixture);
    let mut next =
        Request::counter("n", CounterOp::Next { step: -2, last_used: None }).with_key("k 1");
    next.note = Some("a note");
    let date = Day::On("2026-11-30".parse().unwrap());
    let sale = [
        Request::counter("n", CounterOp::Get),
        Request::hold("h", HoldOp::Complete).with_note("its own"),
        Request::number("I{YY}-{N:3}", date),
    ];
    let answers = store.batch(&[
        next,
        next,
        Request::stock("a", StockOp::Init(5)),
        Request::stock("a", StockOp::Get),
        Request::stock("a", StockOp::Reserve(6)),
        Request::stock("a", StockOp::Complete(1)),
        Request::stock("a", StockOp::Count(3)),
        Request::hold("h", HoldOp::Create { items: &[("a", 2)], ttl: None }),
    ]);
    answers.unwrap();
    store.transaction(Transaction::new(&[sale[2], sale[1], sale[1]])).unwrap_err();
    for _ in 0..2 {
        store.transaction(Transaction::new(&sale).with_key("pay").with_note("card")).unwrap();
    }
    store.delete_counter("n").unwrap();
    store.delete_stock("a").unwrap();

    let entries = all_entries(&store, None);
    assert_eq!(
        Vec::from_iter(entries.iter().map(timeless_line)),
        [
            "counter_next|n|k 1||a note|c -2 -2",
            "stock_init|a||||s 5 5 5 0 0 0",
            "stock_count|a||||s 2 -2 3 0 0 0",
            "hold_create|h||||h open - 0|2 0 -2 1 2 0 2 a",
            "hold_complete 0|h|pay||its own|h completed DUE 0|2 2 0 1 0 2 0 a",
            "number_next 1|I26-{N}|pay||card|n 1|I26-001",
            "counter_delete|n||||c - -",
            "stock_delete|a||||s 0 -1",
        ]
    );
    assert_eq!(
        (entries[5].transaction, entries[5].time),
        (Some(entries[4].cursor.position()), entries[4].time)
    );
    assert_eq!(Some(entries[3].time), store.hold_record("h").unwrap().unwrap().details.created);
}

pub fn a_stocks_entries_include_its_holds_and_their_expiry(
    fixture: &impl TimedFixture<Store = Store>,
) {
    let mut store = journaled(fixture);
    for name in ["a", "a b", "h"] {
        store.init(name, 5, false).unwrap();
    }
    store.with_note("row 7").create_hold("h", &[("a", 1), ("h", 1)], Some(MINUTE)).unwrap();
    store.change_hold("h", &[("a b", 3)], None).unwrap();
    store.complete_hold_so_far("h", &[("a b", 1)]).unwrap();
    store.extend_hold("h", MINUTE * 2).unwrap();
    fixture.pass_time(&mut store, MINUTE * 3);

    let ops = |name| Vec::from_iter(all_entries(&store, Some(name)).iter().map(|entry| entry.op));
    assert_eq!(ops("a"), ["stock_init", "hold_create", "hold_change"]);
    assert_eq!(ops("h").len(), 6);
    assert!(ops("b").is_empty());
    assert_eq!(
        Vec::from_iter(all_entries(&store, Some("a b")).iter().map(timeless_line))[1..],
        [
            "hold_change|h||||h open DUE 1|3 0 -3 2 3 0 3 a b|0 0 1 5 0 0 0 a|0 0 1 5 0 0 0 h",
            "hold_complete|h||||h open DUE 1|3 1 0 2 2 1 2 a b",
            "hold_extend|h||||h open DUE 1|3 1 0 2 2 1 2 a b",
            "hold_expire|h|||row 7|h expired DUE 1|3 1 2 4 0 1 0 a b",
        ]
    );
}

pub fn pages_go_either_way_and_give_each_entry_once(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = journaled(fixture);
    let empty = store.journal(&JournalQuery::new()).unwrap();
    assert!(empty.entries.is_empty() && empty.is_last() && empty.start == empty.end);
    let name = |at: usize| if at % 1000 == 7 { "rare" } else { ["even", "odd"][at % 2] };
    let requests =
        Vec::from_iter((0..12_000).map(|at| Request::counter(name(at), CounterOp::NEXT)));
    for range in [0..1, 1..3, 3..9_000, 9_000..11_990] {
        store.batch(&requests[range]).unwrap();
    }
    requests[11_990..].iter().for_each(|request| _ = store.apply_request(*request).unwrap());

    for (wanted, limit) in [(None, 1700), (Some("odd"), 999), (Some("rare"), 5)] {
        let mut query = JournalQuery::new().limit(limit);
        query.name = wanted.map(Into::into);
        let all = all_entries(&store, wanted);
        let expected = (0..12_000).map(name).filter(|name| wanted.is_none_or(|it| it == *name));
        assert!(all.iter().map(|entry| &*entry.name).eq(expected));
        assert!(all.is_sorted_by(|a, b| a.cursor.position() < b.cursor.position()));

        let mut after = empty.next;
        for expected in all.chunks(limit) {
            let page = store.journal(&query.clone().after(after)).unwrap();
            assert!(page.entries == expected && page.start == empty.start);
            after = page.next;
        }
        let mut backwards = query.clone().last(limit);
        for expected in all.rchunks(limit) {
            let page = store.journal(&backwards).unwrap();
            assert!(page.entries == expected);
            backwards = query.clone().before(expected[0].cursor);
        }
        assert_eq!(store.journal(&backwards).unwrap().entries, []);
        let between = query.after(all[1].cursor).before(all[5].cursor);
        assert_eq!(store.journal(&between).unwrap().entries, all[2..5]);
    }
    let last = store.journal(&JournalQuery::new().name("rare").last(1)).unwrap();
    assert!(last.is_last() && last.end.position() == empty.end.position() + 12_000);
}

pub fn trimmed_and_foreign_cursors_are_refused<F: TimedFixture<Store = Store>>(fixture: &F) {
    let other = F::default();
    let (mut store, mut other) = (journaled(fixture), journaled(&other));
    let start = store.journal(&JournalQuery::new()).unwrap().start;
    let other_start = other.journal(&JournalQuery::new()).unwrap().start;
    for _ in 0..5 {
        assert_eq!(store.next("n").unwrap(), other.next("n").unwrap());
    }
    let cursors = |store| Vec::from_iter(all_entries(store, None).iter().map(|entry| entry.cursor));
    let (own, foreign) = (cursors(&store), cursors(&other));
    let beyond = Cursor::new(own[4].position() + 1, own[4].tag());
    for cursor in [other_start, foreign[1], foreign[4], beyond] {
        for query in [JournalQuery::new().after(cursor), JournalQuery::new().before(cursor)] {
            assert_eq!(refusal(store.journal(&query)), Refusal::ForeignCursor);
        }
    }
    store.keep_journal(JournalKeep::Count(2)).unwrap();
    let after = |cursor| store.journal(&JournalQuery::new().after(cursor));
    assert_eq!(after(own[2]).unwrap().entries.len(), 2);
    assert_eq!([start, own[1]].map(|cursor| refusal(after(cursor))), [Refusal::TrimmedCursor; 2]);

    // Changes went unrecorded, so even a reader that had seen everything must learn of it.
    store.keep_journal(JournalKeep::Off).unwrap();
    assert_eq!(refusal(after(own[4])), Refusal::JournalOff);
    store.clone().next("n").unwrap();
    store.keep_journal(JournalKeep::Forever).unwrap();
    assert_eq!(refusal(after(own[4])), Refusal::TrimmedCursor);
    assert_eq!(all_entries(&store, None), []);
}

pub fn a_follower_sees_a_change_and_an_expiry(fixture: &(impl TimedFixture<Store = Store> + Sync)) {
    let mut store = journaled(fixture);
    store.init("a", 1, false).unwrap();
    let mut follow =
        JournalQuery::new().name("a").after(store.journal(&JournalQuery::new()).unwrap().end);
    assert_eq!(store.journal(&follow.clone().wait(Duration::from_millis(80))).unwrap().entries, []);
    for op in ["hold_create", "hold_expire"] {
        let query = follow.clone().wait(Duration::from_secs(20));
        let page = thread::scope(|scope| {
            let follower = scope.spawn(|| fixture.open().journal(&query).unwrap());
            thread::sleep(Duration::from_millis(80));
            store.next("other").unwrap();
            match op {
                "hold_create" => _ = store.create_hold("h", &[("a", 1)], Some(MINUTE)).unwrap(),
                _ => fixture.pass_time(&mut store, MINUTE * 2),
            }
            follower.join().unwrap()
        });
        assert_eq!(Vec::from_iter(page.entries.iter().map(|entry| entry.op)), [op]);
        follow.after = Some(page.next);
    }
}

pub fn a_snapshot_has_the_cursor_of_its_moment(fixture: &impl TimedFixture<Store = Store>) {
    let mut store = journaled(fixture);
    store.init("a", 5, false).unwrap();
    let (mut seen, mut twin) = (Vec::new(), fixture.open());
    let cursor = Backend::snapshot(&store, &mut |entry| {
        twin.restock("a", 1).unwrap();
        seen.push(entry);
        ControlFlow::Continue(())
    });
    assert!(matches!(seen[..], [tallymark::Entry::Stock { stock, .. }] if stock.available() == 5));
    let later =
        store.journal(&JournalQuery::new().after(cursor.unwrap().unwrap())).unwrap().entries;
    assert_eq!(
        Vec::from_iter(later.iter().flat_map(|it| it.stocks()).map(|it| it.1.map(figures))),
        [Some([6, 0, 0])]
    );
    store.keep_journal(JournalKeep::Off).unwrap();
    assert_eq!(Backend::snapshot(&store, &mut |_| ControlFlow::Continue(())).unwrap(), None);
}

pub fn restored_entries_keep_their_cursors<F: TimedFixture<Store = Store>>(fixture: &F) {
    let other = F::default();
    let (mut store, mut copy) = (journaled(fixture), journaled(&other));
    store.init("a", 9, false).unwrap();
    let requests =
        ["g", "h"].map(|key| Request::hold(key, HoldOp::Create { items: &[("a", 1)], ttl: None }));
    store.transaction(Transaction::new(&requests).with_key("k").with_note("a note")).unwrap();
    store.next("n").unwrap();
    let page = store.journal(&JournalQuery::new()).unwrap();
    let (first, rest) = page.entries.split_at(2);

    copy.next("own").unwrap();
    assert!(copy.restore_journal(page.start, first).is_err());
    copy.keep_journal(JournalKeep::Off).unwrap();
    assert_eq!(refusal(copy.restore_journal(page.start, rest)), Refusal::BadRecord);
    // The first is a copy that was interrupted.
    for (after, entries) in [(page.start, first), (page.start, first), (first[1].cursor, rest)] {
        copy.restore_journal(after, entries).unwrap();
    }
    copy.keep_journal(JournalKeep::Default).unwrap();
    assert_eq!(copy.journal(&JournalQuery::new()).unwrap(), page);
    assert_eq!(all_entries(&copy, Some("a")), page.entries[..3]);
    copy.next("own").unwrap();
    assert_eq!(copy.journal(&JournalQuery::new().after(page.end)).unwrap().entries.len(), 1);
}
