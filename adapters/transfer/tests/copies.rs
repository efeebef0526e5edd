//! Backups, moves and exports of a store that uses transactions, changing holds and the journal.

use std::{
    collections::BTreeMap,
    ops::ControlFlow::Continue,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tallymark::{
    Answer, CounterOp, CounterStore, Cursor, Day, Entry, Error, ErrorKind, HoldOp, HoldStore,
    InMemory, JournalEntry, JournalKeep, JournalQuery, Refusal, Request, Store, StoreError,
    SuspendReason, Transaction,
    backend::{Backend, DeviceStep, Purpose, RowSwap, Setting, Span, Table, Visit},
    devices::DeviceRegistry,
};
use tallymark_transfer::{
    Backup, BackupReport, Event, ExportFormat, ImportOptions, Source, backup, export, import,
    move_store, restore,
};

const SALE: [Request<'_>; 3] = [
    Request::hold("paid", HoldOp::Complete),
    Request::number("INV-{YYYY}-{N:4}", Day::Today),
    Request::counter("sales", CounterOp::NEXT),
];

fn new_store() -> Store {
    InMemory::new().open().unwrap()
}

fn shop() -> Store {
    let mut store = new_store();
    store.set_retention(Some(Duration::from_secs(7 * 86_400))).unwrap();
    store.keep_journal(JournalKeep::Forever).unwrap();
    for name in ["seats", "meals", "gone"] {
        store.init(name, 10, false).unwrap();
    }
    let create = |key, items| Request::hold(key, HoldOp::Create { items, ttl: None });
    let changes = [
        create("basket", &[("seats", 1)]).with_note("für \"Zoë\"; =1"),
        Request::hold(
            "basket",
            HoldOp::Change { items: &[("seats", 3), ("gone", 1)], revision: None },
        ),
        Request::hold("basket", HoldOp::CompleteSoFar(&[("seats", 2), ("gone", 1)])),
        create("short", &[("meals", 3)]),
        Request::hold("short", HoldOp::CompleteSoFar(&[("meals", 2)])),
        Request::hold("short", HoldOp::CompletePart(&[("meals", 1)])),
        create("paid", &[("meals", 1)]),
        Request::number("R{N}", Day::Today).with_key("receipt"),
    ];
    assert!(store.batch(&changes).unwrap().iter().all(Result::is_ok));
    store.transaction(Transaction::new(&SALE).with_key("paid/pay")).unwrap();
    // The basket still names it, but holds none of it.
    store.delete_stock("gone").unwrap();
    store
}

fn count(store: &Store, times: usize) {
    for batch in vec![Request::counter("n", CounterOp::NEXT); times].chunks(5000) {
        store.batch(batch).unwrap();
    }
}

fn entries(store: &Store) -> Vec<Entry> {
    let mut entries = Vec::new();
    let listed = Backend::snapshot(store, &mut |entry| {
        entries.push(entry);
        Continue(())
    });
    listed.map(|_| entries).unwrap()
}

fn journal_after(store: &Store, mut after: Option<Cursor>) -> Vec<JournalEntry> {
    let mut entries = Vec::new();
    loop {
        let page = store.journal(&JournalQuery::new().after(after)).unwrap();
        after = Some(page.next);
        entries.extend_from_slice(&page.entries);
        if page.is_last() {
            return entries;
        }
    }
}

fn end_of(store: &Store) -> Cursor {
    store.journal(&JournalQuery::new().last(1)).unwrap().end
}

#[track_caller]
fn assert_same(copy: &Store, original: &Store) {
    assert_eq!(entries(copy), entries(original));
    assert_eq!(copy.settings().unwrap(), original.settings().unwrap());
    assert!(journal_after(copy, None) == journal_after(original, None));
    assert_eq!(end_of(copy), end_of(original));
}

fn backed_up(store: &Store, on_event: impl FnMut(Event)) -> (Vec<u8>, BackupReport) {
    let mut file = Vec::new();
    let report = backup(store, &mut file, on_event).unwrap();
    (file, report)
}

fn restore_into(file: &[u8], store: &Store) -> Result<BackupReport, Error> {
    let mut backup = Backup::from_reader("the backup", file, drop)?;
    restore(&mut backup, store, drop).map(|()| backup.report())
}

#[test]
fn a_restore_brings_everything_and_refuses_a_cursor_from_beyond_the_backup() {
    let (old, mut new) = (shop(), new_store());
    count(&old, 12_000);
    let (file, report) = backed_up(&old, drop);
    assert_eq!(restore_into(&file, &new).unwrap(), report);
    assert_same(&new, &old);
    let journal = report.journal.unwrap();
    assert_eq!((journal.entries, journal.cursor), (12_015, end_of(&old)));

    count(&old, 1);
    let beyond = JournalQuery::new().after(end_of(&old));
    let is_refused = |it: &Store| {
        matches!(it.journal(&beyond), Err(StoreError::Refused(Refusal::ForeignCursor)))
    };
    assert!(is_refused(&new));
    new.set_counter("n", 12_001).unwrap();
    assert!(is_refused(&new) && end_of(&new).position() == end_of(&old).position());
}

#[test]
fn the_live_journal_replayed_on_a_backup_gives_the_present_figures() {
    let (old, new) = (shop(), new_store());
    // The store changes at every step of the backup.
    let (file, report) = backed_up(&old, |_| {
        count(&old, 1);
        old.clone().restock("seats", 1).unwrap();
    });
    restore_into(&file, &new).unwrap();
    let figures = |store: &Store| {
        let figure = |entry| match entry {
            Entry::Counter { name, value } => Some((name, format!("{value}"))),
            Entry::Stock { name, stock } => Some((name, format!("{stock:?}"))),
            _ => None,
        };
        BTreeMap::from_iter(entries(store).into_iter().filter_map(figure))
    };
    let (mut replayed, cursor) = (figures(&new), report.journal.unwrap().cursor);
    assert_ne!(replayed, figures(&old));
    let later = journal_after(&old, Some(cursor));
    assert_eq!([journal_after(&new, None), later.clone()].concat(), journal_after(&old, None));
    for entry in &later {
        replayed.extend(entry.counter().map(|it| (it.0.into(), it.1.unwrap().to_string())));
        replayed.extend(entry.stocks().map(|it| (it.0.into(), format!("{:?}", it.1.unwrap()))));
    }
    assert_eq!(replayed, figures(&old));
}

#[test]
fn a_backup_whose_journal_is_trimmed_meanwhile_keeps_the_entries_that_reach_its_cursor() {
    for (added, kept) in [(12_000, 3000), (16_000, 0)] {
        let (old, new) = (new_store(), new_store());
        old.keep_journal(JournalKeep::Count(15_000)).unwrap();
        count(&old, 15_000);
        let (cursor, mut warnings) = (end_of(&old), Vec::new());
        let (file, report) = backed_up(&old, |event| match event {
            Event::Progressed(10_000) => count(&old, added),
            Event::Warning(warning) => warnings.push(warning),
            _ => {}
        });
        assert!(warnings.len() == 1 && warnings[0].contains("dropped entries"), "{warnings:?}");
        assert_eq!(restore_into(&file, &new).unwrap(), report);
        assert_eq!(report.journal.map(|it| (it.entries, it.cursor)), Some((kept, cursor)));
        assert_eq!((journal_after(&new, None).len() as u64, end_of(&new)), (kept, cursor));
    }
}

#[test]
fn after_a_move_a_reader_goes_on_and_a_retry_gets_its_first_answers() {
    let (old, mut new) = (shop(), new_store());
    let seen = end_of(&old);
    count(&old, 1);
    assert_eq!(move_store(&old, &new, drop).unwrap().journal.unwrap().cursor, end_of(&old));
    assert_same(&new, &old);
    assert_retries_are_repeats(&mut new);
    new.restock("seats", 1).unwrap();
    let ops = Vec::from_iter(journal_after(&new, Some(seen)).iter().map(|entry| entry.op));
    assert_eq!(ops, ["counter_next", "stock_restock"]);
}

fn assert_retries_are_repeats(store: &mut Store) {
    let replies = store.transaction(Transaction::new(&SALE).with_key("paid/pay")).unwrap();
    assert!(replies[1].number(SALE[1].name).unwrap().to_string().ends_with("-0001"));
    let retries = [
        Request::hold("basket", HoldOp::Create { items: &[("seats", 1)], ttl: None }),
        Request::hold("short", HoldOp::CompletePart(&[("meals", 1)])),
        Request::number("R{N}", Day::Today).with_key("receipt"),
    ];
    let answers = store.batch(&retries).unwrap();
    assert!(answers.iter().all(|it| it.as_ref().is_ok_and(|it| !it.changed)), "{answers:?}");
    assert_eq!(answers[2].clone().unwrap().number("R{N}").unwrap().to_string(), "R1");
}

/// Fails its nth write to the journal or the settings, after applying it or without.
#[derive(Debug)]
struct Failing {
    store: Store,
    writes_left: AtomicUsize,
    applies: bool,
}

type Written = Result<(), StoreError<Error>>;

impl Failing {
    fn write(&self, write: impl FnOnce() -> Written) -> Written {
        if self.writes_left.fetch_sub(1, Relaxed) != 0 {
            return write();
        }
        self.applies.then(write).transpose()?;
        Err(StoreError::Store(Error::new(ErrorKind::OutcomeUnknown, "cut off")))
    }
}

impl Backend for Failing {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        self.store.run(requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.store.list(table, span, visit)
    }

    fn wrapped(&self) -> Option<&dyn Backend> {
        Some(&self.store)
    }

    fn change_setting(&self, setting: Setting) -> Written {
        self.write(|| self.store.change_setting(setting))
    }

    fn restore_journal(&self, after: Cursor, entries: &[JournalEntry]) -> Written {
        self.write(|| self.store.restore_journal(after, entries))
    }
}

#[test]
fn a_copy_that_is_cut_off_at_any_write_to_the_journal_is_finished_by_the_next() {
    // The journal is turned off and gets two pages, and then there are two settings.
    for (nth, applies) in (0..5).flat_map(|nth| [(nth, false), (nth, true)]) {
        let old = shop();
        count(&old, 10_000);
        let (file, _) = backed_up(&old, drop);
        let restoring = |new: &Store| restore_into(&file, new).map(drop);
        let moving = |new: &Store| move_store(&old, new, drop).map(drop);
        for copy in [&restoring as &dyn Fn(&Store) -> _, &moving] {
            let new = Store::new(Failing { store: new_store(), writes_left: nth.into(), applies });
            assert_eq!(copy(&new).unwrap_err().kind(), ErrorKind::OutcomeUnknown);
            assert!(new.status().unwrap().is_suspended());
            copy(&new).unwrap();
            assert_same(&new, &old);
        }
    }
}

/// Before its nth listing, a restore of `file` overtakes its caller, and is cut off half way.
#[derive(Debug)]
struct Overtaken {
    store: Store,
    listings_left: Arc<AtomicUsize>,
    file: Vec<u8>,
}

impl Backend for Overtaken {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        self.store.run(requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        if self.listings_left.fetch_sub(1, Relaxed) == 0 {
            let other =
                Failing { store: self.store.clone(), writes_left: 1.into(), applies: false };
            let _ = restore_into(&self.file, &Store::new(other));
        }
        self.store.list(table, span, visit)
    }

    fn wrapped(&self) -> Option<&dyn Backend> {
        Some(&self.store)
    }
}

#[test]
fn two_runs_of_a_restore_never_open_the_store() {
    let old = shop();
    let file = backed_up(&old, drop).0;
    for nth in 0.. {
        let (store, left) = (new_store(), Arc::new(AtomicUsize::new(nth)));
        let new = Store::new(Overtaken { store, listings_left: left.clone(), file: file.clone() });
        let _ = restore_into(&file, &new);
        assert!(new.status().unwrap().is_suspended(), "{nth}");
        restore_into(&file, &new).unwrap();
        assert_eq!(Vec::from_iter(new.status().unwrap().reasons()), [SuspendReason::Restored]);
        assert_same(&new, &old);
        if left.load(Relaxed) <= nth {
            assert!(nth >= 2 * Table::ALL.len());
            break;
        }
    }
}

#[test]
fn a_restore_keeps_out_of_the_target_of_a_move() {
    let (old, new) = (shop(), new_store());
    let (file, mut restored) = (backed_up(&old, drop).0, None);
    count(&old, 1);
    let moved = move_store(&old, &new, |_| {
        if new.status().unwrap().is_suspended() {
            restored.get_or_insert_with(|| restore_into(&file, &new));
        }
    });
    assert!(restored.unwrap().unwrap_err().to_string().contains("has an unfinished"));
    assert!(moved.is_ok() && !new.status().unwrap().is_suspended());
    assert_same(&new, &old);
}

#[test]
fn of_two_moves_of_one_store_only_one_fills_its_target() {
    let (old, slow, fast) = (shop(), new_store(), new_store());
    let overtaken = move_store(&old, &slow, |_| _ = move_store(&old, &fast, drop).unwrap());
    assert!(overtaken.unwrap_err().to_string().contains("another move"));
    assert!(entries(&slow).is_empty() && old.status().unwrap().is_suspended());
    assert_same(&fast, &old);
}

#[test]
fn a_move_notices_a_journal_that_differs_in_the_copy() {
    let (old, new) = (shop(), new_store());
    let mut page = old.journal(&JournalQuery::new()).unwrap();
    page.entries[4].note = Some("changed".into());
    let mut is_spoilt = false;
    let moved = move_store(&old, &new, |_| {
        let is_filled = new.journal(&JournalQuery::new()).is_ok_and(|it| it.end == page.end);
        if is_filled && !std::mem::replace(&mut is_spoilt, true) {
            new.keep_journal(JournalKeep::Off).unwrap();
            new.restore_journal(page.start, &page.entries).unwrap();
            new.keep_journal(JournalKeep::Forever).unwrap();
        }
    });
    assert!(moved.unwrap_err().to_string().contains("the journal differs"));
    assert!(new.status().unwrap().is_suspended());
    move_store(&old, &new, drop).unwrap();
    assert_same(&new, &old);
}

#[test]
fn a_move_adds_the_devices_that_are_missing_and_notices_one_that_differs() {
    let (old, new) = (shop(), new_store());
    (0..300).for_each(|serial| drop(old.devices().add(&serial.to_string()).unwrap()));
    let swap = |old, text| {
        let rows = [RowSwap { name: "device 7", old, new: text }];
        let outcome = new.devices().take_step(DeviceStep::new(Purpose::Copy, &rows));
        assert!(outcome.unwrap().differing.is_none());
    };
    let mut is_spoilt = false;
    let moved = move_store(&old, &new, |_| {
        if new.status().unwrap().is_suspended() && !std::mem::replace(&mut is_spoilt, true) {
            swap(None, Some("other"));
        }
    });
    assert!(moved.unwrap_err().to_string().contains("\"device 7\" differs"));
    assert_eq!(entries(&new).len(), entries(&old).len());
    swap(Some("other"), None);
    move_store(&old, &new, drop).unwrap();
    assert_same(&new, &old);
}

#[test]
fn the_copy_of_a_store_without_a_journal_keeps_its_own_setting() {
    for keep in [JournalKeep::Count(500), JournalKeep::Off] {
        let (old, new) = (shop(), new_store());
        old.keep_journal(JournalKeep::Off).unwrap();
        new.keep_journal(keep).unwrap();
        assert_eq!(move_store(&old, &new, drop).unwrap().journal, None);
        assert_eq!((new.settings().unwrap().journal, entries(&new)), (keep, entries(&old)));
    }
}

#[test]
fn no_copy_replaces_the_journal_of_a_store_that_was_used() {
    let (old, mut new) = (shop(), new_store());
    count(&new, 1);
    new.delete_counter("n").unwrap();
    let restored = restore_into(&backed_up(&old, drop).0, &new).map(drop);
    for refused in [restored, move_store(&old, &new, drop).map(drop)] {
        assert!(refused.unwrap_err().to_string().contains("its journal has entries"));
    }
    assert_eq!(journal_after(&new, None).len(), 2);
}

#[test]
fn an_export_loses_nothing_of_holds_and_keys_and_is_imported_once() {
    for format in [ExportFormat::Json, ExportFormat::Csv] {
        let (mut old, mut new, mut file) = (shop(), new_store(), Vec::new());
        let total = export(&old, format, &mut file, drop).unwrap().entries;
        let mut source = Source::from_reader("the export", &file[..]).unwrap();
        let mut import_into =
            |store: &Store| import(&mut source, store, &ImportOptions::default(), drop);
        assert_eq!(import_into(&new).unwrap().added, total);
        assert_eq!(entries(&new), entries(&old));
        let end = end_of(&new);
        assert_eq!((import_into(&new).unwrap().unchanged, end_of(&new)), (total, end));
        assert_retries_are_repeats(&mut new);

        // Its items are as in the file again, but its revision is not.
        for seats in [4, 3] {
            let change = HoldOp::Change { items: &[("seats", seats), ("gone", 1)], revision: None };
            old.apply_request(Request::hold("basket", change)).unwrap();
        }
        assert_eq!(import_into(&old).unwrap_err().kind(), ErrorKind::Refused);
    }
}
