//! These routes work while the server refuses others, since they are how an operator ends that.

use axum::extract::State;
use tallymark::{Store, StoreStatus, backend::Backend};
use tallymark_wire::{Changed, ReplaceStatus, Resume, Resumed, Status};

use super::Shared;
use crate::{
    input::Json,
    response::{ApiError, Served, json},
};

/// Show whether the store is suspended, and why
#[utoipa::path(get, tag = "store", path = "/v1/status", responses((status = 200, body = Status)))]
pub(super) async fn status(State(service): Shared) -> Served {
    Ok(json(&Status::from(&service.administer(false, Store::status).await?)))
}

/// Replace the store's status, as an import does when it begins and ends
#[utoipa::path(put, tag = "store", path = "/v1/status", request_body = ReplaceStatus,
    responses((status = 200, body = Changed)))]
pub(super) async fn replace(State(service): Shared, Json(body, _): Json<ReplaceStatus>) -> Served {
    let parse = |text: &str| text.parse::<StoreStatus>().map_err(ApiError::bad);
    let (old, new) = (parse(&body.old)?, parse(&body.new)?);
    let changed = service.administer(true, move |store| store.replace_status(&old, &new)).await?;
    Ok(json(&Changed { changed }))
}

/// Lift every suspension
///
/// Bring the counters and stock up to date first: what the store has forgotten is given out again.
#[utoipa::path(post, tag = "store", path = "/v1/resume", request_body = Option<Resume>,
    responses((status = 200, body = Resumed)))]
pub(super) async fn resume(State(service): Shared, Json(body, _): Json<Resume>) -> Served {
    let before = service.administer(true, move |store| store.resume(body.force)).await?;
    Ok(json(&Resumed { lifted: Status::from(&before).reasons }))
}

/// Bring the store to the newest format, which older releases refuse
#[utoipa::path(post, tag = "store", path = "/v1/upgrade", responses((status = 200, body = Changed)))]
pub(super) async fn upgrade(State(service): Shared) -> Served {
    let changed = service.administer(true, Store::upgrade).await?;
    tracing::info!(changed, "upgrade");
    Ok(json(&Changed { changed }))
}
