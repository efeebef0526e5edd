//! Who sees what, and what other pages can do.

use serde_json::json;

use super::{
    Browser,
    browser::{ENTER, HOME},
    search,
};
use crate::{
    server::{
        original::answering,
        rig::Serving,
        teams::{Teams, secret, stock},
    },
    support::Home,
};

pub fn it_asks_for_a_token_and_forgets_what_that_has_read(browser: &Browser) {
    let home = Home::on_sqlite();
    home.out("tallymark counter set invoice 1041");
    let server = Serving::start(&home, "--read-token peek");
    browser.open(&format!("{}/#counter=invoice", server.url));
    browser.wait_for("#login", "needs a token");
    browser.press("wrong\u{e007}".chars());
    browser.wait_for("#login", "wrong");
    browser.press("peek\u{e007}".chars());
    browser.wait_for("#counter", "Value 1041");
    search(browser, "INV");
    browser.wait_for("#counters", "invoice 1041");

    browser.click("#forget");
    browser.wait_for("#login", "needs a token");
    assert_eq!(browser.value("document.body.textContent.includes('1041')"), false);
}

pub fn a_teams_token_sees_nothing_of_another_team(browser: &Browser) {
    let teams = Teams::start("", "");
    teams.apply("ops", ["a/seats", "b/seats"].map(stock));
    let items = json!([{ "name": "a/seats", "units": 2 }, { "name": "b/seats", "units": 1 }]);
    let operations = [
        json!({ "op": "hold_create", "name": "b/order", "items": items, "note": "b/note" }),
        json!({ "op": "counter_set", "name": "a/invoice", "value": 7 }),
        json!({ "op": "counter_set", "name": "b/invoice", "value": 8 }),
    ];
    teams.apply("ops", operations);
    teams.home.out(
        "faketime -f -2h tallymark device add a/till -o 1 && faketime -f -3h tallymark device add b/till -o 2
         faketime -f -3h tallymark device add a/shared -o 3 && tallymark device allot a/shared b/seats=1",
    );
    teams.json("ops", "PUT /v1/devices/b%2Ftill", "");
    let has_only_its_own = || {
        browser.settle();
        let page = browser.value("document.body.innerHTML");
        assert!(!["b/", "b%2F", "shared"].iter().any(|it| page.to_string().contains(it)), "{page}");
    };

    browser.open(&teams.server.url);
    browser.wait_for("#login", "needs a token");
    browser.press(secret("a-read").chars().chain([ENTER]));
    browser.wait_for("#health", "1 device is silent. a/till has not reported");
    browser.wait_for("#devices", "1 device: 1 silent");
    browser.wait_for("#counters", "a/invoice 7");
    browser.tab_to("#permanent [role=slider]");
    browser.press([HOME]);
    assert_eq!(browser.text("#permanent .caption"), "1: permanent");
    has_only_its_own();
    search(browser, "a/seats");
    browser.wait_for("#stock .history", "Hold created: another team’s −2 8 2");
    has_only_its_own();
    search(browser, "till");
    browser.wait_for("#devices", "a/till");
    has_only_its_own();

    search(browser, "b/invoice");
    browser.wait_for("#outcome", "No counter, stock, hold or device that your token may see");
    // "There is none" would be untrue.
    for (kind, name) in
        [("counter", "invoice"), ("stock", "seats"), ("hold", "order"), ("device", "till")]
    {
        browser.open(&format!("{}/#{kind}=b/{name}", teams.server.url));
        browser.wait_for(&format!("#{kind}"), "is outside this token's prefixes");
        assert_eq!(browser.text(".body"), "");
    }

    browser.click("#forget");
    browser.wait_for("#login", "needs a token");
    browser.press(secret("a-metrics").chars().chain([ENTER]));
    browser.wait_for("#health", "1 thing needs attention Your token may not read this.");
}

pub fn another_page_can_change_nothing(browser: &Browser) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--log-level debug");
    let page = answering(|_| (200, "<meta name=referrer content=no-referrer><body>".into()));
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
