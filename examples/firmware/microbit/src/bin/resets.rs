//! Sells seats and issues ids on real flash, while a timer resets the chip at odd moments, often in
//! mid-write, which tears a word as on flash with ECC. The clock starts over each time, and the ids
//! keep rising.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cortex_m::{asm, peripheral::SCB};
use cortex_m_rt::{entry, exception};
use defmt::{info, unwrap};
use microbit::{NvmcWithEcc, STORE_REGION, WORKER_REGION, timers};
use tallymark::{
    Config, CounterStore, Generator, UnixMillis,
    flash::{FlashError, FlashStore, FlashWorker, drivers::Ecc},
    rtc::{Adjust, TickClock, WhenInvalid},
};

const WORKER: u32 = 312;
const SEATS: u64 = 100_000;
const BOOTS: i64 = 200;
/// 2031-01-01, at every boot.
const BOOT_TIME: UnixMillis = UnixMillis(1_924_992_000_000);

static MET_TORN_WORD: AtomicBool = AtomicBool::new(false);

#[entry]
fn main() -> ! {
    let flash = || Ecc::new(NvmcWithEcc, |_| met_torn_word());
    let mut worker = unwrap!(FlashWorker::new(flash(), WORKER_REGION));
    // A product provisions once, at the factory: this would take a wiped region for a new one.
    match worker.provision(WORKER, BOOT_TIME) {
        Err(FlashError::AlreadyProvisioned) => {}
        provisioned => info!("provisioned worker={}", unwrap!(provisioned.map(|()| WORKER))),
    }
    let mut store = unwrap!(FlashStore::<_, 4, 8>::new(flash(), STORE_REGION));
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
    timers::interrupt_after(500 + boot as u32 * 7919 % 40_000);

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

fn met_torn_word() -> bool {
    asm::dsb();
    asm::isb();
    let is_torn = MET_TORN_WORD.load(SeqCst);
    if is_torn {
        MET_TORN_WORD.store(false, SeqCst);
        info!("torn=1");
    }
    is_torn
}

#[exception]
unsafe fn NonMaskableInt() {
    MET_TORN_WORD.store(true, SeqCst);
}

#[exception]
unsafe fn DefaultHandler(_interrupt: i16) {
    SCB::sys_reset()
}
