//! An ESP32-C3 that wakes from deep sleep each minute for one id.
//!
//! Never flash one image to two devices. Make this one's, and write it to the `worker` partition:
//! `tallymark flash image --worker 77 --pages 3 -o worker.bin && espflash write-bin 0x3f0000 worker.bin`

#![no_std]
#![no_main]

use core::ops::Range;

use defmt::{Display2Format, error, info};
use esp_bootloader_esp_idf::partitions::{PARTITION_TABLE_MAX_LEN, read_partition_table};
use esp_hal::{
    i2c::master::I2c,
    rtc_cntl::sleep::{LowPower, RtcSleepConfig},
    time::{Duration, Instant},
};
use esp_println as _;
use esp_storage::FlashStorage;
use portable_atomic::{AtomicU32, Ordering::SeqCst};
use tallymark::{
    Config, Generator, Layout, Retained, RetainedMemory,
    flash::FlashWorker,
    rtc::{FnTicks, Rtc, RtcClock, TickClock, WhenInvalid},
};

const LAYOUT: Layout = Layout::IDWORKER;

/// RAM that keeps its contents through deep sleep. Never save a copy of it, and put that back.
#[esp_hal::ram(unstable(rtc_fast, persistent))]
static KEPT: [AtomicU32; 4] = [const { AtomicU32::new(0) }; 4];

struct RtcRam;

impl RetainedMemory for RtcRam {
    fn read(&mut self, index: usize) -> u32 {
        KEPT[index].load(SeqCst)
    }

    fn write(&mut self, index: usize, value: u32) {
        KEPT[index].store(value, SeqCst);
    }
}

esp_bootloader_esp_idf::esp_app_desc!();

#[esp_hal::main]
fn main() -> ! {
    let p = esp_hal::init(esp_hal::Config::default());

    let bus = I2c::new(p.I2C0, Default::default()).unwrap().with_sda(p.GPIO4).with_scl(p.GPIO5);
    let timer = FnTicks::<_, 1_000>(|| Instant::now().duration_since_epoch().as_millis() as u32);
    let clock = RtcClock::new(Rtc::ds3231(bus), TickClock::new(timer, WhenInvalid::GoOn(LAYOUT)));

    let mut flash = FlashStorage::new(p.FLASH);
    let region = partition(&mut flash, "worker").expect("flash the table in partitions.csv");
    let mut worker = FlashWorker::new(flash, region).unwrap();
    // An image has the older format, in which a wrong time cannot be repaired.
    worker.upgrade().expect("program this device's image");
    let worker = Retained::new(worker, RtcRam);
    let mut ids: Generator<_, _> = Generator::new(Config::new(LAYOUT), clock, worker).unwrap();

    let stamped = ids.next_stamped().unwrap();
    info!("id={} timed={}", stamped.id.get(), stamped.truly_timed);

    let mut config = RtcSleepConfig::deep();
    // `KEPT` needs its power.
    config.set_rtc_fastmem_pd_en(false);
    let mut power = LowPower::new(p.LPWR);
    power.set_wakeup_deadline(Instant::now() + Duration::from_secs(60));
    power.sleep_deep(config)
}

fn partition(flash: &mut FlashStorage, label: &str) -> Option<Range<u32>> {
    let mut buffer = [0; PARTITION_TABLE_MAX_LEN];
    let table = read_partition_table(flash, &mut buffer).ok()?;
    let entry = table.iter().find(|entry| entry.label_as_str() == label)?;
    Some(entry.offset()..entry.offset() + entry.len())
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    error!("{}", Display2Format(info));
    loop {
        core::hint::spin_loop();
    }
}
