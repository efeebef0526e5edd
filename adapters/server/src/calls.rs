//! Applies batches and transactions, as far as their caller may.

use std::time::{Duration, Instant};

use tallymark::{
    Answer, ErrorKind, Op, Refusal, Request, StoreError, Transaction, TransactionAnswer,
};
use tallymark_std::backend::{Call, CallAnswer};
use tallymark_wire::{LONGEST_WAIT, Problem};
use tokio::time::{sleep, timeout};

use crate::{
    caller::Caller,
    response::ApiError,
    service::{STORE_TIMEOUT, Service, late},
};

/// How long a call asks again for a locked row when there is no room to wait for it. Meanwhile it
/// keeps permits that others need. Another server's commit frees a row well within this time.
const CROWDED_WAIT: Duration = Duration::from_millis(500);
const CROWDED_PAUSE: Duration = Duration::from_millis(10);

impl Service {
    /// It labels the requests in place, as a copy of a full batch would take megabytes.
    pub async fn batch(
        &self,
        requests: Vec<Request<'_>>,
        caller: &Caller,
    ) -> Result<Vec<Answer>, ApiError> {
        let who = &caller.identity;
        self.authorize(&requests, who).await?;
        if requests.iter().any(|it| it.key.is_some() && !it.is_read()) {
            self.settle_keys(who).await?;
        }
        let keys: Vec<_> = requests.iter().map(|request| who.stored_keys(request)).collect();
        let mut requests = requests;
        requests.iter_mut().zip(&keys).for_each(|(request, keys)| who.label(request, keys));
        let mut answers = self.call_batch(&requests, caller).await?;
        if who.sees_every_key() && requests.iter().all(|it| it.op == Op::GetKey) {
            Box::pin(self.find_own_keys(&requests, &mut answers, caller)).await?;
        }
        Ok(answers)
    }

    /// Whoever sees every key asks for them in their stored form, but knows its own as it sent them.
    async fn find_own_keys(
        &self,
        requests: &[Request<'_>],
        answers: &mut [Answer],
        caller: &Caller,
    ) -> Result<(), ApiError> {
        let missing = requests.iter().zip(answers);
        let (keys, answers): (Vec<_>, Vec<_>) = missing
            .filter(|(_, answer)| matches!(answer, Err(StoreError::Refused(Refusal::NoKey))))
            .filter_map(|(request, answer)| {
                Some((caller.identity.stored_key(request.name)?, answer))
            })
            .unzip();
        if !keys.is_empty() {
            let reads = Vec::from_iter(keys.iter().map(|key| Request::new(key, Op::GetKey)));
            let found = self.call_batch(&reads, caller).await?;
            answers.into_iter().zip(found).for_each(|(answer, own)| *answer = own);
        }
        Ok(())
    }

    async fn call_batch(
        &self,
        requests: &[Request<'_>],
        caller: &Caller,
    ) -> Result<Vec<Answer>, ApiError> {
        match self.call(Call::Batch(requests), caller).await? {
            CallAnswer::Batch(answers) => Ok(answers),
            _ => Err(Problem::postponed().into()),
        }
    }

    pub async fn transaction(
        &self,
        transaction: Transaction<'_>,
        caller: &Caller,
    ) -> Result<TransactionAnswer, ApiError> {
        let who = &caller.identity;
        self.authorize(transaction.requests, who).await?;
        if transaction.key.is_some() && !transaction.is_read() {
            self.settle_keys(who).await?;
        }
        let (key, mut transaction) =
            (transaction.key.and_then(|key| who.stored_key(key)), transaction);
        (transaction.key, transaction.token_name) =
            (key.as_deref().or(transaction.key), who.name());
        match self.call(Call::Transaction(transaction), caller).await? {
            CallAnswer::Transaction(answer) => Ok(answer),
            _ => Err(Problem::postponed().into()),
        }
    }

    /// Makes a postponed call again for as long as its caller may wait. Each attempt has its own time
    /// limit, since between two of them the store is known to answer, and nothing is in doubt.
    async fn call(&self, call: Call<'_>, caller: &Caller) -> Result<CallAnswer, ApiError> {
        let mut waiting_since = None;
        loop {
            self.store_health.check()?;
            let resumed_ms = self.suspension.resumed_ms();
            let attempt = self.store.call(call, || caller.step_aside(self));
            let Ok(answer) = timeout(STORE_TIMEOUT, attempt).await else {
                self.note_failure(ErrorKind::Unavailable, resumed_ms).await;
                return Err(late(call.is_read()));
            };
            if let Some(kind) = failure(&answer) {
                self.note_failure(kind, resumed_ms).await;
            }
            let mut waited = || waiting_since.get_or_insert_with(Instant::now).elapsed();
            match answer {
                CallAnswer::Postponed => {
                    self.expiry.note_callers_step();
                    let may_wait = waited() < LONGEST_WAIT && !*self.is_stopping.borrow();
                    if !may_wait || caller.is_impatient || !caller.step_aside(self) {
                        return Ok(answer);
                    }
                }
                CallAnswer::Locked(_) if waited() < CROWDED_WAIT => sleep(CROWDED_PAUSE).await,
                CallAnswer::Locked(_) => {
                    let why = "another transaction has locked a row that this request needs, and \
                               too many requests wait already; nothing was changed";
                    return Err(ApiError::new("busy", why));
                }
                _ => return Ok(answer),
            }
        }
    }
}

fn failure(answer: &CallAnswer) -> Option<ErrorKind> {
    let kind = |cause: &StoreError<tallymark::Error>| match cause {
        StoreError::Store(error) => Some(error.kind()),
        StoreError::Refused(_) => None,
    };
    match answer {
        CallAnswer::Batch(answers) => answers.iter().find_map(|it| kind(it.as_ref().err()?)),
        CallAnswer::Transaction(answer) => kind(&answer.as_ref().err()?.cause),
        _ => None,
    }
}
