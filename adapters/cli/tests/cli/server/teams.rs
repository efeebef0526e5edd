//! Two teams on one server: what each sees of the other, and what is recorded.

use std::fs;

use serde_json::{Value, json};
use tallymark::{
    CounterOp, Request,
    backend::{Backend, Call, CallAnswer},
    devices::DeviceCredential,
};
use tallymark_http::{Client, open_store};
use tallymark_redis_rig::wait_until;

use super::{
    http::{Response, post_bytes},
    rig::Serving,
};
use crate::{devices::report, support::Home};

const TOKENS: [(&str, &str, &str); 7] = [
    ("a-metrics", "metrics", "'a/'"),
    ("a-read", "read", "'a/'"),
    ("a", "use", "['c', 'a/', 'a/x']"),
    ("a-admin", "administer", "'a/'"),
    ("b", "use", "'b/'"),
    ("b-admin", "administer", "'b/'"),
    ("ops", "administer", ""),
];

pub struct Teams {
    pub server: Serving,
    pub home: Home,
}

pub fn secret(name: &str) -> String {
    format!("s3cret-of-the-token-{name}")
}

impl Teams {
    /// `more` is added to the configuration.
    pub fn start(options: &str, more: &str) -> Self {
        let token = |(name, role, prefixes): (&str, &str, &str)| {
            let key = if prefixes.is_empty() { "" } else { "prefixes=" };
            let rest = format!("request_keys='token:{name}'\n{key}{prefixes}");
            format!("[tokens.{name}]\nrole='{role}'\nsecret='{}'\n{rest}\n", secret(name))
        };
        let home = Home::on_sqlite();
        fs::write(home.path("config.toml"), TOKENS.map(token).concat() + more).unwrap();
        let (old, old_read) = (secret("old"), secret("old-read"));
        let options =
            format!("--config config.toml --token {old} --read-token {old_read} {options}");
        Self { server: Serving::start(&home, &options), home }
    }

    #[track_caller]
    pub fn ask(&self, caller: &str, request: &str, body: &str) -> Response {
        match caller {
            "nobody" => self.server.ask(request, body),
            _ => self
                .server
                .ask(&format!("{request}\nAuthorization: Bearer {}", secret(caller)), body),
        }
    }

    #[track_caller]
    pub fn json(&self, caller: &str, request: &str, body: &str) -> Value {
        self.ask(caller, request, body).ok().json()
    }

    /// Each of the operations must succeed.
    #[track_caller]
    pub fn apply(&self, caller: &str, operations: impl IntoIterator<Item = Value>) {
        let body = json!({ "operations": Vec::from_iter(operations) }).to_string();
        let reply = self.ask(caller, "POST /v1/batch", &body).ok().body;
        assert!(!reply.contains("\"error\""), "{reply}");
    }

    /// Follows the cursors, one entry at a time. No page may mention `foreign`.
    fn listed(&self, caller: &str, table: &str, foreign: &str) -> Vec<String> {
        let (mut names, mut after) = (Vec::new(), String::new());
        loop {
            let escaped = after.replace('#', "%23");
            let page = self.json(caller, &format!("GET /v1/{table}?limit=1&after={escaped}"), "");
            assert!(!page.to_string().contains(foreign), "{page}");
            let name = |it: &Value| it["name"].as_str().or(it["key"].as_str()).unwrap().to_owned();
            names.extend(page["entries"].as_array().unwrap().iter().map(name));
            let Some(next) = page["next"].as_str() else { return names };
            after = next.into();
        }
    }

    fn journal(&self, caller: &str, query: &str) -> (Vec<Value>, String) {
        let page = self.json(caller, &format!("GET /v1/journal?{query}"), "");
        (page["entries"].as_array().unwrap().clone(), page["next"].as_str().unwrap().into())
    }
}

pub fn stock(name: &str) -> Value {
    json!({"op": "stock_init", "name": name, "units": 10})
}

pub fn hold(key: &str, stocks: &[&str]) -> Value {
    let items = Vec::from_iter(stocks.iter().map(|name| json!({"name": name, "units": 1})));
    json!({"op": "hold_create", "name": key, "items": items, "note": format!("for {key}")})
}

fn next(name: &str) -> Value {
    json!({"op": "counter_next", "name": name})
}

crate::on_each_store!(
    prefixes_bind_holds_and_listings,
    request_keys_are_a_teams_own,
    the_journal_names_the_token_of_each_change,
    a_retry_applies_once_whatever_becomes_of_its_tokens_name,
);

