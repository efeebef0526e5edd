#![no_std]
#![no_main]

use defmt::{info, unwrap};
use defmt_semihosting as _;
// On your board: your HAL's flash and I2C drivers, and a timer that implements `Ticks`.
use microbit::{Nvmc, RtcStandIn as I2c, timers::Uptime};
use semihosting::process::exit;
use tallymark::{
    Config, FixedConfig, Generator, Layout,
    flash::FlashWorker,
    rtc::{Rtc, RtcClock, TickClock, WhenInvalid},
};

struct Settings;

impl FixedConfig for Settings {
    const CONFIG: Config = Config::new(Layout::IDWORKER);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let ticks = TickClock::new(Uptime::start(), WhenInvalid::GoOn(Settings::CONFIG.layout));
    let clock = RtcClock::new(Rtc::ds3231(I2c), ticks);
    let worker = unwrap!(FlashWorker::new(Nvmc, 0x3E000..0x3E800));
    let mut ids: Generator<_, _, 1, _> = unwrap!(Generator::new(Settings, clock, worker));

    info!("id={}", unwrap!(ids.next_id()).get());
    exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(1)
}
