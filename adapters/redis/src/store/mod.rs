//! Counters, stock, holds and request keys, in one hash and one index for each group.

mod caller;
mod listing;
mod wire;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tallymark_core::{Request, StoreError};
use tallymark_std::{
    Answer, Error, Finding, Store,
    backend::{
        Backend, LeaseProvider, MissingPoolPolicy, PoolStorage, Span, Table, Visit,
        check_retention, sees_holds,
    },
    os::{ProcessLocal, locked},
};

use self::{
    caller::{CallOptions, Caller},
    listing::Listing,
};
use crate::{
    address::Address,
    inspect,
    lease::{Client, RedisPool},
};

/// The most requests and hold items in one script call, during which Redis serves nobody else.
const MAX_CALL_WEIGHT: usize = 500;

/// Opens the store at `url`. It connects at the first call.
pub fn open_store(url: &str, retention: Duration) -> Result<Store, Error> {
    check_retention(retention)?;
    let address = Arc::new(Address::parse(url)?);
    let policy =
        if address.creates_store { MissingPoolPolicy::MayBeLost } else { MissingPoolPolicy::Lost };
    Ok(store_at(address, retention, policy))
}

pub(crate) fn store_at(
    address: Arc<Address>,
    retention: Duration,
    policy: MissingPoolPolicy,
) -> Store {
    let pool = RedisPool::new(address.clone(), policy);
    Store::new(RedisBackend { address, retention, pool, caller: ProcessLocal::new() })
}

#[derive(Debug)]
struct RedisBackend {
    address: Arc<Address>,
    retention: Duration,
    pool: RedisPool,
    caller: ProcessLocal<Mutex<Option<Caller>>>,
}

impl RedisBackend {
    fn with_caller<T>(&self, work: impl FnOnce(&mut Caller) -> T) -> T {
        let mut caller = locked(self.caller.get());
        work(caller.get_or_insert_with(|| Caller::new(self.address.clone(), self.retention)))
    }

    /// One call, and one answer for each request.
    fn send(&self, requests: &[&Request<'_>]) -> Result<Vec<Answer>, Error> {
        let options = CallOptions {
            session: !requests.iter().all(|request| request.is_read()),
            sweep: requests.iter().any(|request| sees_holds(request)),
        };
        let lines = self
            .with_caller(|caller| caller.call(options, |command| wire::write(command, requests)))?;
        let answers: Option<Vec<_>> =
            lines.split('\n').map(|line| wire::read_answer(&self.address, line)).collect();
        answers
            .filter(|answers| answers.len() == requests.len())
            .ok_or_else(|| wire::garbled(&self.address))
    }
}

impl Backend for RedisBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        let checks: Vec<_> = requests.iter().map(Request::check).collect();
        let valid = requests.iter().zip(&checks).filter(|(_, check)| check.is_ok());
        let valid: Vec<_> = valid.map(|(request, _)| request).collect();
        let mut answers = Vec::with_capacity(valid.len());
        while answers.len() < valid.len() {
            let (rest, mut weight) = (&valid[answers.len()..], 0);
            let fits = |request: &&&Request<'_>| {
                let fits = weight < MAX_CALL_WEIGHT;
                weight += wire::weight(request);
                fits
            };
            let part = &rest[..rest.iter().take_while(fits).count()];
            // Later requests are not sent after a failure, as they would overtake these.
            match self.send(part) {
                Ok(more) => answers.extend(more),
                Err(error) => answers.resize(valid.len(), Err(StoreError::Store(error))),
            }
        }
        let mut answers = answers.into_iter();
        let answer = |check: Result<(), _>| {
            check.map_or_else(|why| Some(Err(StoreError::Refused(why))), |()| answers.next())
        };
        checks.into_iter().map_while(answer).collect()
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        Listing::new(self, visit).of_table(table, span)
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<(), Error> {
        Listing::new(self, visit).of_everything()
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(&self.pool)
    }

    fn lease_provider(&self) -> Option<Box<dyn LeaseProvider>> {
        Some(Box::new(Client::new(self.address.clone())))
    }

    fn inspect(&self) -> Vec<Finding> {
        self.with_caller(|caller| {
            // Finds the group's node. The calls that follow report a failure.
            let _ = caller.call(CallOptions { session: false, sweep: false }, |_| {});
            inspect::node(&mut caller.link)
        })
    }
}
