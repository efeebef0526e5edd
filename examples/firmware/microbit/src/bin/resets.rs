//! Sells seats and issues ids on real flash, while a timer resets the chip at odd moments, often in
//! mid-write. The clock starts over each time, and the ids keep rising.

#![no_std]
#![no_main]

use cortex_m::peripheral::SCB;
use cortex_m_rt::{entry, exception};
use defmt::{info, unwrap};
use microbit::{Nvmc, STORE_REGION, WORKER_REGION, timers};
use tallymark::{
    Config, CounterStore, Generator, UnixMillis,
    flash::{FlashError, FlashStore, FlashWorker},
    rtc::{Adjust, TickClock, WhenInvalid},
};

const WORKER: u32 = 312;
const SEATS: u64 = 100_000;
const BOOTS: i64 = 200;
/// 2031-01-01, at every boot.
const BOOT_TIME: UnixMillis = UnixMillis(1_924_992_000_000);

#[entry]
fn main() -> ! {
    let mut worker = unwrap!(FlashWorker::new(Nvmc, WORKER_REGION));
    // A product provisions once, at the factory: this would take a wiped region for a new one.
    match worker.provision(WORKER, BOOT_TIME) {
        Err(FlashError::AlreadyProvisioned) => {}
        provisioned => info!("provisioned worker={}", unwrap!(provisioned.map(|()| WORKER))),
    }
    let mut store = unwrap!(FlashStore::<_, 4, 8>::new(Nvmc, STORE_REGION));
    match store.provision() {
        Err(FlashError::AlreadyProvisioned) => {}
        provisioned => unwrap!(provisioned),
    }
    if unwrap!(store.stock("seats")).is_none() {
        unwrap!(store.init("seats", SEATS, false));
    }

    // A reset may have come between a reserve and its complete.
    let reserved = unwrap!(unwrap!(store.stock("seats"))).reserved();
    let seats = unwrap!(store.release("seats", reserved));
    let boot = unwrap!(store.next("boots"));
    info!("boot={} available={} completed={}", boot, seats.available(), seats.completed());
    if boot == BOOTS {
        support::finish();
    }
    timers::interrupt_after(500 + (boot as u16).wrapping_mul(7919) % 40_000);

    let mut clock = TickClock::new(timers::Uptime::start(), WhenInvalid::Fail);
    clock.adjust(Some(BOOT_TIME));
    let mut ids: Generator<_, _> = unwrap!(Generator::new(Config::default(), clock, worker));
    loop {
        info!("id={}", unwrap!(ids.next_id()).get());
        if unwrap!(store.reserve("seats", 2)) == 2 {
            info!("sold={}", unwrap!(store.complete("seats", 2)).completed());
        }
    }
}

#[exception]
unsafe fn DefaultHandler(_interrupt: i16) {
    SCB::sys_reset()
}
