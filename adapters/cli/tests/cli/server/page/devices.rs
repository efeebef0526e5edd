use tallymark::{CounterStore, devices::DeviceRegistry};

use super::{Browser, MARKUP, search};
use crate::{devices::report, server::rig::Serving, support::Home};

pub fn the_silent_come_first_and_differences_are_explained(browser: &Browser) {
    let home = Home::on_sqlite();
    let mut store = tallymark::open(&format!("sqlite:{}", home.path("s.db").display())).unwrap();
    store.init("tickets", 25, false).unwrap();
    let devices = store.devices();
    for at in 0..12 {
        devices.add(&format!("bus-{at:02}")).unwrap();
    }
    let ferry = devices.add("ferry-1").unwrap();
    devices.allot("ferry-1", &[("tickets", 20)]).unwrap();
    devices.answer(&report(&ferry.credential, 7, [0, 0, 0])).unwrap();
    // It has 12 more than the store knows of, and only 5 are left to take off sale.
    devices.answer(&report(&ferry.credential, 7, [32, 4, 0])).unwrap();
    home.out(&format!(
        "export TALLYMARK_STORE=sqlite:s.db
         faketime -f -2h tallymark device add tram-1 -o 1 && faketime -f -3d tallymark device add 'z{MARKUP}' -o 2
         faketime -f -9d tallymark device add a-lost -o 3 && tallymark device revoke a-lost"
    ));
    let server = Serving::start(&home, "--store sqlite:s.db");

    browser.open(&server.url);
    browser.wait_for("#devices", "16 devices: 2 silent for over an hour, 1 whose books differ.");
    let serials =
        "[...document.querySelectorAll('#devices tbody a')].map(it => it.innerText).join()";
    let first_page = browser.value(serials);
    assert!(first_page.as_str().unwrap().starts_with(&format!("z{MARKUP},tram-1,ferry-1,bus-00,")));
    browser.shows("#devices", "tram-1 silent never");
    browser.shows("#devices", "ferry-1 books differ lending stopped tickets: 7 may be oversold");
    // Lent units are shown with their device, and would crowd out the orders.
    browser.wait_for("#holds", "None is open.");
    browser.click("#devices .forward");
    browser.wait_for("#devices", "Page 2");
    assert_eq!(browser.value(serials), "bus-07,bus-08,bus-09,bus-10,bus-11,a-lost");

    browser.wait_for("#health", "2 devices are silent.");
    browser.click("#health a[href$=stopped]");
    browser.wait_for("#devices h2", "lent nothing");
    browser.wait_for("#devices tbody", "ferry-1");
    assert_eq!(browser.value(serials), "ferry-1");
    search(browser, "ferry-1");
    browser.wait_for("#device .books tbody", "tickets 20 28 4 0 7 0");
    browser.shows("#device .callout", "tallymark stock count");
    browser.shows("#device .incarnations", "tickets: 32 granted, 4 sold, 0 returned");
    browser.shows("#device .history tbody tr", "The books differed");
    browser.wait_for("#holds", "ferry-1");
    browser.click("#holds tbody a");
    browser.wait_for("#hold .state", "Its units are lent to the device ferry-1");
    browser.click("#hold .items a");
    browser.wait_for("#stock .history", "Lent to a device: ferry-1 −20");
    browser.shows("#stock .history", "Device’s sales booked: ferry-1 (4 sold so far)");

    devices.allot("ferry-1", &[("tickets", 20)]).unwrap();
    browser.wait_for("#verdict", "1 thing needs attention");
    search(browser, "TRAM");
    browser.wait_for("#devices tbody", "tram-1");
    assert_eq!(browser.value(serials), "tram-1");
    browser.click("#devices tbody a");
    browser.wait_for("#device .facts", "State silent Last report never");
}
