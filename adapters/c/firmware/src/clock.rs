//! The caller's clock, and the library's own clocks behind the same struct.

use core::{ffi::c_void, ptr::fn_addr_eq};

use tallymark::{Clock, LimitedClock, TimeLimits, UnixMillis};

use crate::{
    arguments::{output, room},
    status::{Failed, Outcome, done, invalid, status, tallymark_fw_status},
};

/// The bytes that a tick clock or a limited clock needs.
pub const TALLYMARK_FW_CLOCK_SIZE: usize = 128;

/// Tells the time. It may be wrong or step back: ids stay unique.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tallymark_fw_clock {
    pub context: *mut c_void,
    /// Gives Unix milliseconds, and returns true, or false if it has no time.
    pub now: Option<unsafe extern "C" fn(context: *mut c_void, unix_ms: *mut u64) -> bool>,
}

/// Which times are plausible: those up to a gap past the known time, or past the stored window if that is later.
/// While neither is after 2025, any time before 2090 is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tallymark_fw_time_limits {
    /// A time that is known to have come, such as when the firmware was built; or 0.
    pub known_time_ms: u64,
    /// The longest that the device can go without an id, time on a shelf included. 0 is 19 years.
    pub max_gap_days: u16,
}

impl From<tallymark_fw_time_limits> for TimeLimits {
    fn from(given: tallymark_fw_time_limits) -> Self {
        let limits = Self::DEFAULT.with_known_time(UnixMillis(given.known_time_ms));
        if given.max_gap_days == 0 { limits } else { limits.with_max_gap_days(given.max_gap_days) }
    }
}

/// Makes `limited`, which reads `clock` and has these limits in place of the default ones. `memory` must last as
/// long as it is used. To change the limits, call this again with the same memory and the same `clock`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_limited_clock_init(
    memory: *mut c_void,
    size: usize,
    clock: *const tallymark_fw_clock,
    limits: *const tallymark_fw_time_limits,
    limited: *mut tallymark_fw_clock,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (clock, limits) = (tallymark_fw_clock::checked(clock)?, limits.as_ref());
        // It could be this very clock, which would then read itself. A tick clock has limits already.
        let limits = *limits.filter(|_| !clock.is_built_in()).ok_or(invalid(()))?;
        BuiltIn::place(LimitedClock { clock, limits: limits.into() }, memory, size, limited)
            .map(drop)
    })
}

/// One of the library's clocks, in the caller's memory. C's struct has no room for its other methods, so they
/// are reached through the context; a firmware that makes no such clock then links none of them.
#[repr(C)]
pub(crate) struct BuiltIn<C> {
    reach: Reach,
    pub clock: C,
}

type Reach = unsafe fn(context: *mut c_void) -> *mut dyn Clock<Error = Failed>;

impl<C: Clock<Error = Failed> + 'static> BuiltIn<C> {
    /// Puts `clock` in `memory`, and gives C its struct for it.
    pub(crate) unsafe fn place(
        clock: C,
        memory: *mut c_void,
        size: usize,
        given: *mut tallymark_fw_clock,
    ) -> Outcome<*mut Self> {
        const { assert!(size_of::<Self>() + 7 <= TALLYMARK_FW_CLOCK_SIZE) };
        // SAFETY: the header's contract.
        let (given, room) = unsafe { (output(given)?, room(memory, size)?) };
        let placed: *mut Self = room.write(Self { reach: Self::reach, clock });
        given.write(tallymark_fw_clock { context: placed.cast(), now: Some(read_built_in) });
        Ok(placed)
    }

    unsafe fn reach(context: *mut c_void) -> *mut dyn Clock<Error = Failed> {
        // SAFETY: `place` stored this function in a `Self` at that address.
        unsafe { &raw mut (*context.cast::<Self>()).clock }
    }
}

unsafe fn built_in<'a>(context: *mut c_void) -> &'a mut dyn Clock<Error = Failed> {
    // SAFETY: every `BuiltIn` starts with its `Reach`.
    unsafe { &mut *(*context.cast::<Reach>())(context) }
}

/// Its address marks a clock as built in, so there must be one copy.
#[inline(never)]
unsafe extern "C" fn read_built_in(context: *mut c_void, unix_ms: *mut u64) -> bool {
    // SAFETY: only `place` pairs this function with a context.
    unsafe { built_in(context).now().map(|now| unix_ms.write(now.0)).is_ok() }
}

impl tallymark_fw_clock {
    pub(crate) unsafe fn checked(clock: *const Self) -> Outcome<Self> {
        // SAFETY: the header's contract.
        unsafe { clock.as_ref() }.filter(|clock| clock.now.is_some()).copied().ok_or(invalid(()))
    }

    fn is_built_in(&self) -> bool {
        let built_in: unsafe extern "C" fn(_, _) -> _ = read_built_in;
        self.now.is_some_and(|now| fn_addr_eq(now, built_in))
    }

    fn built_in<'a>(self) -> Option<&'a mut dyn Clock<Error = Failed>> {
        // SAFETY: as in `read_built_in`; and by the header's contract no other call on it is under way.
        self.is_built_in().then(|| unsafe { built_in(self.context) })
    }
}

impl Clock for tallymark_fw_clock {
    type Error = Failed;

    fn now(&mut self) -> Result<UnixMillis, Failed> {
        let mut unix_ms = 0;
        // SAFETY: the header's contract.
        done(self.now.is_some_and(|now| unsafe { now(self.context, &mut unix_ms) }))?;
        Ok(UnixMillis(unix_ms))
    }

    fn is_true_time(&self) -> bool {
        self.built_in().is_none_or(|clock| clock.is_true_time())
    }

    fn confirms_jumps(&self) -> bool {
        self.built_in().is_some_and(|clock| clock.confirms_jumps())
    }

    fn accepts(&mut self, now: UnixMillis, stored_end: UnixMillis) -> bool {
        match self.built_in() {
            Some(clock) => clock.accepts(now, stored_end),
            None => TimeLimits::DEFAULT.with_known_time(stored_end).allows(now),
        }
    }
}
