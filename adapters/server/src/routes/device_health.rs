//! The devices in the order in which they need attention. The store keeps them by serial number, so
//! each request reads them all, and keeps only those up to the end of its page.

use std::{collections::BTreeMap, ops::ControlFlow};

use axum::extract::State;
use serde::{Deserialize, Serialize};
use tallymark::{Refusal, StoreError, SystemClock};
use tallymark_wire::Device;
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::{
    access::Identity,
    input::{Query, check_count},
    response::{Served, json},
};

const SILENT_AFTER_MS: u64 = 3_600_000;
const MAX_DEVICES: usize = 100;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Selecting {
    /// Begins after this many devices.
    after: Option<u32>,
    /// Default: 100.
    #[param(minimum = 1, maximum = 100)]
    limit: Option<usize>,
    /// Only serial numbers that have this in them, in any case.
    search: Option<String>,
    /// Only the device with exactly this serial number.
    serial: Option<String>,
    /// Default: `all`.
    #[param(inline)]
    only: Option<Only>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Only {
    All,
    Silent,
    Differing,
    Stopped,
}

#[derive(Default, Serialize, ToSchema)]
struct DevicesHealth {
    /// The server's clock.
    now_ms: u64,
    /// How many devices the token may see. The counts disregard `search`, `serial` and `only`.
    total: u64,
    /// Those that are not revoked, and have not reported within the last hour, or in the hour since they were added.
    silent: u64,
    /// Those whose books differ.
    differing: u64,
    /// Those of them that are not revoked, and are lent nothing until a level is set again.
    stopped: u64,
    entries: Vec<DeviceHealth>,
    /// The `after` of the next page, or null.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct DeviceHealth {
    silent: bool,
    device: Device,
}

/// List devices by their need of attention
///
/// The silent ones come first, the longest silent at the top; then those whose books differ, the
/// others, and the revoked.
#[utoipa::path(get, tag = "devices", path = "/v1/health/devices", params(Selecting),
    responses((status = 200, body = DevicesHealth)))]
pub(super) async fn health(
    State(service): Shared,
    who: Identity,
    Query(selecting): Query<Selecting>,
) -> Served {
    selecting.serial.iter().try_for_each(|serial| who.require(serial))?;
    let (after, limit) = (selecting.after.unwrap_or(0), selecting.limit.unwrap_or(MAX_DEVICES));
    check_count("limit", limit, MAX_DEVICES)?;
    let search = selecting.search.unwrap_or_default().to_lowercase();
    let end = (after as usize).saturating_add(limit);
    let listing = service.read(&service.listings, move |store| {
        let mut health = DevicesHealth { now_ms: SystemClock::read().0, ..Default::default() };
        let mut ranked = BTreeMap::new();
        let listed = who.list_devices(store, "", &mut |device| {
            let entry = health.count(Device::from(&device));
            let is_named = device.serial.to_lowercase().contains(&search)
                && selecting.serial.as_ref().is_none_or(|it| *it == device.serial);
            if is_named && entry.is(selecting.only) {
                ranked.insert((entry.rank(), device.serial), entry);
            }
            if ranked.len() > end {
                ranked.pop_last();
                health.next = Some(end.to_string());
            }
            ControlFlow::Continue(())
        });
        health.entries = ranked.into_values().skip(after as usize).collect();
        Ok(match listed {
            // Such a store has no devices.
            Ok(()) | Err(StoreError::Refused(Refusal::NeedsUpgrade)) => Ok(health),
            Err(error) => Err(error),
        })
    });
    Ok(json(&listing.await??))
}

impl DevicesHealth {
    fn count(&mut self, device: Device) -> DeviceHealth {
        let silence_ms = self.now_ms.saturating_sub(last_heard_ms(&device));
        let entry =
            DeviceHealth { silent: !device.revoked && silence_ms > SILENT_AFTER_MS, device };
        for (count, kind) in [
            (&mut self.total, Only::All),
            (&mut self.silent, Only::Silent),
            (&mut self.differing, Only::Differing),
            (&mut self.stopped, Only::Stopped),
        ] {
            *count += u64::from(entry.is(Some(kind)));
        }
        entry
    }
}

impl DeviceHealth {
    fn is(&self, kind: Option<Only>) -> bool {
        match kind {
            None | Some(Only::All) => true,
            Some(Only::Silent) => self.silent,
            Some(Only::Differing) => self.device.books_differ,
            Some(Only::Stopped) => self.device.stopped && !self.device.revoked,
        }
    }

    /// Devices that report keep their order, so that pages do not shift under a reader.
    fn rank(&self) -> (u8, u64) {
        match &self.device {
            device if self.silent => (0, last_heard_ms(device)),
            device if device.revoked => (3, 0),
            device if device.books_differ => (1, 0),
            _ => (2, 0),
        }
    }
}

fn last_heard_ms(device: &Device) -> u64 {
    device.last_report_ms.unwrap_or(device.added_ms)
}
