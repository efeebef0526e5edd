use axum::extract::State;
use serde::Deserialize;
use tallymark_core::table::{Arguments, Verb};
use tallymark_wire::Reply;
use utoipa::ToSchema;

use super::{Shared, operation, serve};
use crate::{caller::Change, response::Served};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NextNumber {
    /// Such as `INV-{YYYY}-{N:6}`.
    pattern: String,
    /// Such as `2026-11-30`. Default: today.
    date: Option<String>,
    /// The zone in which it is today, such as `Europe/Berlin`. Default: UTC.
    time_zone: Option<String>,
    /// For the journal.
    note: Option<String>,
}

/// Take the next number of a pattern
///
/// Numbers are free of gaps only when each is taken in the same transaction as its sale.
#[utoipa::path(post, tag = "numbers", path = "/v1/numbers/next", request_body = NextNumber,
    responses((status = 200, body = Reply)))]
pub(super) async fn next(
    State(service): Shared,
    Change(body, caller): Change<NextNumber>,
) -> Served {
    let date = body.date.as_deref().map(str::parse).transpose()?;
    let given = Arguments { date, time_zone: body.time_zone.as_deref(), ..Arguments::NONE };
    let op = operation(Verb::NumberNext, given)?;
    serve(&service, &body.pattern, op, caller.with_note(body.note)).await
}
