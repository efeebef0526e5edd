use axum::extract::State;
use serde::Deserialize;
use tallymark::{Op, Refusal, StockOp};
use tallymark_core::table::{Arguments, Verb};
use tallymark_wire::Reply;
use utoipa::ToSchema;

use super::{Note, Shared, operation, serve, serve_if};
use crate::{
    caller::{Caller, Change},
    input::InPath,
    response::{ApiError, Served},
    service::Service,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = InitStock)]
pub(super) struct Init {
    units: u64,
    /// Also replaces a stock that has nothing reserved or completed.
    reset: Option<bool>,
    /// For the journal.
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ReserveStock)]
pub(super) struct Reserve {
    units: u64,
    /// Takes as many as there are, if that is fewer.
    partial: Option<bool>,
    /// For the journal.
    note: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = StockUnits)]
pub(super) struct Units {
    units: u64,
    /// For the journal.
    note: Option<String>,
}

/// Read a stock
#[utoipa::path(get, tag = "stocks", path = "/v1/stocks/{name}", params(("name" = String, Path)),
    responses((status = 200, body = Reply)))]
pub(super) async fn get(State(service): Shared, InPath(name): InPath, caller: Caller) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Get), caller).await
}

/// Create a stock
#[utoipa::path(put, tag = "stocks", path = "/v1/stocks/{name}", params(("name" = String, Path)),
    request_body = Init, responses((status = 200, body = Reply)))]
pub(super) async fn init(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Init>,
) -> Served {
    let given = Arguments { units: Some(body.units), reset: body.reset, ..Arguments::NONE };
    serve(&service, &name, operation(Verb::StockInit, given)?, caller.with_note(body.note)).await
}

/// Delete a stock that has no open holds
#[utoipa::path(delete, tag = "stocks", path = "/v1/stocks/{name}", params(("name" = String, Path)),
    request_body = Option<Note>, responses((status = 200, body = Reply)))]
pub(super) async fn delete(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Note>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Delete), caller.with_note(body.note)).await
}

/// Move units from available to reserved; `too_few_available` if none move
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/reserve", params(("name" = String, Path)),
    request_body = Reserve, responses((status = 200, body = Reply)))]
pub(super) async fn reserve(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Reserve>,
) -> Served {
    let given = Arguments { units: Some(body.units), partial: body.partial, ..Arguments::NONE };
    take(
        &service,
        &name,
        operation(Verb::StockReserve, given)?,
        body.units,
        caller.with_note(body.note),
    )
    .await
}

/// Move units from reserved to completed
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/complete", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn complete(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Units>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Complete(body.units)), caller.with_note(body.note))
        .await
}

/// Move units from reserved to available
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/release", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn release(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Units>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Release(body.units)), caller.with_note(body.note))
        .await
}

/// Add available units
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/restock", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn restock(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Units>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Restock(body.units)), caller.with_note(body.note))
        .await
}

/// Take up to this many available units; `too_few_available` if none move
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/withdraw", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn withdraw(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Units>,
) -> Served {
    take(
        &service,
        &name,
        Op::Stock(StockOp::Withdraw(body.units)),
        body.units,
        caller.with_note(body.note),
    )
    .await
}

/// Book a stocktake: this many units are unsold, the reserved ones included
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/count", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn count(
    State(service): Shared,
    InPath(name): InPath,
    Change(body, caller): Change<Units>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Count(body.units)), caller.with_note(body.note)).await
}

/// A caller who looks only at the status must not sell what was not reserved.
async fn take(service: &Service, name: &str, op: Op<'_>, units: u64, caller: Caller) -> Served {
    let has_moved = |reply: tallymark::Reply| {
        let outcome = reply.stock()?;
        if outcome.moved > 0 || units == 0 {
            return Ok(());
        }
        let available = outcome.stock.available();
        let mut problem = ApiError::from(Refusal::TooFewAvailable { item: 0, available });
        problem.0.item = None;
        Err(problem)
    };
    serve_if(service, name, op, caller, has_moved).await
}
