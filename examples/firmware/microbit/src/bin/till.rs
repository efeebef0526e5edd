//! A till that sells through resets at odd moments, often in mid-write. After each one it asks by
//! key whether the order under way was paid. One region holds its stock, receipts and worker id.

#![no_std]
#![no_main]

use core::{
    fmt::Write,
    mem::MaybeUninit,
    sync::atomic::{AtomicU32, Ordering::SeqCst},
};

use cortex_m::peripheral::SCB;
use cortex_m_rt::{entry, exception};
use defmt::{info, unwrap};
use heapless::String;
use microbit::{Nvmc, TILL_REGION, timers};
use tallymark::{
    Config, CounterStore, Day, Generator, HoldOp, HoldStore, Layout, Outcome, Reply, Request,
    Transaction, UnixMillis,
    flash::{FlashError, FlashStore, SharedRegion},
    rtc::{Adjust, TickClock, WhenInvalid},
};

type Till = FlashStore<Nvmc, 8, 16, 4, 8, 3>;

const RECEIPT: &str = "R-{N:6}";
const ORDERS: u32 = 200;
/// 2031-01-01, at every boot.
const BOOT_TIME: UnixMillis = UnixMillis(1_924_992_000_000);

// These stand for the payment terminal, which sends an order until it is answered. QEMU starts with
// RAM cleared, and a reset leaves this section as it was.
#[unsafe(link_section = ".uninit.TERMINAL")]
static ANSWERED: AtomicU32 = AtomicU32::new(0);
#[unsafe(link_section = ".uninit.TERMINAL")]
static RESETS: AtomicU32 = AtomicU32::new(0);

#[entry]
fn main() -> ! {
    static mut REGION: MaybeUninit<SharedRegion<Till>> = MaybeUninit::uninit();
    let (next_order, resets) = (ANSWERED.load(SeqCst) + 1, RESETS.load(SeqCst));
    RESETS.store(resets + 1, SeqCst);

    let region = open(REGION);
    // A product provisions once, at the factory: this would take a wiped region for a new one.
    match region.provision_for(&Layout::IDWORKER, 313, BOOT_TIME) {
        Err(FlashError::AlreadyProvisioned) => {}
        provisioned => unwrap!(provisioned),
    }
    let till = region.store();
    for name in ["coffee", "cake"] {
        if unwrap!(till.stock(name)).is_none() {
            unwrap!(till.init(name, 10_000, false));
        }
    }
    report(till, next_order);
    // Some boots are long enough to erase a bank.
    let longest = if resets.is_multiple_of(3) { 500_000 } else { 150_000 };
    timers::interrupt_after(500 + resets * 104_729 % longest);

    let mut clock = TickClock::new(timers::Uptime::start(), WhenInvalid::Fail);
    clock.adjust(Some(BOOT_TIME));
    let mut ids: Generator<_, _> = unwrap!(Generator::new(Config::default(), clock, region));
    for order in next_order..=ORDERS {
        let id = unwrap!(ids.next_id());
        let receipt = serve(ids.source_mut().store(), order);
        // Stands for printing the receipt.
        cortex_m::asm::delay(100_000);
        info!("order={} receipt={} id={}", order, receipt, id.get());
        ANSWERED.store(order, SeqCst);
    }
    report(ids.source_mut().store(), ORDERS + 1);
    support::finish()
}

/// A till takes kilobytes, and each move of it can take as much stack. So it lives in a static,
/// and the generator borrows it.
#[inline(never)]
fn open(place: &mut MaybeUninit<SharedRegion<Till>>) -> &mut SharedRegion<Till> {
    place.write(SharedRegion::new(unwrap!(Till::new(Nvmc, TILL_REGION))))
}

/// Gives the receipt's number, or 0 for every seventh customer, who walks away. Each step is safe
/// to repeat.
fn serve(till: &mut Till, order: u32) -> i64 {
    let key = key(order);
    unwrap!(till.create_hold(&key, &[("coffee", u64::from(1 + order % 3)), ("cake", 1)], None));
    if order.is_multiple_of(7) {
        unwrap!(till.release_hold(&key));
        return 0;
    }
    let sale = [Request::hold(&key, HoldOp::Complete), Request::number(RECEIPT, Day::Today)];
    let mut replies = [Reply::new(Outcome::Done, false); 2];
    unwrap!(till.transaction(Transaction::new(&sale).with_key(&key), &mut replies));
    unwrap!(replies[1].number(RECEIPT)).number().value
}

/// Asks whether `order` was paid, and logs the answer with all the figures.
fn report(till: &mut Till, order: u32) {
    let mut receipt = 0;
    let was_paid = unwrap!(till.outcomes(&key(order), |outcome| {
        if let Outcome::Number(number) = outcome {
            receipt = number.value;
        }
    }));
    let [coffee, cake] = ["coffee", "cake"].map(|name| unwrap!(unwrap!(till.stock(name))));
    let receipts = unwrap!(till.counter("R-{N}")).unwrap_or(0);
    info!(
        "asked={} paid={} receipt={} receipts={} coffee={}/{}/{} cake={}/{}/{}",
        order,
        u8::from(was_paid),
        receipt,
        receipts,
        coffee.available(),
        coffee.reserved(),
        coffee.completed(),
        cake.available(),
        cake.reserved(),
        cake.completed(),
    );
}

fn key(order: u32) -> String<16> {
    let mut key = String::new();
    unwrap!(write!(key, "order-{order}").ok());
    key
}

#[exception]
unsafe fn DefaultHandler(_interrupt: i16) {
    SCB::sys_reset()
}
