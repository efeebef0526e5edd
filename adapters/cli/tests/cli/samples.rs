//! What earlier releases stored opens whole, and what a later one stores is refused and left alone.
//! The samples stand for what users have, so they never change.

use std::{array, fs, sync::atomic::AtomicU32};

use tallymark::{
    Extension, Grant, Layout, Retained, Scope, StoredWindow, UnixMillis, WindowRequest,
    WorkerIdSource,
};
use tallymark_postgres_rig::Server as Postgres;
use tallymark_redis_rig::Server as Redis;

use crate::support::Home;

/// Before any hold or key of the samples is due.
pub const THEN: &str = "faketime 2026-12-25";
pub const WHOLE_STORE: &str =
    "invoice\t4_\nticket\t1\nseats\tavailable=6 reserved=3 completed=1 exhausted=false\n";
pub const LIST: &str = "tallymark counter list; tallymark stock list";

pub fn with_samples() -> Home {
    let home = Home::new();
    home.out(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/../../tests/samples/.' ."));
    home
}

/// Gives both copies of a record file the version 2, with right checksums.
fn make_newer(home: &Home, path: &str) {
    let text = fs::read_to_string(home.path(path)).unwrap();
    let line = text.split(" crc32=").next().unwrap().replacen(" 1 ", " 2 ", 1);
    let signed = format!("{line} crc32={:08x}", crc32fast::hash(line.as_bytes()));
    fs::write(home.path(path), format!("{signed:511}\n").repeat(2)).unwrap();
}

#[track_caller]
fn assert_refused_untouched(home: &Home, command: &str, show: &str) {
    let before = home.out(show);
    home.sh(command).failed(1, "upgrade");
    assert!(!before.is_empty() && home.out(show) == before, "{command}");
}

#[test]
fn the_file_store() {
    let (home, store) = (with_samples(), "export TALLYMARK_STORE=file:files-1;");
    assert_eq!(
        home.out(&format!("{store} {LIST}; tallymark counter next gone")),
        "invoice\t41\nseats\tavailable=9 reserved=1 completed=0 exhausted=false\n1\n"
    );
    for (file, command) in [("invoice", "counter next invoice"), ("seats", "stock reserve seats 1")]
    {
        make_newer(&home, home.out(&format!("ls files-1/{file}-*")).trim());
        assert_refused_untouched(&home, &format!("{store} tallymark {command}"), "cat files-1/*");
    }
}

#[test]
fn the_worker_folder() {
    let (home, folder) = (with_samples(), "export TALLYMARK_WORKER_DIR=workers-1;");
    let id = |options| home.json(&format!("{folder} {THEN} tallymark id --json {options}"));
    assert_eq!(id("--worker 7 --layout twitter")["time"], "2026-12-25T17:22:15.197Z");
    assert_eq!(id("--worker 312")["time"], "2026-12-25T17:22:15.185Z");
    let sid = format!("{folder} tallymark id --worker 313 --format sid");
    home.sh(&sid).failed(2, "(TALLYMARK_UTC_OFFSET) to +08:00");

    for (file, command) in [
        ("sid-offset", &*format!("{sid} --utc-offset +8")),
        ("0312", &format!("{folder} tallymark id --worker 312")),
    ] {
        let path = format!("workers-1/tallymark/{file}");
        make_newer(&home, &path);
        assert_refused_untouched(&home, command, &format!("cat {path}"));
    }
}

#[test]
fn a_hosts_claim() {
    let warning =
        |worker| with_samples().sh(&format!("{THEN} tallymark id --worker {worker}")).stderr;
    assert!(warning(312).contains("also in use on this host") && warning(313).is_empty());
}

#[test]
fn the_sqlite_file() {
    let (home, store) = (with_samples(), "export TALLYMARK_STORE=sqlite:store-2.db;");
    assert_eq!(
        home.out(&format!("{store} {THEN} bash -c '{LIST}'")),
        WHOLE_STORE.replace('_', "1")
    );
    assert_holds_keys_and_owners(&home, &format!("{store} {THEN}"));

    let db = rusqlite::Connection::open(home.path("store-2.db")).unwrap();
    let newer_pool = "REPLACE INTO pool VALUES ('format', '3', ?1)";
    let crc = |text: &str| i64::from(crc32fast::hash(text.as_bytes()).cast_signed());
    let sum: String =
        db.query_row("SELECT value FROM pool WHERE name = ''", [], |row| row.get(0)).unwrap();
    let sum = (sum.parse::<i64>().unwrap() + crc("format3") - crc("format1")).to_string();
    db.execute(newer_pool, [crc("format3")]).unwrap();
    db.execute("REPLACE INTO pool VALUES ('', ?, ?)", (&sum, crc(&sum))).unwrap();
    drop(db);
    assert_refused_untouched(
        &home,
        &format!("{store} tallymark serve --port 0"),
        "cksum store-2.db*",
    );

    home.out(r"printf '\4' | dd of=store-2.db bs=1 seek=63 conv=notrunc");
    assert_refused_untouched(
        &home,
        &format!("{store} tallymark counter next n"),
        "cksum store-2.db*",
    );
}

#[test]
fn the_redis_keys() {
    let (home, redis) = (with_samples(), Redis::with_clock());
    let (cli, url) = (format!("redis-cli -p {}", redis.port), redis.url());
    home.out(&format!("{cli} < redis-1.txt"));
    // In the millisecond of the sample's last Icicle id.
    redis.set_clock(0, 1_798_219_335_217);
    let store = format!("export TALLYMARK_STORE={url};");
    assert_eq!(home.numbers(&format!("tallymark id --icicle {url}")), [1_436_258_601_118_224_387]);
    assert_eq!(home.out(&format!("{store} {LIST}")), WHOLE_STORE.replace('_', "2"));
    assert!(home.out(&format!("{store} tallymark worker list --pool")).contains("600 leased"));
    assert_holds_keys_and_owners(&home, &store);

    redis.set_clock(0, 0);
    let show = format!("for key in $({cli} keys '*' | sort); do {cli} --no-raw dump $key; done");
    for (key, field, commands) in [
        (
            "pool",
            "format",
            &["serve --port 0", "id --lease $TALLYMARK_STORE", "redis init $TALLYMARK_STORE"][..],
        ),
        ("store", "#format", &["counter next invoice", "hold release open"]),
    ] {
        redis.run::<()>(&format!("HSET tallymark:{{default}}:{key} {field} 3"));
        for command in commands {
            assert_refused_untouched(&home, &format!("{store} tallymark {command}"), &show);
        }
    }
}

#[test]
fn the_journal_settings_and_sales_of_a_sqlite_store() {
    let home = with_samples();
    let sale = r#"{"operations": [{"op": "hold_complete", "name": "basket"},
        {"op": "number_next", "name": "INV-{N:4}"}]}"#;
    fs::write(home.path("sale.json"), sale).unwrap();
    let out = |command| {
        home.out(&format!("export TALLYMARK_STORE=sqlite:store-3.db; {THEN} tallymark {command}"))
    };
    out("resume");
    assert_eq!(out("retention") + &out("journal keep"), "3650d\nforever\n");
    assert_eq!(out("transaction sale.json --key basket/pay"), "completed\nINV-0001\n");
    assert!(out("hold show basket --long").contains("table 4"));
    assert_eq!(
        out("journal --name tea | cut -f 3"),
        "stock_init\nhold_create\nhold_change\nhold_complete\nstock_restock\n"
    );
}

