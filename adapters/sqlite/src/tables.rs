//! The tables during one transaction.

use std::ops::ControlFlow;

use rusqlite::Connection;
use tallymark_core::{
    Hold, HoldDetails, HoldItem, HoldState, KeyRecord, Outcome, Stock, UnixMillis, ledger::Ledger,
};
use tallymark_std::{
    Entry, EntryView, StoreStatus,
    backend::{JournalTable, Span, Table, Tables, Visit},
};

use crate::{
    chain::Chain,
    error::SqlError,
    journal::Journal,
    rows::{self, Columns, DeviceText, HoldRow, KeyRow, Linked, Row},
    scan::scan,
    schema::Version,
    status,
    stock_holds::{self, Changes},
    table::BufferedTable,
};

/// SQLite starts at the first lower bound, so the cursor comes first. The last two terms select the index.
const DUE_HOLDS: &str = "SELECT * FROM holds WHERE (due, name) > (?2, ?3) AND due <= ?1
    AND state = 0 AND due >= 0 ORDER BY due, name";
const DROP_HOLDS: &str = "DELETE FROM holds WHERE name IN
    (SELECT name FROM holds WHERE state > 0 AND due <= ?1 ORDER BY due LIMIT ?2 + 0)";
const DROP_KEYS: &str = "DELETE FROM request_keys WHERE name IN
    (SELECT name FROM request_keys WHERE due <= ?1 ORDER BY due LIMIT ?2 + 0)";

type OpenHold = (Hold, Vec<HoldItem<String>>);

pub(crate) struct SqlTables<'db> {
    db: &'db Connection,
    version: Version,
    counters: Chain<'db, i64>,
    stocks: Chain<'db, Stock>,
    holds: BufferedTable<'db, HoldRow>,
    keys: BufferedTable<'db, KeyRow>,
    stock_holds: Changes,
    /// The key of the hold that was read last, and its items if it is open. It is usually written next.
    last_read: (String, Option<OpenHold>),
    journal: Journal<'db>,
    expired_items: usize,
}

impl<'db> SqlTables<'db> {
    pub fn new(db: &'db Connection, version: Version) -> Self {
        Self {
            db,
            version,
            counters: Chain::new(db),
            stocks: Chain::new(db),
            holds: BufferedTable::new(db),
            keys: BufferedTable::new(db),
            stock_holds: Changes::default(),
            last_read: Default::default(),
            journal: Journal::new(db),
            expired_items: 0,
        }
    }

    /// Whether this is a step in working off a backlog of due holds.
    pub fn has_expired_many(&self) -> bool {
        self.expired_items >= 125
    }

    fn indexed_due_units(&mut self, stock: &str, now: UnixMillis) -> Result<u64, SqlError> {
        let held = self.stocks.get(stock)?.map_or(0, |stock| stock.held());
        stock_holds::due_units(self.db, stock, held, now)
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
        match self.stock_holds.write(self.db) {
            Err(SqlError::Damaged(_)) => stock_holds::rebuild(self.db),
            written => written,
        }
    }
}

