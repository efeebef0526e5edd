//! The board's drivers, and a till: holds, keyed sales with receipt numbers, and asking by key.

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

type Till = FlashStore<Nvmc, 8, 16, 4, 8, 3>;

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
    // Enough to fill the region twice. It is opened anew for each, as after a reset.
    for order in b'A'..b'z' {
        let key = [order];
        // SAFETY: it is ASCII. Checking would link code that a till does not need.
        let key = unsafe { str::from_utf8_unchecked(&key) };
        let till = open(place)?;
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
    till.init(black_box("coffee"), black_box(1000), black_box(false)).ok().map(drop)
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
