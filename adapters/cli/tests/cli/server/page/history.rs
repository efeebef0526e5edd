use serde_json::json;

use super::{
    Browser, apply,
    browser::{HOME, RIGHT},
    search,
};
use crate::{server::rig::Serving, support::Home};

pub fn a_hold_has_its_state_items_and_history(browser: &Browser) {
    let home = Home::on_sqlite();
    home.out(
        "tallymark stock init seats 10 && tallymark stock init mugs 5
         faketime -f -3d tallymark hold create order-1 seats=1 --ttl 1m
         faketime -f -2d tallymark stock restock seats 1
         tallymark hold create order-17 seats=2 mugs=1 --ttl 3h --note 'by phone'
         tallymark hold change order-17 seats=4 mugs=1
         tallymark hold complete order-17 seats=3 --keep-open --key pay-1",
    );
    let server = Serving::start(&home, "");
    browser.open(&server.url);
    search(browser, "order-17");
    browser.wait_for("#hold .state", "open");
    browser.shows("#hold .facts", "Note by phone");
    browser.shows("#hold .facts", "(in 3 hours)");
    browser.shows("#hold .items", "Still held");
    for row in ["seats 4 3 1", "mugs 1 0 1"] {
        browser.shows("#hold .items", row);
    }
    for (row, text) in
        [(1, "(3 completed)"), (1, "request key pay-1"), (2, "Hold changed"), (3, "2 × seats")]
    {
        browser.shows(&format!("#hold .history tbody tr:nth-child({row})"), text);
    }
    server.json("POST /v1/holds/order-17/release", r#"{"note":"changed her mind"}"#);
    browser.wait_for("#hold .state", "released");
    browser.wait_for("#hold .history tbody tr", "“changed her mind”");

    // The store has dropped this one, but the journal remembers.
    search(browser, "order-1");
    browser.wait_for("#hold", "There is no hold with this key now");
    browser.shows("#hold .history tbody tr", "Hold expired: 1 × seats");
    browser.wait_for("#holds", "order-17 released 5");
}

pub fn a_stock_has_a_chart_and_says_when_the_journal_is_trimmed_or_off(browser: &Browser) {
    let home = Home::on_sqlite();
    home.out(
        "faketime -f -4h tallymark stock init seats 100
         faketime -f -2h tallymark stock withdraw seats 50 --note 'water damage'",
    );
    let server = Serving::start(&home, "");
    // A counter of the same name is none of the stock's history.
    apply(&server, [json!({ "op": "counter_next", "name": "seats" })]);
    let items = json!([{ "name": "seats", "units": 2 }]);
    let hold = |at| json!({ "op": "hold_create", "name": format!("o{at}"), "items": items });
    apply(&server, (0..10).map(hold));

    browser.open(&format!("{}/#stock=seats", server.url));
    browser.wait_for("#stock .tiles", "Available 30 Reserved 20 20 in holds Completed 0");
    browser.shows(".causes", "over 12 changes Set up +100 Hold created −20 Withdrawn −50");
    browser.shows(".levels", "100 50");
    // The share of the height that the level fills, early, late and at the end.
    let heights = "[200, 700, 990].map(x => Array.from({ length: 100 }, (_, y) => new DOMPoint(x, 10 * y + 5))
        .filter(point => document.querySelector('.area').isPointInFill(point)).length)";
    assert_eq!(browser.value(heights), json!([100, 50, 30]));
    browser.tab_to(".chart [role=slider]");
    browser.press([HOME, RIGHT]);
    browser.shows(".chart .caption", "Withdrawn “water damage”. 50 available (−50), 0 reserved.");
    browser.shows(".history tbody tr", "Hold created: o9 −2 30 20");
    browser.click(".history .forward");
    browser.wait_for(".history tbody tr", "Withdrawn “water damage” −50 50 0");
    assert!(!browser.text("#stock").contains("trimmed"));

    // The page that is shown goes too.
    server.json("PATCH /v1/settings", r#"{"journal":"3"}"#);
    apply(&server, [hold(10)]);
    browser.wait_for(".history", "The journal has been trimmed");
    browser.wait_for(".history tbody tr", "o10 −2 28 22");
    server.json("PATCH /v1/settings", r#"{"journal":"off"}"#);
    browser.wait_for(".history", "The journal is off");
    browser.shows("#stock .tiles", "Available 28");
    assert_eq!(browser.text(".chart"), "");
}
