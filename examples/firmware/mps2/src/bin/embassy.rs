//! One embassy task keeps the clock and the window, and another takes ids and counts. The board's
//! drivers are blocking ones, wrapped so that each transfer yields.

#![no_std]
#![no_main]

use defmt::{info, unwrap};
use embassy_embedded_hal::adapter::{BlockingAsync, YieldingAsync};
use embassy_executor::Spawner;
use embassy_futures::yield_now;
use mps2::{BitBangedI2c, Timer};
use support::RamFlash;
use tallymark::{
    Config, Layout, SharedGenerator, UnixMillis,
    asynch::{CounterStore, Keeper},
    flash::asynch::{FlashStore, FlashWorker},
    rtc::{
        SharedClock, TickClock, WhenInvalid,
        asynch::{Rtc, WallClock},
    },
};

static CLOCK: SharedClock<Timer> =
    SharedClock::new(TickClock::new(Timer, WhenInvalid::GoOn(Layout::IDWORKER)));
static IDS: SharedGenerator = match SharedGenerator::new(Config::new(Layout::IDWORKER)) {
    Ok(generator) => generator,
    Err(_) => panic!("bad settings"),
};

/// 2030-01-01.
const NOT_BEFORE: UnixMillis = UnixMillis(1_893_456_000_000);

fn yielding<T>(driver: T) -> YieldingAsync<BlockingAsync<T>> {
    YieldingAsync::new(BlockingAsync::new(driver))
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    Timer::start();
    let mut rtc = Rtc::ds1338(yielding(BitBangedI2c));
    let mut worker = unwrap!(FlashWorker::new(yielding(RamFlash::blank()), 0..RamFlash::LEN));
    unwrap!(worker.provision(43, NOT_BEFORE).await);
    let mut keeper = unwrap!(Keeper::new(&IDS, worker));
    let mut orders_started = false;
    loop {
        if CLOCK.is_resync_due()
            && let Err(error) = rtc.resync(&CLOCK).await
        {
            defmt::warn!("going on without the time: {}", defmt::Debug2Format(&error));
        }
        unwrap!(keeper.prepare(&CLOCK).await);
        if !core::mem::replace(&mut orders_started, true) {
            spawner.spawn(unwrap!(take_orders()));
        }
        yield_now().await;
    }
}

#[embassy_executor::task]
async fn take_orders() {
    let mut store = unwrap!(FlashStore::<_, 2>::new(yielding(RamFlash::blank()), 0..RamFlash::LEN));
    unwrap!(store.provision().await);
    for _ in 0..100 {
        let order = unwrap!(IDS.next_stamped(&CLOCK));
        let invoice = unwrap!(store.next("invoice").await);
        info!("id={} timed={} invoice={}", order.id.get(), u8::from(order.truly_timed), invoice);
    }
    support::finish()
}
