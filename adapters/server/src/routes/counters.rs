use axum::extract::State;
use serde::Deserialize;
use tallymark::{CounterOp, Op};
use tallymark_core::table::{Arguments, Verb};
use tallymark_wire::{Exact, Reply};
use utoipa::ToSchema;

use super::{Note, Shared, operation, serve};
use crate::{
    caller::{Caller, Change},
    input::InPath,
    response::Served,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NextCounter)]
pub(super) struct Next {
    /// Any value but 0. Default: 1.
    step: Option<Exact>,
    /// Repairs a lost or rewound counter: counts on from here if this is further.
    last_used: Option<Exact>,
    /// For the journal.
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = SetCounter)]
pub(super) struct Set {
    value: Exact,
    /// For the journal.
    note: Option<String>,
}

/// Count on, and give the new value
#[utoipa::path(post, tag = "counters", path = "/v1/counters/{name}/next", params(("name" = String, Path)),
    request_body = Option<Next>, responses((status = 200, body = Reply)))]
pub(super) async fn next(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Next>,
) -> Served {
    let (step, last_used) = (body.step.map(|it| it.0), body.last_used.map(|it| it.0));
    let op = operation(Verb::CounterNext, Arguments { step, last_used, ..Arguments::NONE })?;
    serve(&service, &name, op, caller.with_note(body.note)).await
}

/// Read a counter
#[utoipa::path(get, tag = "counters", path = "/v1/counters/{name}", params(("name" = String, Path)),
    responses((status = 200, body = Reply)))]
pub(super) async fn get(State(service): Shared, InPath(name): InPath, caller: Caller) -> Served {
    serve(&service, &name, Op::Counter(CounterOp::Get), caller).await
}

/// Set a counter; setting it back makes it repeat values
#[utoipa::path(put, tag = "counters", path = "/v1/counters/{name}", params(("name" = String, Path)),
    request_body = Set, responses((status = 200, body = Reply)))]
pub(super) async fn set(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Set>,
) -> Served {
    serve(&service, &name, Op::Counter(CounterOp::Set(body.value.0)), caller.with_note(body.note))
        .await
}

/// Delete a counter, and give its last value
#[utoipa::path(delete, tag = "counters", path = "/v1/counters/{name}", params(("name" = String, Path)),
    request_body = Option<Note>, responses((status = 200, body = Reply)))]
pub(super) async fn delete(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Note>,
) -> Served {
    serve(&service, &name, Op::Counter(CounterOp::Delete), caller.with_note(body.note)).await
}