pub fn assert_holds_keys_and_owners(home: &Home, prefix: &str) {
    let out = |command| home.out(&format!("{prefix} tallymark {command}"));
    assert_eq!(out("counter next ticket --key click"), "1\n");
    assert_eq!(out("hold show paid"), "state=completed\tseats=1/3\n");
    assert_eq!(
        out("hold complete open") + &out("stock show seats")[..35],
        "completed\navailable=6 reserved=1 completed=3 "
    );
    assert!(
        out("worker list --pool")
            .starts_with("1 permanent\thost=10.0.0.7.app\n2 permanent\tdevice=SN-1\n")
    );
}

#[test]
fn the_flash_regions() {
    let home = with_samples();
    assert_eq!(
        home.out("tallymark flash inspect flash-1.bin"),
        "worker address=0x0 erases=1 worker=312 window_end=2027-01-15T08:00:00.000Z\n\
         store address=0x800 erases=1\ncounter\tbill\t7\n\
         stock\tseats\tavailable=3 reserved=2 completed=1 exhausted=false\n"
    );
    assert_eq!(
        home.out("tallymark flash inspect flash-2.bin"),
        "worker address=0x0 erases=2 worker=312 window_end=2027-04-25T08:00:01.000Z format=2\n\
         store address=0x800 erases=1 worker=313 window_end=2027-01-15T08:00:00.000Z format=2\n\
         counter\tbill\t7\nstock\tseats\tavailable=3 reserved=2 completed=1 exhausted=false\n\
         hold\tbasket\topen expires=2027-01-15T08:01:00.000Z\nkey\tsale-1\n\
         store address=0x1800 erases=1 device=1000 incarnation=0123456789abcdef format=2\n\
         lent\tferry-09\tavailable=174 reserved=1 completed=120 exhausted=false \
         granted=300 returned=5 level=200\n"
    );
    // A newer version; and a fourth bank of two, which must not be found again and again.
    for (at, why) in [(2, "newer"), (12, "another purpose")] {
        let mut header = fs::read(home.path("flash-1.bin")).unwrap()[..20].to_vec();
        header[at] = 3;
        header.extend(crc32fast::hash(&header).to_le_bytes());
        fs::write(home.path("odd.bin"), [vec![0xFF; 2048], header.repeat(2)].concat()).unwrap();
        home.sh("tallymark flash inspect odd.bin").failed(1, why);
    }
}

