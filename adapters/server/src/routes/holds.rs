use std::time::Duration;

use axum::extract::State;
use serde::Deserialize;
use tallymark::{HoldOp, Op, Refusal};
use tallymark_wire::{Entry, Item, Reply, pairs};
use utoipa::ToSchema;

use super::{Shared, apply, listings, reply, serve};
use crate::{
    input::{InPath, Json, Key, Nothing},
    response::{Served, json},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Create {
    items: Vec<Item>,
    /// How long until it expires. Default: never.
    ttl_ms: Option<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Complete {
    /// Completes only these units, and releases the rest.
    items: Option<Vec<Item>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Extend {
    /// From now. It never shortens.
    ttl_ms: u64,
}

/// Read a hold and its items
#[utoipa::path(get, tag = "holds", path = "/v1/holds/{key}", params(("key" = String, Path)),
    responses((status = 200, body = Entry)))]
pub(super) async fn get(State(service): Shared, InPath(key): InPath) -> Served {
    Ok(json(&listings::hold(&service, key).await?.ok_or(Refusal::NoHold)?))
}

/// Reserve all of the items or none; `hold_ended` if this key's hold was released or has expired
#[utoipa::path(put, tag = "holds", path = "/v1/holds/{key}", params(("key" = String, Path)),
    request_body = Create, responses((status = 200, body = Reply)))]
pub(super) async fn create(
    State(service): Shared,
    InPath(key): InPath,
    request_key: Key,
    Json(body, _permits): Json<Create>,
) -> Served {
    let op =
        HoldOp::Create { items: &pairs(&body.items), ttl: body.ttl_ms.map(Duration::from_millis) };
    let done = apply(&service, &key, Op::Hold(op), &request_key).await?;
    done.hold()?.require_held()?;
    Ok(reply(done))
}

/// Complete a hold; of all such calls, one gets `changed`
#[utoipa::path(post, tag = "holds", path = "/v1/holds/{key}/complete", params(("key" = String, Path)),
    request_body = Option<Complete>, responses((status = 200, body = Reply)))]
pub(super) async fn complete(
    State(service): Shared,
    InPath(key): InPath,
    request_key: Key,
    Json(body, _permits): Json<Complete>,
) -> Served {
    let items = body.items.as_deref().map(pairs);
    serve(
        &service,
        &key,
        Op::Hold(items.as_deref().map_or(HoldOp::Complete, HoldOp::CompletePart)),
        &request_key,
    )
    .await
}

/// Give a hold's units back
#[utoipa::path(post, tag = "holds", path = "/v1/holds/{key}/release", params(("key" = String, Path)),
    responses((status = 200, body = Reply)))]
pub(super) async fn release(
    State(service): Shared,
    InPath(key): InPath,
    request_key: Key,
    _: Json<Nothing>,
) -> Served {
    serve(&service, &key, Op::Hold(HoldOp::Release), &request_key).await
}

/// Make a hold last at least this long
#[utoipa::path(post, tag = "holds", path = "/v1/holds/{key}/extend", params(("key" = String, Path)),
    request_body = Extend, responses((status = 200, body = Reply)))]
pub(super) async fn extend(
    State(service): Shared,
    InPath(key): InPath,
    request_key: Key,
    Json(body, _permits): Json<Extend>,
) -> Served {
    serve(
        &service,
        &key,
        Op::Hold(HoldOp::Extend(Duration::from_millis(body.ttl_ms))),
        &request_key,
    )
    .await
}
