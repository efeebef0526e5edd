use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tallymark_core::{Request, UnixMillis};
use tallymark_pool::WorkerPool;
use tallymark_std::{
    Answer, Error, Store,
    backend::{Backend, PoolStep, PoolStorage, Span, Table, Visit},
};

/// A store that has only a pool's fields, and a clock. Clones are handles to it.
#[derive(Clone, Debug, Default)]
pub struct MemoryPool(Arc<Mutex<(HashMap<String, String>, UnixMillis)>>);

impl MemoryPool {
    /// With these fields, at this time.
    pub fn new(fields: HashMap<String, String>, now: UnixMillis) -> Self {
        Self(Arc::new(Mutex::new((fields, now))))
    }

    /// The real rules, on it.
    pub fn pool(&self) -> WorkerPool {
        WorkerPool::of(&Store::new(self.clone())).unwrap().seeded(0)
    }

    pub(crate) fn set_time(&self, now: UnixMillis) {
        self.0.lock().unwrap().1 = now;
    }
}

impl PoolStorage for MemoryPool {
    fn location(&self) -> String {
        "memory".into()
    }

    fn update(&self, _: bool, step: PoolStep<'_>) -> Result<(), Error> {
        let (stored, now) = &mut *self.0.lock().unwrap();
        step(stored, *now)?.into_iter().for_each(|change| change.apply(stored));
        Ok(())
    }
}

impl Backend for MemoryPool {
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
