use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tallymark_core::{Request, UnixMillis};
use tallymark_std::{
    Answer, Error,
    adapter::{
        Backend, Span, Table, Visit,
        pool::{Fields, MissingPoolPolicy, PoolStorage, Work, WorkerPool},
        store_on,
    },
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
        WorkerPool::of(&store_on(self.clone())).unwrap()
    }

    pub(crate) fn set_time(&self, now: UnixMillis) {
        self.0.lock().unwrap().1 = now;
    }
}

impl PoolStorage for MemoryPool {
    fn location(&self) -> String {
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

    fn missing_pool_policy(&self) -> MissingPoolPolicy {
        MissingPoolPolicy::New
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
