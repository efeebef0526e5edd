use std::fmt;

use axum::extract::State;
use serde::{Deserialize, Deserializer, de};
use tallymark::MAX_BATCH;
use tallymark_wire::{API_LEVEL, Answer, Operation, Results, to_requests};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::{
    access::Identity,
    caller::{Caller, Change},
    input::InPath,
    replies::RetryToken,
    response::{ApiError, Served, is_repeatable, to_json},
    service::Service,
};

/// Leaves room for the prefix and the index that each operation's key adds.
pub(super) const LONGEST_KEY: usize = 180;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Batch {
    #[serde(deserialize_with = "at_most_a_batch")]
    #[schema(max_items = 10000)]
    operations: Vec<Operation>,
    /// An older server refuses the batch, and does not pass over what it cannot keep. This one has 2.
    api_level: Option<u32>,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "only for the OpenAPI document")]
pub(super) struct Retrying {
    /// `SESSION.CALL`: 32 random hex digits, and a number that rises
    #[param(rename = "Tallymark-Retry-Token", nullable = false)]
    token: Option<String>,
}

/// Apply operations in order, each with a result of its own
///
/// One that is refused does not undo or stop the others. With an `Idempotency-Key`, each that has
/// no `key`, except a `key_restore`, gets `tallymark:KEY#INDEX`. A read-only token may send reads.
#[utoipa::path(post, tag = "batch", path = "/v1/batch", request_body = Batch,
    params(Retrying),
    responses((status = 200, body = Results)))]
pub(super) async fn apply(
    State(service): Shared,
    Change(Batch { mut operations, api_level }, mut caller): Change<Batch>,
) -> Served {
    if api_level > Some(API_LEVEL) {
        let detail = format!("this server runs an older release, whose api_level is {API_LEVEL}");
        return Err(ApiError::new("unsupported", detail));
    }
    if let Some(key) = &caller.key {
        if key.len() > LONGEST_KEY {
            return Err(ApiError::bad(format!(
                "a batch's Idempotency-Key must have at most {LONGEST_KEY} bytes"
            )));
        }
        let numbered = operations.iter_mut().enumerate();
        for (index, operation) in numbered.filter(|(_, it)| it.op.0.takes_key()) {
            operation.key.get_or_insert_with(|| format!("tallymark:{key}#{index}"));
        }
    }
    let (token, shared) =
        (caller.retry_token.take().filter(|_| caller.identity.may_change()), service.clone());
    service.keeping_reply(token, async move { run(&shared, operations, &caller).await }).await
}

/// Fetch the reply to a batch or a transaction again, from the replica that took it, for up to a minute
#[utoipa::path(get, tag = "batch", path = "/v1/batch/{token}", params(("token" = String, Path)),
    responses((status = 200, body = Results)))]
pub(super) async fn again(State(service): Shared, who: Identity, InPath(token): InPath) -> Served {
    service.kept_reply(RetryToken::parse(token.as_bytes(), &who)?).await
}

async fn run(
    service: &Service,
    operations: Vec<Operation>,
    caller: &Caller,
) -> Result<Vec<u8>, ApiError> {
    let lists: Vec<_> = operations.iter().map(Operation::lists).collect();
    let requests = to_requests(&operations, &lists).map_err(|problem| *problem)?;
    let may_retry = requests.iter().all(is_repeatable);
    let answers =
        service.batch(requests, caller).await.map_err(|it| it.repeatable_if(may_retry))?;
    drop(lists);
    let results: Vec<_> =
        operations.into_iter().zip(answers).map(|(it, answer)| Answer::to(&it, answer)).collect();
    if let Some(Answer::Failed { error: first }) = results.first()
        && matches!(first.status, 501 | 503)
        && results
            .iter()
            .all(|it| matches!(it, Answer::Failed { error } if error.code == first.code))
    {
        return Err(ApiError::from(first.clone()).repeatable_if(may_retry));
    }
    for result in &results {
        if let Answer::Failed { error } = result {
            service.metrics.count_refusal(&error.code);
        }
    }
    Ok(to_json(&Results { results }))
}

/// Stops at the limit, before the rest has taken memory.
fn at_most_a_batch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Operation>, D::Error> {
    struct Bounded;

    impl<'de> de::Visitor<'de> for Bounded {
        type Value = Vec<Operation>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array of operations")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(
            self,
            mut sequence: A,
        ) -> Result<Self::Value, A::Error> {
            let mut operations = Vec::new();
            while let Some(mut operation) = sequence.next_element::<Operation>()? {
                if operations.len() == MAX_BATCH {
                    return Err(de::Error::custom(format!(
                        "a batch has at most {MAX_BATCH} operations"
                    )));
                }
                // Most holds have one item, and serde leaves room for four.
                operation.items.iter_mut().for_each(Vec::shrink_to_fit);
                operations.push(operation);
            }
            Ok(operations)
        }
    }

    deserializer.deserialize_seq(Bounded)
}
