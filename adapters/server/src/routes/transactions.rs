use axum::extract::State;
use tallymark::Transaction;
use tallymark_wire::{self as wire, Operation, Results, to_requests};

use super::{Shared, batch::Retrying};
use crate::{
    caller::{Caller, Change},
    response::{ApiError, Served, to_json},
    service::Service,
};

/// Apply up to 100 operations, all of them or none
///
/// A refusal is that operation's problem, with its index in `operation`. The `Idempotency-Key` covers
/// all of them, and a repeat gets the first results. A read-only token may send reads.
#[utoipa::path(post, tag = "transactions", path = "/v1/transactions", params(Retrying),
    request_body = wire::Transaction, responses((status = 200, body = Results)))]
pub(super) async fn apply(
    State(service): Shared,
    Change(body, mut caller): Change<wire::Transaction>,
) -> Served {
    let (token, shared) =
        (caller.retry_token.take().filter(|_| caller.identity.may_change()), service.clone());
    service.keeping_reply(token, async move { run(&shared, &body, &caller).await }).await
}

async fn run(
    service: &Service,
    body: &wire::Transaction,
    caller: &Caller,
) -> Result<Vec<u8>, ApiError> {
    let lists: Vec<_> = body.operations.iter().map(Operation::lists).collect();
    let requests = to_requests(&body.operations, &lists).map_err(|problem| *problem)?;
    let mut transaction = Transaction::new(&requests);
    (transaction.key, transaction.note) = (caller.key.as_deref(), body.note.as_deref());
    transaction.check::<tallymark::Error>()?;
    let results = service.transaction(transaction, caller).await.and_then(|answer| {
        Ok(Results::of_transaction(&requests, answer).map_err(|problem| *problem)?)
    });
    let is_repeatable = transaction.key.is_some() || transaction.is_read();
    Ok(to_json(&results.map_err(|error| error.repeatable_if(is_repeatable))?))
}
