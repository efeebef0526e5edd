use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

use tallymark_core::{Layout, UnixMillis, UtcOffset, Window};

use crate::{Error, Warning};

/// Leases out worker ids, each with a window of time in which its holder may stamp ids.
///
/// The windows of one worker id must never overlap, and each is stored before it is returned. Every
/// call must be safe to repeat. `retry_for` replaces the provider's usual time for trying again.
pub trait LeaseProvider: Debug + Send {
    /// Its URL or path, for errors. It must contain no password.
    fn location(&self) -> String;

    /// The layout of the ids that its worker ids are for.
    fn layout(&mut self) -> Result<Layout, Error>;

    /// Records the UTC offset of the first Sids, and refuses any other: two offsets could give equal Sids.
    fn admit_sid_offset(&mut self, offset: UtcOffset) -> Result<(), Error>;

    /// Leases a free worker id, or renews the one that the request's token already has.
    fn acquire(&mut self, request: &LeaseRequest) -> Result<LeaseGrant, Error>;

    /// Gives the new end of each lease's window, or `None` for a lease that is lost.
    fn renew(
        &mut self,
        held: &[HeldLease],
        retry_for: Option<Duration>,
    ) -> Result<Vec<Option<UnixMillis>>, Error>;

    /// Ends a lease whose ids all come before `used_until`.
    fn release(
        &mut self,
        held: HeldLease,
        used_until: UnixMillis,
        retry_for: Option<Duration>,
    ) -> Result<(), Error>;

    /// What its calls have found that an operator should hear of, since this was last called.
    fn take_warnings(&mut self) -> Vec<Warning> {
        Vec::new()
    }
}

/// A worker id, and the token with which it was acquired.
pub type HeldLease = (u32, u64);

/// A request for a lease.
#[derive(Clone, Copy, Debug)]
pub struct LeaseRequest {
    /// A random number, of at least 2^32, that tells this acquisition from every other.
    pub token: u64,
    /// The client's layout, which must be the provider's.
    pub layout: Layout,
    /// The earliest time that the client may stamp.
    pub next: UnixMillis,
    reading: (UnixMillis, Instant),
}

/// A lease that was granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeaseGrant {
    /// The worker id.
    pub worker: u32,
    /// The times that its ids may carry.
    pub window: Window,
    /// How long the lease lasts unless it is renewed.
    pub lease_time: Duration,
}

impl LeaseRequest {
    /// `reading` is what the client's clock said, and when it was read.
    pub fn new(
        token: u64,
        layout: Layout,
        next: UnixMillis,
        reading: (UnixMillis, Instant),
    ) -> Self {
        Self { token, layout, next, reading }
    }

    /// What the client's clock says by now.
    pub fn now(&self) -> UnixMillis {
        self.reading.0.plus(self.reading.1.elapsed().as_millis() as u64)
    }
}

impl LeaseGrant {
    /// A grant with these parts.
    pub fn new(worker: u32, window: Window, lease_time: Duration) -> Self {
        Self { worker, window, lease_time }
    }
}
