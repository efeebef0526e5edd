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

#[test]
fn health_comes_first() {
    play(&[
        health::with_every_lease_taken_it_is_red_and_says_why,
        health::it_follows_a_conflict_a_suspension_and_an_outage,
        health::with_the_store_down_it_says_so_and_still_decodes,
        health::what_is_unread_or_draining_is_not_called_well,
    ]);
}

#[test]
fn one_box_finds_names_and_ids() {
    play(&[
        search::a_pasted_id_has_its_layout_fields_and_warnings,
        search::one_box_finds_everything_and_a_result_has_an_address,
    ]);
}

#[test]
fn stocks_holds_and_devices_are_explained() {
    play(&[
        history::a_stock_has_a_chart_and_says_when_the_journal_is_trimmed_or_off,
        history::a_hold_has_its_state_items_and_history,
        devices::the_silent_come_first_and_differences_are_explained,
    ]);
}

#[test]
fn it_works_on_a_phone_and_by_keyboard() {
    play(&[
        usability::a_phone_has_trouble_first_and_whole_numbers,
        usability::a_keyboard_reaches_owners_pages_and_results,
    ]);
}

#[test]
fn tokens_bind_it_and_other_pages_are_refused() {
    let browser = play(&[
        access::it_asks_for_a_token_and_forgets_what_that_has_read,
        access::a_teams_token_sees_nothing_of_another_team,
    ]);
    access::another_page_can_change_nothing(&browser);
}

/// Scenes share a browser, because starting Chromium costs more than most of them do. Each has a
/// server of its own.
fn play(scenes: &[fn(&Browser)]) -> Browser {
    let browser = Browser::start();
    for scene in scenes {
        scene(&browser);
        assert_clean(&browser);
    }
    browser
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
