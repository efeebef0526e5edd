//! What only a caller of the library can see. The program's tests cover the formats.

use std::{
    io::{self, Read},
    ops::ControlFlow::Continue,
};

use tallymark::{CounterOp, Entry, Error, ErrorKind, HoldOp, InMemory, Request, StockOp, Store};
use tallymark_transfer::{
    Event, ExportFormat, ImportOptions, ImportReport, Source, Stage, TransferError, export,
    export_pool, import, import_pool,
};

fn new_store() -> Store {
    InMemory::new().open().unwrap()
}

fn exported(store: &Store, format: ExportFormat) -> Vec<u8> {
    let mut file = Vec::new();
    export(store, format, &mut file, |_| {}).unwrap();
    file
}

fn entries(store: &Store) -> Vec<Entry> {
    let mut entries = Vec::new();
    let listed = store.snapshot(|entry| {
        entries.push(entry);
        Continue(())
    });
    listed.map(|()| entries).unwrap()
}

fn imported(input: impl Read + Send, store: &Store) -> Result<ImportReport, Error> {
    import(&mut Source::from_reader("input", input)?, store, &ImportOptions::default(), |_| {})
}

/// Two stores each take a few random changes, and then one is imported into the other.
#[test]
fn a_dry_run_agrees_with_the_import_and_a_refusal_changes_nothing() {
    let create = |key, items| Request::hold(key, HoldOp::Create { items, ttl: None });
    let next = |name| Request::counter(name, CounterOp::Next { step: 1, last_used: None });
    let changes = [
        next("m"),
        next("m").with_key("k"),
        next("n").with_key("k"),
        Request::stock("s", StockOp::Init(4)),
        Request::stock("t", StockOp::Init(4)),
        Request::stock("s", StockOp::Reserve(2)),
        create("g", &[("s", 2)]),
        create("h", &[("s", 2)]),
        create("h", &[("t", 2)]),
        Request::hold("g", HoldOp::Release),
        Request::hold("h", HoldOp::Complete),
    ];
    let (mut refusals, mut additions) = (0, 0);
    for seed in 0..300 {
        let (mut random, stores) = (fastrand::Rng::with_seed(seed), [(); 2].map(|()| new_store()));
        for _ in 0..6 {
            for store in &stores {
                let some = (0..random.usize(..5)).map(|_| random.choice(changes).unwrap());
                store.batch(&Vec::from_iter(some)).unwrap();
            }
            let (file, store) = (exported(&stores[0], ExportFormat::Json), &stores[1]);
            let (mut source, before) =
                (Source::from_reader("a", &file[..]).unwrap(), entries(store));
            let mut options = ImportOptions::default();
            (options.replace, options.without_holds) = (random.bool(), random.u8(..4) == 0);
            let [planned, done] = [true, false].map(|dry_run| {
                assert_eq!(entries(store), before, "seed {seed}");
                options.dry_run = dry_run;
                let mut warnings = Vec::new();
                let report = import(&mut source, store, &options, |event| {
                    warnings.extend(matches!(event, Event::Warning(_)).then_some(event));
                });
                (report.map_err(|error| error.to_string()), warnings)
            });
            assert_eq!(planned, done, "seed {seed}");
            let added = done.0.as_ref().map_or(0, |report| report.added);
            assert_eq!(entries(store).len(), before.len() + added as usize, "seed {seed}");
            assert!(done.0.is_ok() || entries(store) == before, "seed {seed}");
            (refusals, additions) = (refusals + u64::from(done.0.is_err()), additions + added);
        }
    }
    assert!(refusals > 100 && additions > 100, "{refusals} {additions}");
}

#[test]
fn a_stock_that_appears_after_the_plan_stops_the_import_before_its_holds() {
    let (old, new) = (new_store(), new_store());
    let hold = Request::hold("h", HoldOp::Create { items: &[("s", 2)], ttl: None });
    let init = Request::stock("s", StockOp::Init(4));
    old.batch(&[init, hold]).unwrap();
    let file = exported(&old, ExportFormat::Json);
    let mut source = Source::from_reader("a", &file[..]).unwrap();
    let stopped = import(&mut source, &new, &ImportOptions::default(), |event| {
        if let Event::Started(Stage::Writing, _) = event {
            let figures = tallymark::Stock::new(2, 2, 0).unwrap();
            new.batch(&[Request::stock("s", StockOp::Create(figures))]).unwrap();
        }
    });
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Refused);
    assert!(!entries(&new).iter().any(|entry| matches!(entry, Entry::Hold { .. })));
    assert!(new.status().unwrap().is_suspended());
}

