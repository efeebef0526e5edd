//! Counters, stock, holds and request keys, in one hash and one index for each group.

mod caller;
mod listing;
mod proof;
mod snapshot;
mod status;
mod wire;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tallymark_core::{Request, StoreError};
use tallymark_std::{
    Answer, Error, Finding, Store, StoreStatus,
    backend::{
        Backend, LeaseProvider, MissingPoolPolicy, PoolStorage, Span, Table, Visit,
        check_retention, sees_holds,
    },
    os::{ProcessLocal, locked},
};

use self::{
    caller::{CallKind, CallOptions, Caller, Reply},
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

    /// One answer for each request. It takes one call, unless the store is suspended.
    fn send(&self, requests: &[&Request<'_>]) -> Result<Vec<Answer>, Error> {
        self.with_caller(|caller| {
            let mut refusal = caller.refusal_of_this_handle()?;
            loop {
                let check = |request| refusal.as_ref().map_or(Ok(()), |it| it.check(request));
                let checks: Vec<_> = requests.iter().map(|request| check(request)).collect();
                let admitted = passed(requests.iter().copied(), &checks);
                let kind = match admitted.iter().all(|request| request.is_read()) {
                    true => CallKind::Read,
                    false if refusal.is_some() => CallKind::Repair,
                    false => CallKind::Change,
                };
                let options = CallOptions { kind, sweep: admitted.iter().any(|it| sees_holds(it)) };
                if admitted.is_empty() {
                    return Ok(merge(checks, Vec::new()));
                }
                match caller.try_call(options, |command| wire::write(command, &admitted))? {
                    Reply::Answered(lines) => {
                        return Ok(merge(checks, self.read_answers(&lines, admitted.len())?));
                    }
                    Reply::Refused(again) if refusal.is_some() => return Err(again.error),
                    Reply::Refused(first) => refusal = Some(first),
                }
            }
        })
    }

    fn read_answers(&self, lines: &str, expected: usize) -> Result<Vec<Answer>, Error> {
        let answers: Option<Vec<_>> =
            lines.split('\n').map(|line| wire::read_answer(&self.address, line)).collect();
        answers.filter(|it| it.len() == expected).ok_or_else(|| wire::garbled(&self.address))
    }
}

type Check = Result<(), StoreError<Error>>;

fn passed<T>(requests: impl Iterator<Item = T>, checks: &[Check]) -> Vec<T> {
    requests.zip(checks).filter(|(_, check)| check.is_ok()).map(|(request, _)| request).collect()
}

/// `answers` are those of the requests that passed their checks.
fn merge(checks: Vec<Check>, answers: Vec<Answer>) -> Vec<Answer> {
    let mut answers = answers.into_iter();
    let answer = |check: Check| check.map_or_else(|why| Some(Err(why)), |()| answers.next());
    checks.into_iter().map_while(answer).collect()
}

impl Backend for RedisBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        let checks: Vec<_> = requests.iter().map(|request| Ok(request.check()?)).collect();
        let valid = passed(requests.iter(), &checks);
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
        merge(checks, answers)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        Listing::new(self).of_table(table, span, visit)
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<tallymark_std::Cursor>, Error> {
        snapshot::visit(self, visit).map(|()| None)
    }

    fn atomic_batch_len(&self) -> usize {
        MAX_CALL_WEIGHT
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
            let _ = caller.status();
            inspect::node(&mut caller.link)
        })
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.with_caller(Caller::status)
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        self.with_caller(|caller| caller.replace_status(old, new))
    }

    fn upgrade(&self) -> Result<bool, Error> {
        self.with_caller(Caller::upgrade)
    }
}
