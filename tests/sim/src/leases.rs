//! Leases from the server's own pool, across the network.

use std::{
    cell::Cell,
    rc::Rc,
    time::{Duration, Instant},
};

use tallymark_core::{Extension, Grant, Scope, UnixMillis, WindowRequest, WorkerIdSource};
use tallymark_pool::WorkerPool;
use tallymark_std::{Error, backend::LeaseRequest};

use crate::{network::Network, node::Failed};

#[derive(Clone)]
pub struct Leases {
    pool: WorkerPool,
    network: Rc<Network>,
    tokens: Rc<Cell<u64>>,
    /// How often a holder has found its lease lapsed or taken over.
    pub lost: Rc<Cell<u64>>,
}

impl Leases {
    pub fn new(pool: WorkerPool, network: Rc<Network>) -> Self {
        Self { pool, network, tokens: Rc::default(), lost: Rc::default() }
    }

    /// From another server, on the same network.
    pub fn on(&self, pool: WorkerPool) -> Self {
        Self { pool, ..self.clone() }
    }

    pub fn calm_the_network(&self) {
        self.network.trouble.set(0);
    }

    fn call<T>(
        &self,
        serve: impl Fn(&WorkerPool) -> Result<T, Error> + 'static,
    ) -> Result<T, Failed> {
        let pool = self.pool.clone();
        self.network.call(move || serve(&pool).ok()).flatten().ok_or(Failed)
    }
}

impl WorkerIdSource for Leases {
    type Error = Failed;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Failed> {
        self.tokens.update(|token| token + 1);
        // No real time has passed since an instant that is yet to come.
        let reading = (request.now, Instant::now() + Duration::from_secs(86_400));
        let ask = LeaseRequest::new(self.tokens.get(), request.layout, request.next, reading);
        let leased = self.call(move |pool| pool.lease_provider().acquire(&ask))?;
        Ok(Grant::new(leased.worker, leased.window, Scope::Global, ask.token))
    }

    fn extend(&mut self, grant: &Grant, _: &WindowRequest) -> Result<Extension, Failed> {
        let mut grant = *grant;
        let renewed = self
            .call(move |pool| pool.lease_provider().renew(&[(grant.worker, grant.token)], None))?;
        self.lost.update(|lost| lost + u64::from(renewed[0].is_none()));
        Ok(renewed[0].map_or(Extension::Lost, |until| {
            grant.window.until = until;
            Extension::Granted(grant)
        }))
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Failed> {
        let (held, end) = ((grant.worker, grant.token), grant.end_after_release(used_until));
        self.call(move |pool| pool.lease_provider().release(held, end, None))
    }
}
