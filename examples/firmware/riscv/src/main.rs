//! Both generators, text and stock on a RISC-V core that has no atomic instructions. The clock is
//! the machine's own RTC, read by a closure.

#![no_std]
#![no_main]

use core::convert::Infallible;

use defmt::{info, unwrap};
// Its critical section stands in for atomics.
use riscv as _;
use support::RamFlash;
use tallymark::{
    Config, CounterStore, Generator, Keeper, MemoryStore, SharedGenerator, UnixMillis,
    flash::FlashWorker, rtc::FnClock,
};

/// A Goldfish RTC: nanoseconds since 1970, in two words.
const RTC: *const u32 = 0x0010_1000 as _;

fn read_rtc() -> Result<UnixMillis, Infallible> {
    // SAFETY: these are the RTC's registers. Reading the low word latches the high one.
    let (low, high) = unsafe { (RTC.read_volatile(), RTC.add(1).read_volatile()) };
    Ok(UnixMillis((u64::from(high) << 32 | u64::from(low)) / 1_000_000))
}

#[riscv_rt::entry]
fn main() -> ! {
    let mut worker = unwrap!(FlashWorker::new(RamFlash::blank(), 0..RamFlash::LEN));
    unwrap!(worker.provision(44, UnixMillis(0)));

    let mut own: Generator<_, _> =
        unwrap!(Generator::new(Config::default(), FnClock(read_rtc), worker));
    for _ in 0..500 {
        let id = unwrap!(own.next_id());
        info!("id={} base32={}", id.get(), id.to_base32());
    }

    // Without a release, as after a power cut: these ids start after the whole window.
    let (clock, worker) = own.into_parts();
    let shared: SharedGenerator = unwrap!(SharedGenerator::new(Config::default()));
    let mut keeper = unwrap!(Keeper::new(&shared, worker));
    let mut store = MemoryStore::<1, 8>::new();
    unwrap!(store.init("seats", 500, false));
    while unwrap!(store.reserve("seats", 1)) == 1 {
        unwrap!(keeper.prepare(clock));
        info!("id={}", unwrap!(shared.next_id(clock)).get());
    }
    support::finish()
}
