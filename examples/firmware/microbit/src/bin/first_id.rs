#![no_std]
#![no_main]

use defmt::{info, unwrap};
// Your HAL's flash and I2C drivers, and a timer that implements `Ticks`.
use microbit::{Nvmc, budget::RtcStandIn as I2c, timers::Uptime};
use tallymark::{
    Config, Generator, Layout,
    flash::FlashWorker,
    rtc::{Rtc, RtcClock, TickClock, WhenInvalid},
};

#[cortex_m_rt::entry]
fn main() -> ! {
    let ticks = TickClock::new(Uptime::start(), WhenInvalid::Fail);
    let clock = RtcClock::new(Rtc::ds3231(I2c), ticks);
    let worker = unwrap!(FlashWorker::new(Nvmc, 0x3E000..0x3E800));
    let config = Config::new(Layout::IDWORKER);
    let mut ids: Generator<_, _> = unwrap!(Generator::new(config, clock, worker));

    info!("id={}", unwrap!(ids.next_id()).get());
    support::finish()
}
