use core::{
    ffi::{c_char, c_void},
    ptr::null_mut,
};

use tallymark::{
    Clock, UnixMillis,
    rtc::{Adjust, TickClock, Ticks, WhenInvalid},
};

use crate::{
    arguments::{handle, output},
    build_settings::{TICK_BITS, TICK_HZ},
    clock::{BuiltIn, tallymark_fw_clock, tallymark_fw_time_limits},
    layout::layout,
    status::{
        Failed, Outcome, invalid, status,
        tallymark_fw_status::{self, TALLYMARK_FW_CLOCK},
    },
};

/// Counts milliseconds by a timer from the last time that it was told. It never goes backwards: when it finds
/// itself ahead, it runs at half speed until that is made up.
pub struct tallymark_fw_tick_clock;

/// How a tick clock behaves. Only `ticks` is needed, and the rest may be 0 or NULL.
#[repr(C)]
pub struct tallymark_fw_tick_settings {
    pub context: *mut c_void,
    /// Reads a timer that counts up at TALLYMARK_TICK_HZ and wraps at TALLYMARK_TICK_BITS: by default,
    /// milliseconds in 32 bits. Use the clock at least once per wrap.
    pub ticks: Option<unsafe extern "C" fn(context: *mut c_void) -> u32>,
    /// The time between resyncs; 0 is about a minute. If the clock goes unused for longer than both this and
    /// its holdover, the time is invalid until the next resync.
    pub period_ms: u32,
    /// The time stays valid for this long after each good reading, whatever resyncs fail, and no longer.
    /// Meanwhile, a reading that is minutes off is believed once a second one agrees. With 0, it is valid until
    /// a resync fails.
    pub holdover_ms: u32,
    /// A reading that is too late for these, or over a day before their known time, counts as a failed resync.
    pub limits: tallymark_fw_time_limits,
    /// Whether ids go on while the time is invalid, flagged as not truly timed. Otherwise they fail.
    pub go_on: bool,
    /// For `go_on`: the generator's layout.
    pub layout: *const c_char,
}

/// Makes a tick clock in `memory`, which must last as long as it is used, and the `clock` that reads it, for a
/// generator. Its first resync is due at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_tick_clock_init(
    memory: *mut c_void,
    size: usize,
    settings: *const tallymark_fw_tick_settings,
    tick_clock: *mut *mut tallymark_fw_tick_clock,
    clock: *mut tallymark_fw_clock,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let place = output(tick_clock)?.write(null_mut());
        let settings = settings.as_ref().ok_or(invalid(()))?;
        let timer = Timer { context: settings.context, read: settings.ticks.ok_or(invalid(()))? };
        let when_invalid = match settings.go_on {
            true => WhenInvalid::GoOn(layout(settings.layout)?),
            false => WhenInvalid::Fail,
        };
        let mut made = TickClock::new(timer, when_invalid)
            .with_holdover_ms(settings.holdover_ms)
            .with_limits(settings.limits.into());
        if settings.period_ms > 0 {
            made = made.with_period_ms(settings.period_ms);
        }
        *place = BuiltIn::place(Counting(made), memory, size, clock)?.cast();
        Ok(())
    })
}

/// Whether it is time to read the RTC, or to ask SNTP. Also resync after a sleep that stops the timer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_tick_clock_is_resync_due(
    tick_clock: *mut tallymark_fw_tick_clock,
) -> bool {
    // SAFETY: the header's contract.
    unsafe { inner(tick_clock) }.is_ok_and(|it| it.is_resync_due())
}

/// Resyncs with a fresh reading, which may be rounded down to the second, or with NULL if that failed. It gives
/// TALLYMARK_FW_CLOCK unless the reading was believed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_tick_clock_adjust(
    tick_clock: *mut tallymark_fw_tick_clock,
    unix_ms: *const u64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let is_believed = inner(tick_clock)?.offer(unix_ms.as_ref().copied().map(UnixMillis));
        if is_believed { Ok(()) } else { Err(TALLYMARK_FW_CLOCK) }
    })
}

/// Makes a time that you are sure of the known time, so that readings near it are believed however far ahead
/// they are. A resync is then due.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_tick_clock_trust(
    tick_clock: *mut tallymark_fw_tick_clock,
    unix_ms: u64,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe { inner(tick_clock) }.map(|it| it.trust(UnixMillis(unix_ms))))
}

/// Makes a resync due, and lets it set the clock back at once. Call it after correcting an RTC that was far ahead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_tick_clock_start_over(
    tick_clock: *mut tallymark_fw_tick_clock,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe { inner(tick_clock) }.map(|it| it.start_over()))
}

unsafe fn inner<'a>(given: *mut tallymark_fw_tick_clock) -> Outcome<&'a mut TickClock<Timer>> {
    // SAFETY: the header's contract; the handle is the pointer that `BuiltIn::place` gave.
    Ok(&mut unsafe { handle(given.cast::<BuiltIn<Counting>>()) }?.clock.0)
}

struct Timer {
    context: *mut c_void,
    read: unsafe extern "C" fn(*mut c_void) -> u32,
}

impl Ticks for Timer {
    const HZ: u32 = TICK_HZ as u32;
    const BITS: u32 = TICK_BITS as u32;

    fn count(&mut self) -> u32 {
        // SAFETY: the header's contract.
        unsafe { (self.read)(self.context) }
    }
}

/// A tick clock with the error that all of C's clocks have.
struct Counting(TickClock<Timer>);

impl Clock for Counting {
    type Error = Failed;

    fn now(&mut self) -> Result<UnixMillis, Failed> {
        self.0.now().map_err(|_| Failed)
    }

    fn is_true_time(&self) -> bool {
        self.0.is_true_time()
    }

    fn confirms_jumps(&self) -> bool {
        self.0.confirms_jumps()
    }

    fn accepts(&mut self, now: UnixMillis, stored_end: UnixMillis) -> bool {
        self.0.accepts(now, stored_end)
    }
}
