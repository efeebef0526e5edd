//! The tables during one transaction.

use rusqlite::Connection;
use tallymark_core::{
    Hold, HoldItem, KeyRecord, Stock, StoreError, UnixMillis,
    ledger::{Ledger, Moment},
};

use crate::{
    chain::Chain,
    error::SqlError,
    rows::{self, HoldRow},
    table::Table,
};

/// Bounds a transaction's time and memory when many holds are due at once.
const ITEMS_A_SWEEP: usize = 10_000;

const DUE_HOLDS: &str =
    "SELECT * FROM holds WHERE state = 0 AND due >= 0 AND due <= ? ORDER BY due";
const DROP_HOLDS: &str = "DELETE FROM holds WHERE name IN
    (SELECT name FROM holds WHERE state > 0 AND due <= ?1 ORDER BY due LIMIT ?2 + 0)";
const DROP_KEYS: &str = "DELETE FROM request_keys WHERE name IN
    (SELECT name FROM request_keys WHERE due <= ?1 ORDER BY due LIMIT ?2 + 0)";

pub(crate) struct Tables<'db> {
    db: &'db Connection,
    counters: Chain<'db, i64>,
    stocks: Chain<'db, Stock>,
    holds: Table<'db, HoldRow>,
    keys: Table<'db, KeyRecord>,
}

impl<'db> Tables<'db> {
    pub fn new(db: &'db Connection) -> Self {
        Self {
            db,
            counters: Chain::new(db),
            stocks: Chain::new(db),
            holds: Table::new(db),
            keys: Table::new(db),
        }
    }

    /// Expires a bounded number of holds, and says whether more are due. One that is damaged, or whose
    /// stock is, keeps its units and holds up nobody else.
    pub fn sweep(&mut self, moment: Moment, now: UnixMillis) -> Result<bool, SqlError> {
        let (mut keys, mut items) = (Vec::new(), 0);
        let mut due_holds = self.db.prepare_cached(DUE_HOLDS)?;
        let mut due_holds = due_holds.query([now.0.cast_signed()])?;
        while items < ITEMS_A_SWEEP
            && let Some(row) = due_holds.next()?
        {
            if let Ok((key, (_, its_items))) = rows::read::<HoldRow>(row) {
                keys.push(key.to_owned());
                items += its_items.len();
            }
        }
        drop(due_holds);
        for key in keys {
            match moment.expire(self, &key) {
                Ok(()) | Err(StoreError::Refused(_) | StoreError::Store(SqlError::Damaged(_))) => {}
                Err(StoreError::Store(error)) => return Err(error),
            }
        }
        Ok(items >= ITEMS_A_SWEEP && self.holds.has_stored())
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

impl Ledger for Tables<'_> {
    type Error = SqlError;
    type Name = String;
    type Items = Vec<HoldItem<String>>;

    fn own_items<'a>(
        items: impl Iterator<Item = HoldItem<&'a str>>,
    ) -> Result<Self::Items, SqlError> {
        let own = |HoldItem { name, units, completed }: HoldItem<&str>| HoldItem {
            name: name.to_owned(),
            units,
            completed,
        };
        Ok(items.map(own).collect())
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
