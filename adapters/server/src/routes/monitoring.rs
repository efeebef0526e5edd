//! For supervisors, load balancers and Prometheus.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, header::ACCEPT},
    response::Response,
    routing::get,
};
use serde::Deserialize;
use tallymark::{StoreStatus, SuspendReason};
use tallymark_wire::{Info, Text};

use super::Shared;
use crate::{
    access::Identity,
    input::Query,
    response::{ApiError, Served, TEXT, json, typed},
    service::Service,
};

pub(super) fn router() -> Router<Arc<Service>> {
    let router = Router::new().route("/healthz", get(async || typed(TEXT, "ok\n")));
    router.route("/readyz", get(ready)).route("/metrics", get(metrics))
}

/// Show the server's release and layout
#[utoipa::path(get, tag = "server", path = "/v1/info", responses((status = 200, body = Info)))]
pub(super) async fn info(State(service): Shared) -> Served {
    let (layout, pool) = (Text(service.layout()?), service.pool.identity().map(Text));
    Ok(json(&Info { version: env!("CARGO_PKG_VERSION").into(), layout, pool }))
}

#[derive(Deserialize)]
struct Readiness {
    #[serde(rename = "for")]
    purpose: Option<Purpose>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Purpose {
    /// Ids and leases, which a suspended store still serves unless it has moved.
    Ids,
}

/// It needs no token, so it leaves every address and path to the log.
async fn ready(State(service): Shared, Query(Readiness { purpose }): Query<Readiness>) -> Served {
    if service.is_draining.load(Relaxed) {
        return Err(ApiError::new("unavailable", "the server is about to stop"));
    }
    let mut status = StoreStatus::default();
    service.suspension.last_seen().reasons().for_each(|reason| status.suspend(reason, ""));
    if purpose != Some(Purpose::Ids) || status.has(SuspendReason::Moved) {
        status
            .check_open()
            .map_err(|why| ApiError::new("unavailable", format!("down: store; {why}")))?;
    }
    match parts(&service).iter().find(|(_, is_up)| !is_up) {
        Some((part, _)) => Err(ApiError::new("unavailable", format!("down: {part}"))),
        None => Ok(typed(TEXT, "ok\n")),
    }
}

async fn metrics(State(service): Shared, who: Identity, headers: HeaderMap) -> Response {
    let census = service.census(who).await;
    let status = service.suspension.last_seen();
    service.metrics.show_status(&status);
    for (part, is_up) in parts(&service) {
        let is_up = is_up && !(part == "store" && status.is_suspended());
        service.metrics.up.get_or_create(&[("part", part)]).set(is_up.into());
    }
    let accept = headers.get(ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or("");
    let (kind, text) = service.metrics.to_text(&census, accept);
    typed(kind, text)
}

fn parts(service: &Service) -> [(&'static str, bool); 2] {
    let ids = service.lanes().and_then(|lanes| lanes.health.check());
    [("store", service.store_health.check().is_ok()), ("ids", ids.is_ok())]
}
