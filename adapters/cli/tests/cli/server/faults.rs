//! Kills, outages and lost replies.

use std::{
    io::{Read, Write},
    net::Shutdown,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use tallymark::{CounterStore, Error, ErrorKind, HoldStore};
use tallymark_redis_rig::{
    Mischief, Proxy, Server as Redis, assert_many_distinct, racing, wait_until,
};

use super::{
    http::{ask, connect, read_response},
    rig::Serving,
};
use crate::support::Home;

#[test]
fn kills_under_load_lose_nothing_that_was_acknowledged() {
    let home = Home::on_sqlite();
    let mut server = Serving::start(&home, "--layout instagram");
    server.json("PUT /v1/stocks/s", r#"{"units":1000000}"#);
    let (port, is_done) = (server.port, AtomicBool::new(false));
    let counts: [AtomicU64; 4] = Default::default();
    let load = |kind: usize| {
        let mut acknowledged = Vec::new();
        for turn in (0..).take_while(|_| !is_done.load(Relaxed)) {
            let name = format!("{kind}-{turn}");
            let (request, body) = match kind % 4 {
                0 => ("POST /v1/counters/c/next".into(), ""),
                1 => ("POST /v1/id".into(), ""),
                2 => (format!("GET /inc?ipu={name}"), ""),
                _ => (format!("PUT /v1/holds/{name}"), r#"{"items":[{"name":"s","units":1}]}"#),
            };
            match ask(port, &request, body) {
                Ok(response) if response.status == 200 => {
                    counts[kind % 4].fetch_add(1, Relaxed);
                    acknowledged.push((name, response.body));
                }
                _ => thread::sleep(Duration::from_millis(2)),
            }
        }
        acknowledged
    };
    let seen = thread::scope(|scope| {
        let loading = scope.spawn(|| racing(8, load));
        let killing = scope.spawn(|| {
            for round in 1..=12 {
                thread::sleep(Duration::from_millis(87 + round * 13));
                wait_until("replies", || counts.iter().all(|it| it.load(Relaxed) >= 2 * round));
                server.restart();
            }
        });
        let killed = killing.join();
        is_done.store(true, Relaxed);
        killed.unwrap();
        loading.join().unwrap()
    });
    let of = |kind: usize| seen[kind].iter().chain(&seen[kind + 4]);
    (0..3).for_each(|kind| assert_many_distinct(of(kind).map(|(_, body)| body).collect(), 20));
    let value = |body: &str| body.split('"').nth(7).unwrap().parse::<i64>().unwrap();
    assert!(
        of(0).map(|(_, body)| value(body)).max() <= Some(value(&server.text("/v1/counters/c")))
    );
    let (owners, snapshot) = (server.text("/list"), server.text("/v1/snapshot"));
    assert!(
        of(2).all(|(name, worker)| owners.split(';').any(|it| it == format!("{name}:{worker}")))
    );
    assert!(of(3).count() > 20 && of(3).all(|(key, _)| snapshot.contains(&format!("\"{key}\""))));
}

#[test]
fn sigterm_finishes_the_request_under_way_and_releases_the_lanes() {
    let home = Home::on_sqlite();
    let mut server = Serving::start(&home, "--lanes 3");
    let (mut busy, _idle) = (connect(server.port).unwrap(), connect(server.port).unwrap());
    busy.write_all(b"POST /v1/counters/c/next HTTP/1.1\r\nContent-Length: 2\r\n\r\n{").unwrap();
    server.json("POST /v1/id", "");
    server.signal("TERM");
    wait_until("it to stop listening", || connect(server.port).is_err());
    busy.write_all(b"}").unwrap();
    assert_eq!(read_response(&busy).unwrap().json()["value"], "1");
    assert!(server.wait().success() && server.logged("stopped").len() == 1);
    assert_eq!(home.out("ls .local/share/tallymark"), "store.db\n", "its log is left behind");
    assert_eq!(home.out("tallymark worker list --pool"), "");
}

#[test]
fn with_its_store_down_it_answers_503_and_then_recovers() {
    let (home, mut redis) = (Home::new(), Redis::start("appendonly yes\nappendfsync always"));
    redis.kill();
    let server =
        Serving::start(&home, &format!("--store {}?timeout=500ms --lease-time 1s", redis.url()));
    let mut ids = Vec::new();
    for round in 1..=2 {
        server.wait_for_readiness(503);
        wait_until("the probe", || server.text("/metrics").contains("up{part=\"store\"} 0"));
        wait_until("the window to end", || server.ask("POST /v1/id", "").status == 503);
        for request in
            ["POST /v1/counters/c/next", "GET /inc?ipu=a", "POST /v1/leases", "GET /v1/stocks"]
        {
            server.ask(request, "").is_problem(503, "unavailable");
        }
        server.text("/healthz");
        home.sh(&format!("tallymark id --server {}", server.url)).failed(1, "Redis at");
        redis.restart();
        server.wait_for_readiness(200);
        assert_eq!(server.json("POST /v1/counters/c/next", "")["value"], round.to_string());
        assert_eq!(server.text("/inc?ipu=a"), format!("000{round}"));
        ids.push(server.json("POST /v1/id", "")["id"].to_string());
        redis.kill();
    }
    assert_many_distinct(ids, 2);
    assert!(server.logged("down").len() >= 2 && server.logged("up").len() >= 2);
}

#[test]
fn a_wiped_pool_is_not_given_out_again() {
    let (home, redis) = (Home::new(), Redis::start(""));
    let server = Serving::start(&home, &format!("--store {}", redis.url()));
    assert_eq!(server.text("/inc?ipu=a"), "0001");
    let lease = server.json("POST /v1/leases", "");
    wait_until("a probe", || server.text("/metrics").contains("workers{state=\"permanent\"} 1"));
    redis.run::<()>("FLUSHALL");
    server.ask("GET /inc?ipu=b", "").is_problem(503, "rolled_back");
    // Another replica is refused too, and leases go on, above those that were lost.
    let other = Serving::start(&home, &format!("--store {}", redis.url()));
    other.ask("GET /inc?ipu=b", "").is_problem(503, "rolled_back");
    assert!(other.json("POST /v1/leases", "")["from_ms"].as_u64() >= lease["until_ms"].as_u64());
    home.out(&format!("tallymark resume --store {}", redis.url()));
    assert_eq!([&server, &other].map(|it| it.text("/inc?ipu=b")), ["0002", "0003"]);

    drop((server, other));
    redis.run::<()>("FLUSHALL");
    let start = format!("tallymark serve --port 0 --store {}?create=false", redis.url());
    home.sh(&start).failed(1, "create=false");
}

#[test]
fn a_rollback_that_one_replica_sees_stops_them_all() {
    let (home, mut redis) = (Home::new(), Redis::start(""));
    let options = format!("--store {}", redis.url());
    let mut replicas = [Serving::start(&home, &options), Serving::start(&home, &options)];
    replicas[0].json("POST /v1/counters/c/next", "");
    replicas[1].signal("STOP");
    redis.run::<()>("SAVE");
    replicas[0].json("POST /v1/counters/c/next", "");
    redis.restart();
    replicas[1].signal("CONT");
    replicas[1].wait_for_readiness(503);
    replicas[1].restart();
    replicas[1].ask("POST /v1/counters/c/next", "").is_problem(503, "rolled_back");
    assert_eq!(replicas[1].json("POST /v1/counters/c/next", r#"{"last_used":2}"#)["value"], "3");
    replicas[1].json("POST /v1/resume", "");
    replicas.iter().for_each(|replica| replica.wait_for_readiness(200));
    assert_eq!(replicas[0].json("POST /v1/counters/c/next", "")["value"], "4");
}

#[test]
fn a_store_that_reads_but_takes_no_changes_is_down() {
    let (home, redis) = (Home::new(), Redis::start(""));
    let server = Serving::start(&home, &format!("--store {} --lease-time 1h", redis.url()));
    redis.run::<()>("CONFIG SET maxmemory 1");
    assert_eq!(server.ask("POST /v1/counters/c/next", "").status, 503);
    server.wait_for_readiness(503);
    redis.run::<()>("CONFIG SET maxmemory 0");
    server.wait_for_readiness(200);
    assert_eq!(server.json("POST /v1/counters/c/next", "")["value"], "1");
}

#[test]
fn an_allocation_whose_reply_redis_loses_is_made_once() {
    let (home, redis) = (Home::new(), Redis::start(""));
    let proxy = Proxy::to(redis.port);
    let server = Serving::start(&home, &format!("--store {}", proxy.url()));
    for round in 1..=20 {
        proxy.set(Mischief::CutReplyTo("commit"));
        assert_eq!(server.text("/inc?ipu=a"), format!("{round:04}"));
        assert!(proxy.is_calm());
    }
}

#[test]
fn a_change_whose_reply_is_lost_is_applied_once_or_is_in_doubt() {
    let home = Home::on_sqlite();
    let replicas = [Serving::start(&home, ""), Serving::start(&home, "")];
    let proxy = Proxy::to(replicas[0].port);
    let mut store =
        tallymark::open(&format!("http://127.0.0.1:{}?timeout=2s", proxy.port)).unwrap();
    for (mischief, value) in [(Mischief::CutReplies(1), 1), (Mischief::SwallowReply, 2)] {
        proxy.set(mischief);
        assert_eq!((store.next("c").unwrap(), proxy.is_calm()), (value, true));
    }
    assert_eq!(replicas[0].json("GET /v1/keys", "")["entries"], serde_json::json!([]));

    // The connection that is open leads to the first replica, and the next to the other.
    proxy.point_to(replicas[1].port);
    proxy.set(Mischief::CutReplies(1));
    assert_eq!(Error::from(store.next("c").unwrap_err()).kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(store.counter("c").unwrap(), Some(3));
    proxy.point_to(replicas[0].port);
    proxy.set(Mischief::CutReplies(1));
    assert_eq!(store.with_key("k").next("c").unwrap(), 4);

    proxy.set(Mischief::DelayRequest);
    assert_eq!(Error::from(store.next("c").unwrap_err()).kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(store.next("c").unwrap(), 5);
    proxy.deliver_late();
    assert_eq!(store.counter("c").unwrap(), Some(5));
}

#[test]
fn a_server_that_is_not_there_changes_nothing() {
    let (port, _claim) = tallymark_redis_rig::free_port();
    let mut store = tallymark::open(&format!("http://127.0.0.1:{port}")).unwrap();
    assert_eq!(Error::from(store.next("c").unwrap_err()).kind(), ErrorKind::Unavailable);
}

#[test]
fn only_a_change_that_is_safe_to_repeat_invites_a_retry_when_its_outcome_is_unknown() {
    let (home, redis) = (Home::new(), Redis::start(""));
    let proxy = Proxy::to(redis.port);
    let options = format!("--store {}?timeout=300ms --lease-time 1h", proxy.url());
    let server = Serving::start(&home, &options);
    let batch = r#"{"operations":[{"op":"counter_next","name":"lost"}]}"#;
    for (request, body, status) in [
        ("POST /v1/stocks/lost/reserve", r#"{"units":2}"#, 501),
        ("POST /v1/stocks/lost/reserve\nIdempotency-Key: a", r#"{"units":2}"#, 503),
        ("POST /v1/holds/lost/release", "", 503),
        ("POST /v1/batch", batch, 501),
        ("POST /v1/batch\nIdempotency-Key: b", batch, 503),
    ] {
        proxy.set(Mischief::CutEachReplyTo("lost"));
        let mut response = server.ask(request, body);
        // Under load, so short a timeout can fail a probe.
        wait_until("the store to be up", || {
            let is_up = response.json()["code"] != "unavailable";
            if !is_up {
                response = server.ask(request, body);
            }
            is_up
        });
        response.is_problem(status, "outcome_unknown");
        assert_eq!(response.head.contains("retry-after"), status == 503, "{request}");
    }
    home.sh(&format!("tallymark counter next lost --store {}?timeout=2s", server.url))
        .failed(1, "outcome unknown");
}

#[test]
fn a_gateways_own_error_does_not_say_that_nothing_changed() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let proxy = Proxy::to(server.port);
    let mut store = tallymark::open(&format!("http://127.0.0.1:{}", proxy.port)).unwrap();
    let errors = [
        (504, "problem+json", "gateway_timeout"),
        (504, "problem+json", "unavailable"),
        (503, "json", "unavailable"),
        (503, "problem+json", "upstream_reset"),
    ];
    let reply = |(status, kind, code)| {
        let body = format!(r#"{{"status":{status},"code":"{code}","detail":"upstream failed"}}"#);
        let head = format!("content-type: application/{kind}\r\ncontent-length: {}", body.len());
        Mischief::ReplaceReply(
            format!("HTTP/1.1 {status} \r\n{head}\r\nconnection: close\r\n\r\n{body}").leak(),
        )
    };
    for (value, error) in (1..).zip(errors) {
        proxy.set(reply(error));
        assert_eq!((store.next("c").unwrap(), proxy.is_calm()), (value, true), "{error:?}");
    }
    for status in [408, 500] {
        proxy.set(reply((status, "problem+json", "upstream_timeout")));
        assert_eq!(Error::from(store.next("c").unwrap_err()).kind(), ErrorKind::OutcomeUnknown);
    }
    assert_eq!(store.counter("c").unwrap(), Some(6));
}

#[test]
fn a_client_that_half_closes_gets_its_reply() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    for value in 1..=20 {
        let mut stream = connect(server.port).unwrap();
        stream
            .write_all(b"POST /v1/counters/c/next HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}")
            .unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        assert_eq!(read_response(&stream).unwrap().json()["value"], value.to_string());
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn it_is_not_ready_while_another_process_keeps_sqlite_locked() {
    let home = Home::on_sqlite();
    // The first has no lease to renew, and no request comes that could fail.
    let idle = Serving::start(&home, "--store sqlite:idle.db --lease-time 1h");
    let renewing = Serving::start(&home, "--store sqlite:renewing.db --lease-time 1s");
    let holders = ["idle.db", "renewing.db"].map(|file| home.lock_sqlite(file));
    idle.wait_for_readiness(503);
    wait_until("the ids to be down", || renewing.text("/metrics").contains("up{part=\"ids\"} 0"));
    drop(holders);
    for server in [idle, renewing] {
        server.wait_for_readiness(200);
        server.json("POST /v1/id", "");
    }
}
