use crate::{Layout, Scope};

/// A generator's settings.
///
/// ```
/// # use tallymark_core::{ClockPolicy, Config, ConfigError, Layout};
/// const CONFIG: Config = Config::new(Layout::IDWORKER)
///     .with_clock_policy(ClockPolicy::NeverLead { tolerance_ms: 5_000 })
///     .with_lanes(4);
/// assert_eq!(CONFIG.check(), Ok(()));
/// let wrong = Config::new(Layout::SONYFLAKE).with_lanes(4);
/// assert_eq!(wrong.check(), Err(ConfigError::SequenceNotLowest));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Config {
    /// The layout of the ids.
    pub layout: Layout,
    /// What to do when the clock is behind the last id.
    pub clock_policy: ClockPolicy,
    /// What to do when a tick has no ids left.
    pub tick_policy: TickPolicy,
    /// How far past the clock each window reaches: the time between writes to the source, and the
    /// most that one crash adds to the ids' lead over the clock.
    pub window_ms: u32,
    /// How many worker ids to hold. The ids per tick multiply by it.
    pub lanes: u16,
    /// Ticks start at sequence numbers below this in turn, so that `id % spread` is even at low
    /// rates. A power of two; it costs up to `spread - 1` ids a tick. 1 is off.
    pub spread: u16,
    /// The weakest scope to accept.
    pub required_scope: Scope,
}

/// What to do when the clock is behind the last id: after a step back, or a restart inside the
/// old window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ClockPolicy {
    /// Go on above the last id, at no more than the layout's normal rate.
    Lead,
    /// Never stamp ahead of the clock, whatever the [`TickPolicy`].
    NeverLead {
        /// Ask the caller to wait when the clock is at most this far behind; else refuse.
        tolerance_ms: u32,
    },
}

/// What to do when a tick has no ids left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum TickPolicy {
    /// Ask the caller to wait for the next tick.
    Wait,
    /// Use ticks that the clock has not reached.
    Borrow {
        /// How far ahead of the clock to go before waiting.
        max_lead_ms: u32,
    },
}

/// Settings that cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum ConfigError {
    #[error("the number of lanes must be from 1 to {max}")]
    Lanes { max: u16 },
    #[error("lanes and spread need a layout whose lowest field is the sequence")]
    SequenceNotLowest,
    #[error("the spread must be a power of two from 1 to {max}")]
    Spread { max: u16 },
    #[error("the window must last at least 1 ms")]
    EmptyWindow,
    #[error("the generator already has a keeper")]
    AlreadyKept,
}

impl Config {
    /// One lane, a window of two seconds, any scope, [`ClockPolicy::Lead`], [`TickPolicy::Wait`].
    pub const fn new(layout: Layout) -> Self {
        Self {
            layout,
            clock_policy: ClockPolicy::Lead,
            tick_policy: TickPolicy::Wait,
            window_ms: 2_000,
            lanes: 1,
            spread: 1,
            required_scope: Scope::Host,
        }
    }

    /// Sets [`clock_policy`](Self::clock_policy).
    #[must_use]
    pub const fn with_clock_policy(self, clock_policy: ClockPolicy) -> Self {
        Self { clock_policy, ..self }
    }

    /// Sets [`tick_policy`](Self::tick_policy).
    #[must_use]
    pub const fn with_tick_policy(self, tick_policy: TickPolicy) -> Self {
        Self { tick_policy, ..self }
    }

    /// Sets [`window_ms`](Self::window_ms).
    #[must_use]
    pub const fn with_window_ms(self, window_ms: u32) -> Self {
        Self { window_ms, ..self }
    }

    /// Sets [`lanes`](Self::lanes).
    #[must_use]
    pub const fn with_lanes(self, lanes: u16) -> Self {
        Self { lanes, ..self }
    }

    /// Sets [`spread`](Self::spread).
    #[must_use]
    pub const fn with_spread(self, spread: u16) -> Self {
        Self { spread, ..self }
    }

    /// Sets [`required_scope`](Self::required_scope).
    #[must_use]
    pub const fn with_required_scope(self, required_scope: Scope) -> Self {
        Self { required_scope, ..self }
    }

    /// Checks the settings against each other and the layout.
    pub const fn check(&self) -> Result<(), ConfigError> {
        self.check_with_room(u16::MAX as usize)
    }

    /// How far ahead of the clock the [`TickPolicy`] may go.
    pub const fn borrow_ms(&self) -> u32 {
        match self.tick_policy {
            TickPolicy::Wait => 0,
            TickPolicy::Borrow { max_lead_ms } => max_lead_ms,
        }
    }

    pub(super) const fn check_with_room(&self, lane_room: usize) -> Result<(), ConfigError> {
        let max = min(min(self.layout.max_worker() as u64 + 1, lane_room as u64), u16::MAX as u64);
        if self.lanes == 0 || self.lanes as u64 > max {
            return Err(ConfigError::Lanes { max: max as u16 });
        }
        if (self.lanes > 1 || self.spread > 1) && !self.layout.sequence_is_lowest() {
            return Err(ConfigError::SequenceNotLowest);
        }
        let max = min(self.layout.max_sequence() as u64 / 2 + 1, 1 << 15) as u16;
        if !self.spread.is_power_of_two() || self.spread > max {
            return Err(ConfigError::Spread { max });
        }
        if self.window_ms == 0 {
            return Err(ConfigError::EmptyWindow);
        }
        Ok(())
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new(Layout::default())
    }
}

const fn min(a: u64, b: u64) -> u64 {
    if a < b { a } else { b }
}
