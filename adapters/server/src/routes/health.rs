//! Why the server is not ready, and what to do about it. `/readyz` needs no token, so it says less.

use std::sync::atomic::Ordering::Relaxed;

use axum::extract::State;
use serde::Serialize;
use tallymark::SuspendReason;
use utoipa::ToSchema;

use super::Shared;
use crate::response::{ApiError, Served, json};

#[derive(Serialize, ToSchema)]
struct Health {
    /// Whether `/readyz` answers 200.
    ready: bool,
    problems: Vec<HealthProblem>,
}

#[derive(Serialize, ToSchema)]
struct HealthProblem {
    /// The error code that requests get because of it.
    code: String,
    /// What does not work.
    summary: &'static str,
    reason: String,
    remedy: &'static str,
}

/// Show why the server is not ready, and what to do
///
/// It gives what the server last saw, so it answers at once even if the store does not.
#[utoipa::path(get, tag = "server", path = "/v1/health", responses((status = 200, body = Health)))]
pub(super) async fn health(State(service): Shared) -> Served {
    let status = service.suspension.last_seen();
    let suspension = status.check_open().err().map(|error| {
        let remedy = match status.has(SuspendReason::Moved) {
            true => "point the servers and their clients at the new store",
            false => "follow the steps above; reads, ids and leases work meanwhile",
        };
        HealthProblem::new("the store is suspended, and refuses changes", error.into(), remedy)
    });
    // Ids need the store, so its failure explains theirs.
    let outage = match service.store_health.check() {
        Err(error) => Some(HealthProblem::of_store(error)),
        Ok(()) => {
            service.lanes().and_then(|lanes| lanes.health.check()).err().map(HealthProblem::of_ids)
        }
    };
    let drain = service.is_draining.load(Relaxed).then(|| {
        let why = ApiError::new(
            "unavailable",
            "it was told to stop, and is sending its clients elsewhere",
        );
        HealthProblem::new(
            "the server is about to stop",
            why,
            "nothing, if another replica takes over; otherwise start it again",
        )
    });
    let problems = Vec::from_iter([outage, suspension, drain].into_iter().flatten());
    Ok(json(&Health { ready: problems.is_empty(), problems }))
}

impl HealthProblem {
    fn new(summary: &'static str, ApiError(problem): ApiError, remedy: &'static str) -> Self {
        Self { code: problem.code, summary, reason: problem.detail, remedy }
    }

    fn of_store(error: ApiError) -> Self {
        let remedy = match &*error.0.code {
            "damaged" => "run `tallymark doctor` on the store, and restore a backup if it says so",
            "newer_format" => "install the release that upgraded the store on this server too",
            _ => {
                "check that the database runs, has room, and is not kept locked; `tallymark \
                 doctor` tests it, and the server recovers by itself"
            }
        };
        Self::new("the store cannot be used", error, remedy)
    }

    fn of_ids(error: ApiError) -> Self {
        let remedy = match &*error.0.code {
            "pool_full" => "free a lease for the server, which then takes it by itself",
            "clock" => "set the clocks right; `tallymark doctor` then says how to repair the pool",
            _ => "see the server's log; it keeps trying by itself",
        };
        Self::new("the server cannot make ids", error, remedy)
    }
}
