use std::time::Duration;

use axum::extract::State;
use serde::Deserialize;
use tallymark::{HoldOp, Op, Refusal};
use tallymark_core::table::{Arguments, Verb};
use tallymark_wire::{Entry, Item, Reply, pairs};
use utoipa::ToSchema;

use super::{Note, Shared, listings, operation, serve, serve_if};
use crate::{
    access::Identity,
    caller::Change,
    input::InPath,
    response::{Served, json},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = CreateHold)]
pub(super) struct Create {
    items: Vec<Item>,
    /// How long until it expires. Default: never.
    ttl_ms: Option<u64>,
    /// For the journal. The hold keeps it too.
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ChangeHold)]
pub(super) struct NewItems {
    /// Totals, the completed units included.
    items: Vec<Item>,
    /// Refuses the change unless the hold is at this revision.
    revision: Option<u32>,
    /// For the journal.
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = CompleteHold)]
pub(super) struct Complete {
    /// Completes only these units, and releases the rest.
    items: Option<Vec<Item>>,
    /// `items` are the totals that are completed so far, and the rest stay held.
    keep_open: Option<bool>,
    /// For the journal.
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ExtendHold)]
pub(super) struct Extend {
    /// From now. It never shortens.
    ttl_ms: u64,
    /// For the journal.
    note: Option<String>,
}

/// Read a hold, with its items, its times and its note
#[utoipa::path(get, tag = "holds", path = "/v1/holds/{key}", params(("key" = String, Path)),
    responses((status = 200, body = Entry)))]
pub(super) async fn get(State(service): Shared, who: Identity, InPath(key): InPath) -> Served {
    let found = listings::hold(&service, who, key).await?;
    Ok(json(&found.as_ref().and_then(Entry::of).ok_or(Refusal::NoHold)?))
}

/// Reserve all of the items or none; `hold_ended` if this key's hold was released or has expired
#[utoipa::path(put, tag = "holds", path = "/v1/holds/{key}", params(("key" = String, Path)),
    request_body = Create, responses((status = 200, body = Reply)))]
pub(super) async fn create(
    State(service): Shared,
    InPath(key): InPath,
    Change(body, caller): Change<Create>,
) -> Served {
    let op =
        HoldOp::Create { items: &pairs(&body.items), ttl: body.ttl_ms.map(Duration::from_millis) };
    let is_held = |reply: tallymark::Reply| Ok(reply.hold()?.require_held().map(drop)?);
    serve_if(&service, &key, Op::Hold(op), caller.with_note(body.note), is_held).await
}

/// Give an open hold exactly these items; if one is short, it keeps what it had
#[utoipa::path(post, tag = "holds", path = "/v1/holds/{key}/change", params(("key" = String, Path)),
    request_body = NewItems, responses((status = 200, body = Reply)))]
pub(super) async fn change(
    State(service): Shared,
    InPath(key): InPath,
    Change(body, caller): Change<NewItems>,
) -> Served {
    let op = HoldOp::Change { items: &pairs(&body.items), revision: body.revision };
    serve(&service, &key, Op::Hold(op), caller.with_note(body.note)).await
}

/// Complete a hold; of all such calls, one gets `changed`
#[utoipa::path(post, tag = "holds", path = "/v1/holds/{key}/complete", params(("key" = String, Path)),
    request_body = Option<Complete>, responses((status = 200, body = Reply)))]
pub(super) async fn complete(
    State(service): Shared,
    InPath(key): InPath,
    Change(body, caller): Change<Complete>,
) -> Served {
    let items = body.items.as_deref().map(pairs);
    let given = Arguments { items: items.as_deref(), keep_open: body.keep_open, ..Arguments::NONE };
    serve(&service, &key, operation(Verb::HoldComplete, given)?, caller.with_note(body.note)).await
}

/// Give a hold's units back
#[utoipa::path(post, tag = "holds", path = "/v1/holds/{key}/release", params(("key" = String, Path)),
    request_body = Option<Note>, responses((status = 200, body = Reply)))]
pub(super) async fn release(
    State(service): Shared,
    InPath(key): InPath,
    Change(body, caller): Change<Note>,
) -> Served {
    serve(&service, &key, Op::Hold(HoldOp::Release), caller.with_note(body.note)).await
}

/// Make a hold last at least this long
#[utoipa::path(post, tag = "holds", path = "/v1/holds/{key}/extend", params(("key" = String, Path)),
    request_body = Extend, responses((status = 200, body = Reply)))]
pub(super) async fn extend(
    State(service): Shared,
    InPath(key): InPath,
    Change(body, caller): Change<Extend>,
) -> Served {
    serve(
        &service,
        &key,
        Op::Hold(HoldOp::Extend(Duration::from_millis(body.ttl_ms))),
        caller.with_note(body.note),
    )
    .await
}
