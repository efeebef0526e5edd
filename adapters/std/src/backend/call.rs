use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use tallymark_core::{Op, Reply, Request, StoreError, Transaction, TransactionError, table::Verb};

use super::{Backend, DeviceAnswer, DeviceStep, Purpose, sees_holds};
use crate::{Answer, Error, ErrorKind};

/// How long to leave a store to others between two steps of a long expiry.
pub const BACKLOG_PAUSE: Duration = Duration::from_millis(2);

/// What became of a transaction: a reply for each of its operations, or why there is none.
pub type TransactionAnswer = Result<Vec<Reply>, TransactionError<Error>>;

/// What one caller asks of a store. To a kind that it does not know, a back end gives the answer
/// `call.failed(not_implemented("call"))`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Call<'a> {
    /// Requests that are applied in order, each with an answer of its own.
    Batch(&'a [Request<'a>]),
    /// Requests that all happen, or none.
    Transaction(Transaction<'a>),
    /// A read or a change of the table of devices.
    Devices(DeviceStep<'a>),
}

/// What became of a [`Call`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CallAnswer {
    /// One answer for each request of a batch.
    Batch(Vec<Answer>),
    /// The answer to a transaction.
    Transaction(TransactionAnswer),
    /// The answer to a step on the table of devices.
    Devices(DeviceAnswer),
    /// None of it was applied, because a stock that it needs still has holds that are due. Some of
    /// those have now expired, and the call is to be made again. Other callers do not wait meanwhile.
    Postponed,
    /// None of it was applied, because another transaction has locked a row that it needs. A `Store`
    /// then gives it to [`Backend::run_behind`], so that other callers do not wait with it.
    Locked(LockedRow),
}

/// A row that a call must wait for.
#[derive(Clone, Debug)]
pub struct LockedRow {
    pub(crate) id: Arc<str>,
    pub(crate) timeout: Duration,
    pub(crate) error: Error,
}

impl LockedRow {
    /// `id` tells the row from all others. A call that has waited for `timeout` in all fails with `error`.
    pub fn new(id: &str, timeout: Duration, error: Error) -> Self {
        Self { id: id.into(), timeout, error }
    }
}

impl<'a> Call<'a> {
    /// Its requests.
    pub const fn requests(&self) -> &'a [Request<'a>] {
        match self {
            Self::Batch(requests) => requests,
            Self::Transaction(transaction) => transaction.requests,
            Self::Devices(step) => step.requests,
        }
    }

    /// Whether it only asks for the present state.
    pub fn is_read(&self) -> bool {
        match self {
            Self::Devices(step) => step.purpose == Purpose::Read,
            _ => self.requests().iter().all(Request::is_read),
        }
    }

    /// Whether it is a batch of reads, which can be given a stock's figures before its expiries are written.
    #[doc(hidden)]
    pub fn is_plain_read(&self) -> bool {
        matches!(self, Self::Batch(_)) && self.is_read()
    }

    /// Whether it concerns a stock or a hold.
    #[doc(hidden)]
    pub fn sees_holds(&self) -> bool {
        self.requests().iter().any(sees_holds)
    }

    /// The stocks whose due holds must expire before it is applied, perhaps with repeats. Ending or
    /// extending a hold needs none, so that a payment never waits for other buyers' holds.
    #[doc(hidden)]
    pub fn needed_stocks(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.requests().iter().flat_map(|request| {
            let own = matches!(request.op, Op::Stock(_)).then_some(request.name);
            let (verb, given) = Verb::of(request.op);
            let asked = given.items.filter(|_| matches!(verb, Verb::HoldCreate | Verb::HoldChange));
            own.into_iter().chain(asked.unwrap_or_default().iter().map(|item| item.0))
        })
    }

    /// Its answer if the store failed.
    pub fn failed(&self, error: Error) -> CallAnswer {
        let cause = StoreError::Store(error);
        match self {
            Self::Batch(requests) => CallAnswer::Batch(vec![Err(cause); requests.len()]),
            Self::Transaction(_) => CallAnswer::Transaction(Err(cause.into())),
            Self::Devices(_) => CallAnswer::Devices(Err(cause.into())),
        }
    }

    /// What a store lacks if it cannot answer it.
    const fn feature(&self) -> &'static str {
        if matches!(self, Self::Devices(_)) { "devices" } else { "transactions" }
    }

    /// Whether `answer` is one that it can get.
    pub(crate) fn fits(&self, answer: &CallAnswer) -> bool {
        match (self, answer) {
            (Self::Batch(requests), CallAnswer::Batch(answers)) => answers.len() == requests.len(),
            (Self::Transaction(it), CallAnswer::Transaction(answer)) => {
                answer.as_ref().map_or(true, |replies| replies.len() == it.requests.len())
            }
            (Self::Devices(step), CallAnswer::Devices(answer)) => {
                let rows = answer.as_ref().ok().and_then(|outcome| outcome.differing.as_ref());
                rows.is_none_or(|rows| rows.len() == step.rows.len())
            }
            (_, answer) => matches!(answer, CallAnswer::Postponed | CallAnswer::Locked(_)),
        }
    }
}