#[test]
fn newer_exports_change_nothing() {
    let home = with_samples();
    for file in ["export-1.json", "pool-1.json"] {
        let newer = format!(r#"sed 's/"version":1/"version":3/' {file}"#);
        home.sh(&format!("{newer} | tallymark import - --store sqlite:new.db"))
            .failed(2, "upgrade");
        assert!(!home.path("new.db").exists());
    }
}

#[test]
fn suspended_stores() {
    let (home, redis) = (with_samples(), Redis::start(""));
    home.out(&format!("redis-cli -p {} < redis-2.txt", redis.port));
    for (url, reason) in [
        ("file:files-moved-1", "(moved): it has moved to /srv/new"),
        (&redis.url(), "(restored)"),
        ("sqlite:store-3.db", "(restored)"),
    ] {
        let run = |command| home.sh(&format!("{THEN} tallymark {command} --store {url}"));
        run("counter next invoice").failed(1, reason);
        assert_eq!(run("resume --force").status, Some(0));
        assert_eq!(run("counter next invoice").stdout, "42\n");
    }
    assert_eq!(
        home.out(&format!("tallymark hold complete open --store {}", redis.url())),
        "completed\n"
    );
    assert_holds_keys_and_owners(
        &home,
        &format!("export TALLYMARK_STORE=sqlite:store-3.db; {THEN}"),
    );
}

#[test]
fn the_sales_and_the_journal_in_redis() {
    let (home, redis) = (with_samples(), Redis::with_clock());
    home.out(&format!("redis-cli -p {} < redis-2.txt", redis.port));
    redis.set_clock(0, 1_798_600_500_000);
    let out = |command: &str| home.out(&format!("tallymark {command} --store {}", redis.url()));
    out("resume");
    assert_eq!(out("retention") + &out("journal keep"), "3650d\nforever\n");
    let sale = r#"{"operations":[{"op":"hold_complete","name":"paid"},
        {"op":"number_next","name":"INV-{YYYY}-{N:4}","date":"2026-11-30"}]}"#;
    fs::write(home.path("sale.json"), sale).unwrap();
    assert_eq!(out("transaction sale.json --key paid/pay"), "completed\nINV-2026-0001\n");
    assert_eq!(out("hold create basket seats=1"), "open\n");
    assert_eq!(out("hold change basket seats=3 --revision 1"), "open\n");
    let journal = out("journal --name basket --after 4-59c6b1c0");
    let ops = journal.lines().map(|line| line.split('\t').nth(2).unwrap());
    assert!(ops.eq(["hold_change", "hold_complete", "hold_change"]), "{journal}");
}

#[test]
fn the_postgresql_schema() {
    let (home, database) = (with_samples(), Postgres::start(""));
    database.run(&fs::read_to_string(home.path("postgres-1.sql")).unwrap());
    database.set_clock("tallymark", 0, 1_799_000_000_000);
    let store = format!("export TALLYMARK_STORE={}?create=false;", database.url());
    let out = |command: &str| home.out(&format!("{store} tallymark {command}"));
    assert_eq!(out("retention") + &out("journal keep"), "3650d\nforever\n");
    assert_holds_keys_and_owners(&home, &store);
    let sale = r#"{"operations": [{"op": "hold_complete", "name": "basket"},
        {"op": "number_next", "name": "INV-{N:4}"}]}"#;
    fs::write(home.path("sale.json"), sale).unwrap();
    assert_eq!(out("transaction sale.json --key basket/pay"), "completed\nINV-0001\n");
    assert!(out("hold show basket --long").contains("table 4"));
    assert_eq!(
        out("journal --name tea | cut -f 3"),
        "stock_init\nhold_create\nhold_change\nhold_complete\nstock_restock\n"
    );
    assert_eq!(database.run("SELECT tallymark.next('invoice')"), "42");

    database.run("UPDATE tallymark.store SET format = 2");
    let show = format!(
        "{} --data-only --inserts {} | grep ^INSERT",
        Postgres::program("pg_dump").display(),
        database.url()
    );
    for command in
        ["counter next invoice", "serve --port 0", "postgres init", "id --lease $TALLYMARK_STORE"]
    {
        assert_refused_untouched(&home, &format!("{store} tallymark {command}"), &show);
    }
}

