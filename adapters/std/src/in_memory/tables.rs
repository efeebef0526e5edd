use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    ops::{
        Bound::{Excluded, Unbounded},
        ControlFlow,
    },
};

use tallymark_core::{
    Hold, HoldDetails, HoldItem, KeyRecord, Outcome, Stock, UnixMillis,
    ledger::{HoldRow, Ledger},
};

use super::journal::MemoryJournal;
use crate::{
    Cursor, Entry, StoreStatus,
    backend::{DeviceRow, JournalTable, Span, Table, Tables, Visit},
};

type Items = Vec<HoldItem<String>>;
type Done<T = ()> = Result<T, Infallible>;

#[derive(Debug)]
pub(crate) struct MemoryTables {
    pub status: StoreStatus,
    counters: BTreeMap<String, i64>,
    stocks: BTreeMap<String, Stock>,
    holds: BTreeMap<String, (Hold, Items, HoldDetails<String>)>,
    keys: BTreeMap<String, (KeyRecord, Vec<Outcome>)>,
    devices: BTreeMap<String, DeviceRow>,
    journal: MemoryJournal,
    /// The open holds that have a time to live.
    expiring: BTreeSet<(UnixMillis, String)>,
    /// The same holds under each of their stocks, with the units that they hold of it.
    expiring_by_stock: BTreeMap<(String, UnixMillis, String), u64>,
    /// How many holds and keys there were when old ones were last dropped.
    kept: usize,
}

impl MemoryTables {
    pub fn new(start: Cursor) -> Self {
        let (status, counters, stocks, holds, keys, devices, expiring, expiring_by_stock) =
            Default::default();
        let journal = MemoryJournal::new(start);
        Self {
            status,
            counters,
            stocks,
            holds,
            keys,
            devices,
            journal,
            expiring,
            expiring_by_stock,
            kept: 0,
        }
    }

    /// A copy to list. It knows where the journal ends, but has neither its entries nor the indexes.
    pub fn without_entries(&self) -> Self {
        Self {
            counters: self.counters.clone(),
            stocks: self.stocks.clone(),
            holds: self.holds.clone(),
            keys: self.keys.clone(),
            devices: self.devices.clone(),
            journal: self.journal.end_only(),
            ..Self::new(Cursor::new(0, 0))
        }
    }

    fn visit_holds<'a>(&self, keys: impl Iterator<Item = &'a String>, visit: Visit<'_>) -> Done {
        let _ = keys
            .flat_map(|key| rows(&self.holds, Span::Only(key)))
            .map(hold_entry)
            .try_for_each(visit);
        Ok(())
    }

    fn due_on(
        &self,
        stock: &str,
        now: UnixMillis,
        after: (UnixMillis, &str),
    ) -> impl Iterator<Item = (&String, u64)> {
        let later = self
            .expiring_by_stock
            .range((Excluded((stock.into(), after.0, after.1.into())), Unbounded));
        let due = later.take_while(move |((name, due, _), _)| name == stock && *due <= now);
        due.map(|((.., key), units)| (key, *units))
    }

    /// Only once their number has doubled, so that the cost for each change is constant.
    pub fn drop_old(&mut self, now: UnixMillis) {
        if self.holds.len() + self.keys.len() > 2 * self.kept {
            self.holds.retain(|_, (hold, ..)| hold.is_open() || !hold.is_due(now));
            self.keys.retain(|_, (record, _)| record.kept_until > now);
            self.kept = self.holds.len() + self.keys.len();
        }
    }
}

impl Tables for MemoryTables {
    fn suspension(&mut self) -> Done<Option<StoreStatus>> {
        Ok(self.status.is_suspended().then(|| self.status.clone()))
    }

    fn journal(&mut self) -> Option<&mut dyn JournalTable<Error = Infallible>> {
        Some(&mut self.journal)
    }

    fn keeps_devices(&self) -> bool {
        true
    }

    fn device_row(&mut self, name: &str) -> Done<Option<String>> {
        Ok(self.devices.get(name).map(|row| row.text.clone()))
    }

    fn put_device_row(&mut self, name: &str, text: Option<&str>) -> Done {
        put(
            &mut self.devices,
            name,
            text.map(|it| DeviceRow { name: name.into(), text: it.into() }),
        )
    }

    fn scan(
        &mut self,
        table: Table,
        span: Span<'_>,
        visit: &mut dyn FnMut(Done<Entry>) -> ControlFlow<()>,
    ) -> Done {
        let _ = match table {
            Table::Counters => rows(&self.counters, span)
                .try_for_each(|(name, value)| visit(Ok(Entry::Counter { name, value }))),
            Table::Stocks => rows(&self.stocks, span)
                .try_for_each(|(name, stock)| visit(Ok(Entry::Stock { name, stock }))),
            Table::Holds => rows(&self.holds, span).try_for_each(|row| visit(Ok(hold_entry(row)))),
            Table::Keys => rows(&self.keys, span).try_for_each(|(key, (record, outcomes))| {
                visit(Ok(Entry::key(key, record, outcomes)))
            }),
            Table::Devices => {
                rows(&self.devices, span).try_for_each(|(_, row)| visit(Ok(Entry::Device(row))))
            }
        };
        Ok(())
    }

