//! The board's drivers, and a till: holds, keyed sales with receipt numbers, and asking by key.
//! With the feature `lending`, its coffee is lent by a server.

#![no_std]
#![no_main]

use core::{hint::black_box, mem::MaybeUninit};

use microbit::{
    Nvmc, TILL_REGION,
    budget::{finish, use_drivers},
    stack,
};
use tallymark::{
    CounterStore, Day, HoldOp, HoldStore, Outcome, Reply, Request, Transaction, flash::FlashStore,
};

#[cfg(not(feature = "lending"))]
type Till = FlashStore<Nvmc, 8, 16, 4, 8, 3>;
/// Each has room for a counter and seven stocks.
#[cfg(feature = "lending")]
type Till = FlashStore<Nvmc, 3, 16, 4, 8, 3, 7>;

#[cortex_m_rt::entry]
fn main() -> ! {
    // A static, so that its size shows in the program's.
    static mut TILL: MaybeUninit<Till> = MaybeUninit::uninit();
    use_drivers();
    let sold = run(TILL);
    stack::print_deepest();
    finish(sold.is_some())
}

fn run(place: &mut MaybeUninit<Till>) -> Option<()> {
    set_up(open(place)?)?;
    #[cfg(feature = "lending")]
    lending::set_up(open(place)?)?;
    // Enough to fill the region twice. It is opened anew for each, as after a reset.
    for order in b'A'..b'z' {
        let key = [order];
        // SAFETY: it is ASCII. Checking would link code that a till does not need.
        let key = unsafe { str::from_utf8_unchecked(&key) };
        let till = open(place)?;
        #[cfg(feature = "lending")]
        lending::sync(till)?;
        hold(till, key)?;
        pay(till, key)?;
        was_paid(till, key)?.then_some(())?;
    }
    Some(())
}

#[inline(never)]
fn open(place: &mut MaybeUninit<Till>) -> Option<&mut Till> {
    Some(black_box(place.write(Till::new(Nvmc, TILL_REGION).ok()?)))
}

#[inline(never)]
fn set_up(till: &mut Till) -> Option<()> {
    till.provision().ok()?;
    let units = if cfg!(feature = "lending") { 0 } else { 1000 };
    till.init(black_box("coffee"), black_box(units), black_box(false)).ok().map(drop)
}

#[cfg(feature = "lending")]
mod lending {
    use tallymark::lending::Credential;

    use super::{Till, black_box};

    /// Lends 1,000 coffees to the device and the incarnation below.
    const ANSWER: &[u8] =
        b"\x41\x01\x07\xef\xcd\xab\x89\x67\x45\x23\x01\x01\x06\x63\x6f\x66\x66\x65\x65\
        \xe8\x07\x00\x00\xe8\x07\xc2\x88\x2d\x94\x37\xcd\x80\xe8\xf4\x65\xe2\xc7\x8d\
        \x48\xf9\x2d";

    #[inline(never)]
    pub fn set_up(till: &mut Till) -> Option<()> {
        till.set_credential(black_box(&Credential::new(7, [42; 32]))).ok()?;
        till.set_up_lending(black_box(0x0123_4567_89AB_CDEF)).ok().map(drop)
    }

    #[inline(never)]
    pub fn sync(till: &mut Till) -> Option<()> {
        let credential = till.credential().ok()??;
        black_box(till.report(&credential, black_box(&mut [0; Till::MAX_MESSAGE_LEN])).ok()?);
        let skipped = |stock: &str, why| _ = black_box((stock, why));
        black_box(till.accept(&credential, black_box(ANSWER), skipped)).ok().map(drop)
    }
}

/// The optimiser cannot see the operations, so the code for every one stays in.
#[inline(never)]
fn hold(till: &mut Till, key: &str) -> Option<()> {
    static BASKET: [HoldOp; 2] = [
        HoldOp::Create { items: &[("coffee", 1)], ttl: None },
        HoldOp::Change { items: &[("coffee", 2)], revision: None },
    ];
    black_box(&BASKET)
        .iter()
        .try_for_each(|&op| till.apply_request(Request::hold(key, op)).ok().map(drop))
}

#[inline(never)]
fn pay(till: &mut Till, key: &str) -> Option<()> {
    let sale = [Request::hold(key, HoldOp::Complete), Request::number("R-{N:6}", Day::Today)];
    let mut replies = [Reply::new(Outcome::Done, false); 2];
    till.transaction(black_box(Transaction::new(&sale).with_key(key)), &mut replies).ok()
}

#[inline(never)]
fn was_paid(till: &mut Till, key: &str) -> Option<bool> {
    till.outcomes(key, |outcome| _ = black_box(outcome)).ok()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    finish(false)
}
