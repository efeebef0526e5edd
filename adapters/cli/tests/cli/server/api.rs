//! The JSON API, as any HTTP client sees it.

use serde_json::{Value, json};

use tallymark_redis_rig::assert_many_distinct;

use super::rig::Serving;
use crate::support::Home;

fn served(options: &str) -> (Serving, Home) {
    let home = Home::on_sqlite();
    (Serving::start(&home, options), home)
}

#[test]
fn ids_come_in_every_form_and_decode() {
    let (server, _home) = served("--lanes 2 --utc-offset +08:00");
    let mut all = Vec::new();
    for (format, length) in [("int", 18), ("sid", 21), ("short", 16), ("base32", 13)] {
        let one = server.json(&format!("POST /v1/id?format={format}"), "")["id"].clone();
        let many =
            server.json(&format!("POST /v1/ids?count=5000&format={format}"), "")["ids"].clone();
        let many: Vec<String> = serde_json::from_value(many).unwrap();
        assert!(many.len() == 5000 && many.is_sorted() && many[0].len() >= length, "{format}");
        for id in [one.as_str().unwrap(), &many[4999]] {
            let decoded = server.json(&format!("GET /v1/decode?id=%22{id}%22+"), "");
            assert!(
                decoded["format"] == format
                    && server.leased().iter().any(|it| decoded["worker"] == *it),
                "{decoded}"
            );
            all.push(decoded["id"].as_str().unwrap().parse::<u64>().unwrap());
        }
    }
    assert!(all.is_sorted());
    assert_many_distinct(all, 8);
    assert_eq!(server.json("POST /v1/ids?count=1", "")["ids"].as_array().unwrap().len(), 1);
    let tweet = server.json("GET /v1/decode?id=1050118621198921728&layout=twitter", "");
    assert_eq!(
        (&tweet["time"], &tweet["worker"]),
        (&"2018-10-10T20:19:24.211Z".into(), &347.into())
    );
}

#[test]
fn a_layout_without_batches_or_sids_still_streams() {
    let (server, _home) = served("--layout sonyflake");
    let lines = server.ask("POST /v1/ids?count=600\nAccept: text/plain", "").ok().body;
    assert_many_distinct(lines.lines().collect(), 600);
    server.ask("POST /v1/id?format=sid", "").is_problem(400, "bad_request");
}

