use std::time::Duration;

use prometheus_client::{
    encoding::{prometheus_text, text},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tallymark::{StoreStatus, SuspendReason};
use tallymark_pool::{PoolSnapshot, WorkerUse};

use tallymark_wire::Problem;

use crate::routes::Area;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// None of these is a user's text, so there are only so many series.
type Label = [(&'static str, &'static str); 1];

#[derive(Debug, Default)]
pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<RequestLabels, Counter>,
    /// Each area's success counter and histogram, kept here to save a lookup for each request.
    usual: Vec<(Counter, Histogram)>,
    refusals: Family<Label, Counter>,
    workers: Family<Label, Gauge>,
    free_workers: Family<Label, Gauge>,
    suspended: Family<Label, Gauge>,
    pub up: Family<Label, Gauge>,
    pub ids: Counter,
    pub connections: Gauge,
    pub connections_refused: Counter,
    pub handshakes_failed: Counter,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct RequestLabels {
    area: &'static str,
    status: u16,
}

impl Metrics {
    pub fn new() -> Self {
        let (mut it, mut registry) = (Self::default(), Registry::with_prefix("tallymark"));
        let seconds = Family::<Label, _>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(1e-4, 4.0, 9))
        });
        let usual = |area| {
            let successes = it.requests.get_or_create_owned(&RequestLabels { area, status: 200 });
            (successes, seconds.get_or_create_owned(&[("area", area)]))
        };
        it.usual = Area::NAMES.map(usual).into();
        registry.register("requests", "Requests answered", it.requests.clone());
        registry.register("request_seconds", "Time until the reply begins", seconds);
        // A rate does not see the first rise of a series that begins at 1.
        Problem::codes().for_each(|code| drop(it.refusals.get_or_create(&[("code", code)])));
        registry.register(
            "refusals",
            "Requests, and operations of batches, that got this error code",
            it.refusals.clone(),
        );
        registry.register("ids", "Ids made by this replica", it.ids.clone());
        registry.register("workers", "Worker ids that are not free", it.workers.clone());
        registry.register(
            "free_workers",
            "Worker ids that can be given out now",
            it.free_workers.clone(),
        );
        registry.register("up", "Whether this part works", it.up.clone());
        registry.register(
            "suspended",
            "Whether the store is suspended for this reason. If moved, use the new store. If \
             importing, let the import finish or run it again. Otherwise correct the counters and \
             stock, then run `tallymark resume`",
            it.suspended.clone(),
        );
        registry.register("connections", "Open connections", it.connections.clone());
        registry.register(
            "connections_refused",
            "Connections over the limit",
            it.connections_refused.clone(),
        );
        registry.register(
            "handshakes_failed",
            "TLS handshakes that failed or stalled",
            it.handshakes_failed.clone(),
        );
        Self { registry, ..it }
    }

    pub fn count_request(&self, area: Area, status: u16, time: Duration) {
        let ((successes, seconds), area) = (&self.usual[area as usize], Area::NAMES[area as usize]);
        match status {
            200 => successes.inc(),
            _ => self.requests.get_or_create(&RequestLabels { area, status }).inc(),
        };
        seconds.observe(time.as_secs_f64());
    }

    pub fn count_refusal(&self, code: &str) {
        if let Some(code) = Problem::codes().find(|&known| known == code) {
            self.refusals.get_or_create(&[("code", code)]).inc();
        }
    }

    pub fn count_workers(&self, PoolSnapshot { config, workers, .. }: &PoolSnapshot) {
        for state in WorkerUse::ALL.into_iter().filter(|&state| state != WorkerUse::Free) {
            let count = workers.iter().filter(|entry| entry.state == state).count();
            self.workers.get_or_create(&[("state", state.name())]).set(count as i64);
        }
        for (name, range) in [("permanent", &config.permanent), ("leases", &config.leases)] {
            let taken = workers.iter().filter(|entry| range.contains(&entry.worker)).count();
            self.free_workers
                .get_or_create(&[("range", name)])
                .set((range.clone().count() - taken) as i64);
        }
    }

    pub fn show_status(&self, status: &StoreStatus) {
        for &reason in SuspendReason::ALL {
            self.suspended
                .get_or_create(&[("reason", reason.name())])
                .set(status.has(reason).into());
        }
    }

    /// These and `further` ones, in the format that `accept` prefers, with its media type.
    pub fn to_text(&self, further: &Registry, accept: &str) -> (&'static str, String) {
        let (mut out, is_open_metrics) = (String::new(), prefers_open_metrics(accept));
        let written = match is_open_metrics {
            true => {
                text::encode_registry(&mut out, &self.registry).and(text::encode(&mut out, further))
            }
            false => prometheus_text::encode(&mut out, &self.registry)
                .and(prometheus_text::encode(&mut out, further)),
        };
        written.expect("a string takes any write");
        (if is_open_metrics { OPEN_METRICS } else { prometheus_text::CONTENT_TYPE }, out)
    }
}

fn prefers_open_metrics(accept: &str) -> bool {
    let quality = |wanted: &str| {
        let of_range = |range: &str| {
            let mut parts = range.split(';').map(str::trim);
            parts.next().filter(|kind| kind.eq_ignore_ascii_case(wanted))?;
            Some(parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0))
        };
        accept.split(',').filter_map(of_range).fold(0.0, f32::max)
    };
    let open_metrics = quality("application/openmetrics-text");
    open_metrics > 0.0 && open_metrics >= quality("text/plain")
}
