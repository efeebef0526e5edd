use axum::extract::State;
use serde::Deserialize;
use tallymark::{Op, Refusal, StockOp};
use tallymark_core::table::{Arguments, Verb};
use tallymark_wire::Reply;
use utoipa::ToSchema;

use super::{Shared, apply, operation, reply, serve};
use crate::{
    input::{InPath, Json, Key, Nothing},
    response::{ApiError, Served},
    service::Service,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Init {
    units: u64,
    /// Also replaces a stock that has nothing reserved or completed.
    reset: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reserve {
    units: u64,
    /// Takes as many as there are, if that is fewer.
    partial: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Units {
    units: u64,
}

/// Read a stock
#[utoipa::path(get, tag = "stocks", path = "/v1/stocks/{name}", params(("name" = String, Path)),
    responses((status = 200, body = Reply)))]
pub(super) async fn get(State(service): Shared, InPath(name): InPath) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Get), &Key(None)).await
}

/// Create a stock
#[utoipa::path(put, tag = "stocks", path = "/v1/stocks/{name}", params(("name" = String, Path)),
    request_body = Init, responses((status = 200, body = Reply)))]
pub(super) async fn init(
    State(service): Shared,
    InPath(name): InPath,
    key: Key,
    Json(body, _): Json<Init>,
) -> Served {
    let given = Arguments { units: Some(body.units), reset: body.reset, ..Arguments::NONE };
    serve(&service, &name, operation(Verb::StockInit, given)?, &key).await
}

/// Delete a stock that has no open holds
#[utoipa::path(delete, tag = "stocks", path = "/v1/stocks/{name}", params(("name" = String, Path)),
    responses((status = 200, body = Reply)))]
pub(super) async fn delete(
    State(service): Shared,
    InPath(name): InPath,
    key: Key,
    _: Json<Nothing>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Delete), &key).await
}

/// Move units from available to reserved; `too_few_available` if none move
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/reserve", params(("name" = String, Path)),
    request_body = Reserve, responses((status = 200, body = Reply)))]
pub(super) async fn reserve(
    State(service): Shared,
    InPath(name): InPath,
    key: Key,
    Json(body, _): Json<Reserve>,
) -> Served {
    let given = Arguments { units: Some(body.units), partial: body.partial, ..Arguments::NONE };
    take(&service, &name, operation(Verb::StockReserve, given)?, body.units, &key).await
}

/// Move units from reserved to completed
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/complete", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn complete(
    State(service): Shared,
    InPath(name): InPath,
    key: Key,
    Json(body, _): Json<Units>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Complete(body.units)), &key).await
}

/// Move units from reserved to available
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/release", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn release(
    State(service): Shared,
    InPath(name): InPath,
    key: Key,
    Json(body, _): Json<Units>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Release(body.units)), &key).await
}

/// Add available units
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/restock", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn restock(
    State(service): Shared,
    InPath(name): InPath,
    key: Key,
    Json(body, _): Json<Units>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Restock(body.units)), &key).await
}

/// Take up to this many available units; `too_few_available` if none move
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/withdraw", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn withdraw(
    State(service): Shared,
    InPath(name): InPath,
    key: Key,
    Json(body, _): Json<Units>,
) -> Served {
    take(&service, &name, Op::Stock(StockOp::Withdraw(body.units)), body.units, &key).await
}

/// Book a stocktake: this many units are unsold, the reserved ones included
#[utoipa::path(post, tag = "stocks", path = "/v1/stocks/{name}/count", params(("name" = String, Path)),
    request_body = Units, responses((status = 200, body = Reply)))]
pub(super) async fn count(
    State(service): Shared,
    InPath(name): InPath,
    key: Key,
    Json(body, _): Json<Units>,
) -> Served {
    serve(&service, &name, Op::Stock(StockOp::Count(body.units)), &key).await
}

/// A caller who looks only at the status must not sell what was not reserved.
async fn take(service: &Service, name: &str, op: Op<'_>, units: u64, key: &Key) -> Served {
    let done = apply(service, name, op, key).await?;
    let outcome = done.stock()?;
    if outcome.moved == 0 && units > 0 {
        let mut problem = ApiError::from(Refusal::TooFewAvailable {
            item: 0,
            available: outcome.stock.available(),
        });
        problem.0.item = None;
        return Err(problem);
    }
    Ok(reply(done))
}
