//! Requests as other languages and tools write them.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    thread,
};

use serde_json::json;
use tallymark_redis_rig::wait_until;

use super::{http::ask, rig::Serving};
use crate::support::Home;

#[test]
fn decode_takes_links_and_a_bare_plus_and_gives_its_warnings() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let decode = |query: &str| server.json(&format!("GET /v1/decode?id={query}"), "");
    let tweet = decode("https://x.com/someone/status/1567881733600600065%3Fs=20");
    assert_eq!(
        [&tweet["time"], &tweet["layout"], &tweet["warnings"]],
        [&json!("2022-09-08T14:25:09.781Z"), &json!("twitter"), &json!([])]
    );
    assert_eq!(decode("131225121466337099776&utc_offset=+08:00")["id"], "151459538665472");
    let late = decode("4194304&layout=twitter,+epoch=2016-11-01T00:00:00+08:00");
    assert_eq!(late["time"], "2016-10-31T16:00:00.001Z");
    let split =
        "1278735254782615552&layout=time=41,datacenter=5,worker=5,sequence=12,epoch=1288834974657";
    assert_eq!(decode(split)["fields"], json!({ "datacenter": 11, "worker": 2 }));
    for (query, code) in [
        ("1294030472427830000&layout=twitter", "zeroed"),
        ("13179370605&layout=twitter", "too_small"),
        ("13122512146633709977", "short_sid"),
    ] {
        let warning = &decode(query)["warnings"][0];
        assert!(warning["code"] == code && warning["message"].is_string(), "{warning}");
    }
    assert_eq!(decode("2612250000000001")["could_be"], "short");
    let rounded = server.ask("GET /v1/decode?id=1.49347E+14", "").is_problem(400, "bad_request");
    assert!(rounded["detail"].as_str().unwrap().contains("rounded"));
}

#[test]
fn whole_floats_null_bodies_and_parameters_of_a_key_are_read() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    assert_eq!(server.json("PUT /v1/stocks/s", r#"{"units": 1.0E3}"#)["available"], 1000);
    assert_eq!(server.json("POST /v1/stocks/s/reserve", r#"{"units": 2.0}"#)["moved"], 2);
    let hold = r#"{"items":[{"name":"s","units":3.00}],"ttl_ms":6e4,"note":"\"2.0\\"}"#;
    server.json("PUT /v1/holds/h", hold);
    assert_eq!(server.json("GET /v1/holds/h", "")["note"], "\"2.0\\");
    for units in ["2.5", "2.0000000000000001", "1e-400", "9007199254740993.0", "02.0", "-2.0"] {
        let body = format!(r#"{{"units":{units}}}"#);
        server.ask("POST /v1/stocks/s/reserve", &body).is_problem(400, "bad_request");
    }
    let sale = r#"{"operations":[{"op":"stock_reserve","name":"s","units":2.0}]}"#;
    let ran = home.sh_with_input("tallymark transaction -", sale.as_bytes());
    assert!(ran.stdout.starts_with("moved=2 available=993 "), "{ran:?}");

    assert!(server.json("POST /v1/id", "null")["id"].is_string());
    let next = |key: &str| {
        server.json(&format!("POST /v1/counters/c/next\nIdempotency-Key: {key}"), " null\n")["value"].clone()
    };
    assert_eq!(
        ["k1", "\"k1\"", "\"k1\";v=1", "\"k1;v=1\"", "\"k1\"x"].map(next),
        ["1", "1", "1", "2", "3"]
    );
}

#[test]
fn shells_and_runtimes_are_not_taken_for_browsers() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    for headers in [
        "User-Agent: Mozilla/5.0 (Windows NT 10.0; Microsoft Windows 10.0.22631; en-US) PowerShell/7.4.0",
        "User-Agent: Mozilla/5.0 (Windows NT; Windows NT 10.0; de-DE) WindowsPowerShell/5.1.19041\nConnection: Keep-Alive",
        "User-Agent: Deno/2.1.4\nAccept-Language: *\nAccept-Encoding: gzip,br",
    ] {
        server.ask(&format!("GET /inc?ipu=a\n{headers}"), "").ok();
    }
}

#[test]
fn holds_that_have_expired_can_be_listed() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    server.json("PUT /v1/stocks/s", r#"{"units":2}"#);
    server.json("PUT /v1/holds/brief", r#"{"items":[{"name":"s","units":1}],"ttl_ms":1}"#);
    server.json("PUT /v1/holds/lasting", r#"{"items":[{"name":"s","units":1}]}"#);
    let keys = |state: &str| {
        let page = server.json(&format!("GET /v1/holds?state={state}"), "");
        Vec::from_iter(page["entries"].as_array().unwrap().iter().map(|it| it["key"].clone()))
    };
    wait_until("the expiry", || keys("expired") == ["brief"]);
    assert_eq!(keys("open"), ["lasting"]);
}

/// The URL of a proxy that answers 429 to its first requests, and passes on the later batches.
fn rate_limiter(port: u16, refused: usize) -> String {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    thread::spawn(move || {
        for (count, stream) in proxy.incoming().flatten().enumerate() {
            let (mut reader, mut body) = (BufReader::new(&stream), String::new());
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let length =
                head.iter().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
            _ = reader.take(length.unwrap_or(0)).read_to_string(&mut body);
            let (status, reply) = match count < refused {
                true => (429, "slow down".into()),
                false => (200, ask(port, "POST /v1/batch", &body).unwrap().body),
            };
            _ = write!(
                &stream,
                "HTTP/1.0 {status} X\r\nContent-Length: {}\r\n\r\n{reply}",
                reply.len()
            );
        }
    });
    url
}

#[test]
fn the_client_tries_again_after_a_proxys_plain_429_and_never_falls_back() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let url = rate_limiter(server.port, 2);
    assert_eq!(home.out(&format!("tallymark counter next c --store '{url}?timeout=60s'")), "1\n");
    let url = rate_limiter(server.port, usize::MAX);
    let ran = home.sh(&format!("tallymark id --server '{url}?timeout=3s'"));
    assert_eq!(ran.failed(1, "answered 429").stdout, "");
}
