//! A store and its server. The store can fall back to an earlier state, and be lost.

use std::{
    collections::HashMap,
    ops::ControlFlow::Continue,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tallymark_core::{CounterOp, Layout, Request, StockOp, StoreError};
use tallymark_pool::{PoolConfigUpdate, WorkerPool};
use tallymark_std::{
    Answer, Entry, Error, ErrorKind, Store, StoreStatus,
    backend::{Backend, FieldChange, PoolStep, PoolStorage, Span, Table, Visit},
};

use crate::{Sabotage, clock::empty_store};

pub type Time = Arc<AtomicU64>;
/// How many more calls a process makes before it is killed.
pub type Life = Arc<AtomicI64>;

#[derive(Clone)]
pub struct Site {
    machine: Arc<Machine>,
    server: Option<WorkerPool>,
}

#[derive(Debug)]
struct Machine {
    memory: Mutex<Store>,
    clock: Time,
    is_lost: AtomicBool,
    sabotage: Option<Sabotage>,
}

/// What a replica has.
pub struct Replica {
    entries: Vec<Entry>,
    pub pool: HashMap<String, String>,
    status: StoreStatus,
}

/// One process's way to the machine.
#[derive(Debug)]
struct Connection(Arc<Machine>, Life);

impl Site {
    pub fn new(clock: &Time, sabotage: Option<Sabotage>) -> Self {
        let (memory, clock) = (empty_store(clock).into(), clock.clone());
        let machine = Machine { memory, clock, is_lost: false.into(), sabotage };
        Self { machine: Arc::new(machine), server: None }
    }

    pub fn store(&self) -> Store {
        self.store_for(&Life::new(i64::MAX.into()))
    }

    pub fn store_for(&self, life: &Life) -> Store {
        Store::new(Connection(self.machine.clone(), life.clone()))
    }

    /// None starts while a move has yet to bring the pool.
    pub fn start_server(&mut self, layout: Layout, is_first: bool) {
        let pool = WorkerPool::of(&self.store()).unwrap();
        let update = PoolConfigUpdate {
            layout: Some(layout),
            lease_time: Some(Duration::from_secs(1)),
            is_first: is_first || self.machine.sabotage == Some(Sabotage::StartANewPoolAtOnce),
            ..PoolConfigUpdate::default()
        };
        match pool.open(&update).and_then(|_| pool.watch()) {
            Err(error) if error.kind() == ErrorKind::Suspended => {}
            opened => self.server = Some(opened.map(|_| pool).unwrap()),
        }
    }

    pub fn pool(&self) -> WorkerPool {
        self.server.clone().unwrap()
    }

    pub fn has_server(&self) -> bool {
        self.server.is_some()
    }

    pub fn is_touched(&self) -> bool {
        let Replica { entries, status, .. } = self.replicate();
        !entries.is_empty() || status.is_suspended()
    }

    pub fn lose(&self) {
        self.machine.is_lost.store(true, Relaxed);
    }

    pub fn replicate(&self) -> Replica {
        let (store, mut entries, mut pool) = (self.store(), Vec::new(), HashMap::new());
        store
            .snapshot(|entry| {
                entries.push(entry);
                Continue(())
            })
            .unwrap();
        let mut read = |fields: &HashMap<_, _>, _| {
            pool.clone_from(fields);
            Ok(Vec::new())
        };
        store.pool().unwrap().update(false, &mut read).unwrap();
        Replica { entries, pool, status: store.status().unwrap() }
    }

    /// Handles that are open go on, with the replica's state.
    pub fn fail_over(&self, replica: &Replica) {
        let store = empty_store(&self.machine.clock);
        let writes = replica.entries.iter().map(|entry| match entry {
            Entry::Counter { name, value } => Request::counter(name, CounterOp::Set(*value)),
            Entry::Stock { name, stock } => Request::stock(name, StockOp::Set(*stock)),
            _ => unreachable!("these worlds have no holds or keys"),
        });
        store.batch(&Vec::from_iter(writes)).unwrap();
        let write = |(name, value): (&String, &String)| FieldChange {
            name: name.clone(),
            old: None,
            new: Some(value.clone()),
        };
        let mut step = |_: &_, _| Ok(replica.pool.iter().map(write).collect());
        store.pool().unwrap().update(true, &mut step).unwrap();
        store.replace_status(&StoreStatus::default(), &replica.status).unwrap();
        *self.machine.memory.lock().unwrap() = store;
    }
}

impl Connection {
    /// The last call of a life is applied, but its process never hears of that.
    fn call<T>(&self, work: impl FnOnce(&Store) -> Result<T, Error>) -> Result<T, Error> {
        let (left, gone) =
            (self.1.fetch_sub(1, Relaxed), Error::new(ErrorKind::Unavailable, "gone"));
        if left < 0 || self.0.is_lost.load(Relaxed) {
            return Err(gone);
        }
        let store = self.0.memory.lock().unwrap().clone();
        work(&store).and_then(|done| (left > 0).then_some(done).ok_or(gone))
    }
}

impl Backend for Connection {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        let one = |request| self.call(|store| Ok(store.run(&[request]).remove(0)));
        requests.iter().map(|&request| one(request).map_err(StoreError::Store)?).collect()
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.call(|store| store.list(table, span, visit))
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(self)
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.call(Store::status)
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        let mut new = new.clone();
        if let Some(Sabotage::NeverRecord(reason)) = self.0.sabotage {
            new.lift(reason);
        }
        self.call(|store| store.replace_status(old, &new))
    }
}

impl PoolStorage for Connection {
    fn location(&self) -> String {
        "memory".into()
    }

    /// Every pool begins at the same worker id: a seed must replay, and luck must not hide an overlap.
    fn update(&self, may_write: bool, step: PoolStep<'_>) -> Result<(), Error> {
        let mut unlucky = |fields: &HashMap<String, String>, now| {
            let mut changes = step(fields, now)?;
            if changes.iter().any(|change| change.name == "not_before" && change.is_write()) {
                let cursor = changes.iter_mut().filter(|it| it.name == "cursor" && it.is_write());
                cursor.for_each(|change| change.new = Some("7".into()));
            }
            Ok(changes)
        };
        self.call(|store| store.pool().unwrap().update(may_write, &mut unlucky))
    }
}
