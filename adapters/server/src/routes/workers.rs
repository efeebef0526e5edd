use axum::extract::State;
use serde::Serialize;
use tallymark::UnixMillis;
use tallymark_pool::WorkerPool;
use tallymark_wire::{Enrol, Free, Pool, PoolBackup, Repair, Repaired, Retire, Worker};
use utoipa::ToSchema;

use super::{Shared, devices::OwnSerial};
use crate::{
    access::Identity,
    input::{InPath, Json},
    response::{Served, json},
};

const DEFAULT_DEVICE_WINDOW_MS: u32 = 3_600_000;

/// Flat, and at most 256 bytes, for firmware to read with no allocation.
#[derive(Serialize, ToSchema)]
struct Enrolment {
    worker: u32,
    layout: String,
    /// No id may carry an earlier time, in Unix milliseconds.
    not_before_ms: u64,
}

/// Show the pool of worker ids
#[utoipa::path(get, tag = "workers", path = "/v1/workers", responses((status = 200, body = Pool)))]
pub(super) async fn list(State(service): Shared, who: Identity) -> Served {
    Ok(json(&Pool::from(who.visible_pool(service.snapshot().await?))))
}

/// Give all that the pool knows, for a backup or a move
#[utoipa::path(get, tag = "workers", path = "/v1/workers/backup", responses((status = 200, body = PoolBackup)))]
pub(super) async fn backup(State(service): Shared) -> Served {
    let backup = service.administer(false, |store| WorkerPool::of(store)?.backup()).await?;
    Ok(json(&PoolBackup { text: backup.map(|backup| backup.to_string()) }))
}

/// Take a worker id out of use, or settle a conflict by dropping one owner
#[utoipa::path(post, tag = "workers", path = "/v1/workers/{worker}/retire", params(("worker" = u32, Path)),
    request_body = Option<Retire>, responses((status = 200, body = Worker)))]
pub(super) async fn retire(
    State(service): Shared,
    InPath(worker): InPath<u32>,
    Json(body, _): Json<Retire>,
) -> Served {
    let owner = body.owner.clone();
    let entry = service.with_pool(move |pool, _| pool.retire(worker, owner.as_deref())).await?;
    tracing::info!(worker, owner = body.owner, state = entry.state.name(), "retired");
    Ok(json(&Worker::from(entry)))
}

/// Let a retired worker id be given out again
#[utoipa::path(post, tag = "workers", path = "/v1/workers/{worker}/free", params(("worker" = u32, Path)),
    request_body = Free, responses((status = 200, body = Worker)))]
pub(super) async fn free(
    State(service): Shared,
    InPath(worker): InPath<u32>,
    Json(body, _): Json<Free>,
) -> Served {
    let not_before = UnixMillis(body.not_before_ms);
    let entry = service.with_pool(move |pool, _| pool.free(worker, not_before)).await?;
    tracing::info!(worker, %not_before, "freed");
    Ok(json(&Worker::from(entry)))
}

/// Bring back the worker ids that a wrong clock has left in the future
#[utoipa::path(post, tag = "workers", path = "/v1/workers/repair",
    request_body = Option<Repair>, responses((status = 200, body = Repaired)))]
pub(super) async fn repair(State(service): Shared, Json(body, _): Json<Repair>) -> Served {
    let (worker, wrong_from) = (body.worker, body.wrong_from_ms.map(UnixMillis));
    let done = service.with_pool(move |pool, _| pool.repair(worker, wrong_from)).await?;
    tracing::info!(count = done.iter().filter(|it| it.new_end.is_some()).count(), "repaired");
    Ok(json(&Repaired { rewound: done.into_iter().map(Into::into).collect() }))
}

/// Give a device its worker id
///
/// A repeat gets the same one, with a not-before time one window ahead: the device may have made ids.
#[utoipa::path(put, tag = "workers", path = "/v1/devices/{serial}", params(("serial" = String, Path)),
    request_body = Option<Enrol>, responses((status = 200, body = Enrolment)))]
pub(super) async fn enrol(
    State(service): Shared,
    OwnSerial(serial): OwnSerial,
    Json(body, _): Json<Enrol>,
) -> Served {
    let layout = service.check_layout(body.layout.map(|it| it.0))?.to_string();
    let window_ms = body.window_ms.unwrap_or(DEFAULT_DEVICE_WINDOW_MS);
    let name = serial.clone();
    let given = service.with_pool(move |pool, _| pool.enrol(&name, window_ms)).await?;
    tracing::info!(worker = given.worker, serial, "enrolled");
    Ok(json(&Enrolment { worker: given.worker, layout, not_before_ms: given.not_before.0 }))
}
