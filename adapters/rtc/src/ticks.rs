/// A counter that goes up at a steady rate and wraps around: a timer, a cycle counter, an uptime.
///
/// A clock built on it must be read at least once per wrap. It cannot notice a wrap that it
/// missed, and lags by it until the next resync.
pub trait Ticks {
    /// Counts per second.
    const HZ: u32;
    /// Its width: it wraps from `2^BITS - 1` to 0. Higher bits of the count are ignored.
    const BITS: u32 = 32;

    /// The present count.
    fn count(&mut self) -> u32;
}

/// [`Ticks`] from a closure. For a timer that counts down, give `!value`.
#[derive(Clone, Copy, Debug)]
pub struct FnTicks<F, const HZ: u32, const BITS: u32 = 32>(pub F);

impl<F: FnMut() -> u32, const HZ: u32, const BITS: u32> Ticks for FnTicks<F, HZ, BITS> {
    const HZ: u32 = HZ;
    const BITS: u32 = BITS;

    #[inline]
    fn count(&mut self) -> u32 {
        (self.0)()
    }
}

/// Turns counts into milliseconds, losing nothing to rounding.
#[derive(Debug)]
pub(crate) struct Stopwatch<T> {
    ticks: T,
    counted: u32,
    /// The part of a millisecond left over, in units of `1 / COUNTS`.
    fraction: u32,
}

impl<T: Ticks> Stopwatch<T> {
    /// `COUNTS` counts take exactly `MS` milliseconds.
    const COUNTS: u32 = T::HZ / gcd(T::HZ, 1000);
    const MS: u32 = 1000 / gcd(T::HZ, 1000);
    const MASK: u32 = {
        assert!(T::HZ > 0 && T::BITS >= 1 && T::BITS <= 32, "Ticks needs HZ > 0 and 1 to 32 BITS");
        assert!(Self::COUNTS.checked_mul(Self::MS + 1).is_some(), "prescale this odd, fast rate");
        let mask = u32::MAX >> (32 - T::BITS);
        assert!(mask > T::HZ / 500, "the counter wraps within two milliseconds");
        mask
    };

    pub const fn new(ticks: T) -> Self {
        Self { ticks, counted: 0, fraction: 0 }
    }

    /// The whole milliseconds since the last that were returned.
    #[inline]
    pub fn lap_ms(&mut self) -> Option<u64> {
        let counts = self.ticks.count().wrapping_sub(self.counted) & Self::MASK;
        // Most calls end here, without a division.
        (counts >= (T::HZ / 1000).max(1)).then(|| self.take(counts))
    }

    fn take(&mut self, counts: u32) -> u64 {
        self.counted = self.counted.wrapping_add(counts);
        let rest = counts % Self::COUNTS * Self::MS + self.fraction;
        self.fraction = rest % Self::COUNTS;
        u64::from(counts / Self::COUNTS) * u64::from(Self::MS) + u64::from(rest / Self::COUNTS)
    }
}

const fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}
