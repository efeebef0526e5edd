//! The status page, and hostile pages, in a real browser.

use serde_json::json;
use tallymark_redis_rig::wait_until;

use super::{browser::Browser, original::answering, rig::Serving};
use crate::support::Home;

const MARKUP: &str = "<img src=x onerror=document.title=1>";

#[test]
fn the_page_shows_the_pool_and_the_store_and_keeps_up_with_them() {
    let home = Home::on_sqlite();
    let mut server = Serving::start(&home, "");
    let counters =
        (0..45).map(|at| json!({ "op": "counter_set", "name": format!("c{at:02}"), "value": at }));
    let others = [
        json!({ "op": "counter_set", "name": MARKUP, "value": "9007199254740993" }),
        json!({ "op": "stock_create", "name": MARKUP, "stock": { "available": 60, "reserved": 30, "completed": 10 } }),
    ];
    server.json(
        "POST /v1/batch",
        &json!({ "operations": Vec::from_iter(counters.chain(others)) }).to_string(),
    );
    server.text("/sync?ipu=a&ids=0001,0002");
    server.text("/sync?ipu=%3Cimg+src%3Dx%3E&ids=0002");

    let browser = Browser::start();
    browser.open(&server.url);
    browser.wait_for("#worker-legend", "1,020 free\n1 permanent\n1 leased\n1 in conflict");
    let (leased, free) = (server.leased()[0], server.leased()[0] ^ 1);
    let cells = browser.value(&format!(
        "[0, 1, 2, 3, {leased}, {free}].map(at => document.querySelector('#map').children[at].className)",
    ));
    assert_eq!(cells, json!(["outside", "permanent", "conflict", "free", "leased", "free"]));
    assert_eq!(browser.text("#conflicts"), "2: in conflict (a, <img src=x>)");
    browser.wait_for("#stocks tbody", "60 / 30 / 10");
    let shares = "[...document.querySelectorAll('.bar i')].map(it => Math.round(10 * it.offsetWidth / it.parentNode.offsetWidth))";
    assert_eq!(browser.value(shares), json!([6, 3, 1]));

    browser.wait_for("#counters tbody", &format!("{MARKUP}\t9007199254740993"));
    for (button, first_row) in [(".next", "c19"), (".next", "c39"), (".previous", "c19")] {
        browser.click(&format!("#counters {button}"));
        browser.wait_for("#counters tr", first_row);
    }
    browser.fill("#counters input", "C44");
    wait_until("the search", || browser.text("#counters tbody").trim() == "c44\t44");
    server.json("POST /v1/counters/c44/next", "");
    browser.wait_for("#counters tbody", "c44\t45");
    let is_clean = "document.images.length + performance.getEntriesByType('resource').filter(it => !it.name.startsWith(origin)).length";
    assert_eq!((browser.value(is_clean), browser.log()), (json!(0), json!([])));

    browser.fill("#pasted", " '860469666362953729' ");
    browser.wait_for("#fields", "2026-12-25T09:20:08.555Z\nWorker\n514\nSequence\n1");
    browser.fill("#pasted", "1.49347E+14");
    browser.wait_for("#fields", "spreadsheet");

    server.kill();
    browser.wait_for("#state", "Out of date");
    server.restart();
    browser.wait_for("#state", "Updated");
}

#[test]
fn the_page_asks_for_a_token_and_maps_a_wide_layout() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--read-token peek --layout sonyflake");
    let browser = Browser::start();
    browser.open(&server.url);
    browser.wait_for("#state", "needs a token");
    browser.fill("#token", "wrong\n");
    browser.wait_for("#state", "wrong");
    browser.fill("#token", "peek\n");
    browser.wait_for("#worker-legend", "65,534 free");
    browser.wait_for("#ranges", "A square is 8 worker ids");
}

#[test]
fn another_page_can_change_nothing() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--log-level debug");
    let page = answering(|_| (200, "<meta name=referrer content=no-referrer><body>".into()));
    let browser = Browser::start();
    browser.open(&page);
    // Under a name, plain HTTP gets none of the headers that say who is asking.
    for host in ["127.0.0.1", "ids.test"] {
        browser.value(&format!(
            "(url => Promise.all([
                ...['img', 'script', 'iframe'].map(tag => new Promise(done => document.body.append(Object.assign(
                    document.createElement(tag), {{ src: `${{url}}/inc?ipu=${{tag}}`, onload: done, onerror: done }})))),
                fetch(`${{url}}/sync?ipu=a&ids=0001`, {{ mode: 'no-cors' }}),
                fetch(`${{url}}/v1/counters/c/next`, {{ mode: 'no-cors', method: 'POST', body: '{{}}' }}),
                fetch(`${{url}}/v1/devices/d`, {{ method: 'PUT' }}).catch(() => 0),
            ]).then(() => 0))('http://{host}:{}')",
            server.port
        ));
    }
    assert_eq!(server.logged("idworker client refused").len(), 8);
    assert_eq!(server.logged("request").iter().filter(|line| line["status"] == 403).count(), 4);
    assert_eq!(server.json("GET /v1/workers", "")["last_allocated"], 0);
    assert_eq!([server.text("/list"), server.text("/v1/snapshot")], ["", "{\"end\":0}\n"]);
}
