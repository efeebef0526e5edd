//! The holder's side of leases, whoever grants them.

use std::{
    collections::BTreeMap,
    panic::AssertUnwindSafe,
    sync::{
        Arc, Mutex,
        mpsc::{RecvTimeoutError, Sender, channel},
    },
    thread,
    time::{Duration, Instant},
};

use tallymark_core::{Extension, Grant, Scope, UnixMillis, WindowRequest, WorkerIdSource};
use tallymark_std::{
    Error, ErrorKind, Warner,
    backend::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest},
    os::{locked, random},
};

/// With this many, an outage of up to five sixths of a lease does not interrupt ids.
const RENEWALS_A_LEASE: u32 = 6;
/// A lease that is not released merely runs out, so an exiting process does not wait long.
const RELEASE_TIMEOUT: Duration = Duration::from_millis(200);
/// How long to wait for the pool's clock to let a window reach the generator's next tick.
pub(crate) const MAX_WAIT_MS: u64 = 2000;

/// A smaller token was probably not chosen at random, and two holders of one token would share a lease.
pub const LEAST_TOKEN: u64 = 1 << 32;

/// Worker ids from a [`LeaseProvider`]. A thread renews their leases, and with them their windows, so that
/// extending one takes no round trip.
#[derive(Debug)]
pub struct Leases {
    shared: Arc<Shared>,
    /// Dropping it ends the thread.
    renewer: Option<Sender<()>>,
    /// After a failed release, the other lanes are not tried.
    is_unreachable: bool,
    /// The generator's last clock reading, and when it first came.
    reading: (UnixMillis, Instant),
}

#[derive(Debug)]
struct Shared {
    provider: Mutex<Box<dyn LeaseProvider>>,
    /// The end of each window, by worker id and token. Never locked during a call.
    ends: Mutex<BTreeMap<HeldLease, UnixMillis>>,
    /// Wrapped so that `Lease` stays unwind safe, as it was released.
    warner: AssertUnwindSafe<Warner>,
}

impl Leases {
    /// Holds nothing yet. The provider's warnings go to standard error.
    pub fn new(provider: Box<dyn LeaseProvider>) -> Self {
        Self::with_warner(provider, Warner::default())
    }

    /// For `Builder` and the server. It is not public API.
    #[doc(hidden)]
    pub fn with_warner(provider: Box<dyn LeaseProvider>, warner: Warner) -> Self {
        let (provider, ends) = (Mutex::new(provider), Mutex::default());
        let shared = Arc::new(Shared { provider, ends, warner: AssertUnwindSafe(warner) });
        Self {
            shared,
            renewer: None,
            is_unreachable: false,
            reading: (UnixMillis(0), Instant::now()),
        }
    }

    /// One reading serves an extension that waits out an outage, and the acquisitions after it. Its
    /// age must not pass for skew.
    fn read_at(&mut self, now: UnixMillis) -> (UnixMillis, Instant) {
        if self.reading.0 != now {
            self.reading = (now, Instant::now());
        }
        self.reading
    }

    /// Without a thread, the generator's own calls renew the leases.
    fn start_renewing(&mut self, lease_time: Duration) {
        // Weak, so that the provider's store is closed as soon as its owner lets go.
        let ((stop, stopped), shared) = (channel(), Arc::downgrade(&self.shared));
        let renew = move || {
            let mut pause = lease_time / RENEWALS_A_LEASE;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout)
                && let Some(shared) = shared.upgrade()
            {
                // The generator hears of a failure if it lasts until its window ends.
                let renewals = RENEWALS_A_LEASE
                    * if shared.renew(Some(Duration::ZERO)).is_ok() { 1 } else { 10 };
                pause = lease_time / renewals;
            }
        };
        let started = thread::Builder::new().name("tallymark-lease".into()).spawn(renew);
        self.renewer = started.is_ok().then_some(stop);
    }

    /// The grant with a window that holds the generator's next tick; `None` if it is lost.
    fn covering(&self, mut grant: Grant, request: &WindowRequest) -> Result<Option<Grant>, Error> {
        let tick_ms = u64::from(request.layout.spec().tick_ms);
        let needed = request.window_after(grant.window.from).from.plus(tick_ms);
        let (started, mut has_asked) = (Instant::now(), false);
        loop {
            let Some(end) = locked(&self.shared.ends).get(&(grant.worker, grant.token)).copied()
            else {
                return Ok(None);
            };
            if end >= needed {
                grant.window.until = end;
                return Ok(Some(grant));
            }
            if has_asked {
                // No window ends more than a lease after the pool's time.
                let wait_ms = needed.since(end);
                if wait_ms + started.elapsed().as_millis() as u64 > MAX_WAIT_MS + 2 * tick_ms {
                    let location = locked(&self.shared.provider).location();
                    let message = format!(
                        "{location}: its clock is too far behind the next id, at {needed}; set the clocks right"
                    );
                    return Err(Error::new(ErrorKind::Clock, message));
                }
                thread::sleep(Duration::from_millis(wait_ms));
            }
            self.shared.renew(None)?;
            has_asked = true;
        }
    }
}

impl WorkerIdSource for Leases {
    type Error = Error;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Error> {
        let (token, reading) = (random()? | LEAST_TOKEN, self.read_at(request.now));
        let wanted = LeaseRequest::new(token, request.layout, request.next, reading);
        let LeaseGrant { worker, window, lease_time, .. } =
            locked(&self.shared.provider).acquire(&wanted)?;
        self.shared.pass_on_warnings();
        locked(&self.shared.ends).insert((worker, token), window.until);
        self.is_unreachable = false;
        if self.renewer.is_none() {
            self.start_renewing(lease_time);
        }
        let grant = Grant::new(worker, window, Scope::Global, token);
        // If it is lost already, the generator finds that out by extending it.
        let covering = self.covering(grant, request).map(|covering| covering.unwrap_or(grant));
        covering.inspect_err(|_| drop(self.release(&grant, window.from)))
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Error> {
        self.read_at(request.now);
        Ok(self.covering(*grant, request)?.map_or(Extension::Lost, Extension::Granted))
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Error> {
        locked(&self.shared.ends).remove(&(grant.worker, grant.token));
        if self.is_unreachable {
            return Ok(());
        }
        let (held, end) = ((grant.worker, grant.token), grant.end_after_release(used_until));
        let released = locked(&self.shared.provider).release(held, end, Some(RELEASE_TIMEOUT));
        released.inspect_err(|_| self.is_unreachable = true)
    }
}

impl Shared {
    /// No lock is held while the program's handler runs.
    fn pass_on_warnings(&self) {
        let warnings = locked(&self.provider).take_warnings();
        warnings.iter().for_each(|warning| self.warner.warn(warning));
    }

    /// Renews every lease in one call, and forgets those that are lost.
    fn renew(&self, retry_for: Option<Duration>) -> Result<(), Error> {
        let mut provider = locked(&self.provider);
        let held: Vec<HeldLease> = locked(&self.ends).keys().copied().collect();
        if held.is_empty() {
            return Ok(());
        }
        let renewed = provider.renew(&held, retry_for)?;
        let mut ends = locked(&self.ends);
        for (lease, renewed) in held.into_iter().zip(renewed) {
            match (renewed, ends.get_mut(&lease)) {
                (None, _) => drop(ends.remove(&lease)),
                (Some(renewed), Some(end)) => *end = renewed.max(*end),
                (_, None) => {}
            }
        }
        drop((ends, provider));
        self.pass_on_warnings();
        Ok(())
    }
}
