//! Requests that are too large, too many or too slow.

use std::{
    io::{Read, Write},
    thread,
    time::Duration,
};

use tallymark::{CounterOp, Request};
use tallymark_redis_rig::{racing, wait_until};

use super::{
    http::{ask, connect, read_response},
    rig::Serving,
};
use crate::support::Home;

#[test]
fn oversized_requests_are_refused_before_they_have_arrived() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let raw = |bytes: &[u8]| {
        let mut stream = connect(server.port).unwrap();
        stream.write_all(bytes).unwrap();
        read_response(&stream).unwrap()
    };
    raw(b"POST /v1/batch HTTP/1.1\r\nContent-Length: 2097153\r\n\r\n").is_problem(413, "too_large");
    let endless = format!(
        "POST /v1/batch HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nFFFFFFF\r\n{}",
        " ".repeat(3 << 20)
    );
    raw(endless.as_bytes()).is_problem(413, "too_large");
    server.ask("POST /v1/batch", &" ".repeat(8 << 20)).is_problem(413, "too_large");
    assert_eq!(raw(format!("GET / HTTP/1.1\r\nX: {}", "x".repeat(17_000)).as_bytes()).status, 431);
    assert_eq!(raw(b"\x16\x03\x01\x02\0\r\n\r\n").status, 400);

    let batch = |count| {
        format!(
            r#"{{"operations":[{}]}}"#,
            vec![r#"{"op":"counter_next","name":"c"}"#; count].join(",")
        )
    };
    server.ask("POST /v1/batch", &batch(10_001)).is_problem(400, "bad_request");
    assert_eq!(server.json("POST /v1/batch", &batch(10_000))["results"][9_999]["value"], "10000");

    // The client sends what does not fit in one body in parts.
    let name = "\"".repeat(200);
    let requests =
        vec![Request::counter(&name, CounterOp::Next { step: 1, last_used: None }); 10_000];
    let answers =
        tallymark::open(&format!("{}?timeout=60s", server.url)).unwrap().batch(&requests).unwrap();
    assert!(answers.into_iter().map(|it| it.unwrap().counter().unwrap()).eq(1..=10_000));
}

#[test]
fn a_connection_over_the_limit_is_told_so() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--max-connections 3");
    let held = [0; 3].map(|_| connect(server.port).unwrap());
    server.ask("GET /healthz", "").is_problem(429, "busy");
    drop(held);
    wait_until("room", || ask(server.port, "GET /healthz", "").unwrap().status == 200);
}

#[test]
fn slow_clients_are_dropped_and_hold_nobody_up() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    racing(4, |kind| {
        let mut stream = connect(server.port).unwrap();
        let starts = [
            "GET / HTTP/1.1\r\nX: ",
            "POST /v1/counters/c/next HTTP/1.1\r\nContent-Length: 999\r\n\r\n",
            "POST /v1/ids?count=100000000 HTTP/1.1\r\n\r\n",
            "GET /healthz HTTP/1.1\r\n\r\n",
        ];
        stream.write_all(starts[kind].as_bytes()).unwrap();
        for _ in 0..28 {
            thread::sleep(Duration::from_millis(500));
            server.json("POST /v1/id", "");
            if kind < 2
                && stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0])).is_err()
            {
                stream.write_all(b" ").unwrap();
            }
        }
        match kind {
            // Without waiting: the reply must be there although bytes never stopped coming.
            0 | 1 => drop(read_response(&stream).unwrap().is_problem(408, "too_slow")),
            2 => assert!(
                std::io::copy(&mut stream.take(1 << 28), &mut std::io::sink()).unwrap_or(0)
                    < 1 << 28
            ),
            _ => {
                read_response(&stream).unwrap().ok();
                stream.write_all(starts[kind].as_bytes()).unwrap();
                read_response(&stream).unwrap().ok();
            }
        }
    });
}
