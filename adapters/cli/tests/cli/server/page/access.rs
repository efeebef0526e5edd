//! Who sees what, and what other pages can do.

use super::{Browser, search};
use crate::{
    server::{original::answering, rig::Serving},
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
