use std::{
    convert::Infallible,
    ops::ControlFlow::{Break, Continue},
    time::{Duration, Instant},
};

use axum::{body::Body, extract::State};
use futures_util::stream;
use serde::Deserialize;
use tallymark::{HoldOp, HoldState, Request};
use tallymark_std::{
    EntryView,
    backend::{Backend, Span, Table, continue_if},
};
use tallymark_wire::{Entry, Page, SnapshotLine};
use tokio::{sync::mpsc, task::spawn_blocking, time::timeout};
use utoipa::IntoParams;

use super::Shared;
use crate::{
    access::Identity,
    input::{Query, check_count},
    response::{ApiError, Served, json, to_json, typed},
    service::Service,
};

const MAX_ENTRIES: usize = 1000;
/// The items of holds, or the outcomes of transactions, in one page.
const MAX_ITEMS: usize = 5000;
/// A search that takes longer gives what it has, and where to go on.
const LONGEST_SEARCH: Duration = Duration::from_millis(250);
const SNAPSHOT_PART: usize = 32 << 10;
const SNAPSHOT_KEEP_ALIVE: Duration = Duration::from_millis(500);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// Begins after this name.
    after: Option<String>,
    /// Default: 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// Only names that have this in them, in any case.
    search: Option<String>,
    /// For holds: only the one with this key, even if a path could not say it.
    key: Option<String>,
    /// For holds: only those that are `open`, `completed`, `released` or `expired`.
    state: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Ending {
    /// Adds the journal's cursor of that moment to the last line.
    cursor: Option<bool>,
}

impl Paging {
    fn state(&self) -> Result<Option<HoldState>, ApiError> {
        let detail = "in the query: state must be open, completed, released or expired";
        let parse = |name| HoldState::from_name(name).ok_or_else(|| ApiError::bad(detail));
        self.state.as_deref().map(parse).transpose()
    }
}

/// List counters
#[utoipa::path(get, tag = "list", path = "/v1/counters", params(Paging), responses((status = 200, body = Page)))]
pub(super) async fn counters(
    State(service): Shared,
    who: Identity,
    Query(paging): Query<Paging>,
) -> Served {
    page(&service, who, Table::Counters, paging).await
}

/// List stocks
#[utoipa::path(get, tag = "list", path = "/v1/stocks", params(Paging), responses((status = 200, body = Page)))]
pub(super) async fn stocks(
    State(service): Shared,
    who: Identity,
    Query(paging): Query<Paging>,
) -> Served {
    page(&service, who, Table::Stocks, paging).await
}

/// List holds, open and lately ended
#[utoipa::path(get, tag = "list", path = "/v1/holds", params(Paging), responses((status = 200, body = Page)))]
pub(super) async fn holds(
    State(service): Shared,
    who: Identity,
    Query(mut paging): Query<Paging>,
) -> Served {
    match paging.key.take() {
        Some(key) => {
            let state = paging.state()?;
            let found = hold(&service, who, key).await?.filter(|entry| is_in(state, entry));
            Ok(json(&Page {
                entries: Vec::from_iter(found.as_ref().and_then(Entry::of)),
                next: None,
            }))
        }
        None => page(&service, who, Table::Holds, paging).await,
    }
}

/// List request keys
#[utoipa::path(get, tag = "list", path = "/v1/keys", params(Paging), responses((status = 200, body = Page)))]
pub(super) async fn keys(
    State(service): Shared,
    who: Identity,
    Query(paging): Query<Paging>,
) -> Served {
    page(&service, who, Table::Keys, paging).await
}

/// Stream every counter, stock, hold and request key as of one moment, one a line
#[utoipa::path(get, tag = "list", path = "/v1/snapshot", params(Ending),
    responses((status = 200, body = SnapshotLine, content_type = "application/x-ndjson")))]
