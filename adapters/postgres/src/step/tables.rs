//! A step's rows, as the tables that the rules run on.

use std::ops::ControlFlow;

use tallymark_core::{
    Hold, HoldDetails, HoldItem, KeyRecord, Outcome, Stock, UnixMillis,
    ledger::{HoldRow, Ledger},
};
use tallymark_std::{
    Entry, Error, ErrorKind, JournalKeep, StoreSettings, StoreStatus,
    backend::{JournalTable, Span, Table, Tables, Visit},
};

use super::{
    Expires, Kind, Lock, Scan, Step, Stored,
    row::{Items, Value},
    want,
};

type Done<T = ()> = Result<T, Error>;

/// A connection that answers at once, for what is not kept in a step.
pub(crate) trait Direct: JournalTable<Error = Error> {
    fn query(&mut self, statement: &str, parameters: &[&str]) -> Done<Option<String>>;
}

pub(crate) struct StepTables<'a> {
    pub step: &'a mut Step,
    /// Calls need none.
    pub direct: Option<&'a mut dyn Direct>,
}

impl StepTables<'_> {
    fn visit_due(&mut self, stocks: &str, after: (UnixMillis, &str), visit: Visit<'_>) {
        if self.step.is_none_due {
            return;
        }
        if let Some(pages) = self.step.due.get(stocks) {
            let first = pages
                .holds
                .partition_point(|it| (it.hold.due(), &*it.key) <= (Some(after.0), after.1));
            let mut holds = pages.holds[first..].iter().cloned().map(Entry::HoldWithDetails);
            if holds.try_for_each(visit).is_break() || pages.is_whole {
                return;
            }
        }
        self.step.wanted.due.insert(stocks.into(), 0);
    }
}

