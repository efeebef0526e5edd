//! The metrics that are read from the store: holds, devices and the levels of chosen stocks.
//! Each token gets those of its own prefixes.

use std::{
    collections::{BTreeMap, HashMap},
    ops::ControlFlow::Continue,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use tallymark::{Error, HoldState, Request, Stock, StockOp, Store, StoreError};
use tallymark_std::{
    EntryView,
    backend::{Backend, Table, continue_if},
    os::locked,
};
use tokio::{sync::watch, task::spawn_blocking, time::timeout};

use crate::{
    Settings,
    access::{Identity, Rights, list_within},
    device_metrics::count_devices,
    service::Service,
};

/// Counting reads every hold. A rest this many times as long keeps it from loading a large store.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_mins(5);
/// After this long, a scrape gets the figures of the count before.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// Each stock is three series.
const MAX_STOCKS: usize = 1000;
const STATES: [HoldState; 4] =
    [HoldState::Open, HoldState::Completed, HoldState::Released, HoldState::Expired];

/// By prefixes, so that a reload that narrows a token does not leave it the wider figures.
#[derive(Default)]
pub(crate) struct Censuses(Mutex<HashMap<Vec<String>, watch::Sender<Census>>>);

#[derive(Default)]
struct Census {
    figures: Arc<Registry>,
    is_under_way: bool,
    rests_until: Option<Instant>,
}

impl Service {
    pub async fn census(self: &Arc<Self>, who: Identity) -> Arc<Registry> {
        if self.store_health.check().is_err() {
            return Arc::default();
        }
        let census = locked(&self.censuses.0).entry(who.prefixes().into()).or_default().clone();
        let mut seen = census.subscribe();
        let begins = census.send_if_modified(|census| {
            let is_due = !census.is_under_way && census.rests_until < Some(Instant::now());
            census.is_under_way |= is_due;
            is_due
        });
        if begins {
            let service = self.clone();
            spawn_blocking(move || {
                let started = Instant::now();
                let figures = count(&service.store.blocking(), &service.settings, &who);
                let rest = (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
                census.send_replace(Census {
                    figures: figures.into(),
                    is_under_way: false,
                    rests_until: Some(Instant::now() + rest),
                });
            });
        }
        let _ = timeout(LONGEST_WAIT, seen.wait_for(|census| !census.is_under_way)).await;
        seen.borrow().figures.clone()
    }
}

/// What cannot be counted is left out, since old figures would pass for present ones.
fn count(store: &Store, settings: &Settings, who: &Rights) -> Registry {
    let mut registry = Registry::with_prefix("tallymark");
    let outcomes = [
        count_holds(store, who, &mut registry),
        count_devices(store, who, &mut registry),
        chosen_stocks(store, settings, who).map(|stocks| show_levels(stocks, &mut registry)),
    ];
    for error in outcomes.into_iter().filter_map(Result::err) {
        tracing::warn!(reason = %error, "cannot count for the metrics");
    }
    registry
}

fn count_holds(store: &Store, who: &Rights, registry: &mut Registry) -> Result<(), Error> {
    let mut counts = [0; STATES.len()];
    who.list(store, Table::Holds, "", &mut |entry| {
        if let EntryView::Hold(hold, ..) = EntryView::of(&entry) {
            let states = STATES.iter().zip(&mut counts);
            states.for_each(|(&state, count)| *count += i64::from(state == hold.state()));
        }
        Continue(())
    })?;
    let holds = Family::<_, Gauge>::default();
    for (state, count) in STATES.iter().zip(counts) {
        holds.get_or_create(&[("state", state.name())]).set(count);
    }
    registry.register(
        "holds",
        "Holds in the store, which keeps ended ones for its retention",
        holds,
    );
    Ok(())
}

fn show_levels(stocks: BTreeMap<String, Stock>, registry: &mut Registry) {
    let units = Family::<_, Gauge>::default();
    for (name, stock) in stocks {
        let (available, reserved, completed) =
            (stock.available(), stock.reserved(), stock.completed());
        for (state, level) in
            [("available", available), ("reserved", reserved), ("completed", completed)]
        {
            let labels = [("stock", name.clone()), ("state", state.into())];
            units.get_or_create(&labels).set(level.cast_signed());
        }
    }
    registry.register("stock_units", "Units of the stocks that the settings choose", units);
}

fn chosen_stocks(
    store: &Store,
    settings: &Settings,
    who: &Rights,
) -> Result<BTreeMap<String, Stock>, Error> {
    let names = settings.metric_stocks.iter().filter(|name| who.covers(name));
    let requests: Vec<_> = names.map(|name| Request::stock(name, StockOp::Get)).collect();
    let mut stocks = BTreeMap::new();
    for (request, answer) in requests.iter().zip(store.run(&requests)) {
        match answer.and_then(|reply| Ok(reply.stock()?)) {
            Ok(outcome) => _ = stocks.insert(request.name.to_owned(), outcome.stock),
            Err(StoreError::Refused(_)) => {}
            Err(StoreError::Store(error)) => return Err(error),
        }
    }
    let mut is_cut = false;
    for prefix in &settings.metric_stock_prefixes {
        list_within(store, Table::Stocks, std::slice::from_ref(prefix), "", &mut |entry| {
            if let EntryView::Stock(stock) = EntryView::of(&entry)
                && who.covers(entry.name())
                && !stocks.contains_key(entry.name())
            {
                is_cut = stocks.len() >= MAX_STOCKS;
                stocks.extend((!is_cut).then(|| (entry.name().to_owned(), stock)));
            }
            continue_if(!is_cut)
        })?;
    }
    if is_cut {
        tracing::warn!("the metrics show only {MAX_STOCKS} of the chosen stocks");
    }
    Ok(stocks)
}
