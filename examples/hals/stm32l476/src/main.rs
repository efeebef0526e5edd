//! Ids and a counter in one region of a Nucleo-L476RG, whose flash has ECC. The time comes from
//! the chip's own RTC.
//!
//! Never flash one image to two devices. Make this one's, and program it beside the firmware:
//! `tallymark flash image --worker 77 --shared --page-size 2048 --write-size 8 --pages 8 --address 0x080FC000 -o worker.hex`

#![no_std]
#![no_main]

mod ecc;

use core::ops::Range;

use defmt::info;
use embassy_stm32::{
    flash::Flash,
    pac,
    rcc::LsConfig,
    rtc::{Rtc, RtcTimeProvider},
};
use embassy_time::{Duration, Instant, block_for};
use tallymark::{
    Config, CounterStore, Generator, Layout, UnixMillis, UtcDateTime,
    flash::{FlashStore, SharedRegion, drivers::Ecc},
    rtc::{FnClock, FnTicks, RtcClock, TickClock, WhenInvalid},
};
use {defmt_rtt as _, panic_probe as _};

const LAYOUT: Layout = Layout::IDWORKER;
/// `TALLYMARK` of memory.x. The driver counts from the start of flash, which is at 0x0800_0000.
const REGION: Range<u32> = 0xF_C000..0x10_0000;

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut config = embassy_stm32::Config::default();
    // The crystal. The default is an RC oscillator, which is too rough to keep the date.
    config.rcc.ls = LsConfig::default_lse();
    let p = embassy_stm32::init(config);

    // Set it once, with `set_datetime` on the first of these.
    let (_rtc, calendar) = Rtc::new(p.RTC, Default::default());
    let wall = FnClock(|| read(&calendar).ok_or("the RTC is not set"));
    let timer = FnTicks::<_, 1_000>(|| Instant::now().as_millis() as u32);
    let clock = RtcClock::new(wall, TickClock::new(timer, WhenInvalid::GoOn(LAYOUT)));

    // The driver does not reset this cache after an erase, so a read could give the old bytes.
    pac::FLASH.acr().modify(|acr| acr.set_dcen(false));
    let flash = Ecc::new(Flash::new_blocking(p.FLASH), |_| ecc::met_torn_word());
    let mut store = FlashStore::<_, 4>::new(flash, REGION).unwrap();
    // The image does not know the store's sizes. After the first boot, this does nothing.
    store.upgrade().expect("program this device's image");
    let region = SharedRegion::new(store);
    let mut ids: Generator<_, _> = Generator::new(Config::new(LAYOUT), clock, region).unwrap();

    let boot = ids.source_mut().store().next("boots").unwrap();
    loop {
        let stamped = ids.next_stamped().unwrap();
        info!("boot={} id={} timed={}", boot, stamped.id.get(), stamped.truly_timed);
        block_for(Duration::from_secs(1));
    }
}

fn read(calendar: &RtcTimeProvider) -> Option<UnixMillis> {
    // One that has lost its power counts from the year 2000.
    let now = calendar.now().ok().filter(|now| now.year() > 2000)?;
    let (year, month, day) = (now.year().into(), now.month(), now.day());
    let (hour, minute, second) = (now.hour(), now.minute(), now.second());
    UtcDateTime { year, month, day, hour, minute, second }.to_unix()
}
