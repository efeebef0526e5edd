//! The journal and the settings over HTTP, and the expiry that a server does by itself.

use std::{io::Write, net::TcpStream, sync::mpsc, thread, time::Duration};

use serde_json::{Value, json};
use tallymark::{CounterOp, InMemory, JournalKeep, JournalQuery, Request, Store, backend::Backend};
use tallymark_redis_rig::{Mischief, Proxy, wait_until};

use super::{
    http::{connect, read_response},
    rig::Serving,
    sales::seats,
};
use crate::support::Home;

crate::on_each_store!(
    the_journal_is_paged_in_both_directions,
    a_follower_gets_an_expiry_that_nobody_asked_for,
);

fn members(page: &Value, member: &str) -> Vec<String> {
    let entries = page["entries"].as_array().unwrap().iter();
    entries.map(|entry| entry[member].as_str().unwrap_or("").into()).collect()
}

/// Sends a request, and leaves its reply to be read.
fn begin(server: &Serving, path: &str) -> TcpStream {
    let mut stream = connect(server.port).unwrap();
    write!(stream, "GET {path} HTTP/1.1\r\n\r\n").unwrap();
    stream
}

fn the_journal_is_paged_in_both_directions(store: &str) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, store);
    let read = |query: &str| server.json(&format!("GET /v1/journal?{query}"), "");
    server.json("PATCH /v1/settings", r#"{"journal":"forever"}"#);
    for name in ["a", "b", "a", "a", "b"] {
        server.json(&format!("POST /v1/counters/{name}/next"), r#"{"note":"<why>"}"#);
    }
    let (all, first) = (read("after="), read("limit=2"));
    let cursors = members(&all, "cursor");
    assert_eq!(members(&all, "note"), ["<why>"; 5]);
    assert_eq!(
        (members(&first, "cursor"), &first["next"]),
        (cursors[..2].into(), &json!(cursors[1]))
    );
    for (query, expected) in [
        (format!("after={}", cursors[1]), &cursors[2..]),
        (format!("before={}&limit=2", cursors[4]), &cursors[2..4]),
        (format!("before={}&limit=2&latest=false", cursors[4]), &cursors[..2]),
        ("name=a&latest=true&limit=2".into(), &cursors[2..4]),
        (format!("after={}&wait_ms=1", cursors[4]), &[]),
    ] {
        assert_eq!(members(&read(&query), "cursor"), expected, "{query}");
    }

    server.json("PATCH /v1/settings", r#"{"journal":"2"}"#);
    for (query, code) in [
        ("after=17".into(), "bad_cursor"),
        (format!("after={}", cursors[0]), "trimmed_cursor"),
        ("before=999-00000000".into(), "foreign_cursor"),
        ("limit=0".into(), "bad_request"),
        ("limit=10001".into(), "bad_request"),
        ("wait_ms=-1".into(), "bad_request"),
        ("name=a%0A".into(), "name_control"),
    ] {
        server.ask(&format!("GET /v1/journal?{query}"), "").is_problem(400, code);
    }
    server.json("PATCH /v1/settings", r#"{"journal":"off"}"#);
    server.ask("GET /v1/journal?wait_ms=50000", "").is_problem(409, "journal_off");
}

fn a_follower_gets_an_expiry_that_nobody_asked_for(store: &str) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, store);
    server.json("PATCH /v1/settings", r#"{"journal":"default"}"#);
    server.json("PUT /v1/stocks/seats", r#"{"units":5}"#);
    let hold = json!({ "items": seats(2), "ttl_ms": 300, "note": "order 17" });
    server.json("PUT /v1/holds/a", &hold.to_string());
    let created = &members(&server.json("GET /v1/journal?name=a", ""), "cursor")[0];
    let page =
        server.json(&format!("GET /v1/journal?name=seats&after={created}&wait_ms=50000"), "");
    assert_eq!([members(&page, "op"), members(&page, "note")], [["hold_expire"], ["order 17"]]);
    assert_eq!(page["entries"][0]["items"][0]["stock"]["available"], 5);
}

#[test]
fn a_store_of_the_released_format_has_its_holds_expired_and_refuses_what_is_new() {
    let home = crate::samples::with_samples();
    let server = Serving::start(&home, "--store sqlite:store-2.db");
    server.json("PUT /v1/stocks/rows", r#"{"units":5}"#);
    server.json("PUT /v1/holds/late", r#"{"items":[{"name":"rows","units":2}],"ttl_ms":50}"#);
    let db = rusqlite::Connection::open(home.path("store-2.db")).unwrap();
    db.busy_timeout(Duration::from_secs(60)).unwrap();
    let number = |sql: &str| db.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    wait_until("the expiry", || number("SELECT available FROM stocks WHERE name = 'rows'") == 5);

    for (request, body) in [
        ("POST /v1/transactions", r#"{"operations":[{"op":"counter_next","name":"c"}]}"#),
        ("POST /v1/numbers/next", r#"{"pattern":"{N}"}"#),
        ("POST /v1/counters/c/next", r#"{"note":"why"}"#),
        ("GET /v1/journal", ""),
        ("PATCH /v1/settings", r#"{"retention_ms":1000}"#),
    ] {
        server.ask(request, body).is_problem(409, "needs_upgrade");
    }
    assert_eq!(number("PRAGMA user_version"), 2);
}

#[test]
fn settings_change_one_by_one_and_not_at_all_if_one_is_wrong() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let patch = |body: &str| server.json("PATCH /v1/settings", body);
    assert_eq!(
        patch(r#"{"retention_ms":5000}"#),
        json!({ "retention_ms": 5000, "journal": "default" })
    );
    let both = json!({ "retention_ms": 5000, "journal": "400d" });
    assert_eq!(patch(r#"{"journal":"400d"}"#), both);
    for wrong in [
        r#"{"retention_ms":9,"journal":"always"}"#,
        r#"{"retention_ms":0,"journal":"off"}"#,
        r#"{"retention":9}"#,
    ] {
        server.ask("PATCH /v1/settings", wrong).is_problem(400, "bad_request");
    }
    assert_eq!(server.json("GET /v1/settings", ""), both);
    assert_eq!(
        patch(r#"{"retention_ms":null}"#),
        json!({ "retention_ms": null, "journal": "400d" })
    );
}

#[test]
fn followers_are_limited_hold_nobody_up_and_are_answered_at_shutdown() {
    let home = Home::on_sqlite();
    let mut server = Serving::start(&home, "--max-connections 32");
    let ((sender, replies), path) =
        (mpsc::channel(), "/v1/journal?name=quiet&wait_ms=999999999999");
    for _ in 0..9 {
        let (stream, sender) = (begin(&server, path), sender.clone());
        thread::spawn(move || sender.send(read_response(&stream).unwrap()));
    }
    // Eight wait, which is more than the listings or the reads of the journal that run at once.
    replies.recv().unwrap().is_problem(429, "busy");
    server.json("POST /v1/counters/c/next", "");
    server.json("GET /v1/counters", "");
    assert_eq!(members(&server.json("GET /v1/journal?wait_ms=50000", ""), "name"), ["c"]);
    server.stop();
    assert!(replies.iter().take(8).all(|reply| reply.ok().json()["entries"] == json!([])));
}

#[test]
fn a_client_waits_longer_than_its_timeout_for_an_entry_that_another_process_writes() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--log-level debug");
    let store = tallymark::open(&format!("{}?timeout=1s", server.url)).unwrap();
    let following = thread::spawn(move || store.journal(&JournalQuery::new().wait(Duration::MAX)));
    home.out("sleep 2; tallymark counter next c");
    assert_eq!(following.join().unwrap().unwrap().entries[0].name, "c");
    assert_eq!(server.logged("request").iter().filter(|it| it["path"] == "/v1/journal").count(), 1);
}

#[test]
fn a_copy_of_a_journal_goes_in_parts_and_survives_a_lost_reply() {
    let (source, name) = (InMemory::new().open().unwrap(), "n".repeat(200));
    let next = Request::counter(&name, CounterOp::Next { step: 1, last_used: None });
    source.batch(&vec![next; 10_000]).unwrap();
    let whole = |store: &Store| store.journal(&JournalQuery::new().limit(10_000)).unwrap();
    let page = whole(&source);

    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let proxy = Proxy::to(server.port);
    let copy = tallymark::open(&format!("http://127.0.0.1:{}?timeout=60s", proxy.port)).unwrap();
    copy.keep_journal(JournalKeep::Off).unwrap();
    let (first, last) = page.entries.split_at(9_999);
    copy.restore_journal(page.start, first).unwrap();
    proxy.set(Mischief::CutReplies(1));
    copy.restore_journal(first[9_998].cursor, last).unwrap();
    assert!(proxy.is_calm());
    copy.keep_journal(JournalKeep::Forever).unwrap();
    assert!(whole(&copy) == page);
    assert_eq!(
        Backend::snapshot(&copy, &mut |_| std::ops::ControlFlow::Continue(())).unwrap(),
        Some(page.end)
    );
}
