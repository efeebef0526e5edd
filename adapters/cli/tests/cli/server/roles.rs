//! Every route and every operation against every role.

use std::collections::BTreeSet;

use serde_json::json;
use tallymark::devices::DeviceCredential;
use tallymark_core::table::Verb;

use super::{
    http::Response,
    teams::{Teams, secret},
};

/// Each caller's letter in the tables. `old-read` and `old` are the tokens that have no name.
const CALLERS: [(char, &str); 9] = [
    ('-', "nobody"),
    ('m', "a-metrics"),
    ('r', "a-read"),
    ('u', "a"),
    ('a', "a-admin"),
    ('b', "b-admin"),
    ('O', "ops"),
    ('R', "old-read"),
    ('W', "old"),
];

const ANYONE: &str = "-mruabORW";
const METRICS: &str = "mruabORW";
const READERS: &str = "ruabORW";
const USERS: &str = "uabOW";
const READERS_OF_A: &str = "ruaORW";
const USERS_OF_A: &str = "uaOW";
const ADMINS_OF_A: &str = "aOW";
const BACKUPS: &str = "ORW";
const OPERATORS: &str = "OW";

const UNITS: &str = r#"{"units":1}"#;
const ITEMS: &str = r#"{"items":[{"name":"a/x","units":1}]}"#;
const READ: &str = r#"{"operations":[{"op":"counter_get","name":"a/x"}]}"#;

