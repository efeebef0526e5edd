use serde_json::json;
use tallymark::SuspendReason;
use tallymark_redis_rig::Server as Redis;

use super::{Browser, search};
use crate::{server::rig::Serving, support::Home, suspension::suspend};

fn is_red(browser: &Browser) -> bool {
    let colour = browser.value("getComputedStyle(document.querySelector('#verdict')).color");
    let parts = colour.as_str().unwrap().split(|it: char| !it.is_ascii_digit());
    let parts: Vec<u32> = parts.filter_map(|part| part.parse().ok()).collect();
    parts[0] > 2 * parts[1]
}

pub fn with_every_lease_taken_it_is_red_and_says_why(browser: &Browser) {
    let home = Home::on_sqlite();
    let mut server = Serving::start(&home, "--lease-workers 512-513 --lease-time 10m");
    let lease = server.json("POST /v1/leases", "");
    // The lease of the killed server stays out.
    server.restart();
    server.wait_for_readiness(503);
    browser.open(&server.url);
    browser.wait_for("#health", "Every lease is taken. No worker id from 512 to 513 is free");
    browser.shows("#health", "The server cannot make ids.");
    browser.shows("#health", "What to do: Stop processes that need no lease");
    assert!(is_red(browser));
    browser.wait_for("#permanent", "Permanent 1–511 511 free");
    browser.shows("#leases", "For lease 512–513 0 free 2 leased");

    let release = json!({
        "worker": lease["worker"], "token": lease["token"], "used_until_ms": lease["from_ms"]
    });
    server.json("POST /v1/leases/release", &release.to_string());
    browser.wait_for("#verdict", "1 thing needs attention");
    assert!(!browser.text("#health").contains("cannot make ids"));
}

pub fn it_follows_a_conflict_a_suspension_and_an_outage(browser: &Browser) {
    let home = Home::on_sqlite();
    let mut server = Serving::start(&home, "--store sqlite:s.db");
    server.text("/sync?ipu=a&ids=0001,0002");
    server.text("/sync?ipu=%3Cimg+src%3Dx%3E&ids=0002");
    browser.open(&server.url);
    browser.wait_for("#health", "2: in conflict (a, <img src=x>). What to do: Stop all owners");
    browser.wait_for("#permanent", "509 free 1 in conflict 1 permanent");
    let squares = "[...document.querySelectorAll('#permanent .map i')].slice(0, 3).map(it => it.className).join()";
    assert_eq!(browser.value(squares), "permanent,conflict,free");
    browser.click("#permanent .map .conflict");
    browser.shows("#permanent .caption", "2: in conflict");
    server.json("POST /v1/workers/2/retire", r#"{"owner":"<img src=x>"}"#);
    browser.wait_for("#permanent .caption", "2: permanent (a)");
    browser.wait_for("#health", "All is well");
    assert!(!is_red(browser) && !browser.text("body").contains("conflict"));

    suspend(&format!("sqlite:{}", home.path("s.db").display()), SuspendReason::Restored, "");
    browser.wait_for("#health", "The store is suspended (restored)");
    browser.shows("#health", "then run tallymark resume");
    assert!(is_red(browser));
    server.json("POST /v1/resume", "");

    server.kill();
    browser.wait_for("#health", "The server cannot be reached.");
    browser.wait_for("#workers", "Out of date.");
    browser.wait_for("#counters", "This cannot be read.");
    assert!(is_red(browser) && !browser.text("#counters").contains("None"));
    search(browser, "860469666362953729");
    browser.wait_for("#outcome", "The search is incomplete");
    browser.shows("#id", "The server does not answer");
    server.restart();
    browser.wait_for("#id .facts", "2026-12-25T09:20:08.555Z");
    browser.wait_for("#health", "All is well");
    assert!(!browser.text("body").contains("does not answer"));
}

pub fn what_is_unread_or_draining_is_not_called_well(browser: &Browser) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "--drain-time 5m");
    let block = |urls: &[&str]| browser.devtools("Network.setBlockedURLs", json!({ "urls": urls }));
    browser.devtools("Network.enable", json!({}));
    block(&["*/v1/workers*", "*/v1/health/devices*"]);
    browser.open(&server.url);
    browser.wait_for("#verdict", "2 things need attention");
    browser.shows("#health", "The worker ids cannot be checked.");
    browser.shows("#health", "The devices cannot be checked.");
    block(&[]);
    browser.wait_for("#verdict", "All is well");
    server.signal("TERM");
    browser.wait_for("#health", "The server is about to stop.");
}

pub fn with_the_store_down_it_says_so_and_still_decodes(browser: &Browser) {
    let (home, mut redis) = (Home::new(), Redis::start(""));
    let server = Serving::start(&home, &format!("--store {}", redis.url()));
    server.wait_for_readiness(200);
    browser.open(&server.url);
    browser.wait_for("#counters", "None yet.");
    redis.kill();
    browser.wait_for("#health", "1 thing needs attention The store cannot be used. Redis at");
    browser.shows("#health", "What to do: Check that the database runs");
    assert!(is_red(browser));
    browser.wait_for("#counters", "This cannot be read.");
    assert!(!browser.text("#counters").contains("None"));
    search(browser, "860469666362953729");
    browser.wait_for("#outcome", "The search is incomplete");
    // Who has the worker id is not known now.
    browser.wait_for("#id .facts", "Worker 514 Sequence 1");
}
