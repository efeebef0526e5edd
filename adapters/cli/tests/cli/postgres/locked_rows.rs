//! A server beside an application's transaction that keeps a counter and a stock locked.

use std::thread;

use serde_json::json;
use tallymark::{CounterStore, postgres::Schema};
use tallymark_postgres_rig::{Server as Postgres, wait_until};

use crate::{server::rig::Serving, support::Home};

const WAITING: &str = "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock')";

/// One step of the counter, in a body of about this many bytes.
fn batch(name: &str, bytes: usize) -> String {
    let step = json!([{ "op": "counter_next", "name": name }]);
    format!(r#"{{"operations":{}{step}}}"#, " ".repeat(bytes))
}

#[test]
fn a_call_that_gives_up_on_a_row_leaves_the_server_ready_and_other_holds_expire() {
    let (home, database) = (Home::new(), Postgres::start(""));
    let server = Serving::start(&home, &format!("--store '{}?lock_timeout=300ms'", database.url()));
    for name in ["locked", "free"] {
        server.json(&format!("PUT /v1/stocks/{name}"), r#"{"units":5}"#);
        let hold = json!({ "items": [{ "name": name, "units": 2 }], "ttl_ms": 600_000 });
        server.json(&format!("PUT /v1/holds/{name}"), &hold.to_string());
    }
    let mut client = database.client();
    let (schema, mut open) = (Schema::default(), client.transaction().unwrap());
    schema.within(&mut open).reserve("locked", 1).unwrap();
    // The server's own probe reads this one.
    schema.within(&mut open).next("tallymark").unwrap();
    database.set_clock("tallymark", 601_000, 0);

    let expired = || {
        let page = server.json("GET /v1/journal", "");
        let expiries =
            page["entries"].as_array().unwrap().iter().filter(|it| it["op"] == "hold_expire");
        Vec::from_iter(expiries.map(|it| it["name"].clone()))
    };
    wait_until("the other stock's hold to expire", || expired() == ["free"]);
    // For longer than the time between two probes.
    for _ in 0..3 {
        server
            .ask("POST /v1/stocks/locked/reserve", r#"{"units":1}"#)
            .is_problem(503, "unavailable");
        server.ask("POST /v1/counters/tallymark/next", "").is_problem(503, "unavailable");
        server.json("POST /v1/stocks/free/reserve", r#"{"units":1}"#);
        assert_eq!(server.json("GET /v1/stocks/locked", "")["available"], 5);
    }
    assert!(server.logged("down").iter().all(|it| it["part"] != "store"));
    assert!(server.logged("cannot expire holds").is_empty());
    open.rollback().unwrap();
    wait_until("the locked stock's hold to expire", || expired() == ["free", "locked"]);
    assert_eq!(server.json("POST /v1/counters/tallymark/next", "")["value"], "1");
}

#[test]
fn calls_that_wait_for_a_row_leave_permits_and_connections_to_others() {
    let (home, database) = (Home::new(), Postgres::start(""));
    // Two requests may wait, with 1 MiB each.
    let options = format!("--store '{}?lock_timeout=1m' --max-connections 8", database.url());
    let server = Serving::start(&home, &options);
    let mut client = database.client();
    let mut open = client.transaction().unwrap();
    open.batch_execute("SELECT tallymark.next('locked')").unwrap();
    thread::scope(|scope| {
        let waiting = scope.spawn(|| server.json("POST /v1/batch", &batch("locked", 1_500_000)));
        database.wait_for(WAITING);
        server.json("POST /v1/batch", &batch("free", 1_500_000));
        server.ask("POST /v1/counters/locked/next", "").is_problem(429, "busy");
        server.text("/readyz");
        open.commit().unwrap();
        assert_eq!(waiting.join().unwrap()["results"][0]["value"], "2");
    });
    assert_eq!(server.json("POST /v1/counters/locked/next", "")["value"], "3");
}

#[test]
fn a_call_that_queues_behind_another_is_refused_in_time_and_not_left_in_doubt() {
    let (home, database) = (Home::new(), Postgres::start(""));
    let server = Serving::start(&home, &format!("--store {}", database.url()));
    let mut client = database.client();
    let mut open = client.transaction().unwrap();
    open.batch_execute("SELECT tallymark.next('locked')").unwrap();
    let ask = || server.ask("POST /v1/counters/locked/next", "").is_problem(503, "unavailable");
    thread::scope(|scope| {
        scope.spawn(ask);
        database.wait_for(WAITING);
        thread::sleep(std::time::Duration::from_millis(500));
        ask();
    });
    assert!(server.logged("down").is_empty());
}
