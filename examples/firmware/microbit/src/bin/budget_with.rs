//! The board's drivers, and a generator with an RTC clock and a flash worker id.

#![no_std]
#![no_main]

use core::{hint::black_box, mem::MaybeUninit};

use microbit::{
    Nvmc, RtcStandIn, WORKER_REGION,
    budget::{finish, use_drivers},
    timers::Uptime,
};
use tallymark::{
    Config, FixedConfig, Generator, Layout, UnixMillis,
    flash::FlashWorker,
    rtc::{Rtc, RtcClock, TickClock, WhenInvalid},
};

type Ids = Generator<RtcClock<Rtc<RtcStandIn>, Uptime>, FlashWorker<Nvmc>, 1, Defaults>;

struct Defaults;

impl FixedConfig for Defaults {
    const CONFIG: Config = Config::new(Layout::IDWORKER);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // A static, so that its size shows in the program's.
    static mut IDS: MaybeUninit<Ids> = MaybeUninit::uninit();
    finish(run(IDS).is_some())
}

fn run(place: &mut MaybeUninit<Ids>) -> Option<()> {
    let clock =
        RtcClock::new(Rtc::ds3231(RtcStandIn), TickClock::new(use_drivers(), WhenInvalid::Fail));
    let worker = FlashWorker::new(Nvmc, WORKER_REGION).ok()?;
    let ids = black_box(place.write(Generator::new(Defaults, clock, worker).ok()?));
    ids.source_mut().provision(black_box(312), black_box(UnixMillis(0))).ok()?;
    ids.prepare().ok()?;
    let mut last = 0;
    for _ in 0..1000 {
        last = Some(one_id(ids)).filter(|&id| id > last)?;
    }
    Some(())
}

/// `cargo xtask size` counts the instructions from here until the return.
#[inline(never)]
fn one_id(ids: &mut Ids) -> u64 {
    ids.next_id().map_or(0, u64::from)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    finish(false)
}