pub(super) async fn snapshot(State(service): Shared, Query(ending): Query<Ending>) -> Served {
    service.store_health.check()?;
    let permit = service.snapshots.clone().try_acquire_owned();
    let permit = permit.map_err(|_| ApiError::new("busy", "too many snapshots are under way"))?;
    let (store, (sender, parts)) = (service.store.blocking(), mpsc::channel(2));
    spawn_blocking(move || {
        let (mut part, mut count) = (Vec::new(), 0);
        let mut send = |line: SnapshotLine, is_last: bool| {
            part.extend(to_json(&line));
            part.push(b'\n');
            let is_due = is_last || part.len() >= SNAPSHOT_PART;
            continue_if(!is_due || sender.blocking_send(std::mem::take(&mut part)).is_ok())
        };
        let listed = tallymark::backend::Backend::snapshot(&store, &mut |entry| {
            let Some(entry) = Entry::of(&entry) else { return Continue(()) };
            count += 1;
            send(SnapshotLine::Entry(entry), false)
        });
        let failed = |error: tallymark::Error| SnapshotLine::Failed { error: error.into() };
        let _ = send(
            listed.map_or_else(failed, |it| SnapshotLine::End {
                end: count,
                cursor: it.filter(|_| ending.cursor == Some(true)).map(|it| it.to_string()),
            }),
            true,
        );
        drop(permit);
    });
    // A large store is read whole before its first entry comes. Meanwhile spaces, which JSON allows
    // before a value, keep the client from giving up.
    let parts = stream::unfold(parts, |mut parts| async {
        let part = timeout(SNAPSHOT_KEEP_ALIVE, parts.recv()).await;
        Some((Ok::<_, Infallible>(part.unwrap_or_else(|_| Some(b" ".into()))?), parts))
    });
    Ok(typed("application/x-ndjson", Body::from_stream(parts)))
}

pub(super) async fn hold(
    service: &Service,
    who: Identity,
    key: String,
) -> Result<Option<tallymark::Entry>, ApiError> {
    Request::hold(&key, HoldOp::Get).check()?;
    who.require(&key)?;
    let finding = service.read(&service.listings, move |store| {
        let mut found = None;
        store.list(Table::Holds, Span::Only(&key), &mut |entry| {
            found = Some(entry);
            Break(())
        })?;
        Ok(found)
    });
    finding.await?.map(|hold| who.require_stocks_of(&hold).map(|()| hold)).transpose()
}

async fn page(service: &Service, who: Identity, table: Table, paging: Paging) -> Served {
    let state = paging.state()?;
    let (limit, after) = (paging.limit.unwrap_or(100), paging.after.unwrap_or_default());
    let search = paging.search.map(|search| search.to_lowercase());
    check_count("limit", limit, MAX_ENTRIES)?;
    if table != Table::Holds && (paging.key.is_some() || state.is_some()) {
        return Err(ApiError::bad("in the query: key and state can only be used to list holds"));
    }
    let listing = service.read(&service.listings, move |store| {
        let (mut page, mut items) = (Page { entries: Vec::new(), next: None }, 0);
        let (started, mut last) = (Instant::now(), None);
        who.list(store, table, &after, &mut |entry| {
            let is_wanted = is_in(state, &entry)
                && search.as_ref().is_none_or(|it| entry.name().to_lowercase().contains(it));
            let is_full = page.entries.len() == limit || items >= MAX_ITEMS;
            if is_wanted && is_full || last.is_some() && started.elapsed() > LONGEST_SEARCH {
                page.next = last.take();
                return Break(());
            }
            last = Some(entry.name().to_owned());
            if is_wanted {
                items += match EntryView::of(&entry) {
                    EntryView::Hold(_, items, _) => items.len(),
                    EntryView::Key(_, outcomes) => outcomes.len(),
                    EntryView::Counter(_) | EntryView::Stock(_) | EntryView::Device(_) => 0,
                };
                page.entries.extend(Entry::of(&entry));
            }
            Continue(())
        })?;
        Ok(json(&page))
    });
    listing.await
}

fn is_in(state: Option<HoldState>, entry: &tallymark::Entry) -> bool {
    let is_it =
        |state| matches!(EntryView::of(entry), EntryView::Hold(hold, ..) if hold.state() == state);
    state.is_none_or(is_it)
}