    fn due_holds(&mut self, now: UnixMillis, after: (UnixMillis, &str), visit: Visit<'_>) -> Done {
        let later = self.expiring.range((Excluded((after.0, after.1.into())), Unbounded));
        self.visit_holds(later.take_while(|(due, _)| *due <= now).map(|(_, key)| key), visit)
    }

    fn indexes_holds_by_stock(&self) -> bool {
        true
    }

    fn due_holds_of(
        &mut self,
        stock: &str,
        now: UnixMillis,
        after: (UnixMillis, &str),
        visit: Visit<'_>,
    ) -> Done {
        self.visit_holds(self.due_on(stock, now, after).map(|(key, _)| key), visit)
    }

    fn due_units(&mut self, stock: &str, now: UnixMillis) -> Done<u64> {
        Ok(self.due_on(stock, now, (UnixMillis(0), "")).map(|(_, units)| units).sum())
    }
}

impl Ledger for MemoryTables {
    type Error = Infallible;
    type Name = String;
    type Items = Items;

    fn own_items<'a>(items: impl Iterator<Item = HoldItem<&'a str>>) -> Done<Items> {
        Ok(items.map(HoldItem::into_owned).collect())
    }

    fn counter(&mut self, name: &str) -> Done<Option<i64>> {
        Ok(self.counters.get(name).copied())
    }

    fn put_counter(&mut self, name: &str, value: Option<i64>) -> Done {
        put(&mut self.counters, name, value)
    }

    fn stock(&mut self, name: &str) -> Done<Option<Stock>> {
        Ok(self.stocks.get(name).copied())
    }

    fn put_stock(&mut self, name: &str, stock: Option<Stock>) -> Done {
        put(&mut self.stocks, name, stock)
    }

    fn hold(&mut self, key: &str) -> Done<Option<(Hold, Items)>> {
        Ok(self.hold_with_details(key)?.map(|(hold, items, _)| (hold, items)))
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Items) -> Done {
        self.put_hold_with_details(key, hold, items, HoldDetails::NONE)
    }

    fn key(&mut self, key: &str) -> Done<Option<KeyRecord>> {
        Ok(self.keys.get(key).map(|(record, _)| *record))
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Done {
        self.put_transaction_key(key, record, std::iter::empty())
    }

    fn is_lent(&mut self, name: &str) -> Done<bool> {
        Ok(self.device_row(&crate::borrowed_row(name))?.is_some())
    }

    fn is_upgraded(&self) -> bool {
        true
    }

    fn hold_with_details(&mut self, key: &str) -> Done<Option<HoldRow<Self>>> {
        Ok(self.holds.get(key).cloned())
    }

    fn put_hold_with_details(
        &mut self,
        key: &str,
        hold: Hold,
        items: &Items,
        details: HoldDetails<&str>,
    ) -> Done {
        let old = self.holds.insert(key.into(), (hold, items.clone(), details.into_owned()));
        if let Some((due, items)) = old.and_then(|(old, items, _)| Some((old.expires()?, items))) {
            self.expiring.remove(&(due, key.into()));
            for item in items {
                self.expiring_by_stock.remove(&(item.name, due, key.into()));
            }
        }
        if let Some(due) = hold.expires() {
            self.expiring.insert((due, key.into()));
            self.expiring_by_stock
                .extend(items.iter().map(|it| ((it.name.clone(), due, key.into()), it.held())));
        }
        Ok(())
    }

    fn transaction_outcomes(&mut self, key: &str, visit: &mut dyn FnMut(Outcome)) -> Done {
        self.keys.get(key).into_iter().flat_map(|(_, outcomes)| outcomes).copied().for_each(visit);
        Ok(())
    }

    fn put_transaction_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Done {
        put(&mut self.keys, key, Some((record, outcomes.collect())))
    }
}

fn hold_entry((key, (hold, items, details)): (String, HoldRow<MemoryTables>)) -> Entry {
    Entry::hold(key, hold, items, details)
}

fn rows<T: Clone>(
    table: &BTreeMap<String, T>,
    span: Span<'_>,
) -> impl Iterator<Item = (String, T)> {
    table.range::<str, _>(span.bounds()).map(|(name, row)| (name.clone(), row.clone()))
}

fn put<T>(table: &mut BTreeMap<String, T>, name: &str, row: Option<T>) -> Done {
    match row {
        Some(row) => table.insert(name.into(), row),
        None => table.remove(name),
    };
    Ok(())
}
