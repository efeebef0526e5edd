//! The original server's routes. The Java client parses each body as it is, so none ends in a newline.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Router, extract::State, http::HeaderValue, routing::get};
use serde::Deserialize;
use tallymark_pool::OwnerKind;
use tallymark_wire::{header, owner};

use super::Shared;
use crate::{
    access::Identity,
    input::Query,
    response::{ApiError, Served, TEXT, typed},
    service::Service,
};

#[derive(Deserialize)]
struct Parameters {
    #[serde(default)]
    ipu: String,
    #[serde(default)]
    ids: String,
    /// Ours: the name that the caller had before its address changed.
    was: Option<String>,
}

pub(super) fn router() -> Router<Arc<Service>> {
    let router = Router::new().route("/see", get(see)).route("/list", get(list));
    router.route("/inc", get(inc)).route("/sync", get(sync))
}

async fn see(State(service): Shared) -> Served {
    reply(&service, digits(&[service.snapshot().await?.last_allocated]), &[])
}

async fn list(
    State(service): Shared,
    who: Identity,
    Query(Parameters { ipu, .. }): Query<Parameters>,
) -> Served {
    let mut owned = BTreeMap::<String, Vec<u32>>::new();
    let pool = who.visible_pool(service.snapshot().await?);
    for entry in pool.workers.into_iter().filter(|entry| !entry.is_retired) {
        for owner in entry.owners.into_iter().filter(|owner| owner.kind == OwnerKind::Host) {
            owned.entry(owner.name).or_default().push(entry.worker);
        }
    }
    let all =
        || owned.iter().map(|(owner, ids)| format!("{owner}:{}", digits(ids))).collect::<Vec<_>>();
    let text = if ipu.is_empty() {
        all().join(";")
    } else {
        digits(owned.get(&ipu).map_or(&[], |ids| ids))
    };
    reply(&service, text, &[])
}

async fn inc(State(service): Shared, Query(query): Query<Parameters>) -> Served {
    let (ipu, most) = (query.required_ipu()?, service.settings.max_per_owner);
    let given = service.with_pool(move |pool, _| pool.allocate(&ipu, most)).await?;
    tracing::info!(worker = given.worker, ipu = query.ipu, "allocated");
    reply(
        &service,
        digits(&[given.worker]),
        &[(header::NOT_BEFORE, given.not_before.0.to_string())],
    )
}

async fn sync(State(service): Shared, Query(query): Query<Parameters>) -> Served {
    let (ipu, most) = (query.required_ipu()?, service.settings.max_per_owner);
    let worker = |text: &str| {
        let worker = text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()));
        worker.ok_or_else(|| ApiError::bad(format!("{text:?} is not a worker id")))
    };
    let named: Vec<u32> = query.ids.split_terminator(',').map(worker).collect::<Result<_, _>>()?;
    // As the original does. Otherwise Java would take over the worker ids of any host with the same name.
    if named.is_empty() {
        return reply(&service, String::new(), &[]);
    }
    // Java reports every lock file in its folder, those that we made too. That is no second owner.
    let was = query.was.clone().unwrap_or_else(|| owner::twin(&ipu));
    let synced =
        service.with_pool(move |pool, _| pool.sync(&ipu, Some(&was), &named, most)).await?;
    let (contested, not_before) = (digits(&synced.contested), synced.not_before.0.to_string());
    if !contested.is_empty() {
        tracing::warn!(workers = contested, ipu = query.ipu, "conflict");
    }
    reply(
        &service,
        digits(&synced.workers),
        &[(header::CONTESTED, contested), (header::NOT_BEFORE, not_before)],
    )
}

impl Parameters {
    fn required_ipu(&self) -> Result<String, ApiError> {
        Some(self.ipu.clone())
            .filter(|ipu| !ipu.is_empty())
            .ok_or_else(|| ApiError::bad("ipu is required"))
    }
}

fn digits(workers: &[u32]) -> String {
    workers.iter().map(|worker| format!("{worker:04}")).collect::<Vec<_>>().join(",")
}

fn reply(service: &Service, text: String, headers: &[(&'static str, String)]) -> Served {
    let (mut response, layout) =
        (typed(TEXT, text), (header::LAYOUT, service.layout()?.to_string()));
    let suffix = (header::TWIN_SUFFIX, owner::SUFFIX.into());
    for (name, value) in headers.iter().chain([&layout, &suffix]) {
        response
            .headers_mut()
            .insert(*name, HeaderValue::from_str(value).expect("digits and letters"));
    }
    Ok(response)
}