#[test]
fn a_conflict_has_a_cause_to_match_on_and_names_no_flag() {
    let stores = ["m", "n"].map(|name| {
        let store = new_store();
        store.batch(&[Request::counter(name, CounterOp::Set(1)).with_key("k")]).unwrap();
        store
    });
    let error = imported(&exported(&stores[0], ExportFormat::Csv)[..], &stores[1]).unwrap_err();
    assert!(matches!(error.cause_as(), Some(TransferError::Conflicts(1))), "{error}");
    assert!(!error.to_string().contains("--"), "{error}");
}

#[test]
fn the_longest_row_of_an_export_is_imported() {
    let names = Vec::from_iter((0..1000).map(|at| format!("{at:;>200}")));
    let items = Vec::from_iter(names.iter().map(|name| (name.as_str(), (1 << 53) - 1)));
    let (store, key) = (new_store(), ";".repeat(200));
    let stocks = items.iter().map(|&(name, units)| Request::stock(name, StockOp::Init(units)));
    let hold = [HoldOp::Create { items: &items, ttl: None }, HoldOp::Complete];
    store.batch(&Vec::from_iter(stocks.chain(hold.map(|op| Request::hold(&key, op))))).unwrap();
    for format in [ExportFormat::Json, ExportFormat::Csv] {
        let copy = new_store();
        assert_eq!(imported(&exported(&store, format)[..], &copy).unwrap().added, 1001);
        assert_eq!(entries(&copy), entries(&store));
    }
}

#[test]
fn endless_input_is_refused_after_little_more_than_one_row() {
    let export = "{\"format\":\"tallymark-export\",\"version\":1}\n";
    for (start, endless, why) in [
        ("", b'\0', "not text"),
        ("", b'\n', "found no header"),
        ("", b'a', "line 1: the row is longer than the limit of 2 MiB"),
        ("name,value\na,1\n", b',', "line 3: the row is longer"),
        ("name,value\na,1\n\n\"b,2\n", b'\n', "line 4: the row is longer"),
        ("name,value\na,1\n\"b,2\r", b'\r', "line 3: the row is longer"),
        ("name,value\na,x\n", b'\n', "line 2: value \"x\""),
        (export, b'[', "line 2: the row is longer"),
        ("{\"format\":\"tallymark-pool\",\"pool\":", b'[', "line 1: the row is longer"),
        ("[{", b' ', "JSON array"),
    ] {
        let mut input = start.as_bytes().chain(io::repeat(endless)).take(3 << 20);
        let error = imported(&mut input, &new_store()).unwrap_err();
        assert!(error.to_string().contains(why), "{why}: {error}");
        assert!(error.kind() == ErrorKind::InvalidInput && input.limit() > 0, "{why}");
    }
}

#[test]
fn a_second_try_does_not_read_on_past_a_bad_row() {
    let rows = String::from_iter((0..5000).map(|at| format!("n{at},1\n")));
    let (file, store) = (format!("name,value\n{rows}\0bad,1\n"), new_store());
    let mut source = Source::from_reader("a", file.as_bytes()).unwrap();
    for _ in 0..2 {
        let error = import(&mut source, &store, &ImportOptions::default(), |_| {}).unwrap_err();
        assert!(error.to_string().contains("not text"), "{error}");
    }
    assert_eq!(entries(&store), []);
}

#[test]
fn a_pool_moves_between_stores_and_is_not_taken_for_entries() {
    let (old, new, mut file) = (new_store(), new_store(), Vec::new());
    let sample = Source::open("../../tests/samples/pool-1.json").unwrap();
    let added = import_pool(&sample, &old, false, |_| {}).unwrap().added;
    export_pool(&old, &mut file).unwrap();
    assert_eq!(imported(&file[..], &new).unwrap_err().kind(), ErrorKind::InvalidInput);
    let source = Source::from_reader("pool", &file[..]).unwrap();
    let reports = [(); 2].map(|()| import_pool(&source, &new, false, |_| {}).unwrap());
    assert!(added > 0 && reports[0].added > 0 && reports[1].added == 0, "{reports:?}");
}
