//! The store's tables during one transaction, and their text:
//!
//! ```text
//! TABLE <tab> NAME <tab> VALUE      one line for each row
//! end                               shows that the file is whole
//! ```

use std::{collections::BTreeMap, ops::ControlFlow};

use tallymark::{
    Entry, Error, ErrorKind, Hold, HoldDetails, HoldItem, KeyRecord, Outcome, Stock, StoreStatus,
    backend::{Span, Table, Tables, text},
    ledger::{HoldRow, Ledger},
};

type Items = Vec<HoldItem<String>>;

/// The name of a table, and of its one row.
const STATUS: &str = "status";

/// Values stay as text until they are needed, so a damaged one fails only those who need it.
#[derive(Default)]
pub struct Rows {
    tables: BTreeMap<String, BTreeMap<String, String>>,
    have_changed: bool,
}

impl Rows {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut rows = Self::default();
        for line in str::from_utf8(bytes).ok()?.strip_suffix("end\n")?.split_inclusive('\n') {
            let (table, rest) = line.strip_suffix('\n')?.split_once('\t')?;
            let (name, value) = rest.split_once('\t')?;
            rows.table(table).insert(name.into(), value.replace("%0A", "\n").replace("%25", "%"));
        }
        Some(rows)
    }

    /// Names have no control characters, so only values need escapes.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (table, rows) in &self.tables {
            for (name, value) in rows {
                text += &format!(
                    "{table}\t{name}\t{}\n",
                    value.replace('%', "%25").replace('\n', "%0A")
                );
            }
        }
        text + "end\n"
    }

    pub fn have_changed(&self) -> bool {
        self.have_changed
    }

    pub fn table(&mut self, table: &str) -> &mut BTreeMap<String, String> {
        self.tables.entry(table.into()).or_default()
    }

    /// `None` removes the row.
    pub fn put(&mut self, table: &str, name: &str, value: Option<String>) {
        let old = match &value {
            Some(value) => self.table(table).insert(name.into(), value.clone()),
            None => self.table(table).remove(name),
        };
        self.have_changed |= old != value;
    }

    pub fn status(&mut self) -> Result<StoreStatus, Error> {
        self.table(STATUS).get(STATUS).map_or("", String::as_str).parse()
    }

    pub fn put_status(&mut self, status: &StoreStatus) {
        self.put(STATUS, STATUS, Some(status.to_string()));
    }

    fn get<T>(
        &mut self,
        table: Table,
        name: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let value = self.table(table.name()).get(name);
        value.map(|value| parse(value).ok_or_else(|| damaged(table, name))).transpose()
    }
}

impl Ledger for Rows {
    type Error = Error;
    type Name = String;
    type Items = Items;

    fn own_items<'a>(items: impl Iterator<Item = HoldItem<&'a str>>) -> Result<Items, Error> {
        Ok(items.map(HoldItem::into_owned).collect())
    }

    fn counter(&mut self, name: &str) -> Result<Option<i64>, Error> {
        self.get(Table::Counters, name, |value| value.parse().ok())
    }

    fn put_counter(&mut self, name: &str, value: Option<i64>) -> Result<(), Error> {
        self.put(Table::Counters.name(), name, value.map(|value| value.to_string()));
        Ok(())
    }

    fn stock(&mut self, name: &str) -> Result<Option<Stock>, Error> {
        self.get(Table::Stocks, name, text::stock_from_text)
    }

    fn put_stock(&mut self, name: &str, stock: Option<Stock>) -> Result<(), Error> {
        self.put(Table::Stocks.name(), name, stock.map(text::stock_to_text));
        Ok(())
    }

    fn hold(&mut self, key: &str) -> Result<Option<(Hold, Items)>, Error> {
        Ok(self.hold_with_details(key)?.map(|(hold, items, _)| (hold, items)))
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Items) -> Result<(), Error> {
        self.put_hold_with_details(key, hold, items, HoldDetails::NONE)
    }

    fn key(&mut self, key: &str) -> Result<Option<KeyRecord>, Error> {
        Ok(self.get(Table::Keys, key, text::key_record_from_text)?.map(|(record, _)| record))
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Result<(), Error> {
        self.put_transaction_key(key, record, std::iter::empty())
    }

    fn is_upgraded(&self) -> bool {
        true
    }

    fn hold_with_details(&mut self, key: &str) -> Result<Option<HoldRow<Self>>, Error> {
        self.get(Table::Holds, key, text::hold_from_text)
    }

    fn put_hold_with_details(
        &mut self,
        key: &str,
        hold: Hold,
        items: &Items,
        details: HoldDetails<&str>,
    ) -> Result<(), Error> {
        self.put(Table::Holds.name(), key, Some(text::hold_to_text(hold, items, details)));
        Ok(())
    }

    fn transaction_outcomes(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(Outcome),
    ) -> Result<(), Error> {
        let row = self.get(Table::Keys, key, text::key_record_from_text)?;
        row.into_iter().flat_map(|(_, outcomes)| outcomes).for_each(visit);
        Ok(())
    }

    fn put_transaction_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Result<(), Error> {
        let text = text::key_record_to_text(record, &Vec::from_iter(outcomes));
        self.put(Table::Keys.name(), key, Some(text));
        Ok(())
    }
}

impl Tables for Rows {
    fn suspension(&mut self) -> Result<Option<StoreStatus>, Error> {
        Ok(Some(self.status()?).filter(StoreStatus::is_suspended))
    }

    fn scan(
        &mut self,
        table: Table,
        span: Span<'_>,
        visit: &mut dyn FnMut(Result<Entry, Error>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut rows = self.table(table.name()).range::<str, _>(span.bounds());
        let _ = rows.try_for_each(|(name, value)| {
            visit(text::entry_from_text(table, name, value).ok_or_else(|| damaged(table, name)))
        });
        Ok(())
    }
}

fn damaged(table: Table, name: &str) -> Error {
    Error::new(ErrorKind::Damaged, format!("the row {name:?} of the {} is damaged", table.name()))
}
