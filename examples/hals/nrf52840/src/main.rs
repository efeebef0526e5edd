//! A till on the nRF52840-DK. Each line on its serial port is an order number, or `setup`.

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
    flash::{FlashStore, FlashWorker},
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
    let mut worker = FlashWorker::new(whole(), 0xF_7000..0xF_A000).unwrap();
    // An image has the older format, in which a wrong time cannot be repaired.
    worker.upgrade().expect("program this device's image");
    let mut till = Till::new(whole(), 0xF_A000..0x10_0000).unwrap();

    // The bus's DMA cannot read flash, so the driver copies constants into this buffer.
    let mut buffer = [0; 16];
    let bus = twim::Twim::new(p.TWISPI0, Irqs, p.P0_26, p.P0_27, Default::default(), &mut buffer);
    let timer = FnTicks::<_, 1_000>(|| Instant::now().as_millis() as u32);
    let clock = RtcClock::new(Rtc::ds3231(bus), TickClock::new(timer, WhenInvalid::GoOn(LAYOUT)));
    let mut ids: Generator<_, _> = Generator::new(Config::new(LAYOUT), clock, worker).unwrap();

    let mut serial = uarte::UarteRx::new(p.UARTE0, Irqs, p.P0_08, Default::default());
    loop {
        let mut line = [0; 17];
        let Some(order) = read_line(&mut serial, &mut line).await else { continue };
        if order == "setup" {
            // Never at boot: an erased chip would then number its receipts from 1 again.
            let outcome = (till.provision(), till.init("coffee", 500, false));
            info!("{}", Debug2Format(&outcome));
            continue;
        }

        // An order that is sent again gets its first receipt, even after a power cut.
        let mut replies = [Reply::new(Outcome::Done, false); 3];
        match till.transaction(Transaction::new(&SALE).with_key(order), &mut replies) {
            Ok(()) if replies[2].changed => {
                let (receipt, id) = (replies[2].counter().unwrap(), ids.next_id().unwrap());
                info!("sold order={} receipt={} id={}", order, receipt, id.get());
            }
            Ok(()) => info!("already sold: receipt={}", replies[2].counter().unwrap()),
            Err(error) => warn!("order={} {}", order, Debug2Format(&error)),
        }
    }
}

/// `None` for a line that is empty or garbled. One that fills `line` is too long for a key.
async fn read_line<'a>(serial: &mut uarte::UarteRx<'_>, line: &'a mut [u8]) -> Option<&'a str> {
    let (mut byte, mut len, mut is_sound) = ([0], 0, true);
    loop {
        match (serial.read(&mut byte).await, byte) {
            (Err(_), _) => is_sound = false,
            (_, [b'\r' | b'\n']) => break,
            _ if len < line.len() => (line[len], len) = (byte[0], len + 1),
            _ => {}
        }
    }
    str::from_utf8(&line[..len]).ok().filter(|_| is_sound && len > 0)
}
