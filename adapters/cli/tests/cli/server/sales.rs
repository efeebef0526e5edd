//! Transactions, holds that change, numbers and notes, as any HTTP client sees them.

use serde_json::{Value, json};
use tallymark::{CounterOp, CounterStore, Error, ErrorKind, Refusal, Request, Transaction};
use tallymark_redis_rig::{Mischief, Proxy, racing};

use super::rig::Serving;
use crate::support::Home;

crate::on_each_store!(a_sale_happens_whole_and_once, a_hold_changes_and_shows_its_history);

pub fn seats(units: u64) -> Value {
    json!([{ "name": "seats", "units": units }])
}

fn operations(list: Value) -> String {
    json!({ "operations": list }).to_string()
}

fn a_sale_happens_whole_and_once(store: &str) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, store);
    server.json("PUT /v1/stocks/seats", r#"{"units":5}"#);
    server.json("PUT /v1/holds/order-17", &json!({ "items": seats(2) }).to_string());
    let number = json!({ "op": "number_next", "name": "INV-{YYYY}-{N:4}", "date": "2026-11-30" });
    let complete = json!({ "op": "hold_complete", "name": "order-17" });
    let too_many = json!({ "op": "stock_reserve", "name": "seats", "units": 4 });

    let refused =
        server.ask("POST /v1/transactions", &operations(json!([number, complete, too_many])));
    let problem = refused.is_problem(409, "too_few_available");
    assert_eq!([&problem["operation"], &problem["units"]], [2, 3]);

    let (pay, sale) =
        ("POST /v1/transactions\nIdempotency-Key: order-17/pay", json!([complete, number]));
    for is_first in [true, false] {
        let results = &server.json(pay, &operations(sale.clone()))["results"];
        assert_eq!([&results[0]["state"], &results[1]["text"]], ["completed", "INV-2026-0001"]);
        assert_eq!(results[1]["changed"], is_first);
    }
    server.ask(pay, &operations(json!([number]))).is_problem(422, "key_reused");
    let again = server.ask("POST /v1/transactions", &operations(sale));
    assert_eq!(again.is_problem(409, "already_applied")["operation"], 0);

    let batch = server.json("POST /v1/batch", &operations(json!([number])));
    assert_eq!(batch["results"][0]["text"], "INV-2026-0002");
}

fn a_hold_changes_and_shows_its_history(store: &str) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, store);
    let post = |verb: &str, body: Value| {
        server.ask(&format!("POST /v1/holds/a/{verb}"), &body.to_string())
    };
    server.json("PUT /v1/stocks/seats", r#"{"units":6}"#);
    server.json("PUT /v1/holds/a", &json!({ "items": seats(2), "note": "row <A>" }).to_string());
    server.json("PUT /v1/holds/b", &json!({ "items": seats(1) }).to_string());

    assert_eq!(
        post("change", json!({ "items": seats(4), "revision": 0 })).ok().json()["revision"],
        1
    );
    let stale = post("change", json!({ "items": seats(3), "revision": 0 }));
    assert_eq!(stale.is_problem(409, "stale_revision")["revision"], 1);
    post("change", json!({ "items": seats(6) })).is_problem(409, "too_few_available");
    post("complete", json!({ "keep_open": true })).is_problem(400, "bad_request");
    let part = post("complete", json!({ "items": seats(3), "keep_open": true }));
    assert_eq!(part.ok().json()["state"], "open");
    post("change", json!({ "items": seats(2) })).is_problem(409, "below_completed");
    assert!(server.json("GET /v1/holds/a", "")["ended"].is_null());

    post("release", json!({ "note": "gave up" })).ok();
    let hold = server.json("GET /v1/holds/a", "");
    assert_eq!(hold["items"], json!([{ "name": "seats", "units": 4, "completed": 3 }]));
    assert_eq!((&hold["note"], &hold["revision"]), (&"row <A>".into(), &1.into()));
    assert!(hold["created"].as_str().unwrap() <= hold["ended"].as_str().unwrap(), "{hold}");

    let keys = |query: &str| {
        let page = server.json(&format!("GET /v1/holds?{query}"), "");
        let keys = page["entries"].as_array().unwrap().iter().map(|it| it["key"].as_str().unwrap());
        keys.collect::<String>()
    };
    let queries = ["", "state=open&limit=1", "state=released", "state=expired", "state=open&key=a"];
    assert_eq!(queries.map(keys), ["ab", "b", "a", "", ""]);
}

