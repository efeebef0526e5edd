use serde_json::{Value, json};
use tallymark::Layout;

use super::{Browser, MARKUP, apply, browser::ENTER, counters, search};
use crate::{server::rig::Serving, support::Home};

pub fn one_box_finds_everything_and_a_result_has_an_address(browser: &Browser) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    // A path could say neither of the last two.
    let names = [MARKUP, "..", "a/b?c=d&e#f%20 \u{e000}"];
    let stock = json!({ "available": 60, "reserved": 30, "completed": 10 });
    apply(&server, counters(0..25));
    for name in names {
        let items = json!([{ "name": name, "units": 1 }]);
        let operations = [
            json!({ "op": "counter_set", "name": name, "value": "9007199254740993", "note": MARKUP }),
            json!({ "op": "stock_create", "name": name, "stock": stock }),
            json!({ "op": "hold_create", "name": name, "items": items, "note": MARKUP }),
        ];
        apply(&server, operations);
    }

    for (at, name) in names.iter().enumerate() {
        browser.open(&server.url);
        browser.wait_for("#stocks", &format!("{name} 59 31 10"));
        browser.click(&format!("#stocks tr:nth-child({}) a", [2, 1, 3][at]));
        browser.wait_for("#stock", &format!("Stock {name} Available 59"));
    }
    search(browser, MARKUP);
    browser.wait_for("#outcome", "Found");
    browser.shows("#counter", &format!("Counter {MARKUP} Value 9007199254740993"));
    browser.shows("#hold", &format!("Note {MARKUP}"));
    browser.shows("#stock .history", &format!("“{MARKUP}”"));
    assert_eq!(browser.value("document.images.length"), 0);

    // Typing is enough, and so is a part of the name in another case.
    browser.fill("#query", "C2");
    browser.wait_for("#counters", "Counters Name Value c20 20 c21 21 c22 22 c23 23 c24 24");
    browser.open(browser.value("location.href").as_str().unwrap());
    browser.wait_for("#counters", "Value c20 20");
    assert_eq!(browser.value("document.querySelector('#query').value"), "C2");
    server.json("POST /v1/counters/c24/next", "");
    browser.wait_for("#counters", "c24 25");

    search(browser, &format!("{}/#counter=c07", server.url));
    browser.wait_for("#counter", "Counter c07 Value 7");

    // The rows of the last page are deleted while it is shown.
    browser.click("#trail a");
    browser.wait_for("#counters", "c00 0");
    for page in ["Page 2", "Page 3"] {
        browser.click("#counters .forward");
        browser.wait_for("#counters", page);
    }
    apply(&server, (17..25).map(|at| json!({ "op": "counter_delete", "name": format!("c{at}") })));
    browser.wait_for("#counters", "c16 16 Previous Page 2");
}

pub fn a_pasted_id_has_its_layout_fields_and_warnings(browser: &Browser) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    server.text("/sync?ipu=%3Cimg+src%3Dx%3E&ids=0002");
    browser.open(&server.url);
    search(browser, " '860469666361905153' ");
    browser.wait_for("#id", "Time 2026-12-25T09:20:08.555Z");
    browser.shows("#id", "Worker 2, now permanent (<img src=x>) Sequence 1");
    search(browser, "1.49347E+14");
    browser.wait_for("#id", "spreadsheet");
    browser.shows("#outcome", "No counter, stock, hold or device has that in its name.");

    // This pool's owners say nothing about another system's worker ids.
    search(browser, "https://x.com/someone/status/1567881733600600065?s=20");
    browser.wait_for("#id", "Time 2022-09-08T14:25:09.781Z");
    browser.shows("#id", "Layout twitter, which is not this server’s");
    assert!(!browser.text("#id").contains(", now"));
    search(browser, "<@175928847299117063>");
    browser.wait_for("#id", "Time 2016-04-30T11:18:25.796Z");

    let sid = server.json("POST /v1/id?format=sid", "")["id"].as_str().unwrap().to_owned();
    for (id, warning) in [
        ("1294030472427830000", "a spreadsheet may have rounded it"),
        ("13179370605", "It is too small for this layout"),
        (&sid[..20], "This Sid has 20 digits"),
    ] {
        search(browser, id);
        browser.wait_for("#id .body", warning);
    }

    search(browser, "1278735254782615552");
    browser.wait_for("#id", "Id 1278735254782615552");
    let offered =
        browser.value("[...document.querySelector('#presets').options].map(it => it.value)");
    assert_eq!(offered, Value::from_iter(Layout::PRESETS.iter().map(|(name, _)| *name)));
    browser.fill("#layout", &format!("twiter{ENTER}"));
    browser.wait_for("#id", "It cannot be decoded.");
    let layout = "time=41,datacenter=5,worker=5,sequence=12,epoch=1288834974657";
    browser.fill("#layout", &format!("{layout}{ENTER}"));
    browser.wait_for("#id", "Worker 354 (datacenter 11, worker 2)");
    browser.open(browser.value("location.href").as_str().unwrap());
    browser.wait_for("#id", "datacenter 11");
}
