//! kill -9 does not lose the page cache, so these replay a system-call trace on a disk that loses
//! whatever was not synced, and look at that disk as each result is given.

mod trace;

use std::{collections::BTreeSet, fs, path::Path, thread};

use tallymark::{Id, Layout};

use self::trace::{Call, Unsynced, calls};
use crate::{
    devices::{credential, report},
    server::{
        http::{ask, post_bytes},
        rig::Serving,
    },
    support::Home,
};

const STRACE: &str = "strace -D -f -y -s 200 -o trace -e trace=%file,%desc,sendto";
const SQLITE_FILES: [&str; 2] = ["/db", "/db-wal"];
const SALE: &str = r#"{"operations": [
    {"op": "hold_complete", "name": "order"}, {"op": "number_next", "name": "INV-{N}"}]}"#;

#[test]
fn a_change_on_the_command_line_is_printed_only_once_it_is_durable() {
    for (store, ending) in [("file:a/b", [".counter", ".stock"]), ("sqlite:a/b/db", SQLITE_FILES)] {
        let home = Home::new();
        // The first creates folders and files, and the others find them there.
        for command in ["counter next n", "counter next n", "stock init s 5", "stock reserve s 1"] {
            home.out(&format!("{STRACE} tallymark {command} --json --store {store}"));
            assert_each_result_is_durable(&home, "write", "(1<", &ending, 1);
        }
    }
}

