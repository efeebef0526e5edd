//! With a keyboard, a screen reader or a phone.

use serde_json::json;

use super::{
    Browser, apply,
    browser::{END, ENTER, HOME, LEFT, RIGHT, TAB},
    counters,
};
use crate::{server::rig::Serving, support::Home};

pub fn a_keyboard_reaches_owners_pages_and_results(browser: &Browser) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    apply(&server, counters(0..25));
    for (owner, worker) in [("anna", "0001"), ("bert", "0007"), ("cleo", "0300")] {
        server.text(&format!("/sync?ipu={owner}&ids={worker}"));
    }
    browser.open(&server.url);
    browser.wait_for("#counters", "Page 1");
    browser.wait_for("#permanent", "3 permanent");

    let tree = browser.devtools("Accessibility.getFullAXTree", json!({}));
    let label = |node: &serde_json::Value| {
        let text = |part: &str| node[part]["value"].as_str().unwrap_or_default().to_owned();
        format!("{} {}", text("role"), text("name")).trim().to_owned()
    };
    let nodes = Vec::from_iter(tree["nodes"].as_array().unwrap().iter().map(label));
    for wanted in [
        "banner",
        "main",
        "region Health",
        "search",
        "searchbox Find a counter, a stock, a hold, a device or an id",
        "region Counters",
        "columnheader Value",
        "region Worker ids",
        "slider Permanent: the worker ids in use",
    ] {
        assert!(nodes.iter().any(|node| node == wanted), "no {wanted}");
    }

    // The focus outlasts each new page, the last one, and a refresh.
    browser.tab_to("#counters .forward");
    for page in ["c19 19 Previous Page 2", "c24 24 Previous Page 3"] {
        browser.press([ENTER]);
        browser.wait_for("#counters", page);
    }
    server.json("POST /v1/counters/c24/next", "");
    browser.wait_for("#counters", "c24 25");
    assert!(browser.has_focus("#counters .forward[aria-disabled=true]"));

    browser.press([TAB]);
    for (key, owner) in [
        (HOME, "1: permanent (anna)"),
        (RIGHT, "7: permanent (bert)"),
        (END, "300: permanent (cleo)"),
        (LEFT, "7: permanent (bert)"),
    ] {
        browser.press([key]);
        assert_eq!(browser.text("#permanent .caption"), owner);
        assert_eq!(browser.value("document.activeElement.ariaValueText"), owner);
    }

    browser.press("/c1".chars().chain([ENTER]));
    browser.wait_for("#counters tbody tr", "c10");
    browser.tab_to("#counters a");
    browser.press([ENTER]);
    browser.wait_for("#counter", "Counter c10 Value 10");
    assert!(browser.has_focus("#view"));
    browser.value("history.back()");
    browser.wait_for("#counters tbody tr", "c10");
}

/// What sticks out of the screen or has to be scrolled sideways, and each number that has a line break in it.
const UNREADABLE: &str = r"(() => {
    const shown = [...document.querySelectorAll('body *')].filter(it => it.checkVisibility() && !it.closest('thead, svg'));
    const wide = shown.filter(it => it.getBoundingClientRect().right > 360 || it.matches('.body') && it.scrollWidth > it.clientWidth);
    const texts = shown.filter(it => !it.matches('bdi')).flatMap(it => [...it.childNodes]).filter(it => it instanceof Text);
    const broken = texts.flatMap(text => [...text.data.matchAll(/\d[\d,]*\d/g)].filter(found => {
        const range = new Range();
        range.setStart(text, found.index);
        range.setEnd(text, found.index + found[0].length);
        return range.getClientRects().length > 1;
    }));
    return [...wide.map(it => it.outerHTML.slice(0, 80)), ...broken.map(String)];
})()";

pub fn a_phone_has_trouble_first_and_whole_numbers(browser: &Browser) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--layout sonyflake");
    let (name, units) = ("W".repeat(120), 3_000_000_000_000_000_u64);
    let stock = json!({ "available": units, "reserved": units, "completed": units });
    let operations = [
        json!({ "op": "stock_create", "name": name, "stock": stock }),
        json!({ "op": "hold_create", "name": name, "items": [{ "name": name, "units": 2_000_000_000 }] }),
        json!({ "op": "counter_set", "name": name, "value": i64::MIN.to_string() }),
    ];
    apply(&server, operations);
    // A claim to a retired worker id is a conflict too.
    home.out(&format!("tallymark id --server {} --layout sonyflake --worker-dir w", server.url));
    server.json("POST /v1/workers/1/retire", "");
    server.text("/sync?ipu=a&ids=0001");

    let phone = json!({ "width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": true });
    browser.devtools("Emulation.setDeviceMetricsOverride", phone);
    browser.open(&server.url);
    browser.wait_for("#health", "1: in conflict");
    browser.wait_for("#leases", "32,767 free 1 leased");
    browser.shows("#leases", "A square is 64 worker ids");
    browser.wait_for("#stocks", "2,999,998,000,000,000");
    browser.wait_for("#holds", "2,000,000,000");
    browser.wait_for("#counters", "-9223372036854775808");
    let bottom = browser.value("document.querySelector('#query').getBoundingClientRect().bottom");
    assert!(bottom.as_f64().unwrap() < 640.0, "trouble and the search box fit the first screen");
    assert_eq!(browser.value(UNREADABLE), json!([]));

    browser.open(&format!("{}/#search={name}", server.url));
    browser.wait_for("#outcome", "Found");
    browser.shows("#stock .tiles", "3,000,002,000,000,000");
    assert_eq!(browser.value(UNREADABLE), json!([]));

    for (scheme, colour) in [("dark", "rgb(21, 23, 28)"), ("light", "rgb(244, 245, 247)")] {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        browser.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
        assert_eq!(browser.value("getComputedStyle(document.body).backgroundColor"), colour);
    }
    browser.devtools("Emulation.clearDeviceMetricsOverride", json!({}));
}
