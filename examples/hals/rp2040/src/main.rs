//! Ids for every task of a Pico, with async drivers. `main` does all the waiting on the flash and
//! on the RTC, so other tasks and interrupts take ids at once.
//!
//! Never flash one image to two devices. Make this one's, and copy it to the Pico's drive:
//! `tallymark flash image --worker 77 --family rp2040 --pages 3 --address 0x101FD000 -o worker.uf2`

#![no_std]
#![no_main]

use core::ops::Range;

use defmt::{Debug2Format, info, warn};
use embassy_executor::Spawner;
use embassy_rp::{
    bind_interrupts, dma,
    flash::{Async, Flash},
    i2c,
    peripherals::{DMA_CH0, I2C0},
};
use embassy_time::{Instant, Timer};
use tallymark::{
    Config, Layout, SharedGenerator,
    asynch::Keeper,
    flash::asynch::FlashWorker,
    rtc::{
        SharedClock, TickClock, Ticks, WhenInvalid,
        asynch::{Rtc, WallClock},
    },
};
use {defmt_rtt as _, panic_probe as _};

const LAYOUT: Layout = Layout::IDWORKER;
const FLASH_LEN: usize = 2 * 1024 * 1024;
/// `WORKER` of memory.x. The driver counts from the start of flash, which is at 0x1000_0000.
const WORKER: Range<u32> = 0x1F_D000..0x20_0000;

static CLOCK: SharedClock<Uptime> =
    SharedClock::new(TickClock::new(Uptime, WhenInvalid::GoOn(LAYOUT)));
static IDS: SharedGenerator = match SharedGenerator::new(Config::new(LAYOUT)) {
    Ok(generator) => generator,
    Err(_) => panic!("bad settings"),
};

struct Uptime;

impl Ticks for Uptime {
    const HZ: u32 = 1_000;

    fn count(&mut self) -> u32 {
        Instant::now().as_millis() as u32
    }
}

bind_interrupts!(struct Irqs {
    DMA_IRQ_0 => dma::InterruptHandler<DMA_CH0>;
    I2C0_IRQ => i2c::InterruptHandler<I2C0>;
});

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    let p = embassy_rp::init(Default::default());
    let bus = i2c::I2c::new_async(p.I2C0, p.PIN_5, p.PIN_4, Irqs, Default::default());
    let mut rtc = Rtc::ds3231(bus);

    // Only core 0 may write. A write or an erase pauses core 1, and holds off every interrupt.
    let flash = Flash::<_, Async, FLASH_LEN>::new(p.FLASH, p.DMA_CH0, Irqs);
    let mut worker = FlashWorker::new(flash, WORKER).unwrap();
    // An image has the older format, in which a wrong time cannot be repaired.
    worker.upgrade().await.expect("program this device's image");
    let mut keeper = Keeper::new(&IDS, worker).unwrap();

    spawner.spawn(measure().unwrap());
    loop {
        if CLOCK.is_resync_due()
            && let Err(error) = rtc.resync(&CLOCK).await
        {
            warn!("no time from the RTC: {}", Debug2Format(&error));
        }
        keeper.prepare(&CLOCK).await.unwrap();
        Timer::after_millis(100).await;
    }
}

#[embassy_executor::task]
async fn measure() {
    loop {
        Timer::after_secs(1).await;
        match IDS.next_stamped(&CLOCK) {
            Ok(stamped) => info!("id={} timed={}", stamped.id.get(), stamped.truly_timed),
            Err(error) => warn!("no id: {}", Debug2Format(&error)),
        }
    }
}
