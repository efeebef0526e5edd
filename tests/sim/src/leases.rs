//! The server's own pool, on fields in memory.

use std::{
    cell::Cell,
    collections::HashMap,
    rc::Rc,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tallymark_core::{
    Extension, Grant, Layout, Request, Scope, UnixMillis, WindowRequest, WorkerIdSource,
};
use tallymark_std::{
    Answer, Error,
    adapter::{
        Ask, Backend, Span, Table, Visit,
        pool::{Absence, Fields, PoolStorage, Wishes, Work, WorkerPool},
        store_on,
    },
};

use crate::{network::Network, node::Failed};

#[derive(Clone, Debug, Default)]
struct Memory(Arc<Mutex<(HashMap<String, String>, UnixMillis)>>);

#[derive(Clone)]
pub struct Leases {
    memory: Memory,
    pool: WorkerPool,
    network: Rc<Network>,
    tokens: Rc<Cell<u64>>,
}

impl Leases {
    /// The upper half of the layout's worker ids, for a second at a time.
    pub fn new(layout: Layout, network: Rc<Network>) -> Self {
        let memory = Memory::default();
        let pool = WorkerPool::of(&store_on(memory.clone())).unwrap();
        let lease_time = Some(Duration::from_secs(1));
        pool.open(&Wishes { layout: Some(layout), lease_time, ..Wishes::default() }).unwrap();
        Self { memory, pool, network, tokens: Rc::default() }
    }

    pub fn set_time(&self, now: UnixMillis) {
        self.memory.0.lock().unwrap().1 = now;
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
        let ask =
            Ask { token: self.tokens.get(), layout: request.layout, next: request.next, reading };
        let leased = self.call(move |pool| pool.lessor().acquire(&ask))?;
        Ok(Grant::new(leased.worker, leased.window, Scope::Global, ask.token))
    }

    fn extend(&mut self, grant: &Grant, _: &WindowRequest) -> Result<Extension, Failed> {
        let mut grant = *grant;
        let renewed =
            self.call(move |pool| pool.lessor().renew(&[(grant.worker, grant.token)], None))?;
        Ok(renewed[0].map_or(Extension::Lost, |until| {
            grant.window.until = until;
            Extension::Granted(grant)
        }))
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Failed> {
        let (held, end) = ((grant.worker, grant.token), grant.end_after_release(used_until));
        self.call(move |pool| pool.lessor().release(held, end, None))
    }
}

impl PoolStorage for Memory {
    fn place(&self) -> String {
        "memory".into()
    }

    fn transact(&self, _: bool, work: Work<'_>) -> Result<(), Error> {
        let (stored, now) = &mut *self.0.lock().unwrap();
        let mut fields = Fields::new(stored.clone(), *now);
        work(&mut fields)?;
        for change in fields.touched() {
            match change.new {
                Some(new) => stored.insert(change.name.into(), new.into()),
                None => stored.remove(change.name),
            };
        }
        Ok(())
    }

    fn absence(&self) -> Absence {
        Absence::New
    }
}

impl Backend for Memory {
    fn run(&self, _: &[Request<'_>]) -> Vec<Answer> {
        unreachable!("it has only a pool")
    }

    fn list(&self, _: Table, _: Span<'_>, _: Visit<'_>) -> Result<(), Error> {
        unreachable!("it has only a pool")
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(self)
    }
}
