//! A till on the nRF52840-DK. Each order number that comes over the serial port is sold once.

#![no_std]
#![no_main]

use core::{cell::RefCell, str};

use defmt::{Debug2Format, info, warn};
use embassy_embedded_hal::flash::partition::BlockingPartition;
use embassy_nrf::{bind_interrupts, nvmc::Nvmc, peripherals, twim, uarte};
use embassy_sync::blocking_mutex::NoopMutex;
use embassy_time::Instant;
use tallymark::{
    Config, CounterOp, CounterStore, Generator, Layout, Outcome, Reply, Request, StockOp,
    Transaction,
    flash::{FlashError, FlashStore, FlashWorker},
    rtc::{FnTicks, Rtc, RtcClock, TickClock, WhenInvalid},
};
use {defmt_rtt as _, panic_probe as _};

const LAYOUT: Layout = Layout::IDWORKER;
/// 8 counters and stocks, names of 16 bytes, 4 holds, the last 8 keys, and 3 operations a sale.
type Till<F> = FlashStore<F, 8, 16, 4, 8, 3>;

const SALE: [Request; 3] = [
    Request::stock("coffee", StockOp::Reserve(1)),
    Request::stock("coffee", StockOp::Complete(1)),
    Request::counter("receipt", CounterOp::NEXT),
];

bind_interrupts!(struct Irqs {
    TWISPI0 => twim::InterruptHandler<peripherals::TWISPI0>;
    UARTE0 => uarte::InterruptHandler<peripherals::UARTE0>;
});

#[embassy_executor::main]
async fn main(_spawner: embassy_executor::Spawner) {
    let p = embassy_nrf::init(Default::default());

    // The two regions of memory.x share one driver.
    let flash = NoopMutex::new(RefCell::new(Nvmc::new(p.NVMC)));
    let whole = || BlockingPartition::new(&flash, 0, 0x10_0000);
    let worker = FlashWorker::new(whole(), 0xF_A000..0xF_C000).unwrap();
    let mut till = Till::new(whole(), 0xF_C000..0x10_0000).unwrap();

    // The bus's DMA cannot read flash, so the driver copies constants into this buffer.
    let mut buffer = [0; 16];
    let bus = twim::Twim::new(p.TWISPI0, Irqs, p.P0_26, p.P0_27, Default::default(), &mut buffer);
    let timer = FnTicks::<_, 1_000>(|| Instant::now().as_millis() as u32);
    let clock = RtcClock::new(Rtc::ds3231(bus), TickClock::new(timer, WhenInvalid::GoOn(LAYOUT)));
    let mut ids: Generator<_, _> = Generator::new(Config::new(LAYOUT), clock, worker).unwrap();

    // A chip that was erased stops here, rather than number its receipts from 1 again.
    ids.prepare().expect("program this device's image");
    match till.provision() {
        Err(FlashError::AlreadyProvisioned) => {}
        provisioned => provisioned.unwrap(),
    }
    if till.stock("coffee").unwrap().is_none() {
        till.init("coffee", 500, false).unwrap();
    }

    let mut serial = uarte::UarteRx::new(p.UARTE0, Irqs, p.P0_08, Default::default());
    loop {
        let mut order = [0; 4];
        let Ok(()) = serial.read(&mut order).await else { continue };
        let Ok(order) = str::from_utf8(&order) else { continue };

        // An order that is sent again gets its first receipt, even after a power cut.
        let mut replies = [Reply::new(Outcome::Done, false); 3];
        match till.transaction(Transaction::new(&SALE).with_key(order), &mut replies) {
            Ok(()) => {
                let (receipt, id) = (replies[2].counter().unwrap(), ids.next_id().unwrap());
                info!("id={} order={} receipt={}", id.get(), order, receipt);
            }
            Err(error) => warn!("order={} {}", order, Debug2Format(&error)),
        }
    }
}
