//! Checks the devices' books, and that the lent holds have what those say.

use std::{
    collections::BTreeMap,
    ops::ControlFlow::{Break, Continue},
};

use tallymark::{
    Entry, Error, Finding, Severity, Store,
    backend::{Backend, DeviceRow, Span, Table},
    devices::{Device, DeviceRegistry},
    lending::HOLD_PREFIX,
};
use tallymark_std::EntryView;

use crate::{
    devices::{hides_devices, is_lent_hold},
    stores::{has_rows, read_entries},
};

/// How many devices or holds one finding names.
const MOST_NAMED: usize = 5;

/// Finds devices whose books differ or to which lending has stopped, and lent holds that disagree
/// with their device's books. It gives nothing for a store that has never had a device.
///
/// Through a server's URL it cannot compare the holds.
pub fn inspect_devices(store: &Store) -> Result<Vec<Finding>, Error> {
    let mut audit = Audit::default();
    if hides_devices(store)? {
        store.devices().list("", &mut |device| {
            audit.add_device(&device);
            Continue(())
        })?;
    } else if has_rows(store, Table::Devices)? || has_lent_holds(store)? {
        read_entries(store, &mut |entry| {
            audit.add(&entry);
            Ok(())
        })?;
    }
    Ok(audit.into_findings())
}

fn has_lent_holds(store: &Store) -> Result<bool, Error> {
    let mut found = false;
    store.list(Table::Holds, Span::After(HOLD_PREFIX), &mut |first| {
        found = is_lent_hold(&first);
        Break(())
    })?;
    Ok(found)
}

#[derive(Default)]
struct Audit {
    devices: u64,
    units_out: u64,
    /// The open lent holds that no device has claimed yet, with the held units of each stock.
    unclaimed: BTreeMap<String, Vec<(String, u64)>>,
    stopped: Vec<String>,
    uneven: Vec<String>,
    wrong_holds: Vec<String>,
    damaged: Vec<String>,
}

impl Audit {
    /// In the order of a snapshot, which has the holds before the devices.
    fn add(&mut self, entry: &Entry) {
        match EntryView::of(entry) {
            EntryView::Hold(hold, items, _) if hold.is_open() && is_lent_hold(entry) => {
                let items = items.iter().filter(|item| item.held() > 0);
                let mut held = Vec::from_iter(items.map(|item| (item.name.clone(), item.held())));
                held.sort_unstable();
                self.unclaimed.insert(entry.name().into(), held);
            }
            EntryView::Device(row) => {
                let damage = self.add_row(row).err();
                self.damaged.extend(damage.map(|_| row.name.clone()));
            }
            _ => {}
        }
    }

    fn add_row(&mut self, row: &DeviceRow) -> Result<(), Error> {
        row.device()?.iter().for_each(|device| self.add_device(device));
        for (key, held) in row.lent_holds()? {
            if self.unclaimed.remove(&key) != Some(held) {
                self.wrong_holds.push(key);
            }
        }
        Ok(())
    }

    fn add_device(&mut self, device: &Device) {
        self.devices += 1;
        self.units_out = self.units_out.saturating_add(device.units_out());
        if device.is_stopped {
            self.stopped.push(device.serial.clone());
        }
        if device.loans().any(|(_, loan)| loan.shortfall() > 0 || loan.surplus() > 0) {
            self.uneven.push(device.serial.clone());
        }
    }

    fn into_findings(mut self) -> Vec<Finding> {
        self.wrong_holds.extend(self.unclaimed.into_keys());
        let troubles = [
            (Severity::Fail, self.damaged, "these rows are damaged", "restore a backup"),
            (
                Severity::Warn,
                self.wrong_holds,
                "these lent holds do not have the units that their device's books say",
                "something other than Tallymark has changed the store, so restore a backup",
            ),
            (
                Severity::Warn,
                self.stopped,
                "lending has stopped to these devices, which knew of something that the store did not",
                "see `tallymark device show`, then let it go on with `tallymark device allot`",
            ),
            (
                Severity::Warn,
                self.uneven,
                "the books of these devices have a shortfall or a surplus",
                "`tallymark device show` gives the units",
            ),
        ];
        let troubles = troubles.into_iter().filter(|(_, names, ..)| !names.is_empty());
        let mut findings = Vec::from_iter(troubles.map(|(severity, names, what, remedy)| {
            Finding::new(severity, "devices", format!("{what}: {}; {remedy}", first_of(&names)))
        }));
        if findings.is_empty() && self.devices > 0 {
            let message = format!(
                "{} read, with {} units out; no books differ",
                self.devices, self.units_out
            );
            findings.push(Finding::new(Severity::Ok, "devices", message));
        }
        findings
    }
}

fn first_of(names: &[String]) -> String {
    let mut shown = Vec::from_iter(names.iter().take(MOST_NAMED).map(|name| format!("{name:?}")));
    shown.extend(
        (names.len() > MOST_NAMED).then(|| format!("and {} more", names.len() - MOST_NAMED)),
    );
    shown.join(", ")
}
