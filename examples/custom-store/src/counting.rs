use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use tallymark::{
    Answer, Error, Request, Store,
    backend::{Backend, Span, Table, Visit},
};

/// Counts the requests that reach a store.
#[derive(Debug)]
pub struct Counting {
    inner: Store,
    requests: Arc<AtomicU64>,
}

impl Counting {
    /// Adds to `requests` for each request to `inner` outside a transaction.
    pub fn new(inner: Store, requests: Arc<AtomicU64>) -> Self {
        Self { inner, requests }
    }
}

impl Backend for Counting {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        self.requests.fetch_add(requests.len() as u64, Relaxed);
        self.inner.run(requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.inner.list(table, span, visit)
    }

    /// Passes on everything else, including transactions.
    fn wrapped(&self) -> Option<&dyn Backend> {
        Some(&self.inner)
    }
}
