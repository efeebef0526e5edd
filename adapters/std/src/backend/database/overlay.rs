//! Keeps a transaction's writes back until all of it has succeeded, so that no store needs savepoints.

use std::collections::BTreeMap;

use tallymark_core::{
    Hold, HoldDetails, HoldItem, KeyRecord, Outcome, Stock,
    ledger::{HoldRow, Ledger},
};

type Items = Vec<HoldItem<String>>;

pub(super) struct Overlay<'a, L> {
    under: &'a mut L,
    counters: BTreeMap<String, Option<i64>>,
    stocks: BTreeMap<String, Option<Stock>>,
    holds: BTreeMap<String, (Hold, Items, HoldDetails<String>)>,
    /// A transaction writes one key, and reads none after that.
    key: Option<(String, KeyRecord, Vec<Outcome>)>,
}

impl<'a, L: Ledger> Overlay<'a, L> {
    pub fn new(under: &'a mut L) -> Self {
        Self {
            under,
            counters: BTreeMap::new(),
            stocks: BTreeMap::new(),
            holds: BTreeMap::new(),
            key: None,
        }
    }

    pub fn write(self) -> Result<(), L::Error> {
        let Self { under, counters, stocks, holds, key } = self;
        counters.into_iter().try_for_each(|(name, value)| under.put_counter(&name, value))?;
        stocks.into_iter().try_for_each(|(name, stock)| under.put_stock(&name, stock))?;
        for (key, (hold, items, details)) in holds {
            let items = L::own_items(items.iter().map(HoldItem::borrowed))?;
            under.put_hold_with_details(&key, hold, &items, details.borrowed())?;
        }
        key.map_or(Ok(()), |(key, record, outcomes)| {
            under.put_transaction_key(&key, record, outcomes.into_iter())
        })
    }
}

impl<L: Ledger> Ledger for Overlay<'_, L> {
    type Error = L::Error;
    type Name = String;
    type Items = Items;

    fn own_items<'a>(items: impl Iterator<Item = HoldItem<&'a str>>) -> Result<Items, L::Error> {
        Ok(items.map(HoldItem::into_owned).collect())
    }

    fn counter(&mut self, name: &str) -> Result<Option<i64>, L::Error> {
        self.counters.get(name).map_or_else(|| self.under.counter(name), |value| Ok(*value))
    }

    fn put_counter(&mut self, name: &str, value: Option<i64>) -> Result<(), L::Error> {
        self.counters.insert(name.into(), value);
        Ok(())
    }

    fn stock(&mut self, name: &str) -> Result<Option<Stock>, L::Error> {
        self.stocks.get(name).map_or_else(|| self.under.stock(name), |stock| Ok(*stock))
    }

    fn put_stock(&mut self, name: &str, stock: Option<Stock>) -> Result<(), L::Error> {
        self.stocks.insert(name.into(), stock);
        Ok(())
    }

    fn is_lent(&mut self, name: &str) -> Result<bool, L::Error> {
        self.under.is_lent(name)
    }

    fn hold(&mut self, key: &str) -> Result<Option<(Hold, Items)>, L::Error> {
        Ok(self.hold_with_details(key)?.map(|(hold, items, _)| (hold, items)))
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Items) -> Result<(), L::Error> {
        self.put_hold_with_details(key, hold, items, HoldDetails::NONE)
    }

    fn key(&mut self, key: &str) -> Result<Option<KeyRecord>, L::Error> {
        self.under.key(key)
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Result<(), L::Error> {
        self.put_transaction_key(key, record, std::iter::empty())
    }

    fn is_upgraded(&self) -> bool {
        self.under.is_upgraded()
    }

    fn hold_with_details(&mut self, key: &str) -> Result<Option<HoldRow<Self>>, L::Error> {
        if let Some(row) = self.holds.get(key) {
            return Ok(Some(row.clone()));
        }
        let Some((hold, items, details)) = self.under.hold_with_details(key)? else {
            return Ok(None);
        };
        let items = Self::own_items(items.iter().map(HoldItem::borrowed))?;
        Ok(Some((hold, items, details.borrowed().into_owned())))
    }

    fn put_hold_with_details(
        &mut self,
        key: &str,
        hold: Hold,
        items: &Items,
        details: HoldDetails<&str>,
    ) -> Result<(), L::Error> {
        self.holds.insert(key.into(), (hold, items.clone(), details.into_owned()));
        Ok(())
    }

    fn transaction_outcomes(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(Outcome),
    ) -> Result<(), L::Error> {
        self.under.transaction_outcomes(key, visit)
    }

    fn put_transaction_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Result<(), L::Error> {
        self.key = Some((key.into(), record, outcomes.collect()));
        Ok(())
    }
}
