use std::time::Duration;

use axum::{body::Bytes, extract::State};
use serde::Deserialize;
use tallymark::{JournalQuery, Refusal};
use tallymark_std::{backend::Backend, off_runtime};
use tallymark_wire::{Changed, Expired, JournalEntry, JournalPage, RestoreJournal};
use tokio::{sync::OwnedSemaphorePermit, time::timeout};
use utoipa::IntoParams;

use super::{Shared, batch::Retrying};
use crate::{
    access::Identity,
    caller::Change,
    input::{NoBody, Query},
    response::{ApiError, JSON, Served, json, to_json, typed},
    service::{STORE_TIMEOUT, late},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Reading {
    /// Begins after this cursor. Default: at the oldest entry.
    after: Option<String>,
    /// Ends just before this cursor.
    before: Option<String>,
    /// Only those of this counter, stock or hold. A stock's include those of the holds on it.
    name: Option<String>,
    /// Default: 1,000.
    #[param(minimum = 1, maximum = 10000)]
    limit: Option<usize>,
    /// If more than `limit` match, gives the latest of them. Default: true with `before`, else false.
    latest: Option<bool>,
    /// If none matches, waits this long for one, but at most 50 seconds.
    wait_ms: Option<u64>,
}

/// A page's JSON, which counts against the server's memory until its client has read it.
struct Counted(Vec<u8>, #[expect(dead_code, reason = "held for its drop")] OwnedSemaphorePermit);

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// Read the journal, oldest first
#[utoipa::path(get, tag = "journal", path = "/v1/journal", params(Reading),
    responses((status = 200, body = JournalPage)))]
pub(super) async fn read(
    State(service): Shared,
    who: Identity,
    Query(reading): Query<Reading>,
) -> Served {
    // An empty parameter is none, so that a script's first call can be like its later ones.
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let cursor = |text| given(text).map(|text| text.parse()).transpose();
    let mut query = JournalQuery::new().wait(Duration::from_millis(reading.wait_ms.unwrap_or(0)));
    (query.after, query.before) = (cursor(reading.after)?, cursor(reading.before)?);
    (query.name, query.limit) = (given(reading.name), reading.limit.unwrap_or(query.limit));
    query.takes_latest = reading.latest.unwrap_or(query.before.is_some());
    let page = service.journal(query, &who).await?;
    let body = off_runtime(move || Ok(to_json(&JournalPage::from(page)))).await?;
    let permit = service.journal_bytes.clone().try_acquire_many_owned(body.len() as u32);
    let busy = |_| ApiError::new("busy", "too many pages of the journal are under way");
    Ok(typed(JSON, Bytes::from_owner(Counted(body, permit.map_err(busy)?))))
}

/// Copy another store's entries into the journal, with their cursors
///
/// The journal must be off. Unless it ends at `after`, it is emptied first, so a repeat would lose the
/// earlier entries.
#[utoipa::path(post, tag = "journal", path = "/v1/journal/restore", params(Retrying),
    request_body = RestoreJournal, responses((status = 200, body = Changed)))]
pub(super) async fn restore(
    State(service): Shared,
    Change(body, mut caller): Change<RestoreJournal>,
) -> Served {
    let after = body.after.parse()?;
    let entries: Option<Vec<_>> = body.entries.into_iter().map(JournalEntry::into_entry).collect();
    let entries = entries.ok_or(Refusal::BadRecord)?;
    let (token, shared) = (caller.retry_token.take(), service.clone());
    let work = async move {
        shared.administer(true, move |store| Ok(store.restore_journal(after, &entries))).await??;
        drop(caller);
        Ok(to_json(&Changed { changed: true }))
    };
    service.keeping_reply(token, work).await
}

/// Expire some of the holds that are due, without waiting for the server to do so
#[utoipa::path(post, tag = "journal", path = "/v1/expire", responses((status = 200, body = Expired)))]
pub(super) async fn expire(State(service): Shared, _: NoBody) -> Served {
    service.store_health.check()?;
    let more = timeout(STORE_TIMEOUT, service.expire_some()).await.map_err(|_| late(true))??;
    Ok(json(&Expired { more }))
}
