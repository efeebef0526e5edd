use std::time::Instant;

use axum::extract::State;
use tallymark::{MAX_LANES, SystemClock, UnixMillis};
use tallymark_pool::LEAST_TOKEN;
use tallymark_std::{
    backend::{LeaseGrant, LeaseRequest},
    os::random,
};
use tallymark_wire::{Acquire, Lease, Release, Renew, Renewal, Renewed, SidOffset, Text};

use super::Shared;
use crate::{
    input::Json,
    response::{ApiError, Served, json},
};

/// Keeps a client's figures within what Redis counts exactly.
const LATEST_MS: u64 = (1 << 53) - 1;

/// Lease a worker id for a window of time
#[utoipa::path(post, tag = "leases", path = "/v1/leases", request_body = Option<Acquire>,
    responses((status = 200, body = Lease)))]
pub(super) async fn acquire(State(service): Shared, Json(body, _): Json<Acquire>) -> Served {
    let layout = service.check_layout(body.layout.map(|it| it.0))?;
    let token =
        body.token.map_or_else(|| random().map(|it| it | LEAST_TOKEN), |token| Ok(token.0))?;
    if token < LEAST_TOKEN {
        return Err(ApiError::bad("choose the token at random, from 2^32 up, or leave it out"));
    }
    let now = body.now_ms.map_or_else(SystemClock::read, time);
    let next = body.next_ms.map_or(now, time);
    let wanted = LeaseRequest::new(token, layout, next, (now, Instant::now()));
    let LeaseGrant { worker, window, lease_time, .. } =
        service.with_pool(move |_, provider| provider.acquire(&wanted)).await?;
    Ok(json(&Lease {
        worker,
        token: Text(token),
        layout: Text(layout),
        from_ms: window.from.0,
        until_ms: window.until.0,
        lease_ms: lease_time.as_millis() as u64,
        pool: service.pool.identity().map(Text),
    }))
}

/// Renew leases, and with them their windows
#[utoipa::path(post, tag = "leases", path = "/v1/leases/renew", request_body = Renew,
    responses((status = 200, body = Renewed)))]
pub(super) async fn renew(State(service): Shared, Json(body, _): Json<Renew>) -> Served {
    if body.leases.len() > MAX_LANES {
        return Err(ApiError::bad(format!("one call renews at most {MAX_LANES} leases")));
    }
    let held: Vec<_> = body.leases.iter().map(|lease| (lease.worker, lease.token.0)).collect();
    let ends = service.with_pool(move |_, provider| provider.renew(&held, None)).await?;
    let ends = body.leases.iter().zip(ends);
    let leases =
        ends.map(|(lease, end)| Renewal { worker: lease.worker, until_ms: end.map(|end| end.0) });
    Ok(json(&Renewed { leases: leases.collect(), pool: service.pool.identity().map(Text) }))
}

/// End a lease, once nothing stamps ids with it
#[utoipa::path(post, tag = "leases", path = "/v1/leases/release", request_body = Release,
    responses((status = 200, body = Object)))]
pub(super) async fn release(State(service): Shared, Json(body, _): Json<Release>) -> Served {
    let (held, used_until) =
        ((body.worker, body.token.0), time(body.used_until_ms.unwrap_or(LATEST_MS)));
    service.with_pool(move |_, provider| provider.release(held, used_until, None)).await?;
    Ok(json(&serde_json::json!({})))
}

/// Before making Sids on a lease: record their offset, or be refused if the pool has another
#[utoipa::path(put, tag = "leases", path = "/v1/sid-offset", request_body = SidOffset,
    responses((status = 200, body = SidOffset)))]
pub(super) async fn sid_offset(State(service): Shared, Json(body, _): Json<SidOffset>) -> Served {
    let (offset, own) = (body.utc_offset.0, service.settings.utc_offset);
    // The server's own offset wins. Otherwise a client could record one that stops the server's Sids.
    let admitted = service.with_pool(move |pool, _| pool.admit_sids(own.or(Some(offset)))).await?;
    tallymark_pool::check_sid_offset("the server", admitted, offset)?;
    Ok(json(&body))
}

fn time(ms: u64) -> UnixMillis {
    UnixMillis(ms.min(LATEST_MS))
}
