use std::time::Duration;

use prometheus_client::{
    encoding::text::encode,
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

use crate::{device_metrics::DeviceMetrics, routes::Area};

/// No label is ever a user's text, so there are only so many series.
type Label = [(&'static str, &'static str); 1];

#[derive(Debug, Default)]
pub(crate) struct Metrics {
    registry: Registry,
    requests: Family<RequestLabels, Counter>,
    /// Each area's success counter and histogram, kept here to save a lookup for each request.
    usual: Vec<(Counter, Histogram)>,
    workers: Family<Label, Gauge>,
    free_workers: Family<Label, Gauge>,
    suspended: Family<Label, Gauge>,
    pub up: Family<Label, Gauge>,
    pub devices: DeviceMetrics,
    pub ids: Counter,
    pub connections: Gauge,
    pub connections_refused: Counter,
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
        it.devices.register(&mut registry);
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

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any write");
        text
    }
}
