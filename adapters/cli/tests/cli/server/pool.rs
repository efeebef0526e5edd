//! Leases, devices, and what operators do to the pool.

use std::{fs, time::Duration};

use serde_json::{Value, json};
use tallymark::{Builder, Enrolment, ErrorKind, Layout, SystemClock};
use tallymark_redis_rig::{Server as Redis, assert_many_distinct, racing, wait_until};

use super::rig::Serving;
use crate::{on_each_store, support::Home};

on_each_store!(
    a_lease_is_its_holders_alone_and_the_next_window_follows_it,
    a_worker_id_that_is_claimed_while_on_lease_is_withdrawn,
    a_retired_worker_id_comes_back_only_when_freed,
    a_device_always_gets_its_own_worker_id,
    ranges_can_move_and_the_layout_cannot,
    a_pool_moves_by_export_and_import,
);

fn a_lease_is_its_holders_alone_and_the_next_window_follows_it(store: &str) {
    let home = Home::new();
    let server = Serving::start(&home, &format!("{store} --lease-workers 600-601 --lease-time 3s"));
    // The one that the server has not taken for itself.
    let worker = server.leased()[0] ^ 1;
    let release = |mut body: Value| {
        body["worker"] = worker.into();
        server.json("POST /v1/leases/release", &body.to_string())
    };
    let renew = |token: &str| {
        let body = json!({ "leases": [{ "worker": worker, "token": token }] });
        server.json("POST /v1/leases/renew", &body.to_string())["leases"][0]["until_ms"].as_u64()
    };
    let first = server.json("POST /v1/leases", r#"{"token":"5000000001"}"#);
    assert_eq!(
        server.json("POST /v1/leases", r#"{"token":"5000000001"}"#)["from_ms"],
        first["from_ms"]
    );
    release(json!({ "token": "5000000002", "used_until_ms": 0 }));
    assert_eq!(renew("5000000002"), None);
    let end = renew("5000000001").unwrap();

    let mut second = Value::Null;
    wait_until("the lease to lapse", || {
        second = server.ask("POST /v1/leases", r#"{"token":"5000000002"}"#).json();
        second["worker"] == worker
    });
    assert!(second["from_ms"].as_u64().unwrap() >= end && renew("5000000001").is_none());
    // With no time given the whole window counts as used, and no more than that.
    release(json!({ "token": "5000000002" }));
    let from = server.json("POST /v1/leases", "")["from_ms"].as_u64().unwrap();
    assert!((second["until_ms"].as_u64().unwrap()..SystemClock::read().0 + 3001).contains(&from));

    server.ask("POST /v1/leases", r#"{"token":"1"}"#).is_problem(400, "bad_request");
    server.ask("POST /v1/leases", r#"{"now_ms":1}"#).is_problem(409, "clock");
    server.ask("POST /v1/leases", r#"{"layout":"twitter"}"#).is_problem(400, "bad_request");
}

fn a_worker_id_that_is_claimed_while_on_lease_is_withdrawn(store: &str) {
    let home = Home::new();
    let server = Serving::start(&home, &format!("{store} --lease-workers 600-603 --lease-time 2s"));
    let pool = store.strip_prefix("--store ").filter(|url| url.starts_with("redis"));
    let lease = Builder::new().lease(pool.unwrap_or(&server.url)).on_warning(|_| {});
    let mut ids = lease.build().unwrap();
    let mut worker = || Layout::IDWORKER.decode(ids.next_id().unwrap()).unwrap().worker;
    let [held, next, last] = [0, 1, 2].map(|step| 600 + (worker() + step) % 4);
    let synced = server.ask(&format!("GET /sync?ipu=java&ids={held:04},{next:04}"), "");
    assert!(synced.head.contains(&format!("tallymark-contested: {held:04}\n")), "{synced:?}");
    assert_eq!([held, next].map(|it| server.state_of(it)), ["conflict", "permanent"]);
    wait_until("the holder to move", || worker() == last);
    assert_eq!(lease.build().unwrap_err().kind(), ErrorKind::NoWorkerId);

    let settled = home.out(&format!("tallymark worker retire {held} --owner lease=lease {store}"));
    assert!(
        settled.starts_with(&format!("{held} permanent")) && settled.ends_with("\thost=java\n"),
        "{settled}"
    );
}

fn a_retired_worker_id_comes_back_only_when_freed(store: &str) {
    let home = Home::new();
    let server = Serving::start(&home, &format!("{store} --workers 1-4"));
    let worker =
        |words: &str| home.sh(&format!("tallymark worker {words} --server {}", server.url));
    assert_eq!([server.text("/inc?ipu=a"), server.text("/inc?ipu=b")], ["0001", "0002"]);
    worker("free 1 --not-before now").failed(3, "not retired");
    worker("retire 1 --owner b").failed(3, "no owner");
    worker("retire 1024").failed(2, "1024");
    assert_eq!(worker("retire 1").stdout, "1 retired\n");
    server.ask("GET /inc?ipu=c", "").is_problem(409, "pool_full");

    assert_eq!(server.text("/sync?ipu=a&ids=0001"), "");
    let lane = server.leased()[0];
    let listed = format!("1 conflict retired\thost=a\n2 permanent\thost=b\n{lane} leased");
    assert!(worker("list").stdout.starts_with(&listed));
    worker("free 1 --not-before now").failed(3, "since it was retired");

    let soon = SystemClock::read().plus(3000);
    let spare = if lane == 3 { 4 } else { 3 };
    for number in [1, spare] {
        worker(&format!("retire {number}"));
        assert_eq!(worker(&format!("free {number} --not-before {soon}")).status, Some(0));
    }
    wait_until("its time", || server.ask("GET /inc?ipu=c", "").body == "0001");
    assert!(SystemClock::read() >= soon);
    let lease = server.json("POST /v1/leases", r#"{"next_ms":0}"#);
    assert!(lease["worker"] == spare && lease["from_ms"].as_u64().unwrap() >= soon.0, "{lease}");
}

fn a_device_always_gets_its_own_worker_id(store: &str) {
    let home = Home::new();
    let layout = "time=41,worker=10,sequence=12,tick=1ms,epoch=1700000000000";
    let server = Serving::start(&home, &format!("{store} --layout {layout}"));
    let enrol = |serial: &str, body: &str| {
        let reply = server.ask(&format!("PUT /v1/devices/{serial}"), body).ok().body;
        assert!(reply.len() <= Enrolment::MAX_REPLY_LEN);
        Enrolment::parse(reply.as_bytes()).unwrap()
    };
    let (first, other) = (enrol("AA:01%2F7", ""), enrol("aa:01%2F7", ""));
    assert_eq!((first.worker, other.worker, first.layout), (1, 2, layout.parse().unwrap()));
    let again = enrol("AA:01%2F7", r#"{"window_ms":0}"#);
    assert!(again.worker == 1 && again.not_before >= first.not_before.plus(3_600_000));
    server.ask("PUT /v1/devices/x", r#"{"layout":"idworker"}"#).is_problem(400, "bad_request");

    let image = format!("tallymark flash image -o a.bin --server {}", server.url);
    assert_eq!(home.json(&format!("{image} --serial 'AA:01/7' --json"))["layout"], layout);
    assert!(home.out("tallymark flash inspect a.bin").contains("worker=1 "));
    assert!(home.out(&format!("{image} --serial new")).starts_with("worker=3 "));
    home.sh(&image).failed(2, "--serial");
    home.sh(&format!("{image} --serial x --worker 5")).failed(2, "cannot be used");
    home.sh(&format!("{image} --serial 'new '")).failed(2, "space");
    server.text("/sync?ipu=java&ids=0003");
    home.sh(&format!("{image} --serial new")).failed(3, "in conflict");
}

fn ranges_can_move_and_the_layout_cannot(store: &str) {
    let home = Home::new();
    let mut server = Serving::start(&home, store);
    assert_eq!(server.text("/inc?ipu=a"), "0001");
    server.json("POST /v1/id?format=sid", "");
    let serve = |options: &str| {
        home.sh(&format!("tallymark serve --port 0 --log-level off {store} {options}"))
    };
    serve("--layout twitter").failed(2, "layout is idworker");
    serve("--permanent-workers 500-600").failed(2, "overlap");
    serve("--utc-offset +08:00").failed(2, "UTC offset +00:00");
    serve("--lease-time 1s").failed(3, "longer lease");
    server.stop();

    drop(Serving::start(
        &home,
        &format!("{store} --permanent-workers 900-901 --lease-workers 1-3"),
    ));
    let server = Serving::start(&home, store);
    assert_eq!([1, 2, 3].map(|it| server.state_of(it)), ["permanent", "leased", "leased"]);
    assert_eq!(server.text("/inc?ipu=a"), "0900");
}

fn a_pool_moves_by_export_and_import(store: &str) {
    let home = Home::new();
    let started = SystemClock::read();
    fs::write(home.path("pool.json"), include_str!("../../../../../tests/samples/pool-1.json"))
        .unwrap();
    assert_eq!(
        home.out(&format!("tallymark import pool.json {store}")),
        "added=5 unchanged=0 conflicts=1 free=95\n"
    );
    assert!(home.sh(&format!("tallymark export {store}")).stderr.contains("export --pool"));
    home.out(&format!(
        "tallymark export --pool {store} | tallymark import - --store sqlite:moved.db"
    ));

    let server = Serving::start(&home, "--store sqlite:moved.db");
    assert_eq!(server.text("/list"), "10.0.0.7.app:0001,0200;10.0.0.8.two words:0001");
    assert_eq!(
        [1, 2, 3, 4].map(|it| server.state_of(it)),
        ["conflict", "permanent", "retired", "left_out"]
    );
    assert!(matches!(server.leased()[..], [201..=299]));
    let (now, device) = (SystemClock::read().0, server.json("PUT /v1/devices/AA:01", ""));
    assert!(device["worker"] == 2 && device["not_before_ms"].as_u64().unwrap() >= now + 86_400_000);
    // The pool that it came from may still have leases out.
    assert!(server.json("POST /v1/leases", "")["from_ms"].as_u64().unwrap() >= started.0 + 30_000);
    assert_eq!(server.text("/inc?ipu=a"), "0051");
    server.ask("PUT /v1/sid-offset", r#"{"utc_offset":"+00:00"}"#).is_problem(400, "bad_request");
    home.sh("sed 's/\"version\":1/\"version\":3/' pool.json | tallymark import -")
        .failed(2, "upgrade");
}

#[test]
fn a_server_warns_if_its_hosts_other_processes_lease_from_another_pool() {
    let (home, redis) = (Home::new(), Redis::start(""));
    let (pool, message) = (
        redis.url(),
        "the server's worker ids come from its store, not from TALLYMARK_LEASE, so its ids can \
         repeat those of the processes that lease there",
    );
    let file = "sqlite:store.db";
    for (lease, store, warnings) in
        [(&*pool, file, 1), (&pool, &pool, 0), ("http://127.0.0.1:1", file, 0)]
    {
        let variable = format!("env TALLYMARK_LEASE={lease}");
        let server = Serving::start_under(&variable, &home, &format!("--store {store}"));
        assert_eq!(server.logged(message).len(), warnings, "{lease} {store}");
    }
}

#[test]
fn a_pool_waits_out_the_longer_leases_of_one_that_is_imported() {
    let (home, started) = (Home::on_sqlite(), SystemClock::read());
    let server = Serving::start(&home, "--store sqlite:store.db");
    let sample = include_str!("../../../../../tests/samples/pool-1.json");
    fs::write(home.path("pool.json"), sample.replace(":30000,", ":600000,")).unwrap();
    home.out("tallymark import pool.json --store sqlite:store.db");
    assert!(server.json("POST /v1/leases", "")["from_ms"].as_u64().unwrap() >= started.0 + 600_000);
}

#[test]
fn pools_of_the_first_format_open_whole() {
    let (home, redis) = (Home::new(), Redis::start(""));
    let sample = include_str!("../../../../../tests/samples/pool-1.fields");
    let mut connection = redis.connection().unwrap();
    for (name, value) in sample.lines().map(|line| line.split_once(' ').unwrap()) {
        let set = ["HSET", "tallymark:{default}:pool", name, value];
        redis::Cmd::new().arg(&set[..]).exec(&mut connection).unwrap();
    }
    let db = rusqlite::Connection::open(home.path("store.db")).unwrap();
    db.execute_batch(include_str!("../../../../../tests/samples/store-2.sql")).unwrap();
    drop(db);
    for store in ["sqlite:store.db", &redis.url()] {
        let server = Serving::start(&home, &format!("--store {store}"));
        assert_eq!(server.text("/list"), "10.0.0.7.app:0001,0200;10.0.0.8.two words:0001");
        assert_eq!([2, 3, 4].map(|it| server.state_of(it)), ["permanent", "retired", "left_out"]);
        assert_eq!([server.text("/inc?ipu=a"), server.state_of(202)], ["0051", "leased"]);
    }
}

#[test]
fn a_store_of_schema_1_gains_its_pool_and_keeps_the_rest() {
    let home = Home::new();
    let db = rusqlite::Connection::open(home.path("store.db")).unwrap();
    db.execute_batch(include_str!("../../../../../tests/samples/store-1.sql")).unwrap();
    let version = || db.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let before = (home.out("tallymark export --store sqlite:store.db"), version());
    let mut server = Serving::start(&home, "--store sqlite:store.db");
    assert_eq!(home.out(&format!("tallymark export --store {}", server.url)), before.0);
    assert_eq!((before.1, version(), before.0.lines().count() > 5), (1, 2, true));

    server.text("/inc?ipu=a");
    server.stop();
    db.execute("DELETE FROM pool WHERE name = 'o1'", []).unwrap();
    home.sh("tallymark serve --port 0 --store sqlite:store.db")
        .failed(1, "a row of the pool is lost");
}

#[test]
fn replicas_and_direct_clients_share_one_redis() {
    let (home, redis) = (Home::new(), Redis::start(""));
    home.out(&format!("tallymark redis init {} --first --shard 1", redis.url()));
    let options = format!("--store {} --lanes 2", redis.url());
    let replicas = [Serving::start(&home, &options), Serving::start(&home, &options)];
    assert_eq!(replicas[0].text("/inc?ipu=a"), "0002");
    let taken = racing(4, |at| match at {
        0 | 1 => replicas[at].ask("POST /v1/ids?count=300000\nAccept: text/plain", "").ok().body,
        2 => home.out(&format!("tallymark id -n 300000 --lease {}", redis.url())),
        _ => home.out(&format!("tallymark id -n 300000 --lease {}", replicas[0].url)),
    });
    assert_many_distinct(taken.iter().flat_map(|ids| ids.lines()).collect(), 1_200_000);

    replicas[0].json("PUT /v1/stocks/seats", r#"{"units":10}"#);
    let hold = r#"{"items":[{"name":"seats","units":1}]}"#;
    let statuses =
        racing(40, |at| replicas[at % 2].ask(&format!("PUT /v1/holds/{at}"), hold).status);
    assert_eq!(statuses.iter().filter(|&&status| status == 200).count(), 10);
    let next =
        |at: usize| replicas[at % 2].json("POST /v1/counters/c/next\nIdempotency-Key: k", "");
    assert!(racing(8, next).iter().all(|reply| reply["value"] == "1"));
}

#[test]
fn a_leased_generator_goes_on_through_a_restart_of_its_server() {
    let home = Home::new();
    let mut server = Serving::start(&home, "--store sqlite:store.db --lease-time 4s");
    let mut ids = Builder::new().lease(&server.url).build().unwrap();
    let (started, worker) = (std::time::Instant::now(), ids.grants()[0].worker);
    server.restart();
    while started.elapsed() < Duration::from_secs(6) {
        assert_eq!(Layout::IDWORKER.decode(ids.next_id().unwrap()).unwrap().worker, worker);
        std::thread::sleep(Duration::from_millis(20));
    }
    drop(ids);
    assert_eq!(server.state_of(worker), "free");
}
