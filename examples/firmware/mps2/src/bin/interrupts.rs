//! Reads a DS1338, and takes ids in the main loop and in an interrupt. Only the main loop touches
//! the bus or the flash.

#![no_std]
#![no_main]

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};
use defmt::{info, unwrap};
use mps2::{BitBangedI2c, Timer};
use support::RamFlash;
use tallymark::{
    Clock, Config, Keeper, Layout, SharedGenerator, UnixMillis,
    flash::FlashWorker,
    rtc::{Rtc, SharedClock, TickClock, WallClock, WhenInvalid},
};

/// Short periods, so that three seconds show several resyncs and extensions.
static CLOCK: SharedClock<Timer> =
    SharedClock::new(TickClock::new(Timer, WhenInvalid::Fail).with_period_ms(700));
static IDS: SharedGenerator =
    match SharedGenerator::new(Config::new(Layout::IDWORKER).with_window_ms(500)) {
        Ok(generator) => generator,
        Err(_) => panic!("bad settings"),
    };

#[entry]
fn main() -> ! {
    Timer::start();
    let mut rtc = Rtc::ds1338(BitBangedI2c);
    unwrap!(rtc.resync(&CLOCK));
    let mut worker =
        unwrap!(FlashWorker::new(RamFlash::blank(), 0..RamFlash::LEN)).with_window_ms(0);
    unwrap!(worker.provision(42, UnixMillis(0)));
    let mut keeper = unwrap!(Keeper::new(&IDS, worker));
    unwrap!(keeper.prepare(&CLOCK));

    let mut systick = unwrap!(cortex_m::Peripherals::take()).SYST;
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload(25_013);
    systick.enable_interrupt();
    systick.enable_counter();

    let end = unwrap!((&CLOCK).now()).plus(3_000);
    while unwrap!((&CLOCK).now()) < end {
        if CLOCK.is_resync_due() {
            let _ = rtc.resync(&CLOCK);
        }
        unwrap!(keeper.prepare(&CLOCK));
        info!("main={}", unwrap!(IDS.next_id(&CLOCK)).get());
    }
    systick.disable_interrupt();

    // Setting works too. The emulator takes each field as it comes, so the day is one that every
    // month has.
    let new_time = UnixMillis(2_214_043_200_000);
    unwrap!(rtc.set(new_time));
    info!("set={} read={}", new_time.0, unwrap!(rtc.read()).0);
    support::finish()
}

#[exception]
fn SysTick() {
    info!("interrupt={}", unwrap!(IDS.next_id(&CLOCK)).get());
}
