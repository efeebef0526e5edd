//! Applies batches and transactions.

use std::time::Instant;

use tallymark::{Answer, ErrorKind, Request, StoreError, Transaction, TransactionAnswer};
use tallymark_std::backend::{Call, CallAnswer};
use tallymark_wire::{LONGEST_WAIT, Problem};
use tokio::time::timeout;

use crate::{
    caller::Caller,
    response::ApiError,
    service::{STORE_TIMEOUT, Service, late},
};

impl Service {
    pub async fn batch(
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
            let Ok(answer) = timeout(STORE_TIMEOUT, self.store.call(call)).await else {
                self.note_failure(ErrorKind::Unavailable, resumed_ms).await;
                return Err(late(call.is_read()));
            };
            if let Some(kind) = failure(&answer) {
                self.note_failure(kind, resumed_ms).await;
            }
            if !matches!(answer, CallAnswer::Postponed) {
                return Ok(answer);
            }
            self.expiry.note_callers_step();
            let has_time = waiting_since.get_or_insert_with(Instant::now).elapsed() < LONGEST_WAIT;
            if !has_time || *self.is_stopping.borrow() || !caller.step_aside(self) {
                return Ok(answer);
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
        CallAnswer::Postponed | CallAnswer::Locked(_) => None,
    }
}