impl Tables for StepTables<'_> {
    fn suspension(&mut self) -> Done<Option<StoreStatus>> {
        let status = self.step.head.as_ref().map(|head| &head.status);
        Ok(status.filter(|status| status.is_suspended()).cloned())
    }

    fn journal(&mut self) -> Option<&mut dyn JournalTable<Error = Error>> {
        self.direct.as_deref_mut().map(|direct| direct as _)
    }

    fn stored_settings(&mut self) -> Done<StoreSettings> {
        Ok(self.step.head.as_ref().map_or(StoreSettings::NONE, |head| head.settings))
    }

    fn record_entries(&mut self, _: u32, lines: &str, _: JournalKeep, _: UnixMillis) -> Done {
        self.step.entries.push_str(lines);
        Ok(())
    }

    fn keeps_devices(&self) -> bool {
        true
    }

    fn device_row(&mut self, name: &str) -> Done<Option<String>> {
        let Some(Value::Device(text)) = self.step.read(Kind::Device, name)? else {
            return Ok(None);
        };
        Ok(Some(text.clone()))
    }

    fn put_device_row(&mut self, name: &str, text: Option<&str>) -> Done {
        self.step.write(Kind::Device, name, text.map(|text| Value::Device(text.into())))
    }

    fn may_expire(&mut self, key: &str) -> bool {
        let step = &mut *self.step;
        let slot = step.rows[Kind::Hold as usize].get(key);
        if slot.is_none_or(|slot| slot.lock == Lock::Untried) {
            match slot.map(|slot| &slot.stored) {
                // It is only being read, and needs no lock.
                Some(Stored::Found(hold)) if !hold.is_due(step.now()) => return true,
                Some(Stored::Missing | Stored::Damaged) => return true,
                _ if matches!(step.expires, Expires::NoneOn(_)) => return false,
                _ => {}
            }
        }
        let row = match step.lock_hold(key) {
            Ok(lock) => return lock == Lock::Ours,
            Err(row) => row,
        };
        let hold = step.read(Kind::Hold, key).unwrap_or_default();
        let stocks =
            Vec::from_iter(hold.into_iter().flat_map(Value::open_stocks).map(String::from));
        step.late.extend(stocks.into_iter().map(|stock| (stock, row.clone())));
        false
    }

    fn scan(
        &mut self,
        table: Table,
        span: Span<'_>,
        visit: &mut dyn FnMut(Done<Entry>) -> ControlFlow<()>,
    ) -> Done {
        let no_scan = || Error::new(ErrorKind::Other, "a call tried to read a whole table");
        let direct = self.direct.as_mut().ok_or_else(no_scan)?;
        let mut scan = Scan::new(&self.step.schema, table, span)?;
        while let Some(from) = &scan.from {
            let reply = direct.query(&scan.statement, &[from])?;
            if scan.page(reply.as_deref())?.into_iter().try_for_each(&mut *visit).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn due_holds(&mut self, _: UnixMillis, after: (UnixMillis, &str), visit: Visit<'_>) -> Done {
        match &self.step.expires {
            Expires::All => self.visit_due("", after, visit),
            Expires::On(stocks) | Expires::NoneOn(stocks) if stocks.is_empty() => {}
            Expires::On(stocks) | Expires::NoneOn(stocks) => {
                self.visit_due(&stocks.clone(), after, visit)
            }
        }
        Ok(())
    }

    fn indexes_holds_by_stock(&self) -> bool {
        true
    }

    fn due_holds_of(
        &mut self,
        stock: &str,
        _: UnixMillis,
        after: (UnixMillis, &str),
        visit: Visit<'_>,
    ) -> Done {
        // It is from a request that will be refused.
        if tallymark_core::Name::new(stock).is_ok() {
            self.visit_due(stock, after, visit);
        }
        Ok(())
    }

    fn due_units(&mut self, stock: &str, _: UnixMillis) -> Done<u64> {
        Ok(self.step.due_units.get(stock).copied().unwrap_or_else(|| {
            want(&mut self.step.wanted.due_units, stock);
            0
        }))
    }
}

impl Ledger for StepTables<'_> {
    type Error = Error;
    type Name = String;
    type Items = Items;

    fn own_items<'a>(items: impl Iterator<Item = HoldItem<&'a str>>) -> Done<Items> {
        Ok(items.map(HoldItem::into_owned).collect())
    }

    fn counter(&mut self, name: &str) -> Done<Option<i64>> {
        let Some(Value::Counter(value)) = self.step.read(Kind::Counter, name)? else {
            return Ok(None);
        };
        Ok(Some(*value))
    }

    fn put_counter(&mut self, name: &str, value: Option<i64>) -> Done {
        self.step.write(Kind::Counter, name, value.map(Value::Counter))
    }

    fn stock(&mut self, name: &str) -> Done<Option<Stock>> {
        let Some(Value::Stock(stock)) = self.step.read(Kind::Stock, name)? else { return Ok(None) };
        Ok(Some(*stock))
    }

    fn put_stock(&mut self, name: &str, stock: Option<Stock>) -> Done {
        self.step.write(Kind::Stock, name, stock.map(Value::Stock))
    }

    fn hold(&mut self, key: &str) -> Done<Option<(Hold, Items)>> {
        Ok(self.hold_with_details(key)?.map(|(hold, items, _)| (hold, items)))
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Items) -> Done {
        self.put_hold_with_details(key, hold, items, HoldDetails::NONE)
    }

    fn key(&mut self, key: &str) -> Done<Option<KeyRecord>> {
        let Some(Value::Key(record, _)) = self.step.read(Kind::Key, key)? else { return Ok(None) };
        Ok(Some(*record))
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Done {
        self.put_transaction_key(key, record, std::iter::empty())
    }

    fn is_upgraded(&self) -> bool {
        true
    }

    fn hold_with_details(&mut self, key: &str) -> Done<Option<HoldRow<Self>>> {
        let Some(Value::Hold(hold, items, details)) = self.step.read(Kind::Hold, key)? else {
            return Ok(None);
        };
        Ok(Some((*hold, items.clone(), details.clone())))
    }

    fn put_hold_with_details(
        &mut self,
        key: &str,
        hold: Hold,
        items: &Items,
        details: HoldDetails<&str>,
    ) -> Done {
        let value = Value::Hold(hold, items.clone(), details.into_owned());
        self.step.write(Kind::Hold, key, Some(value))
    }

    fn transaction_outcomes(&mut self, key: &str, visit: &mut dyn FnMut(Outcome)) -> Done {
        if let Some(Value::Key(_, outcomes)) = self.step.read(Kind::Key, key)? {
            outcomes.iter().copied().for_each(visit);
        }
        Ok(())
    }

    fn put_transaction_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Done {
        self.step.write(Kind::Key, key, Some(Value::Key(record, outcomes.collect())))
    }
}
