//! Each handler's attributes are both its route and its part of the OpenAPI document.

mod batch;
mod counters;
mod device_health;
pub(crate) mod devices;
mod health;
mod holds;
mod ids;
mod idworker;
mod journal;
mod leases;
mod listings;
mod monitoring;
mod numbers;
mod openapi;
mod page;
mod settings;
mod status;
mod stocks;
mod transactions;
mod workers;

use std::sync::Arc;

use axum::{Router, body::Bytes, extract::State, routing::get};
use serde::Deserialize;
use tallymark::{Op, Reply, Request};
use tallymark_core::table::{Arguments, Verb};
use tallymark_wire as wire;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    caller::Caller,
    response::{ApiError, JSON, Served, is_repeatable, json, to_json, typed},
    service::Service,
};

pub(crate) use self::ids::new_id;

type Shared = State<Arc<Service>>;

/// The body of a change that takes no arguments.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Note {
    /// For the journal.
    note: Option<String>,
}

/// The kinds of route, for authorization and for metrics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Area {
    Ids,
    Counters,
    Stocks,
    Holds,
    Numbers,
    Batch,
    Transactions,
    Journal,
    Pool,
    Idworker,
    Health,
    Page,
    Other,
}

impl Area {
    pub const NAMES: [&str; 13] = [
        "ids",
        "counters",
        "stocks",
        "holds",
        "numbers",
        "batch",
        "transactions",
        "journal",
        "pool",
        "idworker",
        "health",
        "page",
        "other",
    ];

    pub fn of(path: &str) -> Self {
        let first = path.strip_prefix("/v1/").and_then(|rest| rest.split('/').next());
        match (first, path) {
            (Some("id" | "ids" | "decode"), _) => Self::Ids,
            (Some("counters"), _) => Self::Counters,
            (Some("stocks"), _) => Self::Stocks,
            (Some("holds"), _) => Self::Holds,
            (Some("numbers"), _) => Self::Numbers,
            (Some("batch"), _) => Self::Batch,
            (Some("transactions"), _) => Self::Transactions,
            (Some("journal"), _) => Self::Journal,
            (Some("leases" | "workers" | "devices" | "sid-offset"), _) => Self::Pool,
            (_, "/see" | "/list" | "/inc" | "/sync") => Self::Idworker,
            (_, "/healthz" | "/readyz") => Self::Health,
            (_, "/" | "/v1/openapi.json") => Self::Page,
            _ if path.starts_with("/page/") => Self::Page,
            _ => Self::Other,
        }
    }
}

pub(crate) fn router(service: Arc<Service>) -> Router {
    let (router, document) = OpenApiRouter::new()
        .routes(routes!(ids::one))
        .routes(routes!(ids::many))
        .routes(routes!(ids::decode))
        .routes(routes!(counters::get, counters::set, counters::delete))
        .routes(routes!(counters::next))
        .routes(routes!(stocks::get, stocks::init, stocks::delete))
        .routes(routes!(stocks::reserve))
        .routes(routes!(stocks::complete))
        .routes(routes!(stocks::release))
        .routes(routes!(stocks::restock))
        .routes(routes!(stocks::withdraw))
        .routes(routes!(stocks::count))
        .routes(routes!(holds::get, holds::create))
        .routes(routes!(holds::change))
        .routes(routes!(holds::complete))
        .routes(routes!(holds::release))
        .routes(routes!(holds::extend))
        .routes(routes!(numbers::next))
        .routes(routes!(listings::counters))
        .routes(routes!(listings::stocks))
        .routes(routes!(listings::holds))
        .routes(routes!(listings::keys))
        .routes(routes!(listings::snapshot))
        .routes(routes!(batch::apply))
        .routes(routes!(batch::again))
        .routes(routes!(transactions::apply))
        .routes(routes!(journal::read))
        .routes(routes!(journal::restore))
        .routes(routes!(journal::expire))
        .routes(routes!(settings::settings, settings::change_settings))
        .routes(routes!(leases::acquire))
        .routes(routes!(leases::renew))
        .routes(routes!(leases::release))
        .routes(routes!(leases::sid_offset))
        .routes(routes!(workers::list))
        .routes(routes!(workers::backup))
        .routes(routes!(workers::retire))
        .routes(routes!(workers::free))
        .routes(routes!(workers::repair))
        .routes(routes!(workers::enrol, devices::get))
        .routes(routes!(devices::list, devices::add))
        .routes(routes!(devices::allot))
        .routes(routes!(devices::revoke))
        .routes(routes!(devices::write_off))
        .routes(routes!(devices::sync))
        .routes(routes!(status::status, status::replace))
        .routes(routes!(status::resume))
        .routes(routes!(status::upgrade))
        .routes(routes!(health::health))
        .routes(routes!(device_health::health))
        .routes(routes!(monitoring::info))
        .split_for_parts();
    let document = Bytes::from(to_json(&openapi::finish(document)));
    router
        .route("/v1/openapi.json", get(async || typed(JSON, document)))
        .merge(devices::router())
        .merge(idworker::router())
        .merge(monitoring::router())
        .merge(page::router())
        .fallback(async || ApiError::no_route())
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .with_state(service)
}

fn operation<'a>(verb: Verb, arguments: Arguments<'a>) -> Result<Op<'a>, ApiError> {
    verb.with(&arguments).map_err(ApiError::bad)
}

/// Applies one operation. `check` can turn its reply into an error.
async fn serve_if(
    service: &Service,
    name: &str,
    op: Op<'_>,
    caller: Caller,
    check: impl FnOnce(Reply) -> Result<(), ApiError>,
) -> Served {
    let mut request = Request::new(name, op);
    (request.key, request.note) = (caller.key.as_deref(), caller.note.as_deref());
    request.check()?;
    let reply = service.batch(vec![request], &caller).await.and_then(|mut answers| {
        let missing = || ApiError::new("outcome_unknown", "the store gave no answer");
        Ok(answers.pop().ok_or_else(missing)??)
    });
    let reply = reply.map_err(|mut error| {
        error.0.operation = None;
        error.repeatable_if(is_repeatable(&request))
    })?;
    check(reply).map(|()| json(&wire::Reply::to(&request, reply)))
}

fn serve(
    service: &Service,
    name: &str,
    op: Op<'_>,
    caller: Caller,
) -> impl Future<Output = Served> {
    serve_if(service, name, op, caller, |_| Ok(()))
}