#[test]
fn the_server_replies_only_once_a_change_is_durable() {
    let home = Home::new();
    let mut server = Serving::start_under(STRACE, &home, "--store sqlite:a/b/db --lease-time 1h");
    let requests = [
        ("POST /v1/counters/c/next", ""),
        ("PUT /v1/stocks/s", r#"{"units":5}"#),
        ("PUT /v1/holds/h", r#"{"items":[{"name":"s","units":1}]}"#),
        ("POST /v1/holds/h/complete", ""),
        ("POST /v1/batch", r#"{"operations":[{"op":"counter_next","name":"c","key":"k"}]}"#),
        ("PUT /v1/holds/order", r#"{"items":[{"name":"s","units":1}]}"#),
        ("POST /v1/transactions", SALE),
        ("POST /v1/leases", ""),
        ("PUT /v1/devices/d", ""),
        ("GET /inc?ipu=a", ""),
        ("GET /sync?ipu=a&ids=0099", ""),
        ("PUT /v1/status", r#"{"old":"","new":"rolled_back"}"#),
        ("POST /v1/resume", "{}"),
    ];
    requests.iter().for_each(|(request, body)| drop(server.ask(request, body).ok()));
    server.stop();
    assert_each_result_is_durable(&home, "sendto", "200 OK", &SQLITE_FILES, requests.len());
}

#[test]
fn a_transaction_and_an_expiry_are_printed_only_once_they_are_durable() {
    let (home, store) = (Home::new(), "--store sqlite:a/b/db");
    fs::write(home.path("sale"), SALE).unwrap();
    home.out(&format!("tallymark stock init s 5 {store}"));
    for (command, result) in [
        ("hold create order s=1", "open"),
        ("transaction sale --key pay", "INV-1"),
        ("hold create brief s=1 --ttl 1ms", "open"),
        ("hold show brief", "expired"),
    ] {
        let printed = home.out(&format!("{STRACE} tallymark {command} --json {store}"));
        assert!(printed.contains(result), "{printed}");
        assert_each_result_is_durable(&home, "write", "(1<", &SQLITE_FILES, 1);
    }
}

/// A counter's note is kept only in the journal, so the write that has it is the entry's.
#[test]
fn an_entry_of_the_journal_is_durable_before_its_change_is_answered_or_a_reader_gets_it() {
    let (home, whole_pages) = (Home::new(), STRACE.replace("-s 200", "-s 70000"));
    let mut server = Serving::start_under(&whole_pages, &home, "--store sqlite:a/b/db");
    let (port, notes) = (server.port, ["first-note", "second-note", "third-note"]);
    let mut cursor = server.json("GET /v1/journal", "")["next"].take();
    for (value, note) in (7001..).zip(notes) {
        let follow = format!("GET /v1/journal?wait_ms=30000&after={}", cursor.as_str().unwrap());
        let reader = thread::spawn(move || ask(port, &follow, "").unwrap().ok().json());
        let body = format!(r#"{{"last_used":"{}","note":"{note}"}}"#, value - 1);
        server.json("POST /v1/counters/c/next", &body);
        cursor = reader.join().unwrap()["next"].take();
    }
    server.stop();
    let calls = calls(&home);
    for (value, note) in (7001..).zip(notes) {
        let is_entry = |call: &Call| call.name == "pwrite64" && call.rest.contains(note);
        let is_sent = |call: &Call, text: &str| call.name == "sendto" && call.rest.contains(text);
        assert_durable_before(&calls, is_entry, |call| is_sent(call, note));
        assert_durable_before(&calls, is_entry, |call| is_sent(call, &format!("\"{value}\\\"")));
    }
}

#[test]
fn a_suspension_is_durable_before_what_it_guards_and_a_resume_before_it_is_printed() {
    // Each with the file that has its status, and one that a restore fills.
    for (store, status, filled) in
        [("file:a/b", "/suspended", ".counter"), ("sqlite:a/b/db", "/db-wal", "")]
    {
        let home = Home::new();
        let traced = |command: &str| {
            home.out(&format!("{STRACE} tallymark {command} --store {store}"));
            calls(&home)
        };
        home.out("tallymark counter next n && tallymark backup copy");
        let restore = traced("restore copy");
        assert_durable_before(&restore, changes(status), Call::prints);
        // SQLite's log keeps that order by itself.
        if !filled.is_empty() {
            assert_durable_before(&restore, changes(status), changes(filled));
        }
        assert_durable_before(&traced("resume"), changes(status), Call::prints);

        // If the old store forgot that it has moved, both would give out the same values.
        let moved = traced("move --to file:new");
        let opens_the_new =
            |it: &Call| it.name.starts_with("unlink") && changes("/new/suspended")(it);
        let of_the_old = |it: &Call| changes(status)(it) && it.rest.contains("/a/b/");
        assert_durable_before(&moved, of_the_old, opens_the_new);
    }
}

/// A repeat too, as the first answer may have been lost before its totals were durable.
#[test]
fn a_device_is_answered_only_once_its_totals_are_durable() {
    let home = Home::new();
    let store = "--store sqlite:a/b/db";
    for command in ["stock init tickets 99", "device add d -o key", "device allot d tickets=20"] {
        home.out(&format!("tallymark {command} {store}"));
    }
    let key = credential(&home, "key");
    for totals in [[0, 0, 0], [20, 3, 0], [20, 3, 0]] {
        fs::write(home.path("report"), report(&key, 1, totals)).unwrap();
        home.out(&format!("{STRACE} tallymark device answer {store} < report > answer"));
        assert_each_result_is_durable(&home, "write", "(1<", &SQLITE_FILES, 1);
    }
    let mut server = Serving::start_under(STRACE, &home, &format!("{store} --lease-time 1h"));
    for totals in [[23, 5, 0], [23, 5, 0], [25, 5, 4]] {
        post_bytes(server.port, "/v1/devices/sync", &report(&key, 1, totals)).ok();
    }
    server.stop();
    assert_each_result_is_durable(&home, "sendto", "200 OK", &SQLITE_FILES, 3);
}

#[test]
fn a_gateway_reports_only_an_incarnation_and_withdrawals_that_are_durable() {
    let home = Home::on_sqlite();
    home.out("tallymark stock init tickets 99 && tallymark device add d -o key");
    let server = Serving::start(&home, "");
    let traced = |level: u64, command: &str| {
        home.out(&format!(
            "tallymark device allot d tickets={level} &&
             {STRACE} tallymark gateway {command} --credential key --store sqlite:a/b/db"
        ));
    };
    // Its first report follows the incarnation, and a later one follows the withdrawal.
    for level in [20, 5] {
        traced(level, &format!("sync --server {}", server.url));
        assert_each_result_is_durable(&home, "write", "(1<", &SQLITE_FILES, 1);
        assert_each_result_is_durable(&home, "writev", "/v1/devices/sync", &SQLITE_FILES, 1);
    }
    traced(2, "report > report");
    home.out("tallymark device answer < report > answer");
    traced(2, "accept < answer");
    assert_each_result_is_durable(&home, "write", "(1<", &SQLITE_FILES, 1);

    // A report writes nothing, but `accept` may have been killed before it synced.
    traced(2, "report > report");
    let log = home.path("a/b/db-wal").display().to_string();
    let mut disk = Unsynced::with_a_write_to(&log);
    calls(&home).iter().take_while(|call| !call.prints()).for_each(|call| disk.follow(call));
    assert!(!disk.has_writes_to(&log), "{disk:?}");
}

#[test]
fn an_id_is_printed_only_inside_a_window_that_is_durable() {
    let home = Home::new();
    // Over three seconds, so the window is extended.
    let ids = home.out(&format!("{STRACE} tallymark id -n 400000 --layout js53 --worker 4"));
    let (mut disk, mut written, mut durable, mut printed) = (Unsynced::default(), 0, vec![0], 0);
    for call in calls(&home) {
        disk.follow(&call);
        if let Some((_, until)) =
            call.rest.split_once(" until=").filter(|_| call.name == "pwrite64")
        {
            written = until.split(' ').next().unwrap().parse().unwrap();
        } else if call.prints() {
            printed += call.result().parse::<usize>().unwrap();
            let last: Id = ids[..printed].lines().next_back().unwrap().parse().unwrap();
            assert!(Layout::JS53.decode(last).unwrap().time.0 < durable[durable.len() - 1]);
        }
        if written > durable[durable.len() - 1] && disk.keeps(call.path(), "/0004") {
            durable.push(written);
        }
    }
    assert!(printed == ids.len() && durable.len() >= 3, "{printed} bytes, windows {durable:?}");
}

/// Also shows that it would notice if the syncs of files, or those of folders, were left out.
#[track_caller]
fn assert_each_result_is_durable(
    home: &Home,
    name: &str,
    text: &str,
    endings: &[&str],
    count: usize,
) {
    let calls = calls(home);
    let durable_results = |is_left_out: &dyn Fn(&Call) -> bool| {
        let (mut disk, mut written, mut durable) = (Unsynced::default(), Vec::new(), 0);
        for call in calls.iter().filter(|call| !is_left_out(call)) {
            if call.name == "pwrite64" && endings.iter().any(|it| call.path().ends_with(it)) {
                written.push(call.path());
            } else if call.name == name && call.rest.contains(text) {
                durable += usize::from(
                    !written.is_empty() && written.iter().all(|path| disk.keeps(path, "")),
                );
                written.clear();
            }
            disk.follow(call);
        }
        durable
    };
    assert_eq!(
        durable_results(&|_| false),
        count,
        "{}",
        fs::read_to_string(home.path("trace")).unwrap()
    );
    assert_eq!(durable_results(&|call| call.is_sync() && !Path::new(call.path()).is_dir()), 0);
    if calls.iter().any(|call| call.name.starts_with("rename")) {
        assert_eq!(durable_results(&|call| call.is_sync() && Path::new(call.path()).is_dir()), 0);
    }
}

/// Each file that `is_change` picks must have been durable by the first call that `is_result` picks.
/// Also shows that it would notice if the syncs were left out.
#[track_caller]
fn assert_durable_before(
    calls: &[Call],
    is_change: impl Fn(&Call) -> bool,
    is_result: impl Fn(&Call) -> bool,
) {
    let before = &calls[..calls.iter().position(is_result).expect("no result was given")];
    let doubtful = |has_syncs: bool| {
        let (mut disk, mut doubtful) = (Unsynced::default(), BTreeSet::new());
        for call in before.iter().filter(|call| has_syncs || !call.is_sync()) {
            disk.follow(call);
            doubtful.extend(call.changed().filter(|_| is_change(call)));
            doubtful.retain(|path| !disk.keeps(path, ""));
        }
        doubtful
    };
    assert_eq!(doubtful(true), BTreeSet::new());
    assert!(!doubtful(false).is_empty(), "nothing was changed before the result");
}

fn changes(ending: &str) -> impl Fn(&Call) -> bool {
    move |call| call.changed().is_some_and(|path| path.ends_with(ending))
}