#[test]
fn the_status_of_an_open_file_store() {
    let (home, store) = (with_samples(), "--store file:files-arrived-1");
    let url = format!("file:{}", home.path("files-arrived-1").display());
    let status = tallymark::open(&url).unwrap().status().unwrap();
    assert_eq!(
        status.to_string(),
        "resumed 1798706880662\tarrived 98282373f655b0c7e6a292a0fe142c67"
    );
    assert_eq!(home.out(&format!("tallymark counter next invoice {store}")), "42\n");

    home.out("sed -i 's/^tallymark-status 1/tallymark-status 2/' files-arrived-1/status");
    assert_refused_untouched(&home, &format!("tallymark resume {store}"), "cat files-arrived-1/*");
}

#[test]
fn a_gateways_store_its_credential_and_an_answer() {
    let home = with_samples();
    let t = |words: &str| format!("tallymark {words} --store sqlite:gateway-3.db");
    let accept = t("gateway accept --credential credential-1.txt");
    assert_eq!(
        home.out(&t("stock show tickets")),
        "available=17 reserved=0 completed=3 exhausted=false\n"
    );
    home.sh(&t("stock restock tickets 1")).failed(3, "lent");

    home.out("sed 's/^tallymark-device 1/tallymark-device 2/' credential-1.txt > newer.txt");
    home.sh(&t("gateway report --credential newer.txt")).failed(2, "upgrade");
    home.sh(&format!(r"(printf 'A\2'; tail -c +3 answer-1.bin) | {accept}")).failed(2, "version 2");

    assert_eq!(
        home.out(&format!("{accept} < answer-1.bin")),
        "tickets available=25 received=8 withdrawn=0 granted=28 sold=3 returned=0 level=25\n"
    );
}

/// Has stored one window, and fails if it is asked for another.
struct OneWindow;

impl WorkerIdSource for OneWindow {
    type Error = ();

    fn acquire(&mut self, _: &WindowRequest) -> Result<Grant, ()> {
        Err(())
    }

    fn extend(&mut self, _: &Grant, _: &WindowRequest) -> Result<Extension, ()> {
        Err(())
    }

    fn release(&mut self, _: &Grant, _: UnixMillis) -> Result<(), ()> {
        Err(())
    }

    fn stored_window(&mut self) -> Result<Option<StoredWindow>, ()> {
        Ok(Some(StoredWindow::new(312, UnixMillis(1_800_000_060_000), Scope::Global, 3)))
    }
}

#[test]
fn the_retained_memory_of_a_device() {
    let (words, _) = include_bytes!("../../../../tests/samples/retained-1.bin").as_chunks();
    let memory: [_; 4] = array::from_fn(|at| AtomicU32::new(u32::from_le_bytes(words[at])));
    let request = WindowRequest::new(Layout::IDWORKER, UnixMillis(1_800_000_000_000), 2_000);
    let grant = Retained::new(OneWindow, &memory).acquire(&request).unwrap();
    assert_eq!((grant.worker, grant.window.from), (312, UnixMillis(1_800_000_001_000)));
}

#[test]
fn the_books_of_a_device_that_has_reported_sales() {
    let home = with_samples();
    let out = |words: &str| home.out(&format!("tallymark {words} --store sqlite:new.db"));
    out("restore backup-1-sales.json");
    out("resume");
    let shown = out("device show ferry-2");
    assert!(shown.contains("\nstock=tickets level=20 out=20 sold=3 returned=0\n"), "{shown}");
    // A change writes the books anew, with the units that the device is known to have received.
    out("device allot ferry-2 tickets=20");
    assert!(out("backup -").contains(" r 20 l 23 3 "));
}