impl Tables for SqlTables<'_> {
    fn suspension(&mut self) -> Result<Option<StoreStatus>, SqlError> {
        status::suspension(self.db, self.version)
    }

    fn journal(&mut self) -> Option<&mut dyn JournalTable<Error = SqlError>> {
        self.is_upgraded().then_some(&mut self.journal)
    }

    fn keeps_devices(&self) -> bool {
        self.is_upgraded()
    }

    fn device_row(&mut self, name: &str) -> Result<Option<String>, SqlError> {
        let mut select = self.db.prepare_cached(DeviceText::SQL.get)?;
        rows::first(&mut select, name, |_, DeviceText(text)| text)
    }

    fn put_device_row(&mut self, name: &str, text: Option<&str>) -> Result<(), SqlError> {
        let Some(text) = text else {
            return Ok(self
                .db
                .prepare_cached(DeviceText::SQL.delete)?
                .execute([name])
                .map(drop)?);
        };
        let row = Columns::<DeviceText> { name, numbers: [], text };
        rows::write(&mut *self.db.prepare_cached(DeviceText::SQL.put)?, [row])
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
            Table::Keys => scan::<KeyRow>(self.db, span, visit),
            Table::Devices if self.keeps_devices() => scan::<DeviceText>(self.db, span, visit),
            Table::Devices => Ok(()),
            _ => Err(SqlError::Named(tallymark_std::backend::not_implemented("table"))),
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

    fn indexes_holds_by_stock(&self) -> bool {
        self.is_upgraded()
    }

    fn due_holds_of(
        &mut self,
        stock: &str,
        now: UnixMillis,
        after: (UnixMillis, &str),
        visit: Visit<'_>,
    ) -> Result<(), SqlError> {
        let (mut last, mut flow) = ((after.0, after.1.to_owned()), ControlFlow::Continue(()));
        let mut indexed = stock_holds::due_keys(self.db, stock, now, after, |due, key| {
            last.0 = due;
            key.clone_into(&mut last.1);
            match self.holds.get(key) {
                Ok(Some(row)) => flow = visit(row.into_entry(key.into())),
                Ok(None) | Err(SqlError::Damaged(_)) => {}
                Err(error) => return Err(error),
            }
            Ok(flow)
        });
        // That no more are due is believed only of an index that is whole.
        if indexed.is_ok() && flow.is_continue() {
            indexed = self.indexed_due_units(stock, now).map(drop);
        }
        match indexed {
            Err(SqlError::Damaged(_)) => self.due_holds(now, (last.0, &last.1), visit),
            indexed => indexed,
        }
    }

    fn due_units(&mut self, stock: &str, now: UnixMillis) -> Result<u64, SqlError> {
        let mut units = match self.indexed_due_units(stock, now) {
            Err(SqlError::Damaged(_)) => 0u64,
            indexed => return indexed,
        };
        self.due_holds(now, (UnixMillis(0), ""), &mut |entry| {
            if let EntryView::Hold(_, items, _) = EntryView::of(&entry) {
                let held = items.iter().find(|item| item.name == stock).map_or(0, HoldItem::held);
                units = units.saturating_add(held);
            }
            ControlFlow::Continue(())
        })?;
        Ok(units)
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

    fn hold(&mut self, key: &str) -> Result<Option<(Hold, Self::Items)>, SqlError> {
        Ok(self.holds.get(key)?.map(|(hold, items, _)| (hold, items)))
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Self::Items) -> Result<(), SqlError> {
        self.put_hold_with_details(key, hold, items, HoldDetails::NONE)
    }

    fn key(&mut self, key: &str) -> Result<Option<KeyRecord>, SqlError> {
        Ok(self.keys.get(key)?.map(|(record, _)| record))
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Result<(), SqlError> {
        self.put_transaction_key(key, record, std::iter::empty())
    }

    fn is_lent(&mut self, name: &str) -> Result<bool, SqlError> {
        Ok(self.keeps_devices() && self.device_row(&tallymark_std::borrowed_row(name))?.is_some())
    }

    fn is_upgraded(&self) -> bool {
        self.version.is_newest()
    }

    fn hold_with_details(&mut self, key: &str) -> Result<Option<HoldRow>, SqlError> {
        let row = self.holds.get(key)?;
        if self.is_upgraded() {
            key.clone_into(&mut self.last_read.0);
            let open = row.as_ref().filter(|row| row.0.is_open());
            self.last_read.1 = open.map(|(hold, items, _)| (*hold, items.clone()));
        }
        Ok(row)
    }

    fn put_hold_with_details(
        &mut self,
        key: &str,
        hold: Hold,
        items: &Self::Items,
        details: HoldDetails<&str>,
    ) -> Result<(), SqlError> {
        if hold.state() == HoldState::Expired {
            self.expired_items += items.len();
        }
        if !self.is_upgraded() {
            return self.holds.put(key, rows::hold(hold, items, HoldDetails::NONE));
        }
        if self.last_read.0 != key {
            self.hold_with_details(key)?;
        }
        self.last_read.0.clear();
        let old = self.last_read.1.take();
        let old = old.as_ref().map(|(hold, items)| (*hold, &items[..]));
        self.stock_holds.replace(key, old, hold.is_open().then_some((hold, &items[..])));
        self.holds.put(key, rows::hold(hold, items, details))
    }

    fn transaction_outcomes(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(Outcome),
    ) -> Result<(), SqlError> {
        self.keys.get(key)?.into_iter().flat_map(|(_, outcomes)| outcomes).for_each(visit);
        Ok(())
    }

    fn put_transaction_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Result<(), SqlError> {
        self.keys.put(key, rows::key(record, outcomes))
    }
}
