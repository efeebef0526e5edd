//! The table of devices in a copy of a store. Its rows are copied as they are, secrets included.

use std::ops::ControlFlow::Break;

use tallymark::{
    Entry, Error, ErrorKind, Store,
    backend::{Backend, DeviceRow, DeviceStep, Purpose, RowSwap, Table},
    lending::HOLD_PREFIX,
};

use crate::stores::lack;

/// So that a Redis does not keep its other clients waiting.
const ROWS_A_STEP: usize = 250;

pub fn is_lent_hold(entry: &Entry) -> bool {
    Table::of(entry) == Table::Holds && entry.name().starts_with(HOLD_PREFIX)
}

/// Whether it is one of the rows that a gateway keeps for itself.
pub fn is_of_gateway(row: &DeviceRow) -> bool {
    row.name == "incarnation" || borrowed_stock(row).is_some()
}

/// The name of the lent stock, if it is a gateway's row for one.
pub fn borrowed_stock(row: &DeviceRow) -> Option<&str> {
    row.name.strip_prefix("borrowed ")
}

/// Whether a store would take it.
pub fn is_sound(row: &DeviceRow) -> bool {
    DeviceStep::new(Purpose::Copy, &[addition(row)]).check().is_ok()
}

/// Why it cannot take a copy of devices.
pub fn lacks_devices(store: &Store) -> Result<Option<Error>, Error> {
    lack(store.devices().take_step(DeviceStep::new(Purpose::Read, &[])))
}

/// Whether it is a server's client, and that server has devices. Its listings leave them out.
pub fn hides_devices(store: &Store) -> Result<bool, Error> {
    let mut found = false;
    if let Some(devices) = store.remote_devices() {
        lack(devices.list("", &mut |_| {
            found = true;
            Break(())
        }))?;
    }
    Ok(found)
}

pub fn check_none_hidden(store: &Store) -> Result<(), Error> {
    let message = "the server has devices, whose secrets cannot be read through its URL; name the \
                   server's own store";
    if hides_devices(store)? { Err(Error::new(ErrorKind::Unsupported, message)) } else { Ok(()) }
}

/// Adds those that `target` lacks. One that it has stays, whatever its text.
pub fn add_missing(target: &Store, rows: &[&DeviceRow]) -> Result<(), Error> {
    for rows in rows.chunks(ROWS_A_STEP) {
        let mut missing = Vec::from_iter(rows.iter().map(|row| addition(row)));
        while !missing.is_empty() {
            let outcome = target.devices().take_step(DeviceStep::new(Purpose::Copy, &missing))?;
            let (mut present, asked) = (outcome.differing.into_iter().flatten(), missing.len());
            missing.retain(|_| present.next() == Some(None));
            // The comparison that follows the copy finds whatever is still missing.
            if missing.len() == asked {
                break;
            }
        }
    }
    Ok(())
}

fn addition(row: &DeviceRow) -> RowSwap<'_> {
    RowSwap { name: &row.name, old: None, new: Some(&row.text) }
}