#[test]
fn counters_are_exact_strings_and_any_name_is_data() {
    let (server, _home) = served("");
    let value = |request: &str, body: &str| server.json(request, body)["value"].clone();
    assert_eq!(value("POST /v1/counters/..%2Fa%20%3Cb%3E/next", ""), "1");
    assert_eq!(
        value("POST /v1/counters/big/next", r#"{"step":2,"last_used":"9007199254740991"}"#),
        "9007199254740993"
    );
    assert_eq!(
        value("PUT /v1/counters/max", r#"{"value":"9223372036854775807"}"#),
        "9223372036854775807"
    );
    server.ask("POST /v1/counters/max/next", "").is_problem(409, "overflow");
    assert_eq!(value("DELETE /v1/counters/max", ""), "9223372036854775807");
    server.ask("GET /v1/counters/max", "").is_problem(404, "no_counter");

    assert_eq!(value("POST /v1/counters/k/next\nIdempotency-Key: é 1", ""), "1");
    let repeat = server.json("POST /v1/counters/k/next\nIdempotency-Key: \"é 1\"", "{}");
    assert_eq!(repeat, json!({ "kind": "counter", "value": "1", "changed": false }));
    server
        .ask("POST /v1/counters/other/next\nIdempotency-Key: é 1", "")
        .is_problem(422, "key_reused");

    let page = server.json("GET /v1/counters?limit=2", "");
    assert_eq!((&page["entries"][0]["name"], &page["next"]), (&"../a <b>".into(), &"big".into()));
    assert_eq!(server.json("GET /v1/counters?limit=1&after=big", "")["next"], Value::Null);
    let found = server.json("GET /v1/counters?search=IG", "")["entries"].clone();
    assert_eq!(found, json!([{ "kind": "counter", "name": "big", "value": "9007199254740993" }]));
}

#[test]
fn a_success_always_means_that_the_units_are_the_callers() {
    let (server, _home) = served("");
    let stock = |verb: &str, body: &str| server.ask(&format!("POST /v1/stocks/seats/{verb}"), body);
    server.json("PUT /v1/stocks/seats", r#"{"units":1}"#);
    server.ask("PUT /v1/stocks/seats", r#"{"units":6}"#).is_problem(409, "stock_exists");
    server.json("PUT /v1/stocks/seats", r#"{"units":6,"reset":true}"#);
    assert_eq!(stock("reserve", r#"{"units":7}"#).is_problem(409, "too_few_available")["units"], 6);
    assert_eq!(stock("reserve", r#"{"units":7,"partial":true}"#).json()["moved"], 6);
    stock("withdraw", r#"{"units":1}"#).is_problem(409, "too_few_available");
    for (verb, units) in [("complete", 1), ("release", 5), ("restock", 3), ("withdraw", 2)] {
        assert_eq!(stock(verb, &format!(r#"{{"units":{units}}}"#)).ok().json()["moved"], units);
    }

    let items = |units: u64| format!(r#"{{"items":[{{"name":"seats","units":{units}}}]}}"#);
    assert_eq!(server.json("PUT /v1/holds/a", &items(4))["state"], "open");
    assert_eq!(
        server.ask("PUT /v1/holds/b", &items(3)).is_problem(409, "too_few_available")["item"],
        0
    );
    assert!(server.json("POST /v1/holds/a/extend", r#"{"ttl_ms":5}"#)["expires"].is_null());
    server.ask("DELETE /v1/stocks/seats", "").is_problem(409, "stock_held");
    assert_eq!(
        [0; 2].map(|_| server.json("POST /v1/holds/a/complete", &items(3))["changed"].clone()),
        [true, false]
    );
    assert_eq!(
        server.json("GET /v1/holds/a", "")["items"],
        json!([{ "name": "seats", "units": 4, "completed": 3 }])
    );
    server.json("PUT /v1/holds/b", &items(3));
    assert_eq!(server.json("POST /v1/holds/b/release", "")["state"], "released");
    assert_eq!(
        server.ask("PUT /v1/holds/b", &items(3)).is_problem(409, "hold_ended")["state"],
        "released"
    );
    let seats = server.json("GET /v1/stocks/seats", "");
    assert_eq!(["available", "reserved", "completed"].map(|it| seats[it].clone()), [3, 0, 4]);
}

#[test]
fn a_batch_with_a_key_can_restore_a_request_key() {
    let (server, _home) = served("");
    let outcome = json!({ "kind": "counter", "value": "7" });
    let record =
        json!({ "fingerprint": "00000000000000ff", "due_ms": 1u64 << 52, "outcome": outcome });
    let restore = json!({ "op": "key_restore", "name": "paid", "record": record });
    let batch = json!({ "operations": [restore, { "op": "key_get", "name": "paid" }] }).to_string();
    for is_first in [true, false] {
        let results = server.json("POST /v1/batch\nIdempotency-Key: k", &batch)["results"].clone();
        assert_eq!(results[0], json!({ "kind": "done", "changed": is_first }));
        assert_eq!(results[1]["value"], "7");
    }
}

#[test]
fn a_batch_has_a_result_for_each_operation_and_a_key_for_each() {
    let (server, _home) = served("");
    let next = json!({ "op": "counter_next", "name": ".." });
    let batch =
        json!({ "operations": [next, { "op": "stock_get", "name": "s" }, next] }).to_string();
    for is_first in [true, false] {
        let results = server.json("POST /v1/batch\nIdempotency-Key: k", &batch)["results"].clone();
        assert_eq!(results[1]["error"]["code"], "no_stock");
        assert_eq!(results[2], json!({ "kind": "counter", "value": "2", "changed": is_first }));
    }
    for wrong in [
        json!({ "op": "counter_next", "name": "a", "units": 5 }),
        json!({ "op": "counter_set", "name": "a" }),
    ] {
        let refused =
            server.ask("POST /v1/batch", &json!({ "operations": [next, wrong] }).to_string());
        assert!(
            refused.is_problem(400, "bad_request")["detail"]
                .as_str()
                .unwrap()
                .contains("operations[1]")
        );
    }
    assert_eq!(server.json("GET /v1/counters/..", "")["value"], "2");
}

#[test]
fn malformed_requests_are_refused_and_change_nothing() {
    let (server, _home) = served("");
    let deep = format!(r#"{{"step":{}"#, "[".repeat(100_000));
    let bodies = [
        "{",
        "[]",
        "[5,null]",
        "true",
        "{}{}",
        "step=5",
        r#"{"stpe":5}"#,
        r#"{"step":1.5}"#,
        r#"{"step":"1e3"}"#,
        r#"{"step":9007199254740993}"#,
        r#"{"step":1,"step":2}"#,
        &deep,
    ];
    for body in bodies {
        server.ask("POST /v1/counters/c/next", body).is_problem(400, "bad_request");
    }
    let long = format!("POST /v1/counters/{}/next", "x".repeat(201));
    for (request, body, status, code) in [
        ("POST /v1/counters/c/next?step=5", "", 400, "bad_request"),
        ("POST /v1/counters/c/next", r#"{"step":0}"#, 400, "zero_step"),
        ("POST /v1/counters/c/next\nIdempotency-Key:", "", 400, "bad_key"),
        ("POST /v1/counters/c/next\nIdempotency-Key: a\nIdempotency-Key: b", "", 400, "bad_key"),
        ("POST /v1/counters/%FF/next", "", 400, "bad_request"),
        ("POST /v1/counters/a%0Ab/next", "", 400, "name_control"),
        (&long, "", 400, "name_length"),
        ("PUT /v1/stocks/s", r#"{"units":-1}"#, 400, "bad_request"),
        ("PUT /v1/holds/h", r#"{"items":[]}"#, 400, "item_count"),
        ("POST /v1/ids?count=0", "", 400, "bad_request"),
        ("POST /v1/ids?count=100000001", "", 400, "bad_request"),
        ("POST /v1/id?count=5", "", 400, "bad_request"),
        ("POST /v1/id", r#"{"format":"sid"}"#, 400, "bad_request"),
        ("GET /v1/decode?id=1.49347E%2B14", "", 400, "bad_request"),
        ("GET /v1/counters?limit=1001", "", 400, "bad_request"),
        ("POST /v1/workers/x/retire", "", 400, "bad_request"),
        ("GET /v1/counters/c/next", "", 405, "method_not_allowed"),
        ("GET /v1/nothing", "", 404, "not_found"),
    ] {
        server.ask(request, body).is_problem(status, code);
    }
    assert_eq!(server.text("/v1/snapshot"), "{\"end\":0}\n");
}

#[test]
fn the_openapi_document_is_whole_and_its_routes_exist() {
    let (server, _home) = served("");
    let (text, mut names) = (server.text("/v1/openapi.json"), Vec::new());
    let document: Value = serde_json::from_str(&text).unwrap();
    for reference in text.split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let path = ["{name}", "{key}", "{worker}", "{serial}", "{token}"]
                .iter()
                .fold(path.clone(), |path, part| path.replace(part, "7"));
            let response = server.ask(&format!("{} {path}", method.to_uppercase()), "");
            assert!(
                response.status < 500 && !response.body.contains("route"),
                "{path}: {response:?}"
            );
            assert!(
                operation["responses"]
                    .as_object()
                    .unwrap()
                    .values()
                    .all(|it| it["description"].is_string())
            );
            names.push(operation["operationId"].as_str().unwrap());
        }
    }
    assert_many_distinct(names, 35);
    let manual = include_str!("../../../../../docs/http-api.md");
    let codes = &document["components"]["schemas"]["Problem"]["properties"]["code"]["examples"];
    for code in codes.as_array().unwrap() {
        assert!(
            manual.contains(&format!("`{}`", code.as_str().unwrap())),
            "{code} is not in the manual"
        );
    }
}

#[test]
fn metrics_count_requests_and_worker_ids() {
    let (server, _home) = served("");
    server.json("POST /v1/ids?count=7", "");
    server.ask("GET /v1/counters/secret-name", "");
    assert_eq!(
        [server.text("/healthz"), server.text("/readyz"), server.text("/inc?ipu=a")],
        ["ok\n", "ok\n", "0001"]
    );
    let lines = [
        "tallymark_ids_total 7",
        "tallymark_requests_total{area=\"counters\",status=\"404\"} 1",
        "tallymark_request_seconds_count{area=\"ids\"} 1",
        "tallymark_workers{state=\"leased\"} 1",
        "tallymark_free_workers{range=\"permanent\"} 510",
        "tallymark_up{part=\"store\"} 1",
    ];
    tallymark_redis_rig::wait_until("the metrics", || {
        let metrics = server.text("/metrics");
        assert!(!metrics.contains("secret-name"));
        lines.iter().all(|line| metrics.lines().any(|found| found == *line))
    });
}
