//! The contract between a generator and whatever hands out worker ids.

use core::{fmt, str::FromStr};

use crate::{Layout, UnixMillis};

/// The right to stamp ids with one worker id, inside a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Grant {
    /// The worker id.
    pub worker: u32,
    /// The times it may stamp.
    pub window: Window,
    /// How far it is unique.
    pub scope: Scope,
    /// Tells this acquisition from every other of the same worker id.
    pub token: u64,
}

impl Grant {
    /// For sources to call once the window's end is durable.
    pub const fn new(worker: u32, window: Window, scope: Scope, token: u64) -> Self {
        Self { worker, window, scope, token }
    }

    /// The end to store on release: `used_until`, kept inside the window.
    pub fn end_after_release(&self, used_until: UnixMillis) -> UnixMillis {
        used_until.or_earlier(self.window.until).or_later(self.window.from)
    }
}

/// A stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Window {
    /// Its first millisecond.
    pub from: UnixMillis,
    /// The first millisecond after it.
    pub until: UnixMillis,
}

/// What a source with one worker id has stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct StoredWindow {
    /// The worker id.
    pub worker: u32,
    /// The end of its window.
    pub end: UnixMillis,
    /// How far it is unique.
    pub scope: Scope,
    /// The same after a restart, but not once provisioning or a repair has stored the same worker
    /// id and end again.
    pub revision: u64,
}

impl StoredWindow {
    /// For sources to call.
    pub const fn new(worker: u32, end: UnixMillis, scope: Scope, revision: u64) -> Self {
        Self { worker, end, scope, revision }
    }
}

/// A source's answer to [`WorkerIdSource::extend`](crate::WorkerIdSource::extend).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Extension {
    /// The grant, with its new window.
    Granted(Grant),
    /// The worker id is no longer the caller's, who must acquire anew.
    Lost,
}

/// What a generator asks of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct WindowRequest {
    /// The generator's layout.
    pub layout: Layout,
    /// Its clock's reading.
    pub now: UnixMillis,
    /// The start of the earliest tick that it may yet begin.
    pub next: UnixMillis,
    /// How far past the clock a window should reach.
    pub window_ms: u32,
    /// How far past the next tick a window should reach. It starts at one tick and doubles with
    /// each extension, so a crash loop gains little lead and a slow clock costs few writes.
    pub growth_ms: u32,
    /// The weakest scope that the generator accepts.
    pub required_scope: Scope,
}

impl WindowRequest {
    /// The request of a generator that has issued nothing yet and accepts any scope.
    pub fn new(layout: Layout, now: UnixMillis, window_ms: u32) -> Self {
        let next = layout.tick_start(layout.ticks_ended_by(now));
        let growth_ms = layout.spec().tick_ms;
        Self { layout, now, next, window_ms, growth_ms, required_scope: Scope::Host }
    }

    /// The window for a new holder, when the last one's ended at `stored_end`.
    ///
    /// ```
    /// # use tallymark_core::{Layout, UnixMillis, WindowRequest};
    /// let now = UnixMillis(1_800_000_000_000);
    /// let request = WindowRequest::new(Layout::IDWORKER, now, 2_000);
    /// assert_eq!(request.window_after(UnixMillis(0)).until, now.plus(2_000));
    /// // Behind the stored end, each restart gains one tick and no more.
    /// assert_eq!(request.window_after(now.plus(9_000)).until, now.plus(9_001));
    /// ```
    #[inline(always)]
    pub fn window_after(&self, stored_end: UnixMillis) -> Window {
        let from = self.layout.round_up(stored_end.or_later(self.next));
        Window { from, until: self.end_from(from) }
    }

    /// The new end for the present holder, whose window ends at `stored_end`.
    #[inline(always)]
    pub fn extended_end(&self, stored_end: UnixMillis) -> UnixMillis {
        stored_end.or_later(self.end_from(self.next))
    }

    /// Inlined with its callers, so that the rounding drops out for a fixed layout of 1 ms ticks.
    #[inline(always)]
    fn end_from(&self, next: UnixMillis) -> UnixMillis {
        let past_clock = self.now.plus(self.window_ms.into());
        self.layout.round_up(past_clock.or_later(next.plus(self.growth_ms.into())))
    }
}

/// How far a worker id is unique, from weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Scope {
    /// On this host: it was picked at random.
    Host,
    /// Among hosts whose IPv4 addresses differ in the worker id's bits.
    Subnet,
    /// Everywhere: one source assigned it for all hosts.
    Global,
}

impl Scope {
    /// `host`, `subnet` or `global`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Subnet => "subnet",
            Self::Global => "global",
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Not the name of a [`Scope`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("expected host, subnet or global")]
#[non_exhaustive]
pub struct ParseScopeError;

impl FromStr for Scope {
    type Err = ParseScopeError;

    fn from_str(text: &str) -> Result<Self, ParseScopeError> {
        [Self::Host, Self::Subnet, Self::Global]
            .into_iter()
            .find(|scope| scope.name().eq_ignore_ascii_case(text.trim()))
            .ok_or(ParseScopeError)
    }
}