#[test]
fn a_number_keeps_its_text_under_its_key_and_in_a_form_that_older_clients_read() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let body = r#"{"pattern":"A/{YY}{MM}-{N:3}","date":"2026-11-30"}"#;
    for is_first in [true, false] {
        assert_eq!(
            server.json("POST /v1/numbers/next\nIdempotency-Key: k", body),
            json!({ "kind": "number", "text": "A/2611-001", "value": "1", "date": "2026-11-30", "changed": is_first })
        );
    }
    let zoned = r#"{"pattern":"B{N}","time_zone":"Europe/Berlin"}"#;
    assert_eq!(server.json("POST /v1/numbers/next", zoned)["text"], "B1");

    let read =
        server.json("POST /v1/batch", &operations(json!([{ "op": "key_get", "name": "k" }])));
    assert_eq!(read["results"][0]["kind"], "counter");
    assert_eq!(server.json("GET /v1/keys", "")["entries"][0]["outcome"]["kind"], "counter");
    let store = tallymark::open(&server.url).unwrap();
    let recorded = store.batch(&[Request::new("k", tallymark::Op::GetKey)]).unwrap().remove(0);
    assert_eq!(recorded.unwrap().number("{YYYY}-{N}").unwrap().to_string(), "2026-1");
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let next = json!({ "op": "counter_next", "name": "c" });
    let number =
        |name: &str, zone: &str| json!({ "op": "number_next", "name": name, "time_zone": zone });
    for (list, code, operation) in [
        (json!([]), "operation_count", None),
        (json!(vec![&next; 101]), "operation_count", None),
        (json!([next, number("INV", "UTC")]), "number_field_count", Some(1)),
        (json!([next, number("{N}", "Mars/Olympus")]), "unknown_time_zone", Some(1)),
        (
            json!([next, { "op": "counter_next", "name": "c", "key": "k" }]),
            "key_in_transaction",
            Some(1),
        ),
        (json!([next, { "op": "counter_set", "name": "c" }]), "bad_request", Some(1)),
    ] {
        let refused = server.ask("POST /v1/transactions", &operations(list));
        assert_eq!(refused.is_problem(400, code)["operation"].as_u64(), operation, "{code}");
    }
    let long_note = json!({ "note": "x".repeat(201) }).to_string();
    for (request, body, code) in [
        ("POST /v1/transactions", "", "bad_request"),
        ("POST /v1/numbers/next", r#"{"pattern":"{N}{N}"}"#, "number_field_count"),
        ("POST /v1/numbers/next", r#"{"pattern":"{N}{Q}"}"#, "bad_pattern"),
        ("POST /v1/numbers/next", r#"{"pattern":"{N:20}"}"#, "bad_width"),
        ("POST /v1/numbers/next", r#"{"pattern":"{N}","date":"2026-02-30"}"#, "bad_date"),
        ("POST /v1/numbers/next", r#"{"pattern":"{N}","time_zone":"../x"}"#, "unknown_time_zone"),
        (
            "POST /v1/numbers/next",
            r#"{"pattern":"{N}","date":"2026-01-01","time_zone":"UTC"}"#,
            "bad_request",
        ),
        ("POST /v1/counters/c/next", &long_note, "bad_note"),
        ("POST /v1/batch", r#"{"api_level":3,"operations":[]}"#, "unsupported"),
        ("GET /v1/holds?state=paid", "", "bad_request"),
        ("GET /v1/stocks?state=open", "", "bad_request"),
    ] {
        server.ask(request, body).is_problem(400, code);
    }
    assert_eq!(server.json("GET /v1/journal", "")["entries"], json!([]));
    let counted = "tallymark_requests_total{area=\"transactions\",status=\"400\"} 7\n";
    assert!(server.text("/metrics").contains(counted));
}

#[test]
fn a_read_only_token_reads_in_a_transaction_and_follows_the_journal() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--token secret --read-token peek");
    let with = |token: &str, request: &str, body: &str| {
        server.ask(&format!("{request}\nAuthorization: Bearer {token}"), body)
    };
    with("secret", "POST /v1/counters/c/next", "").ok();
    let [get, next] = ["counter_get", "counter_next"].map(|op| json!({ "op": op, "name": "c" }));
    let reading =
        with("peek", "POST /v1/transactions\nIdempotency-Key: k", &operations(json!([get])));
    assert_eq!(reading.ok().json()["results"][0]["value"], "1");
    for (request, body) in [
        ("POST /v1/transactions", &*operations(json!([get, next]))),
        ("POST /v1/numbers/next", r#"{"pattern":"{N}"}"#),
        ("POST /v1/holds/a/change", ""),
        ("PATCH /v1/settings", r#"{"journal":"off"}"#),
        ("POST /v1/journal/restore", ""),
        ("POST /v1/expire", ""),
    ] {
        with("peek", request, body).is_problem(403, "forbidden");
    }
    for request in ["GET /v1/journal", "GET /v1/settings", "POST /v1/transactions"] {
        server.ask(request, "").is_problem(401, "unauthorized");
    }
    assert_eq!(with("peek", "GET /v1/keys", "").json()["entries"], json!([]));
    let store = tallymark::open(&server.url.replace("//", "//:peek@")).unwrap();
    assert_eq!(store.journal(&tallymark::JournalQuery::new()).unwrap().entries.len(), 1);
}

const NEXT: CounterOp = CounterOp::Next { step: 1, last_used: None };

#[test]
fn a_transaction_whose_reply_is_lost_is_applied_once_or_is_in_doubt() {
    let home = Home::on_sqlite();
    let replicas = [Serving::start(&home, ""), Serving::start(&home, "")];
    let proxy = Proxy::to(replicas[0].port);
    let mut store =
        tallymark::open(&format!("http://127.0.0.1:{}?timeout=2s", proxy.port)).unwrap();
    let both = [Request::counter("a", NEXT), Request::counter("b", NEXT)];
    let (plain, keyed) = (Transaction::new(&both), Transaction::new(&both).with_key(" \"é\" "));
    for (mischief, value) in [(Mischief::CutReplies(1), 1), (Mischief::SwallowReply, 2)] {
        proxy.set(mischief);
        assert_eq!(store.transaction(plain).unwrap()[1].counter(), Ok(value));
        assert!(proxy.is_calm());
    }
    proxy.set(Mischief::CutReplies(1));
    let refused = [both[0], Request::counter("missing", CounterOp::Get)];
    let error = store.transaction(Transaction::new(&refused)).unwrap_err();
    assert_eq!((error.operation, error.refusal()), (Some(1), Some(Refusal::NoCounter)));

    // The connection that is open leads to one replica, and the next to the other.
    proxy.point_to(replicas[1].port);
    proxy.set(Mischief::CutReplies(1));
    assert_eq!(
        Error::from(store.transaction(plain).unwrap_err()).kind(),
        ErrorKind::OutcomeUnknown
    );
    assert_eq!(store.counter("b").unwrap(), Some(3));
    proxy.point_to(replicas[0].port);
    proxy.set(Mischief::CutReplies(1));
    assert_eq!(store.transaction(keyed).unwrap()[1].counter(), Ok(4));
    assert_eq!(["a", "b"].map(|name| store.counter(name).unwrap()), [Some(4); 2]);
    assert_eq!(replicas[0].json("GET /v1/keys", "")["entries"][0]["key"], " \"é\" ");
}

#[test]
fn callers_on_one_handle_get_their_own_answers_and_a_transaction_is_never_split() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let mut store = tallymark::open(&format!("{}?timeout=60s", server.url)).unwrap();
    let taken = racing(40, |caller| {
        let both = [Request::counter("a", NEXT), Request::counter("b", NEXT)];
        let own = caller.to_string();
        let sale = |turn| {
            let noted = Request::counter(&own, NEXT).with_note(["", "odd"][caller % 2]);
            assert_eq!(store.batch(&[noted]).unwrap().remove(0).unwrap().counter(), Ok(turn));
            let replies = store.transaction(Transaction::new(&both)).unwrap();
            assert_eq!(replies[0], replies[1]);
            replies[0].counter().unwrap()
        };
        Vec::from_iter((1..=5).map(sale))
    });
    tallymark_redis_rig::assert_many_distinct(taken.concat(), 200);

    let names = Vec::from_iter((0..1000).map(|at| format!("{at:0200}")));
    let items = Vec::from_iter(names.iter().map(|name| (name.as_str(), 1)));
    let large = Request::hold("h", tallymark::HoldOp::Create { items: &items, ttl: None });
    let requests = [&[Request::counter("a", NEXT)][..], &[large; 10]].concat();
    let error = Error::from(store.transaction(Transaction::new(&requests)).unwrap_err());
    assert_eq!((error.kind(), store.counter("a").unwrap()), (ErrorKind::InvalidInput, Some(200)));
}
