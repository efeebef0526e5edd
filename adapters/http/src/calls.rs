//! Turns the calls of concurrent callers into requests to a server.

use std::{
    collections::BTreeMap,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use tallymark_core::{Op, Request, StockOp, StoreError, Transaction, TransactionError};
use tallymark_std::{
    Answer, Error,
    backend::{BACKLOG_PAUSE, Call, CallAnswer, not_implemented},
    outcome_unknown,
};
use tallymark_wire::{self as wire, API_LEVEL, MAX_BODY, to_json};

use crate::{
    client::CallError,
    session::{Effect, Post},
    store::HttpBackend,
};

/// Each transaction is a request of its own. Those that are sent together share the server's commit.
const REQUESTS_AT_ONCE: usize = 32;

/// The calls that travel together: one transaction, or any number of batches.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group<'a> {
    /// An older server refuses a whole body for one thing that it lacks, so `is_new` keeps those apart.
    Batches {
        is_new: bool,
        needs: Option<(bool, Vec<&'a str>)>,
    },
    Transaction(usize),
}

impl HttpBackend {
    pub(crate) fn send_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        let mut answers = vec![CallAnswer::Postponed; calls.len()];
        self.send_postponed(calls, &mut answers, false);
        if calls.len() > 1 {
            // The server postpones a whole body, but only those who need that stock are to wait.
            self.send_postponed(calls, &mut answers, true);
        }
        answers
    }

    fn send_postponed(&self, calls: &[Call<'_>], answers: &mut [CallAnswer], by_need: bool) {
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (at, call) in calls.iter().enumerate() {
            let group = match call {
                _ if !matches!(answers[at], CallAnswer::Postponed) => continue,
                Call::Batch(requests) => Group::Batches {
                    is_new: requests.iter().any(is_new),
                    needs: by_need.then(|| (call.is_read(), call.needed_stocks().collect())),
                },
                _ if by_need => continue,
                _ => Group::Transaction(at),
            };
            groups.entry(group).or_default().push(at);
        }
        let groups = Vec::from_iter(groups.into_values());
        let sent = at_once(&groups, |group| match calls[group[0]] {
            Call::Transaction(transaction) => vec![self.send_transaction(&transaction)],
            call @ Call::Devices(_) => {
                let why =
                    "a server never gives out or takes its devices' secrets; name its own store";
                vec![call.failed(Error::new(tallymark_std::ErrorKind::Unsupported, why))]
            }
            Call::Batch(_) => {
                self.send_batches(&Vec::from_iter(group.iter().map(|&at| calls[at].requests())))
            }
            call => vec![call.failed(not_implemented("call"))],
        });
        for (group, sent) in groups.iter().zip(sent) {
            group.iter().zip(sent).for_each(|(&at, answer)| answers[at] = answer);
        }
    }

    fn send_batches(&self, batches: &[&[Request<'_>]]) -> Vec<CallAnswer> {
        let requests = batches.concat();
        let mut answers = match self.send_requests(&requests) {
            Ok(answers) => answers.into_iter(),
            Err(failure) if failure.is_postponed() => {
                return vec![CallAnswer::Postponed; batches.len()];
            }
            // What one caller may not do must not fail the others.
            Err(_) if batches.len() > 1 => {
                return batches.chunks(1).flat_map(|alone| self.send_batches(alone)).collect();
            }
            Err(failure) => return vec![Call::Batch(&requests).failed(failure.into_error())],
        };
        let of_one = |batch: &&[_]| CallAnswer::Batch(answers.by_ref().take(batch.len()).collect());
        batches.iter().map(of_one).collect()
    }

    /// An error if all are postponed or forbidden, so that none was applied.
    fn send_requests(&self, requests: &[Request<'_>]) -> Result<Vec<Answer>, CallError> {
        // Every part has the level, so that an older server applies none of them.
        let head = match requests.iter().any(is_new) {
            true => format!(r#"{{"api_level":{API_LEVEL},"operations":["#),
            false => r#"{"operations":["#.into(),
        };
        let (mut answers, mut has_begun) = (Vec::with_capacity(requests.len()), false);
        while answers.len() < requests.len() {
            let rest = &requests[answers.len()..];
            let sound = rest.iter().take_while(|request| request.check().is_ok());
            let (body, count) = fill_body(&head, sound.map(wire::Operation::of));
            match rest[0].check().map(|()| self.send_part(&rest[..count], &body)) {
                Err(refusal) => answers.push(Err(refusal.into())),
                Ok(Ok(more)) => {
                    answers.extend(more);
                    has_begun = true;
                }
                Ok(Err(failure)) if failure.is_postponed() && has_begun => {
                    thread::sleep(BACKLOG_PAUSE)
                }
                Ok(Err(failure))
                    if !has_begun && (failure.is_postponed() || failure.is_forbidden()) =>
                {
                    return Err(failure);
                }
                // Later requests are not sent after a failure, as they would overtake these.
                Ok(Err(failure)) => {
                    answers.resize(requests.len(), Err(StoreError::Store(self.of_batch(failure))));
                }
            }
        }
        Ok(answers)
    }

    fn send_part(&self, requests: &[Request<'_>], body: &[u8]) -> Result<Vec<Answer>, CallError> {
        let effect = match requests {
            _ if requests.iter().all(Request::is_read) => Effect::Reads,
            [only] if only.key.is_some() => Effect::AppliesOnce,
            _ => Effect::AppliesAgain,
        };
        self.post_for_answers(&Post { path: "/v1/batch", body, key: None, effect }, requests.len())
    }

    fn of_batch(&self, failure: CallError) -> Error {
        let lacks = "has no notes, stocktakes, numbers with a pattern or holds that change";
        match &failure.problem {
            Some(it) if it.code == "bad_request" && it.detail.contains("`api_level`") => {
                self.client.older_release(lacks)
            }
            _ => failure.into_error(),
        }
    }

    fn send_transaction(&self, transaction: &Transaction<'_>) -> CallAnswer {
        if let Err(refusal) = transaction.check() {
            return CallAnswer::Transaction(Err(refusal));
        }
        let effect = match transaction.key {
            _ if transaction.is_read() => Effect::Reads,
            Some(_) => Effect::AppliesOnce,
            None => Effect::AppliesAgain,
        };
        let body = to_json(&wire::Transaction::of(transaction));
        let post = Post { path: "/v1/transactions", body: &body, key: transaction.key, effect };
        // A server may close the connection on a longer body, which would leave it in doubt.
        let sent = match body.len() {
            ..=MAX_BODY => self.post_for_answers(&post, transaction.requests.len()),
            _ => Err(too_large().into()),
        };
        let replies = sent.and_then(|answers| {
            let replies: Result<_, _> = answers.into_iter().collect();
            Ok(replies.map_err(|_| outcome_unknown(self.client.garbled()))?)
        });
        CallAnswer::Transaction(match replies {
            Ok(replies) => Ok(replies),
            Err(failure) if failure.is_postponed() => return CallAnswer::Postponed,
            Err(failure) => {
                let operation = failure.problem.as_ref().and_then(|problem| problem.operation);
                let cause = self.client.cause_of(failure, "has no transactions");
                let mut error = TransactionError::from(cause);
                error.operation = operation;
                Err(error)
            }
        })
    }

    fn post_for_answers(&self, post: &Post<'_>, count: usize) -> Result<Vec<Answer>, CallError> {
        let wire::Results { results } = self.sessions.post(&self.client, post)?;
        let answers: Option<Vec<_>> =
            results.into_iter().map(|it| it.into_answer(self.client.url())).collect();
        let answers = answers.filter(|answers| answers.len() == count);
        Ok(answers.ok_or_else(|| outcome_unknown(self.client.garbled()))?)
    }
}

/// Whether a server of the first release would refuse it, or would drop a part of it in silence.
fn is_new(request: &Request<'_>) -> bool {
    request.needs_upgrade() || matches!(request.op, Op::Stock(StockOp::Count(_)))
}

fn too_large() -> Error {
    let message =
        format!("a transaction through a server must have at most {MAX_BODY} bytes as JSON");
    Error::new(tallymark_std::ErrorKind::InvalidInput, message)
}

/// A body that ends with as many of `elements` as fit in one, and how many that is. `head` opens their array.
pub(crate) fn fill_body(
    head: &str,
    elements: impl Iterator<Item = impl serde::Serialize>,
) -> (Vec<u8>, usize) {
    let (mut body, mut count) = (head.as_bytes().to_vec(), 0);
    for element in elements {
        let element = to_json(&element);
        if count > 0 && body.len() + element.len() + 3 > MAX_BODY {
            break;
        }
        body.extend((count > 0).then_some(b','));
        body.extend(element);
        count += 1;
    }
    body.extend(b"]}");
    (body, count)
}

/// Does the work on several threads, this one among them, and gives the results in order.
fn at_once<J: Sync, T: Send + Sync>(jobs: &[J], work: impl Fn(&J) -> T + Sync) -> Vec<T> {
    let (results, next) =
        (Vec::from_iter(jobs.iter().map(|_| OnceLock::new())), AtomicUsize::new(0));
    let take_jobs = || {
        while let at = next.fetch_add(1, Relaxed)
            && let Some(job) = jobs.get(at)
        {
            results[at].get_or_init(|| work(job));
        }
    };
    thread::scope(|scope| {
        for _ in 1..jobs.len().min(REQUESTS_AT_ONCE) {
            // If it cannot start, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, take_jobs);
        }
        take_jobs();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
