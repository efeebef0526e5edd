//! Sums over all devices. No label is a serial number or a stock's name, so a large fleet adds no series.

use std::ops::ControlFlow;

use prometheus_client::{
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use tallymark::{Error, Store, SystemClock, UnixMillis, devices::Device};
use tallymark_wire::DeviceStock;

use crate::access::Rights;

const HOUR_MS: u64 = 3_600_000;
const SILENCES: [(&str, u64); 3] = [("1h", HOUR_MS), ("1d", 24 * HOUR_MS), ("7d", 168 * HOUR_MS)];

type Gauges = Family<[(&'static str, &'static str); 1], Gauge>;

#[derive(Default)]
struct Census {
    active: i64,
    stopped: i64,
    revoked: i64,
    silent: [i64; SILENCES.len()],
    differing: i64,
    units: DeviceStock,
}

/// Counts the devices that `who` may see.
pub(crate) fn count_devices(
    store: &Store,
    who: &Rights,
    registry: &mut Registry,
) -> Result<(), Error> {
    let Census { active, stopped, revoked, silent, differing, units } = Census::of(store, who)?;
    let gauges = |label, values: [(&'static str, i64); 3]| {
        let family = Gauges::default();
        values
            .into_iter()
            .for_each(|(it, value)| _ = family.get_or_create(&[(label, it)]).set(value));
        family
    };
    let help = "Devices. Lending to a stopped one goes on after `tallymark device allot`";
    let states = [("active", active), ("stopped", stopped), ("revoked", revoked)];
    registry.register("devices", help, gauges("state", states));
    let help = "Devices that have units out, and have not reported for this long";
    let silences = std::array::from_fn(|at| (SILENCES[at].0, silent[at]));
    registry.register("silent_devices", help, gauges("for", silences));
    let help = "Devices whose books differ; see `tallymark device list`";
    registry.register("differing_devices", help, ConstGauge::new(differing));
    let help = "Units that are out on devices, or are a shortfall or a surplus in their books";
    let units = [("out", units.out), ("shortfall", units.shortfall), ("surplus", units.surplus)];
    let units = units.map(|(state, units)| (state, units.try_into().unwrap_or(i64::MAX)));
    registry.register("lent_units", help, gauges("state", units));
    Ok(())
}

impl Census {
    fn of(store: &Store, who: &Rights) -> Result<Self, Error> {
        let (mut census, now) = (Self::default(), SystemClock::read());
        let listed = who.list_devices(store, "", &mut |device| {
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
