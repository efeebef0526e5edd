use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    ops::{
        Bound::{Excluded, Unbounded},
        ControlFlow,
    },
};

use tallymark_core::{Hold, HoldItem, KeyRecord, Stock, UnixMillis, ledger::Ledger};

use crate::{
    Entry, StoreStatus,
    backend::{Span, Table, Tables, Visit},
};

type Items = Vec<HoldItem<String>>;
type Done<T = ()> = Result<T, Infallible>;

#[derive(Clone, Debug, Default)]
pub(super) struct MemoryTables {
    pub status: StoreStatus,
    counters: BTreeMap<String, i64>,
    stocks: BTreeMap<String, Stock>,
    holds: BTreeMap<String, (Hold, Items)>,
    keys: BTreeMap<String, KeyRecord>,
    /// The open holds that have a time to live.
    expiring: BTreeSet<(UnixMillis, String)>,
    /// How many holds and keys there were when old ones were last dropped.
    kept: usize,
}

impl MemoryTables {
    /// Only once their number has doubled, so that the cost for each change is constant.
    pub fn drop_old(&mut self, now: UnixMillis) {
        if self.holds.len() + self.keys.len() > 2 * self.kept {
            self.holds.retain(|_, (hold, _)| hold.is_open() || !hold.is_due(now));
            self.keys.retain(|_, record| record.kept_until > now);
            self.kept = self.holds.len() + self.keys.len();
        }
    }
}

impl Tables for MemoryTables {
    fn suspension(&mut self) -> Done<Option<StoreStatus>> {
        Ok(self.status.is_suspended().then(|| self.status.clone()))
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
            Table::Holds => rows(&self.holds, span)
                .try_for_each(|(key, (hold, items))| visit(Ok(Entry::Hold { key, hold, items }))),
            Table::Keys => rows(&self.keys, span)
                .try_for_each(|(key, record)| visit(Ok(Entry::Key { key, record }))),
        };
        Ok(())
    }

    fn due_holds(&mut self, now: UnixMillis, after: (UnixMillis, &str), visit: Visit<'_>) -> Done {
        let later = self.expiring.range((Excluded((after.0, after.1.into())), Unbounded));
        let due = later.take_while(|(due, _)| *due <= now);
        let _ = due
            .flat_map(|(_, key)| rows(&self.holds, Span::Only(key)))
            .try_for_each(|(key, (hold, items))| visit(Entry::Hold { key, hold, items }));
        Ok(())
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
        Ok(self.holds.get(key).cloned())
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Items) -> Done {
        let old = self.holds.insert(key.into(), (hold, items.clone()));
        if let Some(due) = old.and_then(|(old, _)| old.expires()) {
            self.expiring.remove(&(due, key.into()));
        }
        self.expiring.extend(hold.expires().map(|due| (due, key.into())));
        Ok(())
    }

    fn key(&mut self, key: &str) -> Done<Option<KeyRecord>> {
        Ok(self.keys.get(key).copied())
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Done {
        put(&mut self.keys, key, Some(record))
    }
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
