//! The tables during one transaction.

use std::ops::ControlFlow;

use rusqlite::Connection;
use tallymark_core::{Hold, HoldItem, KeyRecord, Stock, UnixMillis, ledger::Ledger};
use tallymark_std::{
    Entry, StoreStatus,
    backend::{Span, Table, Tables, Visit},
};

use crate::{
    chain::Chain,
    error::SqlError,
    rows::{self, HoldRow, Linked, Row},
    scan::scan,
    status,
    table::BufferedTable,
};

/// SQLite starts at the first lower bound, so the cursor comes first. The last two terms select the index.
const DUE_HOLDS: &str = "SELECT * FROM holds WHERE (due, name) > (?2, ?3) AND due <= ?1
    AND state = 0 AND due >= 0 ORDER BY due, name";
const DROP_HOLDS: &str = "DELETE FROM holds WHERE name IN
    (SELECT name FROM holds WHERE state > 0 AND due <= ?1 ORDER BY due LIMIT ?2 + 0)";
const DROP_KEYS: &str = "DELETE FROM request_keys WHERE name IN
    (SELECT name FROM request_keys WHERE due <= ?1 ORDER BY due LIMIT ?2 + 0)";

pub(crate) struct SqlTables<'db> {
    db: &'db Connection,
    counters: Chain<'db, i64>,
    stocks: Chain<'db, Stock>,
    holds: BufferedTable<'db, HoldRow>,
    keys: BufferedTable<'db, KeyRecord>,
}

impl<'db> SqlTables<'db> {
    pub fn new(db: &'db Connection) -> Self {
        Self {
            db,
            counters: Chain::new(db),
            stocks: Chain::new(db),
            holds: BufferedTable::new(db),
            keys: BufferedTable::new(db),
        }
    }

    /// Writes what was gathered. Old holds and keys are removed faster than new ones come.
    pub fn finish(self, now: UnixMillis) -> Result<(), SqlError> {
        self.counters.finish()?;
        self.stocks.finish()?;
        for (drop_old, stored) in
            [(DROP_HOLDS, self.holds.finish()?), (DROP_KEYS, self.keys.finish()?)]
        {
            if stored > 0 {
                let most = stored as i64 + 16;
                self.db.prepare_cached(drop_old)?.execute([now.0.cast_signed(), most])?;
            }
        }
        Ok(())
    }
}

impl Tables for SqlTables<'_> {
    fn suspension(&mut self) -> Result<Option<StoreStatus>, SqlError> {
        status::suspension(self.db)
    }

    fn scan(
        &mut self,
        table: Table,
        span: Span<'_>,
        visit: &mut dyn FnMut(Result<Entry, SqlError>) -> ControlFlow<()>,
    ) -> Result<(), SqlError> {
        match table {
            Table::Counters => scan::<Linked<i64>>(self.db, span, visit),
            Table::Stocks => scan::<Linked<Stock>>(self.db, span, visit),
            Table::Holds => scan::<HoldRow>(self.db, span, visit),
            Table::Keys => scan::<KeyRecord>(self.db, span, visit),
        }
    }

    fn due_holds(
        &mut self,
        now: UnixMillis,
        (due, key): (UnixMillis, &str),
        visit: Visit<'_>,
    ) -> Result<(), SqlError> {
        let mut select = self.db.prepare_cached(DUE_HOLDS)?;
        let mut found = select.query((now.0.cast_signed(), due.0.cast_signed(), key))?;
        while let Some(row) = found.next()? {
            if let Ok((key, hold)) = rows::read::<HoldRow>(row)
                && visit(hold.into_entry(key.to_owned())).is_break()
            {
                break;
            }
        }
        Ok(())
    }
}

impl Ledger for SqlTables<'_> {
    type Error = SqlError;
    type Name = String;
    type Items = Vec<HoldItem<String>>;

    fn own_items<'a>(
        items: impl Iterator<Item = HoldItem<&'a str>>,
    ) -> Result<Self::Items, SqlError> {
        Ok(items.map(HoldItem::into_owned).collect())
    }

    fn counter(&mut self, name: &str) -> Result<Option<i64>, SqlError> {
        self.counters.get(name)
    }

    fn put_counter(&mut self, name: &str, value: Option<i64>) -> Result<(), SqlError> {
        self.counters.put(name, value)
    }

    fn stock(&mut self, name: &str) -> Result<Option<Stock>, SqlError> {
        self.stocks.get(name)
    }

    fn put_stock(&mut self, name: &str, stock: Option<Stock>) -> Result<(), SqlError> {
        self.stocks.put(name, stock)
    }

    fn hold(&mut self, key: &str) -> Result<Option<HoldRow>, SqlError> {
        self.holds.get(key)
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Self::Items) -> Result<(), SqlError> {
        self.holds.put(rows::hold(key, hold, items))
    }

    fn key(&mut self, key: &str) -> Result<Option<KeyRecord>, SqlError> {
        self.keys.get(key)
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Result<(), SqlError> {
        self.keys.put(rows::key(key, record))
    }
}