/// A route, its body, and who may call it. `{name}`, `{key}` and `{serial}` become `a/x`.
const ROUTES: &[(&str, &str, &str)] = &[
    ("GET /", "", ANYONE),
    ("GET /page/main.js", "", ANYONE),
    ("GET /healthz", "", ANYONE),
    ("GET /readyz", "", ANYONE),
    ("GET /v1/openapi.json", "", ANYONE),
    ("GET /metrics", "", METRICS),
    ("POST /v1/id", "", USERS),
    ("POST /v1/ids?count=2", "", USERS),
    ("GET /v1/decode?id=5", "", READERS),
    ("POST /v1/batch", READ, READERS_OF_A),
    ("POST /v1/transactions", READ, READERS_OF_A),
    ("GET /v1/batch/{token}", "", READERS),
    ("POST /v1/counters/{name}/next", "", USERS_OF_A),
    ("GET /v1/counters/{name}", "", READERS_OF_A),
    ("PUT /v1/counters/{name}", r#"{"value":0}"#, ADMINS_OF_A),
    ("DELETE /v1/counters/{name}", "", ADMINS_OF_A),
    ("POST /v1/numbers/next", r#"{"pattern":"a/{YYYY}-{N}"}"#, USERS_OF_A),
    ("GET /v1/stocks/{name}", "", READERS_OF_A),
    ("DELETE /v1/stocks/{name}", "", ADMINS_OF_A),
    ("PUT /v1/stocks/{name}", r#"{"units":100}"#, ADMINS_OF_A),
    ("POST /v1/stocks/{name}/reserve", UNITS, USERS_OF_A),
    ("POST /v1/stocks/{name}/complete", UNITS, USERS_OF_A),
    ("POST /v1/stocks/{name}/release", UNITS, USERS_OF_A),
    ("POST /v1/stocks/{name}/withdraw", UNITS, USERS_OF_A),
    ("POST /v1/stocks/{name}/restock", UNITS, ADMINS_OF_A),
    ("POST /v1/stocks/{name}/count", r#"{"units":100}"#, ADMINS_OF_A),
    ("PUT /v1/holds/{key}", ITEMS, USERS_OF_A),
    ("GET /v1/holds/{key}", "", READERS_OF_A),
    ("POST /v1/holds/{key}/change", ITEMS, USERS_OF_A),
    ("POST /v1/holds/{key}/extend", r#"{"ttl_ms":1000}"#, USERS_OF_A),
    ("POST /v1/holds/{key}/complete", "", USERS_OF_A),
    ("POST /v1/holds/{key}/release", "", USERS_OF_A),
    ("GET /v1/counters", "", READERS),
    ("GET /v1/stocks", "", READERS),
    ("GET /v1/holds", "", READERS),
    ("GET /v1/holds?key=a/x", "", READERS_OF_A),
    ("GET /v1/keys", "", READERS),
    ("GET /v1/snapshot", "", BACKUPS),
    ("GET /v1/journal", "", READERS),
    ("GET /v1/journal?name=a/x", "", READERS_OF_A),
    ("POST /v1/journal/restore", r#"{"after":"0-00000000","entries":[]}"#, OPERATORS),
    ("POST /v1/expire", "", USERS),
    ("POST /v1/leases", "", USERS),
    ("POST /v1/leases/renew", r#"{"leases":[]}"#, USERS),
    ("POST /v1/leases/release", r#"{"worker":600,"token":"5000000000"}"#, USERS),
    ("PUT /v1/sid-offset", r#"{"utc_offset":"+00:00"}"#, USERS),
    ("GET /see", "", READERS),
    ("GET /list", "", READERS),
    ("GET /inc?ipu=10.0.0.7.app", "", OPERATORS),
    ("GET /sync?ipu=10.0.0.7.app&ids=9", "", OPERATORS),
    ("GET /v1/workers", "", READERS),
    ("GET /v1/workers/backup", "", BACKUPS),
    ("POST /v1/workers/{worker}/retire", "", OPERATORS),
    ("POST /v1/workers/{worker}/free", r#"{"not_before_ms":0}"#, OPERATORS),
    ("POST /v1/workers/repair", "", OPERATORS),
    ("PUT /v1/devices/{serial}", "", ADMINS_OF_A),
    ("POST /v1/devices", r#"{"serial":"a/x"}"#, ADMINS_OF_A),
    ("GET /v1/devices", "", READERS),
    ("GET /v1/devices/{serial}", "", READERS_OF_A),
    ("POST /v1/devices/{serial}/allot", r#"{"levels":[{"name":"a/x","units":1}]}"#, ADMINS_OF_A),
    ("POST /v1/devices/{serial}/write-off", r#"{"sold":[]}"#, ADMINS_OF_A),
    ("POST /v1/devices/{serial}/revoke", "", ADMINS_OF_A),
    ("POST /v1/devices/sync", "", ANYONE),
    ("GET /v1/health", "", READERS),
    ("GET /v1/health/devices", "", READERS),
    ("GET /v1/info", "", READERS),
    ("GET /v1/settings", "", READERS),
    ("PATCH /v1/settings", "", OPERATORS),
    ("GET /v1/status", "", READERS),
    ("PUT /v1/status", r#"{"old":"","new":""}"#, OPERATORS),
    ("POST /v1/resume", "", OPERATORS),
    ("POST /v1/upgrade", "", OPERATORS),
];

const FIGURES: &str = r#""stock":{"available":9,"reserved":0,"completed":0}"#;
const HOLD: &str = r#""hold":{"state":"open","items":[{"name":"a/x","units":1,"completed":0}]}"#;
const RECORD: &str =
    r#""record":{"fingerprint":"0000000000000001","outcome":{"kind":"done"},"due_ms":1}"#;
const AN_ITEM: &str = r#""items":[{"name":"a/x","units":1}]"#;

/// An operation on `a/x{N}`, its further members, who may send it, and the grants that let a user do so.
const OPERATIONS: &[(&str, &str, &str, &[&str])] = &[
    ("counter_get", "", READERS_OF_A, &[]),
    // A positive step needs `negative_step` only on names where another token has it: they may count down.
    ("counter_next", r#""step":5"#, USERS_OF_A, &["negative_step"]),
    ("counter_next", r#""step":-1"#, ADMINS_OF_A, &["negative_step"]),
    ("counter_next", r#""last_used":7"#, ADMINS_OF_A, &["negative_step", "last_used"]),
    ("counter_next", r#""step":-1,"last_used":7"#, ADMINS_OF_A, &["negative_step", "last_used"]),
    ("counter_set", r#""value":0"#, ADMINS_OF_A, &["counter_set"]),
    ("counter_create", r#""value":0"#, ADMINS_OF_A, &["counter_create"]),
    ("counter_delete", "", ADMINS_OF_A, &["counter_delete"]),
    ("number_next", "", USERS_OF_A, &["negative_step"]),
    ("stock_get", "", READERS_OF_A, &[]),
    ("stock_init", r#""units":1"#, ADMINS_OF_A, &["stock_init"]),
    ("stock_init", r#""units":1,"reset":true"#, ADMINS_OF_A, &["stock_init", "stock_reset"]),
    ("stock_reserve", r#""units":1,"partial":true"#, USERS_OF_A, &[]),
    ("stock_complete", r#""units":1"#, USERS_OF_A, &[]),
    ("stock_release", r#""units":1"#, USERS_OF_A, &[]),
    ("stock_withdraw", r#""units":1"#, USERS_OF_A, &[]),
    ("stock_restock", r#""units":1"#, ADMINS_OF_A, &["stock_restock"]),
    ("stock_count", r#""units":1"#, ADMINS_OF_A, &["stock_count"]),
    ("stock_delete", "", ADMINS_OF_A, &["stock_delete"]),
    ("stock_create", FIGURES, ADMINS_OF_A, &["stock_create"]),
    ("stock_set", FIGURES, ADMINS_OF_A, &["stock_set"]),
    ("hold_get", "", READERS_OF_A, &[]),
    ("hold_create", AN_ITEM, USERS_OF_A, &[]),
    ("hold_change", AN_ITEM, USERS_OF_A, &[]),
    ("hold_complete", "", USERS_OF_A, &[]),
    ("hold_release", "", USERS_OF_A, &[]),
    ("hold_extend", r#""ttl_ms":1000"#, USERS_OF_A, &[]),
    ("hold_restore", HOLD, ADMINS_OF_A, &["hold_restore"]),
    // Each token has keys of its own, so no prefix applies.
    ("key_get", "", READERS, &[]),
    ("key_restore", RECORD, "abOW", &["key_restore"]),
];

fn letters_of_those_let_in(mut ask: impl FnMut(&str) -> Response) -> String {
    let is_let_in = |&&(_, caller): &&(char, &str)| {
        let response = ask(caller);
        assert!(!response.body.contains("no such route") && response.status != 405, "{response:?}");
        assert!(response.status != 401 || caller == "nobody", "{response:?}");
        !matches!(response.status, 401 | 403)
    };
    CALLERS.iter().filter(is_let_in).map(|caller| caller.0).collect()
}

#[test]
fn every_route_is_open_to_just_the_roles_in_the_table() {
    let server = Teams::start("--store sqlite:store.db", "");
    let document = server.json("nobody", "GET /v1/openapi.json", "");
    let documented = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |it| format!("{} {path}", it.to_uppercase()))
    });
    // The routes that the document leaves out are reached only through these rows.
    let rows = include_str!("../../../../server/src/access/routes.rs").lines();
    let rows = rows.filter_map(|line| Some(line.trim().strip_prefix("(\"")?.split_once('"')?.0));
    let all: BTreeSet<String> = documented.chain(rows.map(Into::into)).collect();
    assert!(all.contains("GET /sync") && all.contains("POST /v1/id"));
    for route in all {
        let is_tested = ROUTES.iter().any(|row| row.0.split('?').next() == Some(&route));
        assert!(is_tested, "{route} needs a row here, and in the server's access/routes.rs");
    }

    let added = server.json("ops", "POST /v1/devices", r#"{"serial":"a/x"}"#);
    let device: DeviceCredential = added["credential"].as_str().unwrap().parse().unwrap();
    for (route, body, allowed) in ROUTES {
        let named = ["{name}", "{key}", "{serial}"];
        let request = named.iter().fold(route.to_string(), |it, part| it.replace(part, "a%2Fx"));
        let request = request.replace("{worker}", "7").replace("{token}", "1.1");
        let let_in = letters_of_those_let_in(|caller| server.ask(caller, &request, body));
        assert_eq!(let_in, *allowed, "{route}");

        let as_device = format!("{request}\nAuthorization: Bearer {}", device.credential.token());
        let is_let_in = server.ask("nobody", &as_device, body).status != 401;
        let is_enrolment = *route == "PUT /v1/devices/{serial}";
        assert_eq!(is_let_in, *allowed == ANYONE || is_enrolment, "a device: {route}");
    }
    server.ask("a-read", "GET /v1/nothing", "").is_problem(404, "not_found");
    server.ask("nobody", "GET /v1/nothing", "").is_problem(401, "unauthorized");
}

#[test]
fn every_operation_is_open_to_just_the_roles_and_grants_in_the_table() {
    for name in Verb::NAMES {
        assert!(OPERATIONS.iter().any(|row| row.0 == *name), "{name} needs a row");
    }
    let grants: BTreeSet<_> = OPERATIONS.iter().flat_map(|row| row.3).collect();
    // For each grant, a user of `g/` who has all of the others.
    let without = |missing: &str| {
        let others = json!(grants.iter().filter(|&&&it| it != missing).collect::<Vec<_>>());
        let name = format!("no-{missing}");
        format!(
            "[tokens.{name}]\nrole='use'\nsecret='{}'\nprefixes='g/'\ngrants={others}\n",
            secret(&name)
        )
    };
    let more: String = grants.iter().map(|grant| without(grant)).collect();
    let server = Teams::start("--store sqlite:store.db", &more);
    for (op, members, allowed, needed) in OPERATIONS {
        let comma = if members.is_empty() { "" } else { "," };
        let body =
            format!(r#"{{"operations":[{{"op":"{op}","name":"a/x{{N}}"{comma}{members}}}]}}"#);
        let is_a_copy = op.starts_with("key_") || *op == "hold_restore";
        for route in
            ["POST /v1/batch", "POST /v1/transactions"].iter().take(2 - usize::from(is_a_copy))
        {
            let let_in = letters_of_those_let_in(|caller| server.ask(caller, route, &body));
            assert_eq!(let_in, *allowed, "{route} {body}");
        }
        let body = body.replace("a/x", "g/x");
        for grant in &grants {
            let status = server.ask(&format!("no-{grant}"), "POST /v1/batch", &body).status;
            assert_eq!(status, if needed.contains(grant) { 403 } else { 200 }, "{grant}: {body}");
        }
    }
}
