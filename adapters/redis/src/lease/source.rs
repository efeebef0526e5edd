use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        mpsc::{RecvTimeoutError, Sender, channel},
    },
    thread,
    time::{Duration, Instant},
};

use tallymark_core::{Extension, Grant, Scope, UnixMillis, Window, WindowRequest, WorkerIdSource};
use tallymark_std::{
    Error, ErrorKind,
    adapter::{locked, random},
};

use super::client::Client;

/// So an outage of up to five sixths of a lease goes unnoticed.
const RENEWALS_A_LEASE: u32 = 6;
/// A lease that is not released merely runs out, so an exiting process does not wait long.
const RELEASE_PATIENCE: Duration = Duration::from_millis(200);
/// How long to wait for the node's clock to let a window reach the generator's next tick.
const MOST_WAIT_MS: u64 = 2000;

/// Worker ids from a [`Pool`](super::Pool). A thread renews their leases, and with them their
/// windows, so that extending one takes no round trip.
#[derive(Debug)]
pub struct Lease {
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
    client: Mutex<Client>,
    /// The end of each window, by worker id and token. Never locked during a call.
    ends: Mutex<BTreeMap<(u32, u64), UnixMillis>>,
}

impl Lease {
    pub(super) fn new(client: Client) -> Self {
        let shared = Arc::new(Shared { client: Mutex::new(client), ends: Mutex::default() });
        Self {
            shared,
            renewer: None,
            is_unreachable: false,
            reading: (UnixMillis(0), Instant::now()),
        }
    }

    /// One reading serves an extension that waits out an outage, and the acquisitions after it. Its
    /// age must not pass for skew.
    fn read_at(&mut self, now: UnixMillis) -> Instant {
        if self.reading.0 != now {
            self.reading = (now, Instant::now());
        }
        self.reading.1
    }

    /// Without a thread, the generator's own calls renew the leases.
    fn start_renewing(&mut self, lease_time: Duration) {
        let ((stop, stopped), shared) = (channel(), self.shared.clone());
        let renew = move || {
            let mut pause = lease_time / RENEWALS_A_LEASE;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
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
                // No window ends more than a lease after the node's time.
                let wait_ms = needed.since(end);
                if wait_ms + started.elapsed().as_millis() as u64 > MOST_WAIT_MS + 2 * tick_ms {
                    let address = locked(&self.shared.client).link.address.clone();
                    let message = format!(
                        "{address}: its clock is too far behind the next id, at {needed}; set the clocks right"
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

impl WorkerIdSource for Lease {
    type Error = Error;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Error> {
        let (token, asked_at) = (random()?, self.read_at(request.now));
        let mut fields = locked(&self.shared.client).call("acquire", |command| {
            let now = request.now.plus(asked_at.elapsed().as_millis() as u64);
            command.arg(token).arg(request.layout.to_string()).arg(now.0).arg(request.next.0)
        })?;
        let worker = fields.next()?;
        let window = Window { from: UnixMillis(fields.next()?), until: UnixMillis(fields.next()?) };
        locked(&self.shared.ends).insert((worker, token), window.until);
        self.is_unreachable = false;
        if self.renewer.is_none() {
            self.start_renewing(Duration::from_millis(fields.next()?));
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
        let end = grant.end_after_release(used_until);
        let released =
            locked(&self.shared.client).call_within(RELEASE_PATIENCE, "release", |command| {
                command.arg(grant.worker).arg(grant.token).arg(end.0)
            });
        released.map(drop).inspect_err(|_| self.is_unreachable = true)
    }
}

impl Shared {
    /// Renews every lease in one call, and forgets those that are lost.
    fn renew(&self, patience: Option<Duration>) -> Result<(), Error> {
        let mut client = locked(&self.client);
        let held: Vec<(u32, u64)> = locked(&self.ends).keys().copied().collect();
        if held.is_empty() {
            return Ok(());
        }
        let patience = patience.unwrap_or(client.link.address.timeout);
        let mut fields = client.call_within(patience, "renew", |command| command.arg(&held))?;
        let mut ends = locked(&self.ends);
        for lease in held {
            match (fields.next()?, ends.get_mut(&lease)) {
                (0, _) => drop(ends.remove(&lease)),
                (renewed, Some(end)) => *end = UnixMillis(renewed).max(*end),
                (_, None) => {}
            }
        }
        Ok(())
    }
}