/// Does the work of [`Backend::run`] for a back end that has its own [`run_calls`](Backend::run_calls).
pub fn run_as_call(backend: &impl Backend, requests: &[Request<'_>]) -> Vec<Answer> {
    let (call, mut since, mut row) = (Call::Batch(requests), None, None::<LockedRow>);
    loop {
        let mut answers = match row.take() {
            Some(row) if since.get_or_insert_with(Instant::now).elapsed() >= row.timeout => {
                vec![call.failed(row.error)]
            }
            Some(row) => backend.run_behind(&row.id, &[call]),
            None => backend.run_calls(&[call]),
        };
        match answers.pop() {
            Some(CallAnswer::Batch(answers)) => return answers,
            Some(CallAnswer::Locked(locked)) => row = Some(locked),
            Some(CallAnswer::Postponed) => thread::sleep(BACKLOG_PAUSE),
            _ => return vec![Err(StoreError::Store(unanswered())); requests.len()],
        }
    }
}

/// Joins the batches into one [`Backend::run`], and passes the other calls on to a wrapped back end.
pub(super) fn run_by_default(
    backend: &(impl Backend + ?Sized),
    calls: &[Call<'_>],
) -> Vec<CallAnswer> {
    let (batches, others): (Vec<Call<'_>>, Vec<_>) =
        calls.iter().partition(|call| matches!(call, Call::Batch(_)));
    let requests: Vec<_> = batches.iter().flat_map(Call::requests).copied().collect();
    let answers = if batches.is_empty() { Vec::new() } else { backend.run(&requests) };
    let passed_on = match backend.wrapped() {
        _ if others.is_empty() => Vec::new(),
        Some(inner) => inner.run_calls(&others),
        None => others.iter().map(|call| call.failed(unsupported(call.feature()))).collect(),
    };
    let (mut answers, mut passed_on) = (answers.into_iter(), passed_on.into_iter());
    let answer = |call: &Call<'_>| match call {
        Call::Batch(requests) => {
            let answer = |_| answers.next().unwrap_or_else(|| Err(StoreError::Store(unanswered())));
            CallAnswer::Batch(requests.iter().map(answer).collect())
        }
        _ => passed_on.next().unwrap_or_else(|| call.failed(unanswered())),
    };
    calls.iter().map(answer).collect()
}

/// The error for a call, operation, table or setting that a later release has added, and that a back
/// end does not know. `what` is one of those words. Nothing of it may have been applied.
pub fn not_implemented(what: &str) -> Error {
    let message = format!("this store's back end does not implement this {what}; upgrade it");
    Error::new(ErrorKind::Unsupported, message)
}

pub(crate) fn unsupported(what: &str) -> Error {
    let message = format!(
        "this kind of store has no {what}; SQLite (sqlite:FILE), PostgreSQL (postgres://HOST) and \
         Redis (redis://HOST) do"
    );
    Error::new(ErrorKind::Unsupported, message)
}

pub(crate) fn unanswered() -> Error {
    let message = "the store gave no answer; the change may or may not have been applied";
    Error::new(ErrorKind::OutcomeUnknown, message)
}
