use tallymark_core::{Extension, Grant, UnixMillis, WindowRequest, WorkerIdSource};
use tallymark_pool::Leases;
use tallymark_std::Error;

use super::client::Client;

/// Worker ids from a [`Pool`](super::Pool). A thread renews their leases, and with them their
/// windows, so that extending one takes no round trip.
#[derive(Debug)]
pub struct Lease(Leases);

impl Lease {
    pub(super) fn new(client: Client) -> Self {
        Self(Leases::new(Box::new(client)))
    }
}

impl WorkerIdSource for Lease {
    type Error = Error;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Error> {
        self.0.acquire(request)
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Error> {
        self.0.extend(grant, request)
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Error> {
        self.0.release(grant, used_until)
    }
}
