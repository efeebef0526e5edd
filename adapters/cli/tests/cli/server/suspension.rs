//! A server on a store that is suspended.

use serde_json::json;
use tallymark::SuspendReason;
use tallymark_redis_rig::{Server as Redis, wait_until};

use super::rig::Serving;
use crate::{support::Home, suspension::suspend};

const NEXT: &str = "POST /v1/counters/c/next";

#[test]
fn it_says_why_everywhere_serves_ids_and_repairs_and_goes_on_after_a_resume() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--store sqlite:s.db");
    let url = format!("sqlite:{}", home.path("s.db").display());
    suspend(&url, SuspendReason::Restored, "");
    server.ask(NEXT, "").is_problem(503, "suspended");
    server.wait_for_readiness(503);

    let status = server.json("GET /v1/status", "");
    assert_eq!((&status["suspended"], &status["reasons"]), (&json!(true), &json!(["restored"])));
    let metrics = server.text("/metrics");
    assert!(metrics.contains("tallymark_suspended{reason=\"restored\"} 1"), "{metrics}");
    for text in [
        status["remedy"].to_string(),
        server.ask("GET /readyz", "").body,
        server.logged("suspended")[0]["reason"].to_string(),
        server.text("/v1/health"),
        home.sh(&format!("tallymark doctor --store {}", server.url)).stdout,
        home.sh(&format!("tallymark doctor --server {}", server.url)).stdout,
        metrics,
    ] {
        assert!(text.contains("restored") && text.contains("tallymark resume"), "{text}");
    }

    server.text("/readyz?for=ids");
    server.ask("GET /readyz?for=more", "").is_problem(400, "bad_request");
    server.json("POST /v1/id", "");
    server.json("POST /v1/leases", "");
    server.ask("GET /inc?ipu=a", "").is_problem(503, "suspended");
    assert_eq!(server.json(NEXT, r#"{"last_used":6}"#)["value"], "7");

    assert_eq!(server.json("POST /v1/resume", ""), json!({ "lifted": ["restored"] }));
    server.text("/readyz");
    assert_eq!(server.json(NEXT, "")["value"], "8");
    assert_eq!(server.json("POST /v1/upgrade", ""), json!({ "changed": false }));
    assert_eq!(server.json("GET /v1/health", ""), json!({ "ready": true, "problems": [] }));
}

#[test]
fn on_a_moved_store_it_grants_no_lease_and_shows_the_new_address_only_to_a_token() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--store sqlite:s.db");
    let url = format!("sqlite:{}", home.path("s.db").display());
    suspend(&url, SuspendReason::Moved, "mark redis://inside");
    server.ask("POST /v1/leases", "").is_problem(503, "suspended");
    server.wait_for_readiness(503);
    let ready = server.ask("GET /readyz?for=ids", "");
    assert!(ready.status == 503 && ready.body.contains("moved") && !ready.body.contains("inside"));
    assert!(server.text("/v1/status").contains("redis://inside"));
    server.ask("POST /v1/resume", "").is_problem(409, "refused");
    server.json("POST /v1/resume", r#"{"force":true}"#);
    server.json("POST /v1/leases", "");
}

#[test]
fn a_loss_that_a_server_saw_outlasts_that_server() {
    for is_saved in [true, false] {
        let (home, mut redis) = (Home::new(), Redis::start(""));
        let store = format!("--store {}", redis.url());
        let mut server = Serving::start(&home, &store);
        server.json("PUT /v1/stocks/seats", r#"{"units":5}"#);
        is_saved.then(|| redis.run::<()>("SAVE"));
        server.json(NEXT, "");
        server.json("POST /v1/stocks/seats/reserve", r#"{"units":5}"#);
        redis.restart();
        wait_until("the refusal", || server.ask(NEXT, "").body.contains("rolled_back"));

        server.restart();
        server.ask(NEXT, "").is_problem(503, "rolled_back");
        // The suspension is lost too, and only the new server has seen it.
        redis.restart();
        wait_until("the next suspension", || {
            redis.says("HGET tallymark:{default}:store #status", "rolled_back")
        });
        home.sh(&format!("tallymark stock reserve seats 5 {store}")).failed(1, "rolled_back");
        home.out(&format!("tallymark counter set c 1 {store} && tallymark resume {store}"));
        assert_eq!(server.json(NEXT, "")["value"], "2");
        server.wait_for_readiness(200);
    }
}

#[test]
fn a_planned_failover_under_load_stops_no_server() {
    let (home, master) = (Home::new(), Redis::start(""));
    let replica = Redis::start(&format!("replicaof 127.0.0.1 {}", master.port));
    wait_until("the replica", || replica.says("INFO", "link_status:up"));
    let sentinel = Redis::sentinel(&format!("sentinel monitor shop 127.0.0.1 {} 1", master.port));
    let store = format!(
        "--store 'redis+sentinel://127.0.0.1:{}/shop?replicas=1&timeout=2s'",
        sentinel.port
    );
    let servers = [(); 2].map(|()| Serving::start(&home, &store));
    let mut values = Vec::new();
    let mut count = || {
        let answers = servers.each_ref().map(|server| server.ask(NEXT, ""));
        assert!(answers.iter().all(|it| !it.body.contains("rolled_back")), "{}", answers[0].body);
        values.extend(answers.iter().filter(|it| it.status == 200).map(|it| it.body.clone()));
        answers.iter().all(|it| it.status == 200)
    };
    wait_until("both servers", &mut count);
    wait_until("the sentinel", || sentinel.try_run::<()>("SENTINEL FAILOVER shop").is_ok());
    wait_until("the promotion", || (count(), replica.says("INFO", "role:master")).1);
    // The old master still takes a write that no replica will have, and the other server reads it.
    count();
    // The sentinel would do this too, some seconds later.
    master.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", replica.port));
    wait_until("both servers to go on", &mut count);
    servers.iter().for_each(|server| server.wait_for_readiness(200));
    tallymark_redis_rig::assert_many_distinct(values, 4);
}

#[test]
fn no_pool_is_started_in_a_store_that_a_move_has_yet_to_fill() {
    let (home, redis) = (Home::new(), Redis::start(""));
    suspend(&redis.url(), SuspendReason::Importing, "mark from sqlite:old.db");
    home.sh(&format!("tallymark redis init {}", redis.url())).failed(1, "suspended (importing)");
    let server = Serving::start(&home, &format!("--store {}", redis.url()));
    server.ask("POST /v1/leases", "").is_problem(503, "suspended");
    server.ask("GET /readyz?for=ids", "").is_problem(503, "unavailable");
    server.ask("PUT /v1/counters/c", r#"{"value":1}"#).is_problem(503, "suspended");
    home.sh(&format!("tallymark counter next c --last-used 6 --store {}", redis.url()))
        .failed(1, "a move into it");
    server.ask("POST /v1/resume", "").is_problem(409, "refused");
    server.json("POST /v1/resume", r#"{"force":true}"#);
    server.wait_for_readiness(200);
}

#[test]
fn a_server_puts_back_the_mark_of_a_move_that_redis_loses() {
    for is_saved in [true, false] {
        let (home, mut redis) = (Home::new(), Redis::start(""));
        let store = format!("--store {}", redis.url());
        let server = Serving::start(&home, &store);
        server.json(NEXT, "");
        is_saved.then(|| redis.run::<()>("SAVE"));
        home.out(&format!("tallymark move {store} --to sqlite:new.db"));
        server.wait_for_readiness(503);
        redis.restart();
        let mark = "HGET tallymark:{default}:store #status";
        wait_until("the mark", || redis.says(mark, "moved"));
        assert_eq!(server.ask("POST /v1/leases", "").status, 503);
        assert_eq!(server.ask("GET /readyz?for=ids", "").status, 503);
        home.sh(&format!("tallymark id --lease {}", redis.url())).failed(1, "moved");
        home.sh(&format!("tallymark counter next c --last-used 1 {store}")).failed(1, "moved to");
        home.sh(&format!("tallymark resume {store}")).failed(3, "--force");
    }
}

#[test]
fn first_waives_the_lead_of_a_moved_pool_but_not_that_of_a_restart_of_redis() {
    let (home, mut redis) = (Home::on_sqlite(), Redis::start("appendonly yes"));
    Serving::start(&home, "--lease-time 1h").stop();
    let store = format!("--store {}", redis.url());
    home.out(&format!("tallymark move --to {}", redis.url()));
    let leads = |server: Serving| {
        let from = server.json("POST /v1/leases", "")["from_ms"].as_u64().unwrap();
        from > tallymark::SystemClock::read().0 + 1_800_000
    };
    assert!(leads(Serving::start_exactly("", &home, &store)));
    assert!(!leads(Serving::start(&home, &store)));
    redis.restart();
    assert!(leads(Serving::start_exactly("", &home, &store)));
    assert!(leads(Serving::start(&home, &store)));
}
