use std::{fmt, sync::Arc};

use axum::{Extension, body::Bytes, extract::State, http::HeaderMap};
use serde::{Deserialize, Deserializer, de};
use tallymark::MAX_BATCH;
use tallymark_std::os::locked;
use tallymark_wire::{Answer, Operation, Results, header::RETRY_TOKEN};
use tokio::sync::watch;
use utoipa::ToSchema;

use super::Shared;
use crate::{
    auth::{Access, read_only},
    input::{InPath, Json, Key},
    replies::{RetryToken, Slot},
    response::{ApiError, JSON, Served, to_json, typed},
    service::Service,
};

/// Leaves room for the prefix and the index that each operation's key adds.
const LONGEST_KEY: usize = 180;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Batch {
    #[serde(deserialize_with = "at_most_a_batch")]
    #[schema(max_items = 10000)]
    operations: Vec<Operation>,
}

/// Apply operations in order, each with a result of its own
///
/// One that is refused does not undo or stop the others. With an `Idempotency-Key`, each that has
/// no `key`, except a `key_restore`, gets `tallymark:KEY#INDEX`. A read-only token may send reads.
#[utoipa::path(post, tag = "batch", path = "/v1/batch", request_body = Batch,
    params(("Tallymark-Retry-Token" = Option<String>, Header, nullable = false,
        description = "`SESSION.CALL`: 32 random hex digits, and a number that rises")),
    responses((status = 200, body = Results)))]
pub(super) async fn apply(
    State(service): Shared,
    Extension(access): Extension<Access>,
    Key(key): Key,
    headers: HeaderMap,
    Json(Batch { mut operations }, permit): Json<Batch>,
) -> Served {
    if let Some(key) = key {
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
    let token = headers.get(RETRY_TOKEN).filter(|_| access == Access::Write);
    let Some(token) = token.map(|token| RetryToken::parse(token.as_bytes())).transpose()? else {
        return Ok(typed(JSON, run(&service, &operations, access).await?));
    };
    let slot = locked(&service.replies).begin(token)?;
    let reply = slot.subscribe();
    // A task of its own, which outlives a connection that breaks.
    tokio::spawn(async move {
        let outcome = run(&service, &operations, access).await;
        locked(&service.replies).weigh(token, outcome.as_ref().map_or(0, Bytes::len));
        slot.send_replace(Some(outcome));
        drop(permit);
    });
    wait_for(reply).await
}

/// Fetch the reply to a batch again, from the replica that took it, for up to a minute
#[utoipa::path(get, tag = "batch", path = "/v1/batch/{token}", params(("token" = String, Path)),
    responses((status = 200, body = Results)))]
pub(super) async fn again(State(service): Shared, InPath(token): InPath) -> Served {
    let kept = locked(&service.replies).find(RetryToken::parse(token.as_bytes())?);
    wait_for(kept.ok_or_else(|| ApiError::new("not_found", "this replica has no such reply"))?)
        .await
}

async fn wait_for(mut reply: watch::Receiver<Slot>) -> Served {
    let outcome = reply.wait_for(Option::is_some).await.ok().and_then(|slot| slot.clone());
    Ok(typed(
        JSON,
        outcome.ok_or_else(|| ApiError::new("outcome_unknown", "the batch was cut short"))??,
    ))
}

async fn run(
    service: &Arc<Service>,
    operations: &[Operation],
    access: Access,
) -> Result<Bytes, ApiError> {
    let lists: Vec<_> = operations.iter().map(Operation::lists).collect();
    let mut requests = Vec::with_capacity(operations.len());
    for (index, (operation, lists)) in operations.iter().zip(&lists).enumerate() {
        let bad = |why| ApiError::bad(format!("in the body: operations[{index}]: {why}"));
        requests.push(operation.to_request(lists).map_err(bad)?);
    }
    if access < Access::Write && !requests.iter().all(|request| request.is_read()) {
        return Err(read_only());
    }
    let answers = service.batch(&requests).await.map_err(|error| error.of_requests(&requests))?;
    let results: Vec<Answer> =
        requests.iter().zip(answers).map(|(request, answer)| Answer::to(request, answer)).collect();
    if let Some(Answer::Failed { error: first }) = results.first()
        && matches!(first.status, 501 | 503)
        && results
            .iter()
            .all(|it| matches!(it, Answer::Failed { error } if error.code == first.code))
    {
        return Err(ApiError::from(first.clone()).of_requests(&requests));
    }
    Ok(to_json(&Results { results }).into_boxed_slice().into())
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
            while let Some(operation) = sequence.next_element()? {
                if operations.len() == MAX_BATCH {
                    return Err(de::Error::custom(format!(
                        "a batch has at most {MAX_BATCH} operations"
                    )));
                }
                operations.push(operation);
            }
            Ok(operations)
        }
    }

    deserializer.deserialize_seq(Bounded)
}
