//! What a token sees of listings, devices, the journal and the pool.

use std::ops::ControlFlow::{self, Continue};

use tallymark::{
    Entry, Error, ErrorKind, JournalChange, JournalEntry, Store, StoreError,
    devices::{Device, DeviceRegistry},
};
use tallymark_core::lending::HOLD_PREFIX;
use tallymark_pool::PoolSnapshot;
use tallymark_std::{
    EntryView,
    backend::{Backend, Span, Table, Visit, continue_if},
};

use super::{Need, Rights, identity::PERMANENT_WORKERS};
use crate::response::ApiError;

/// In the journal, what stands for a text that may be another team's.
const HIDDEN: &str = "(hidden)";

impl Rights {
    /// Visits the entries after `after` that it may see. `visit` gets no other, so it cannot give
    /// another's name as a cursor.
    pub fn list(
        &self,
        store: &Store,
        table: Table,
        after: &str,
        visit: Visit<'_>,
    ) -> Result<(), Error> {
        match self.key_prefix() {
            Some(prefix) if table == Table::Keys && !self.sees_every_key() => {
                let (after, len) = (prefix.clone() + after, prefix.len());
                list_within(store, table, &[prefix], &after, &mut |mut entry| {
                    if let Entry::Key { key, .. } | Entry::TransactionKey { key, .. } = &mut entry {
                        key.drain(..len);
                    }
                    visit(entry)
                })
            }
            _ if !self.has_prefixes() => store.list(table, Span::After(after), visit),
            _ => list_within(store, table, self.prefixes(), after, &mut |entry| {
                if self.require_stocks_of(&entry).is_ok() { visit(entry) } else { Continue(()) }
            }),
        }
    }

    /// Refuses a hold that has a stock outside the prefixes, and does not say which.
    pub fn require_stocks_of(&self, entry: &Entry) -> Result<(), ApiError> {
        match EntryView::of(entry) {
            EntryView::Hold(_, items, _) if !items.iter().all(|item| self.covers(&item.name)) => {
                Err(self.outside("a stock of this hold"))
            }
            _ => Ok(()),
        }
    }

    /// The same for a device that has a level or units of such a stock. Its reports can name any stock,
    /// which moves no units. Those lines are left out, so that it cannot hide from its team that way.
    pub fn visible_device(&self, mut device: Device) -> Result<Device, ApiError> {
        let lent = device.loans().filter(|(_, loan)| loan.taken > 0).map(|it| it.0);
        if !device.levels.iter().map(|it| &*it.0).chain(lent).all(|name| self.covers(name)) {
            return Err(self.outside("a stock of this device"));
        }
        device.incarnations.iter_mut().for_each(|it| it.loans.retain(|it| self.covers(&it.0)));
        Ok(device)
    }

    /// A write-off takes what a device says it has sold off sale, whether or not that was lent to it.
    pub fn require_reported_stocks(&self, device: &Device) -> Result<(), ApiError> {
        let is_own = device.loans().all(|(name, _)| self.covers(name));
        if is_own { Ok(()) } else { Err(self.outside("a stock that this device has reported")) }
    }

    /// As [`list`](Self::list).
    pub fn list_devices(
        &self,
        store: &Store,
        after: &str,
        visit: &mut dyn FnMut(Device) -> ControlFlow<()>,
    ) -> Result<(), StoreError<Error>> {
        if !self.has_prefixes() {
            return store.devices().list(after, visit);
        }
        let mut visit_own = |device| self.visible_device(device).map_or(Continue(()), &mut *visit);
        let list = |after: &str, visit: &mut dyn FnMut(Device) -> ControlFlow<()>| {
            store.devices().list(after, visit).map_err(|error| match error {
                StoreError::Store(error) => StoreError::Store(without_its_row(error)),
                refusal => refusal,
            })
        };
        walk(self.prefixes(), after, list, |device| &device.serial, &mut visit_own)
    }

    /// An entry without what is another's. Whatever moved the reader's units stays, so its figures add up.
    pub fn visible_entry(&self, mut entry: JournalEntry) -> Option<JournalEntry> {
        entry.key = entry.key.and_then(|key| self.visible_key(key));
        let is_own = self.covers(&entry.name);
        match &mut entry.change {
            JournalChange::Hold { items, .. } if !is_own => {
                items.retain(|item| self.covers(&item.name));
                if items.is_empty() {
                    return None;
                }
                // A loan's key goes on with its device's serial number.
                if !entry.name.strip_prefix(HOLD_PREFIX).is_some_and(|rest| self.covers(rest)) {
                    (entry.name, entry.note, entry.token_name) = (HIDDEN.into(), None, None);
                }
                return Some(entry);
            }
            JournalChange::Hold { items, .. } => items.retain(|item| self.covers(&item.name)),
            // It is prose, which may name any stock.
            JournalChange::Device { text } if self.has_prefixes() => *text = HIDDEN.into(),
            _ => {}
        }
        is_own.then_some(entry)
    }

    /// The pool without the names of others' hosts and devices.
    pub fn visible_pool(&self, mut pool: PoolSnapshot) -> PoolSnapshot {
        if !self.has(Need::Grant(PERMANENT_WORKERS)) {
            pool.workers.iter_mut().for_each(|it| it.owners.retain(|it| self.covers(&it.name)));
        }
        pool
    }
}

/// Visits the entries after `after` that have one of `prefixes`, which must be in rising order.
pub(crate) fn list_within(
    store: &Store,
    table: Table,
    prefixes: &[String],
    after: &str,
    visit: Visit<'_>,
) -> Result<(), Error> {
    let list = |after: &str, visit: Visit<'_>| store.list(table, Span::After(after), visit);
    walk(prefixes, after, list, Entry::name, visit).map_err(without_its_row)
}

/// Goes straight to each prefix, so that the others' rows cost nothing.
fn walk<T, E>(
    prefixes: &[String],
    after: &str,
    list: impl Fn(&str, &mut dyn FnMut(T) -> ControlFlow<()>) -> Result<(), E>,
    name_of: fn(&T) -> &str,
    visit: &mut dyn FnMut(T) -> ControlFlow<()>,
) -> Result<(), E> {
    let mut flow = Continue(());
    for prefix in prefixes {
        list(after.max(&shortly_before(prefix)), &mut |row| {
            if !name_of(&row).starts_with(prefix) {
                return continue_if(name_of(&row) < prefix.as_str());
            }
            flow = visit(row);
            flow
        })?;
        if flow.is_break() {
            break;
        }
    }
    Ok(())
}

/// A listing begins after a name, and the prefix itself may be one.
fn shortly_before(prefix: &str) -> String {
    let mut text = prefix.to_owned();
    if let Some(last) = text.pop() {
        text.extend(('\0'..last).next_back().into_iter().chain([char::MAX]));
    }
    text
}

/// A store reads past the end of a prefix, so the damaged row that it names may be another's.
pub(super) fn without_its_row(error: Error) -> Error {
    if error.kind() != ErrorKind::Damaged {
        return error;
    }
    tracing::error!(reason = %error, "a listing found a damaged row");
    Error::new(ErrorKind::Damaged, "the store has a damaged row; the server's log names it")
}