fn a_retry_applies_once_whatever_becomes_of_its_tokens_name(store: &str) {
    let mut teams = Teams::start(store, "");
    // The client has the secret of `shop`, under any name. The keys of `a` come first in the store.
    let configure = |home: &Home, name: &str, keys: &str| {
        let token = |name, of| format!("[tokens.{name}]\nrole='use'\nsecret='{}'\n", secret(of));
        let line = if keys.is_empty() { "".into() } else { format!("request_keys='{keys}'") };
        fs::write(home.path("config.toml"), token("a", "a") + &token(name, "shop") + &line)
            .unwrap();
    };
    let restart = |teams: &mut Teams, name, options: &str| {
        configure(&teams.home, name, "");
        teams.server =
            Serving::start(&teams.home, &format!("--config config.toml {store} {options}"));
    };
    let reload = |teams: &Teams, name, keys, message| {
        let count = teams.server.logged(message).len();
        configure(&teams.home, name, keys);
        teams.server.signal("HUP");
        wait_until(message, || teams.server.logged(message).len() > count);
    };
    // A batch and a transaction, each on a counter of its own. They give `value`, or are refused.
    let sale = |teams: &Teams, caller, order: &str, value: Option<&str>| {
        for route in ["batch", "transactions"] {
            let request = format!("POST /v1/{route}\nIdempotency-Key: {order}/{route}");
            let reply =
                teams.ask(caller, &request, &json!({"operations": [next(route)]}).to_string());
            match value {
                Some(value) => assert_eq!(reply.ok().json()["results"][0]["value"], value),
                None => drop(reply.is_problem(403, "forbidden")),
            }
        }
    };
    let remedy = |teams: &Teams| {
        let lines = teams.server.logged("a token's request keys are in doubt");
        lines.iter().map(|line| line["remedy"].to_string()).collect::<String>()
    };
    let refused = "cannot reload; the old tokens and certificate stay in force";

    // Another process of the client may still have the token with no name, and get the retry.
    let with_old = format!("--token {}", secret("old"));
    restart(&mut teams, "shop", &with_old);
    sale(&teams, "shop", "1", None);
    restart(&mut teams, "shop", "");
    sale(&teams, "a", "1", Some("1"));
    sale(&teams, "shop", "1", Some("2"));

    reload(&teams, "web", "", refused);
    reload(&teams, "web", "token:shpo", refused);
    sale(&teams, "shop", "1", Some("2"));
    restart(&mut teams, "web", "");
    wait_until("the remedy, before any request", || remedy(&teams).contains("token:shop"));
    sale(&teams, "shop", "1", None);
    teams.apply("shop", [next("needs-no-key")]);
    sale(&teams, "a", "1", Some("1"));
    configure(&teams.home, "web", "token:shpo");
    teams.server = Serving::start(&teams.home, &format!("--config config.toml {store}"));
    sale(&teams, "shop", "1", None);
    reload(&teams, "web", "token:shop", "reloaded");
    sale(&teams, "shop", "1", Some("2"));

    restart(&mut teams, "new", &with_old);
    sale(&teams, "old", "2", Some("3"));
    reload(&teams, "new", "shared", "reloaded");
    sale(&teams, "shop", "2", Some("3"));
    sale(&teams, "shop", "3", Some("4"));
    sale(&teams, "old", "3", Some("4"));
    sale(&teams, "shop", "token:a:1", Some("5"));
    reload(&teams, "new", "", refused);
    // The token with no name is gone, but its keys are not.
    restart(&mut teams, "newer", "");
    sale(&teams, "shop", "3", None);
    assert!(remedy(&teams).contains("shared"));
}

#[test]
fn a_call_that_is_forbidden_does_not_fail_those_that_travel_with_it() {
    let teams = Teams::start("--store sqlite:store.db", "");
    let store = open_store(Client::new(&teams.server.url, Some(&secret("a"))).unwrap());
    let step = CounterOp::Next { step: 1, last_used: None };
    let requests = ["a/n", "b/n", "a/n"].map(|name| [Request::counter(name, step)]);
    let calls = requests.each_ref().map(|it| Call::Batch(it));
    let answers = store.wrapped().unwrap().run_calls(&calls);
    let is_applied = |it: &_| matches!(it, CallAnswer::Batch(answers) if answers[0].is_ok());
    assert_eq!(Vec::from_iter(answers.iter().map(is_applied)), [true, false, true]);
    assert_eq!(teams.json("a", "GET /v1/counters/a%2Fn", "")["value"], "2");
}

