//! Sums over all devices. No label is a serial number or a stock's name, so a large fleet adds no series.

use std::{
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, Instant},
};

use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use tallymark::{
    Error, Store, SystemClock, UnixMillis,
    devices::{Device, DeviceRegistry},
};
use tallymark_wire::DeviceStock;
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

const HOUR_MS: u64 = 3_600_000;
const SILENCES: [(&str, u64); 3] = [("1h", HOUR_MS), ("1d", 24 * HOUR_MS), ("7d", 168 * HOUR_MS)];
/// After a count, scrapes get its figures for this many times as long as it took.
const REST_FACTOR: u32 = 100;
const LONGEST_REST: Duration = Duration::from_secs(60);
/// A count that takes longer goes on, for the next scrape.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

type Gauges = Family<[(&'static str, &'static str); 1], Gauge>;

#[derive(Clone, Debug, Default)]
pub(crate) struct DeviceMetrics {
    devices: Gauges,
    silent: Gauges,
    differing: Gauge,
    units: Gauges,
    /// When the next count may begin. A count keeps it locked.
    due: Arc<Mutex<Option<Instant>>>,
}

#[derive(Default)]
struct Census {
    active: i64,
    stopped: i64,
    revoked: i64,
    silent: [i64; SILENCES.len()],
    differing: i64,
    units: DeviceStock,
}

impl DeviceMetrics {
    pub fn register(&self, registry: &mut Registry) {
        let help = "Devices. Lending to a stopped one goes on after `tallymark device allot`";
        registry.register("devices", help, self.devices.clone());
        let help = "Devices that have units out, and have not reported for this long";
        registry.register("silent_devices", help, self.silent.clone());
        let help = "Devices whose books differ; see `tallymark device list`";
        registry.register("differing_devices", help, self.differing.clone());
        let help = "Units that are out on devices, or are a shortfall or a surplus in their books";
        registry.register("lent_units", help, self.units.clone());
    }

    /// Counts the devices again, if that is due. The figures stay as they are if the store fails.
    pub async fn refresh(&self, store: Store) {
        let Ok(mut due) = self.due.clone().try_lock_owned() else { return };
        if due.is_some_and(|due| Instant::now() < due) {
            return;
        }
        let metrics = self.clone();
        let counting = spawn_blocking(move || {
            let started = Instant::now();
            match Census::of(&store) {
                Ok(census) => metrics.show(&census),
                Err(error) => tracing::warn!(reason = %error, "cannot count the devices"),
            }
            *due = Some(Instant::now() + (started.elapsed() * REST_FACTOR).min(LONGEST_REST));
        });
        let _ = timeout(LONGEST_WAIT, counting).await;
    }

    fn show(&self, census: &Census) {
        let Census { active, stopped, revoked, silent, differing, ref units } = *census;
        for (state, count) in [("active", active), ("stopped", stopped), ("revoked", revoked)] {
            self.devices.get_or_create(&[("state", state)]).set(count);
        }
        for ((time, _), count) in SILENCES.into_iter().zip(silent) {
            self.silent.get_or_create(&[("for", time)]).set(count);
        }
        self.differing.set(differing);
        for (state, units) in
            [("out", units.out), ("shortfall", units.shortfall), ("surplus", units.surplus)]
        {
            self.units.get_or_create(&[("state", state)]).set(units.try_into().unwrap_or(i64::MAX));
        }
    }
}

impl Census {
    fn of(store: &Store) -> Result<Self, Error> {
        let (mut census, now) = (Self::default(), SystemClock::read());
        let listed = store.devices().list("", &mut |device| {
            census.add(&device, now);
            ControlFlow::Continue(())
        });
        match listed {
            // A store that needs an upgrade has no devices.
            Ok(()) | Err(tallymark::StoreError::Refused(_)) => Ok(census),
            Err(error) => Err(error.into()),
        }
    }

    fn add(&mut self, device: &Device, now: UnixMillis) {
        *match device {
            Device { is_revoked: true, .. } => &mut self.revoked,
            Device { is_stopped: true, .. } => &mut self.stopped,
            _ => &mut self.active,
        } += 1;
        device.loans().for_each(|(_, loan)| self.units.add(loan));
        self.differing += i64::from(device.books_differ());
        // By incarnation, so that the units of a wiped device are not hidden by its successor's reports.
        let has_units = device
            .incarnations
            .iter()
            .filter(|it| it.loans.iter().any(|(_, loan)| loan.unsold() > 0));
        let silence_ms = has_units.map(|it| now.since(it.last_report)).max().unwrap_or(0);
        for (count, (_, least_ms)) in self.silent.iter_mut().zip(SILENCES) {
            *count += i64::from(silence_ms >= least_ms);
        }
    }
}
