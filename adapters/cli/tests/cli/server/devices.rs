//! The routes for devices, and what a device's own credential may do.

use std::fs;

use serde_json::json;
use tallymark::{
    devices::DeviceCredential,
    lending::{Answer, Credential, Envelope, Report},
};

use super::{http::post_bytes, rig::Serving};
use crate::{devices::report, support::Home};

const SYNC: &str = "/v1/devices/sync";
const OPERATOR: &str = "\nAuthorization: Bearer operator";

/// With 100 tickets, and a token.
fn start(home: &Home) -> Serving {
    let server = Serving::start(home, "--store sqlite:store.db --token operator");
    server.json(&format!("PUT /v1/stocks/tickets{OPERATOR}"), r#"{"units":100}"#);
    server
}

fn add(server: &Serving, serial: &str) -> Credential {
    let body = json!({ "serial": serial }).to_string();
    let added = server.json(&format!("POST /v1/devices{OPERATOR}"), &body);
    let levels = r#"{"levels":[{"name":"tickets","units":20}]}"#;
    server.json(&format!("POST /v1/devices/{serial}/allot{OPERATOR}"), levels);
    added["credential"].as_str().unwrap().parse::<DeviceCredential>().unwrap().credential
}

#[test]
fn each_kind_of_bad_report_has_a_code_and_changes_nothing() {
    let home = Home::new();
    let server = start(&home);
    let (key, revoked) = (add(&server, "ferry"), add(&server, "stolen"));
    server.json(&format!("POST /v1/devices/stolen/revoke{OPERATOR}"), "");
    let good = report(&key, 1, [0, 0, 0]);
    let with = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let stranger = Credential::new(u32::MAX, [1; 32]);
    let impostor = Credential::new(key.device(), [1; 32]);
    let envelope = Envelope { incarnation: 1, level_number: 0 };
    let answer = Answer::write(&mut [0; 64], &key, envelope, []).unwrap().to_vec();
    let books = || server.json(&format!("GET /v1/devices{OPERATOR}"), "");
    let before = books();
    for (bytes, status, code) in [
        (Vec::new(), 400, "message_too_short"),
        (good[..10].to_vec(), 400, "message_too_short"),
        (vec![b'R'; Envelope::MAX_LEN + 1], 413, "message_too_long"),
        (answer, 400, "message_wrong_kind"),
        (with(1, 2), 400, "message_unknown_version"),
        (good[..good.len() - 1].to_vec(), 403, "message_not_authentic"),
        (with(8, !good[8]), 403, "message_not_authentic"),
        (report(&impostor, 1, [0, 0, 0]), 403, "message_not_authentic"),
        (report(&stranger, 1, [0, 0, 0]), 404, "no_device"),
        (report(&revoked, 1, [0, 0, 0]), 409, "device_revoked"),
    ] {
        post_bytes(server.port, SYNC, &bytes).is_problem(status, code);
    }
    // With no stated length.
    fs::write(home.path("long"), [b'R'; 100_000]).unwrap();
    let chunked =
        format!("curl -s -H 'Transfer-Encoding: chunked' --data-binary @long {}", server.url);
    assert_eq!(home.json(&format!("{chunked}{SYNC}"))["code"], "message_too_long");
    assert_eq!(books(), before);

    let first = Report::write(&mut [0; 64], &key, envelope, []).unwrap().to_vec();
    assert!(post_bytes(server.port, SYNC, &first).ok().head.contains("application/octet-stream"));
    assert_eq!(books()["devices"][0]["stocks"][0]["out"], 20);
}

#[test]
fn a_credential_enrols_its_own_serial_and_does_nothing_else() {
    let home = Home::new();
    let server = start(&home);
    let (key, other) = (add(&server, "sync"), add(&server, "other"));
    let with = |key: &Credential, request: &str| {
        server.ask(&format!("{request}\nAuthorization: Bearer {}", key.token()), "")
    };
    let worker = with(&key, "PUT /v1/devices/sync").ok().json()["worker"].clone();
    assert_eq!(server.json(&format!("PUT {SYNC}{OPERATOR}"), "")["worker"], worker);
    assert_eq!(server.json(&format!("GET {SYNC}{OPERATOR}"), "")["serial"], "sync");
    assert_ne!(with(&other, "PUT /v1/devices/%6fther").ok().json()["worker"], worker);
    with(&key, "PUT /v1/devices/other").is_problem(403, "forbidden");
    with(&other, "PUT /v1/devices/sync").is_problem(403, "forbidden");
    server.ask("PUT /v1/devices/sync", "").is_problem(401, "unauthorized");
    let guessed = Credential::new(key.device(), [0; 32]);
    with(&guessed, "PUT /v1/devices/sync").is_problem(401, "unauthorized");

    let document = server.json("GET /v1/openapi.json", "");
    let mut tried = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let path = path.replace("{serial}", "sync").replace(['{', '}'], "");
            let request = format!("{} {path}", method.to_uppercase());
            if ![format!("PUT {SYNC}"), format!("POST {SYNC}")].contains(&request) {
                assert!(matches!(with(&key, &request).status, 401 | 403), "{request}");
                tried += 1;
            }
        }
    }
    assert!(tried > 50, "{tried}");

    server.json(&format!("POST /v1/devices/sync/revoke{OPERATOR}"), "");
    with(&key, "PUT /v1/devices/sync").is_problem(401, "unauthorized");
}

#[test]
fn pages_and_metrics_cover_every_device() {
    let home = Home::new();
    let server = start(&home);
    // The third knows of units that the server never lent.
    for (serial, totals) in [("a", [0, 0, 0]), ("b", [0, 0, 0]), ("c", [25, 1, 0]), ("d", [0; 3])] {
        post_bytes(server.port, SYNC, &report(&add(&server, serial), 1, totals)).ok();
    }
    server.json(&format!("POST /v1/devices/d/revoke{OPERATOR}"), "");
    let page = |query: &str| {
        let page = server.json(&format!("GET /v1/devices?limit=2{query}{OPERATOR}"), "");
        json!([page["devices"][0]["serial"], page["devices"][1]["serial"], page["next"]])
    };
    assert_eq!([page(""), page("&after=b")], [json!(["a", "b", "b"]), json!(["c", "d", null])]);
    server.ask(&format!("GET /v1/devices?limit=0{OPERATOR}"), "").is_problem(400, "bad_request");
    drop(server);

    let later =
        "env LD_PRELOAD=$(faketime -f +0 printenv LD_PRELOAD) FAKETIME=+2d DONT_FAKE_MONOTONIC=1";
    let server = Serving::start_under(later, &home, "--store sqlite:store.db");
    let metrics = server.text("/metrics");
    for line in [
        r#"devices{state="active"} 2"#,
        r#"devices{state="stopped"} 1"#,
        r#"devices{state="revoked"} 1"#,
        r#"silent_devices{for="1d"} 4"#,
        r#"silent_devices{for="7d"} 0"#,
        "differing_devices 1",
        r#"lent_units{state="out"} 84"#,
        r#"lent_units{state="shortfall"} 5"#,
    ] {
        assert!(metrics.contains(&format!("\ntallymark_{line}\n")), "{line} in {metrics}");
    }
}
