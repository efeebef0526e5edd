//! For supervisors, load balancers and Prometheus.

use std::sync::Arc;

use axum::{Router, extract::State, response::Response, routing::get};
use tallymark_wire::{Info, Text};

use super::Shared;
use crate::{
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
    Ok(json(&Info { version: env!("CARGO_PKG_VERSION").into(), layout: Text(service.layout()?) }))
}

/// It needs no token, so it names the part and leaves the reason to the log.
async fn ready(State(service): Shared) -> Served {
    match parts(&service).iter().find(|(_, is_up)| !is_up) {
        Some((part, _)) => Err(ApiError::new("unavailable", format!("down: {part}"))),
        None => Ok(typed(TEXT, "ok\n")),
    }
}

async fn metrics(State(service): Shared) -> Response {
    for (part, is_up) in parts(&service) {
        service.metrics.up.get_or_create(&[("part", part)]).set(is_up.into());
    }
    typed("application/openmetrics-text; version=1.0.0; charset=utf-8", service.metrics.to_text())
}

fn parts(service: &Service) -> [(&'static str, bool); 2] {
    let ids = service.lanes().and_then(|lanes| lanes.health.check());
    [("store", service.store_health.check().is_ok()), ("ids", ids.is_ok())]
}
