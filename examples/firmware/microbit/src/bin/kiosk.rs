//! A till that sells tickets which a server lends to it, through resets at odd moments. The host
//! sends it orders, and carries its reports and their answers when it pleases.

#![no_std]
#![no_main]

use core::{
    mem::MaybeUninit,
    sync::atomic::{AtomicU32, Ordering::SeqCst},
};

use cortex_m::peripheral::SCB;
use cortex_m_rt::{entry, exception};
use defmt::{unwrap, warn};
use microbit::{
    Nvmc, TILL_REGION,
    host::{self, FRAME_LEN, Hex},
    rng, timers,
};
use tallymark::{
    CounterOp, CounterStore, Outcome, Refusal, Reply, Request, StockOp, StoreError, Transaction,
    flash::FlashStore,
    lending::{Credential, SyncError},
};

/// The three names are for the receipts, the incarnation and the credential. Four stocks can be lent.
type Till = FlashStore<Nvmc, 3, 16, 4, 8, 3, 4>;

const SALE: [Request; 3] = [
    Request::stock("tickets", StockOp::Reserve(1)),
    Request::stock("tickets", StockOp::Complete(1)),
    Request::counter("receipt", CounterOp::NEXT),
];

// QEMU starts with RAM cleared, and a reset leaves this section as it was.
#[unsafe(link_section = ".uninit.BOOTS")]
static BOOTS: AtomicU32 = AtomicU32::new(0);

#[entry]
fn main() -> ! {
    static mut TILL: MaybeUninit<Till> = MaybeUninit::uninit();
    let boots = BOOTS.load(SeqCst);
    BOOTS.store(boots + 1, SeqCst);
    if boots == 0 {
        unwrap!(host::program(TILL_REGION));
    }

    let till = open(TILL);
    unwrap!(till.upgrade());
    let credential = unwrap!(unwrap!(till.credential()), "program this device's image");
    // Only the first boot's number is kept.
    unwrap!(till.set_up_lending(rng::random()));

    // Some boots are long enough to erase a bank.
    let longest = if boots.is_multiple_of(3) { 120_000 } else { 20_000 };
    timers::interrupt_after(500 + boots * 104_729 % longest);
    let (mut said, mut receipt) = ("boot", 0);
    loop {
        let sold = unwrap!(till.stock("tickets")).unwrap_or_default().completed();
        let frame = &mut [0; FRAME_LEN];
        (said, receipt) =
            match unwrap!(host::ask(format_args!("{said} receipt={receipt} sold={sold}"), frame)) {
                b"end" => support::finish(),
                b"sync" => (if sync(till, &credential) { "synced" } else { "refused" }, 0),
                order => ("served", serve(till, unwrap!(str::from_utf8(order).ok()))),
            };
    }
}

#[inline(never)]
fn open(place: &mut MaybeUninit<Till>) -> &mut Till {
    place.write(unwrap!(Till::new(Nvmc, TILL_REGION)))
}

/// Gives the receipt's number, or 0 if the till has no ticket. It is safe to repeat.
fn serve(till: &mut Till, order: &str) -> i64 {
    let mut replies = [Reply::new(Outcome::Done, false); 3];
    let sale = till.transaction(Transaction::new(&SALE).with_key(order), &mut replies);
    match sale.map_err(|error| error.cause) {
        Err(StoreError::Refused(Refusal::NoStock | Refusal::TooFewAvailable { .. })) => 0,
        sold => unwrap!(sold.and_then(|()| Ok(replies[2].counter()?))),
    }
}

/// Reports, and takes in the answer. False if none came, or one that is not sound.
fn sync(till: &mut Till, credential: &Credential) -> bool {
    let (buffer, frame) = (&mut [0; Till::MAX_MESSAGE_LEN], &mut [0; FRAME_LEN]);
    let report = unwrap!(till.report(credential, buffer));
    // Stands for a radio, or any other transport.
    let answer = unwrap!(host::ask(format_args!("report={}", Hex(report)), frame));
    match till.accept(credential, answer, |stock, why| warn!("{}: {}", stock, why)) {
        Err(SyncError::Message(_)) => false,
        accepted => unwrap!(accepted).skipped == 0,
    }
}

#[exception]
unsafe fn DefaultHandler(_interrupt: i16) {
    SCB::sys_reset()
}
