//! The status page, and hostile pages, in a real browser.

mod access;
mod browser;
mod devices;
mod health;
mod history;
mod search;
mod usability;

use serde_json::{Value, json};

use self::browser::{Browser, ENTER};
use super::rig::Serving;

const MARKUP: &str = "<img src=x onerror=document.title=1>";

/// One test, because starting Chromium costs more than most scenes do. Each has a server of its own.
#[test]
fn the_status_page_in_a_browser() {
    let browser = Browser::start();
    for scene in [
        search::one_box_finds_everything_and_a_result_has_an_address,
        history::a_hold_has_its_state_items_and_history,
        history::a_stock_has_a_chart_and_says_when_the_journal_is_trimmed_or_off,
        health::with_every_lease_taken_it_is_red_and_says_why,
        health::it_follows_a_conflict_a_suspension_and_an_outage,
        devices::the_silent_come_first_and_differences_are_explained,
        usability::a_keyboard_reaches_owners_pages_and_results,
        usability::a_phone_has_trouble_first_and_whole_numbers,
        access::it_asks_for_a_token_and_forgets_what_that_has_read,
    ] {
        scene(&browser);
        assert_clean(&browser);
    }
    access::another_page_can_change_nothing(&browser);
}

/// No script has failed, the policy has blocked nothing, no name has become markup, and nothing has
/// come from elsewhere. Requests that the server refuses are logged too, and are expected.
fn assert_clean(browser: &Browser) {
    let log = browser.log();
    let faults = log.as_array().unwrap().iter().filter(|line| line["source"] != "network");
    assert_eq!(Vec::from_iter(faults), [] as [&Value; 0]);
    let foreign =
        "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(origin))";
    assert_eq!(browser.value(&format!("document.images.length + {foreign}.length")), 0);
}

fn apply(server: &Serving, operations: impl IntoIterator<Item = Value>) {
    let body = json!({ "operations": Vec::from_iter(operations) }).to_string();
    let reply = server.json("POST /v1/batch", &body).to_string();
    assert!(!reply.contains("\"error\""), "{reply}");
}

/// Those that are called `c00`, `c01` and so on.
fn counters(numbers: std::ops::Range<u32>) -> impl Iterator<Item = Value> {
    numbers.map(|at| json!({ "op": "counter_set", "name": format!("c{at:02}"), "value": at }))
}

fn search(browser: &Browser, text: &str) {
    browser.fill("#query", &format!("{text}{ENTER}"));
}