fn the_journal_names_the_token_of_each_change(store: &str) {
    let teams = Teams::start(store, "");
    teams.ask("ops", "PATCH /v1/settings", r#"{"journal":"forever"}"#).ok();
    teams.apply("a-admin", [stock("a/x")]);
    teams.ask("a", "POST /v1/counters/a%2Fn/next", "").ok();
    teams.ask("a", "POST /v1/numbers/next", r#"{"pattern":"a/{N}"}"#).ok();
    teams.ask("old", "PUT /v1/counters/a%2Fn", r#"{"value":7}"#).ok();
    let sale = json!({"operations": [hold("a/1", &["a/x"]), next("a/n")]});
    teams.ask("a", "POST /v1/transactions", &sale.to_string()).ok();
    teams.ask("ops", "POST /v1/holds/a%2F1/complete", "").ok();
    let entries = teams.journal("a-read", "").0;
    assert_eq!(
        json!(Vec::from_iter(entries.iter().map(|entry| [&entry["op"], &entry["token"]]))),
        json!([
            ["stock_init", "a-admin"],
            ["counter_next", "a"],
            ["number_next", "a"],
            ["counter_set", null],
            ["hold_create", "a"],
            ["counter_next", "a"],
            ["hold_complete", "ops"],
        ])
    );
}

fn prefixes_bind_holds_and_listings(store: &str) {
    let teams = Teams::start(store, "");
    let names = ["A", "a.", "a/", "a/x", "a/y", "a0", "b/x", "c", "cc", "d"];
    teams.apply("ops", names.map(next).into_iter().chain(names.map(stock)));
    teams.apply("ops", [hold("a/mixed", &["a/x", "b/x"]), hold("b/1", &["a/x"])]);
    teams.apply("a", [hold("a/own", &["a/x", "c"])]);
    for table in ["counters", "stocks"] {
        assert_eq!(teams.listed("a", table, "b/"), ["a/", "a/x", "a/y", "c", "cc"]);
        let page = teams.json("a", &format!("GET /v1/{table}?after=b/x&search=C"), "");
        assert_eq!(page["entries"].as_array().unwrap().len(), 2);
    }
    assert_eq!(teams.listed("a", "holds", "b/"), ["a/own"]);

    let own = r#"{"items":[{"name":"a/x","units":1}]}"#;
    for (request, body) in [
        ("GET /v1/holds/a%2Fmixed", ""),
        ("GET /v1/holds?key=a/mixed", ""),
        ("POST /v1/holds/a%2Fmixed/complete", ""),
        ("POST /v1/holds/a%2Fmixed/complete", own),
        ("POST /v1/holds/a%2Fmixed/change", own),
        ("POST /v1/holds/a%2Fmixed/release", ""),
        ("POST /v1/holds/a%2Fmixed/extend", r#"{"ttl_ms":5}"#),
        ("POST /v1/transactions", r#"{"operations":[{"op":"hold_release","name":"a/mixed"}]}"#),
    ] {
        let problem = teams.ask("a", request, body).is_problem(403, "forbidden");
        assert!(!problem.to_string().contains("b/"), "{problem}");
    }
    // Nothing of a batch is applied, not even what comes before the refusal.
    let change =
        json!({"op": "hold_change", "name": "a/own", "items": [{"name": "b/x", "units": 1}]});
    let number = |pattern| json!({"op": "number_next", "name": pattern});
    for refused in
        [hold("a/new", &["a/x", "b/x"]), hold("b/new", &["a/x"]), change, number("{N}a/")]
    {
        let body = json!({ "operations": [next("a/x"), refused] }).to_string();
        assert_eq!(
            teams.ask("a", "POST /v1/batch", &body).is_problem(403, "forbidden")["operation"],
            1
        );
    }
    assert_eq!(teams.json("ops", "GET /v1/counters/a%2Fx", "")["value"], "1");
    assert_eq!(teams.json("ops", "GET /v1/stocks/b%2Fx", "")["held"], 1);
    assert_eq!(teams.json("a", "POST /v1/holds/a%2Fown/complete", "")["state"], "completed");

    for path in ["counters/b%2F", "stocks/b%2F", "holds/b%2F"] {
        let refusal = |end| {
            teams
                .ask("a", &format!("GET /v1/{path}{end}"), "")
                .body
                .replace(&format!("b/{end}"), "")
        };
        assert!(refusal("x") == refusal("missing") && refusal("1") == refusal("missing"));
    }
}

fn request_keys_are_a_teams_own(store: &str) {
    let teams = Teams::start(store, "");
    let next = |caller: &str, counter: &str, key: &str| {
        let request = format!("POST /v1/counters/{counter}/next\nIdempotency-Key: {key}");
        teams.json(caller, &request, "")["value"].as_str().unwrap().parse::<usize>().unwrap()
    };
    // Around the length at which a key no longer fits behind the token's name.
    let long = |len: usize, end: &str| "k".repeat(len - end.len()) + end;
    let keys = ["k".into(), long(192, "1"), long(193, "1"), long(200, "1"), long(200, "2")];
    for (value, key) in (1..).zip(&keys) {
        for _ in 0..2 {
            assert_eq!(
                [next("a", "a%2Fn", key), next("b", "b%2Fn", key), next("old", "n", key)],
                [value; 3]
            );
        }
    }
    assert_eq!(next("b", "b%2Fn", "only-of-b"), 6);
    teams
        .ask("a", &format!("POST /v1/counters/c/next\nIdempotency-Key: {}", long(201, "")), "")
        .is_problem(400, "bad_key");
    for route in ["batch", "transactions"] {
        let request = format!("POST /v1/{route}\nIdempotency-Key: {}", long(180, route));
        for team in ["a", "b", "a", "b"] {
            let body = json!({"operations": [self::next(&format!("{team}/{route}"))]}).to_string();
            assert_eq!(teams.json(team, &request, &body)["results"][0]["value"], "1");
        }
    }

    let listed = teams.listed("a", "keys", "token:");
    assert!(listed.len() == 7 && listed.contains(&keys[1]), "{listed:?}");
    assert_eq!(teams.listed("a-read", "keys", "token:"), [""; 0]);
    assert!(teams.listed("old-read", "keys", "s3cret").contains(&"token:b:only-of-b".into()));
    let recorded = |caller, key: &str| {
        let body = json!({"operations": [{"op": "key_get", "name": key}]}).to_string();
        teams.json(caller, "POST /v1/batch", &body)["results"][0]["value"].clone()
    };
    assert_eq!([recorded("a", &keys[4]), recorded("ops", "token:b:only-of-b")], ["5", "6"]);
    assert!(recorded("a", "only-of-b").is_null() && recorded("a", "token:b:only-of-b").is_null());
    assert_eq!(
        (next("ops", "of-ops", "only-of-ops"), recorded("ops", "only-of-ops")),
        (1, "1".into())
    );

    let config = fs::read_to_string(teams.home.path("config.toml")).unwrap();
    let replaced = config.replace(&format!("{}'", secret("a")), &format!("{}'", secret("new")));
    fs::write(teams.home.path("config.toml"), replaced).unwrap();
    teams.server.signal("HUP");
    wait_until("the reload", || teams.ask("a", "GET /v1/info", "").status == 401);
    assert_eq!([next("new", "a%2Fn", "k"), next("new", "a%2Fn", &keys[3])], [1, 4]);
}

#[test]
fn the_journal_shows_a_team_its_own_entries_however_far_apart() {
    let teams = Teams::start("--store sqlite:store.db", "");
    teams.apply("ops", [stock("a/x"), stock("b/x"), hold("b/1", &["a/x", "b/x"])]);
    for _ in 0..2 {
        teams.apply("b", (0..1100).map(|_| next("b/n")));
        teams.ask("a", "POST /v1/counters/a%2Fn/next", "").ok();
    }
    teams.ask("a", "POST /v1/counters/a%2Fn/next\nIdempotency-Key: mine", "").ok();
    teams.ask("a-admin", "POST /v1/counters/a%2Fn/next\nIdempotency-Key: theirs", "").ok();
    teams.apply("b", (0..1100).map(|_| next("b/n")));

    let (mut all, mut after) = (Vec::new(), String::new());
    while let (entries, next) = teams.journal("a", &format!("limit=2&after={after}"))
        && next != after
    {
        (all, after) = ([all, entries].concat(), next);
    }
    let column = |name| json!(Vec::from_iter(all.iter().map(|entry| &entry[name])));
    assert_eq!(column("name"), json!(["a/x", "(hidden)", "a/n", "a/n", "a/n", "a/n"]));
    assert_eq!(column("token"), json!(["ops", null, "a", "a", "a", "a-admin"]));
    assert_eq!(column("key"), json!([null, null, null, null, "mine", null]));
    assert!(!json!(all).to_string().contains("b/"), "{all:?}");
    assert_eq!(teams.journal("a", "name=a/x").0, all[..2]);
    assert_eq!(teams.journal("a", "latest=true&limit=2"), (all[4..].into(), after.clone()));
    let before = format!("limit=1&before={}", all[3]["cursor"].as_str().unwrap());
    assert_eq!(teams.journal("a", &before).0, all[2..3]);

    std::thread::scope(|scope| {
        let follower =
            scope.spawn(|| teams.journal("a", &format!("after={after}&wait_ms=50000")).0);
        teams.apply("b", [next("b/n")]);
        std::thread::sleep(std::time::Duration::from_millis(200));
        teams.apply("a", [next("c")]);
        assert!(matches!(&follower.join().unwrap()[..], [entry] if entry["name"] == "c"));
    });
}

#[test]
fn administration_is_logged_with_the_tokens_name() {
    let teams = Teams::start("--store sqlite:store.db", "");
    teams.apply("a", [next("a/n")]);
    teams.ask("b-admin", "PUT /v1/counters/a%2Fn", r#"{"value":0}"#).is_problem(403, "forbidden");
    teams.ask("a-admin", "PUT /v1/counters/a%2Fn", r#"{"value":0}"#).ok();
    teams.apply("old", [next("n"), stock("s"), json!({"op": "counter_delete", "name": "n"})]);
    teams.ask("a", "POST /v1/resume", "").is_problem(403, "forbidden");
    teams.ask("ops", "POST /v1/resume", "").ok();
    let logged = |message| {
        let lines = teams.server.logged(message);
        json!(Vec::from_iter(lines.iter().map(|line| [&line["token"], &line["action"]])))
    };
    assert_eq!(
        logged("forbidden"),
        json!([["b-admin", "PUT /v1/counters/a%2Fn"], ["a", "POST /v1/resume"]])
    );
    assert_eq!(
        logged("administration"),
        json!([
            ["a-admin", "counter_set \"a/n\""],
            [null, "stock_init \"s\", counter_delete \"n\""],
            ["ops", "POST /v1/resume"],
        ])
    );
    assert!(!teams.home.out("cat log-*").contains("s3cret"));
}

#[test]
fn kept_replies_and_owners_of_worker_ids_stay_with_their_team() {
    let more = format!(
        "[tokens.hosts]\nrole='use'\nsecret='{}'\nprefixes='h/'\ngrants='permanent_workers'\n\
         [tokens.vault]\nrole='read'\nsecret='{}'\ngrants='backup'\n",
        secret("hosts"),
        secret("vault")
    );
    let teams = Teams::start("--store sqlite:store.db", &more);
    let body = json!({"operations": [next("a/n")]}).to_string();
    let reply = teams.json("a", "POST /v1/batch\nTallymark-Retry-Token: abc.1", &body);
    assert_eq!(teams.json("a", "GET /v1/batch/abc.1", ""), reply);
    teams.ask("b", "GET /v1/batch/abc.1", "").is_problem(404, "not_found");

    teams.ask("a-admin", "PUT /v1/devices/a%2F1", "").ok();
    teams.ask("b-admin", "PUT /v1/devices/b%2F1", "").ok();
    teams.ask("hosts", "GET /inc?ipu=10.0.0.7.app", "").ok();
    let pool = teams.ask("a", "GET /v1/workers", "").ok().body;
    assert!(pool.contains("a/1") && !pool.contains("b/1") && !pool.contains("10.0.0.7"), "{pool}");
    let hosts = |caller| teams.ask(caller, "GET /list", "").ok().body;
    assert_eq!([hosts("a"), hosts("hosts")], ["", "10.0.0.7.app:0003"]);

    let url = &teams.server.url;
    let run = |caller, command: &str| {
        teams.home.sh(&format!("TALLYMARK_TOKEN={} tallymark {command} {url}", secret(caller)))
    };
    for (caller, command) in [
        ("a", "id --lease"),
        ("a", "counter list --store"),
        ("a", "journal --store"),
        ("a", "doctor --store"),
        ("hosts", "id --require-scope global --server"),
        ("vault", "backup copy --store"),
    ] {
        let ran = run(caller, command);
        assert_eq!(ran.status, Some(0), "{command}: {ran:?}");
    }
    run("a", "counter set a/n 0 --store").failed(2, "needs the grant counter_set");
    fs::write(teams.home.path("two.csv"), "name,value\na/1,5\na/2,5\n").unwrap();
    run("a-admin", "import two.csv --store").failed(2, "suspends the whole store");
}

#[test]
fn a_device_is_a_teams_only_with_all_of_its_stocks() {
    let teams = Teams::start("--store sqlite:store.db", "");
    teams.apply("ops", [stock("a/x"), stock("b/x")]);
    let level = |name| json!({"levels": [{"name": name, "units": 2}]}).to_string();
    for (caller, serial, stock) in
        [("a-admin", "a%2F1", "a/x"), ("ops", "a%2F2", "b/x"), ("ops", "b%2F1", "a/x")]
    {
        let added = teams.json(
            caller,
            "POST /v1/devices",
            &json!({"serial": serial.replace("%2F", "/")}).to_string(),
        );
        teams.ask(caller, &format!("POST /v1/devices/{serial}/allot"), &level(stock)).ok();
        let credential: DeviceCredential = added["credential"].as_str().unwrap().parse().unwrap();
        let gateway =
            tallymark::Gateway::new(tallymark::InMemory::new().open().unwrap(), credential)
                .unwrap();
        let client = tallymark_http::Client::new(&teams.server.url, None).unwrap();
        client.send_report(&gateway.report().unwrap()).unwrap();
    }
    let page = teams.json("a", "GET /v1/devices?limit=1", "");
    assert!(page["devices"][0]["serial"] == "a/1" && page["next"].is_null(), "{page}");
    for (request, body) in [
        ("GET /v1/devices/a%2F2", ""),
        ("POST /v1/devices/a%2F2/revoke", ""),
        ("POST /v1/devices/a%2F2/write-off", r#"{"sold":[]}"#),
        ("POST /v1/devices/a%2F2/allot", &level("a/x")),
        ("POST /v1/devices", r#"{"serial":"a/2"}"#),
    ] {
        let problem = teams.ask("a-admin", request, body).is_problem(403, "forbidden");
        assert!(!problem.to_string().contains("b/"), "{problem}");
    }
    teams
        .ask("a-admin", "POST /v1/devices/a%2F1/allot", &level("b/x"))
        .is_problem(403, "forbidden");

    let entries = teams.journal("a", "").0;
    assert!(!json!(entries).to_string().contains("b/"), "{entries:?}");
    assert!(entries[1]["op"] == "device_add" && entries[1]["token"] == "a-admin");
    let loans = entries.iter().filter(|entry| entry["op"] == "hold_create");
    assert_eq!(json!(Vec::from_iter(loans.map(|it| &it["note"]))), json!(["device a/1", null]));
    let metrics = teams.ask("a-metrics", "GET /metrics", "").ok().body;
    assert!(metrics.contains("tallymark_devices{state=\"active\"} 1\n"), "{metrics}");
}

#[test]
fn a_device_that_reports_anothers_stock_takes_none_and_can_still_be_revoked() {
    let teams = Teams::start("--store sqlite:store.db", "");
    teams.apply("ops", [stock("tickets")]);
    let added = teams.json("a-admin", "POST /v1/devices", r#"{"serial":"a/1"}"#);
    let device: DeviceCredential = added["credential"].as_str().unwrap().parse().unwrap();
    let five_sold = report(&device.credential, 1, [5, 5, 0]);
    post_bytes(teams.server.port, "/v1/devices/sync", &five_sold).ok();
    assert!(teams.ask("ops", "GET /v1/devices", "").ok().body.contains("tickets"));

    for request in ["GET /v1/devices", "GET /v1/devices/a%2F1", "POST /v1/devices/a%2F1/revoke"] {
        let body = teams.ask("a-admin", request, "").ok().body;
        assert!(body.contains("a/1") && !body.contains("tickets"), "{body}");
    }
    let write_off = teams.ask("a-admin", "POST /v1/devices/a%2F1/write-off", r#"{"sold":[]}"#);
    write_off.is_problem(403, "forbidden");
    assert_eq!(teams.json("ops", "GET /v1/stocks/tickets", "")["available"], 10);
}
