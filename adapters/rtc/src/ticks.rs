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

    /// Whether less than a millisecond has passed since the last lap. Most calls end here.
    #[inline(always)]
    pub fn is_within_ms(&mut self) -> bool {
        self.uncounted() < (T::HZ / 1000).max(1)
    }

    /// The whole milliseconds since the last that were returned; `None` if they are too many.
    pub fn lap_ms(&mut self) -> Option<u32> {
        let counts = self.uncounted();
        self.counted = self.counted.wrapping_add(counts);
        let (rounds, counts) = divide(counts, Self::COUNTS);
        let (ms, fraction) = divide(counts * Self::MS + self.fraction, Self::COUNTS);
        self.fraction = fraction;
        rounds.checked_mul(Self::MS)?.checked_add(ms)
    }

    #[inline(always)]
    fn uncounted(&mut self) -> u32 {
        self.ticks.count().wrapping_sub(self.counted) & Self::MASK
    }
}

/// The quotient and the remainder. On a chip that cannot divide, `/` would link 400 bytes.
#[inline(always)]
fn divide(value: u32, divisor: u32) -> (u32, u32) {
    if divisor.is_power_of_two() {
        (value / divisor, value % divisor)
    } else {
        long_division(value, divisor)
    }
}

/// Takes one round for each bit of the quotient, which is mostly 0 or 1.
fn long_division(mut value: u32, divisor: u32) -> (u32, u32) {
    let (mut quotient, mut bit, mut part) = (0, 1u32, divisor);
    while part <= value / 2 {
        (bit, part) = (bit << 1, part << 1);
    }
    while bit != 0 {
        if part <= value {
            (quotient, value) = (quotient | bit, value - part);
        }
        (bit, part) = (bit >> 1, part >> 1);
    }
    (quotient, value)
}

const fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn long_division_is_exact_at_the_edges() {
        for divisor in [3, 1_000, 73_728, 168_000, u32::MAX / 2, u32::MAX] {
            let multiples = (0..32).map(|shift| divisor.saturating_mul(1 << shift));
            for value in multiples.flat_map(|at| [0, at - 1, at, at.saturating_add(1)]) {
                let exact = (value / divisor, value % divisor);
                assert_eq!(super::long_division(value, divisor), exact);
            }
        }
    }
}
