use core::ops::ControlFlow;

use heapless::{String, Vec};

use super::MemoryFull;
use crate::{
    Hold, HoldDetails, HoldItem, KeyRecord, Outcome, Refusal, Stock, StoreError, UnixMillis,
    ledger::{HoldRow, Ledger},
};

type Items<const NAME_LEN: usize, const ITEMS: usize> = Vec<HoldItem<String<NAME_LEN>>, ITEMS>;

#[derive(Clone, Debug)]
pub(super) struct Tables<const N: usize, const LEN: usize, const HOLDS: usize, const ITEMS: usize> {
    pub counters: Table<i64, N, LEN>,
    pub stocks: Table<Stock, N, LEN>,
    pub holds: Table<(Hold, Items<LEN, ITEMS>, HoldDetails<String<LEN>>), HOLDS, LEN>,
    pub keys: Table<(KeyRecord, Vec<Outcome, ITEMS>), HOLDS, LEN>,
}

impl<const N: usize, const LEN: usize, const HOLDS: usize, const ITEMS: usize>
    Tables<N, LEN, HOLDS, ITEMS>
{
    pub const fn new() -> Self {
        Self {
            counters: Table(Vec::new()),
            stocks: Table(Vec::new()),
            holds: Table(Vec::new()),
            keys: Table(Vec::new()),
        }
    }

    pub fn drop_past(&mut self, now: UnixMillis) {
        self.holds.0.retain(|(_, (hold, ..))| hold.is_open() || !hold.is_due(now));
        self.keys.0.retain(|(_, (record, _))| record.kept_until > now);
    }

    /// The key of the hold in row `at`, if it is due.
    pub fn due_hold(&self, at: usize, now: UnixMillis) -> Option<String<LEN>> {
        self.holds.0.get(at).filter(|(_, (hold, ..))| hold.is_due(now)).map(|(key, _)| key.clone())
    }

    pub fn check_room_for_key(&self, key: &str) -> Result<(), MemoryFull> {
        owned::<LEN>(key)?;
        let fits = !self.keys.0.is_full() || self.keys.get(key).is_some();
        fits.then_some(()).ok_or(MemoryFull::Holds { max: HOLDS })
    }
}

impl<const N: usize, const LEN: usize, const HOLDS: usize, const ITEMS: usize> Ledger
    for Tables<N, LEN, HOLDS, ITEMS>
{
    type Error = MemoryFull;
    type Name = String<LEN>;
    type Items = Items<LEN, ITEMS>;

    fn own_items<'a>(
        items: impl Iterator<Item = HoldItem<&'a str>>,
    ) -> Result<Self::Items, MemoryFull> {
        let mut all = Vec::new();
        for HoldItem { name, units, completed } in items {
            let item = HoldItem { name: owned(name)?, units, completed };
            all.push(item).map_err(|_| MemoryFull::Items { max: ITEMS })?;
        }
        Ok(all)
    }

    fn counter(&mut self, name: &str) -> Result<Option<i64>, MemoryFull> {
        Ok(self.counters.get(name).copied())
    }

    fn put_counter(&mut self, name: &str, value: Option<i64>) -> Result<(), MemoryFull> {
        self.counters.put(name, value, MemoryFull::Names { max: N })
    }

    fn stock(&mut self, name: &str) -> Result<Option<Stock>, MemoryFull> {
        Ok(self.stocks.get(name).copied())
    }

    fn put_stock(&mut self, name: &str, stock: Option<Stock>) -> Result<(), MemoryFull> {
        self.stocks.put(name, stock, MemoryFull::Names { max: N })
    }

    fn hold(&mut self, key: &str) -> Result<Option<(Hold, Self::Items)>, MemoryFull> {
        Ok(self.hold_with_details(key)?.map(|(hold, items, _)| (hold, items)))
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Self::Items) -> Result<(), MemoryFull> {
        self.put_hold_with_details(key, hold, items, HoldDetails::NONE)
    }

    fn key(&mut self, key: &str) -> Result<Option<KeyRecord>, MemoryFull> {
        Ok(self.keys.get(key).map(|(record, _)| *record))
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Result<(), MemoryFull> {
        self.put_transaction_key(key, record, core::iter::empty())
    }

    fn is_upgraded(&self) -> bool {
        true
    }

    fn hold_with_details(&mut self, key: &str) -> Result<Option<HoldRow<Self>>, MemoryFull> {
        Ok(self.holds.get(key).cloned())
    }

    fn put_hold_with_details(
        &mut self,
        key: &str,
        hold: Hold,
        items: &Self::Items,
        details: HoldDetails<&str>,
    ) -> Result<(), MemoryFull> {
        let details = details.with_note(details.note.map(owned).transpose()?);
        self.holds.put(key, Some((hold, items.clone(), details)), MemoryFull::Holds { max: HOLDS })
    }

    fn transaction_outcomes(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(Outcome),
    ) -> Result<(), MemoryFull> {
        self.keys.get(key).into_iter().flat_map(|(_, outcomes)| outcomes).copied().for_each(visit);
        Ok(())
    }

    fn put_transaction_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Result<(), MemoryFull> {
        let mut all = Vec::new();
        for outcome in outcomes {
            all.push(outcome).map_err(|_| MemoryFull::Operations { max: ITEMS })?;
        }
        self.keys.put(key, Some((record, all)), MemoryFull::Holds { max: HOLDS })
    }
}

/// Rows sorted by name.
#[derive(Clone, Debug)]
pub(super) struct Table<T, const N: usize, const LEN: usize>(Vec<(String<LEN>, T), N>);

impl<T, const N: usize, const LEN: usize> Table<T, N, LEN> {
    pub fn get(&self, name: &str) -> Option<&T> {
        self.0.get(self.place(name)).filter(|(held, _)| held == name).map(|(_, value)| value)
    }

    pub fn change<R>(
        &mut self,
        name: &str,
        step: impl FnOnce(Option<T>) -> Result<(Option<T>, R), Refusal>,
    ) -> Result<R, StoreError<MemoryFull>>
    where
        T: Copy,
    {
        let (state, outcome) = step(self.get(name).copied())?;
        self.put(name, state, MemoryFull::Names { max: N }).map_err(StoreError::Store)?;
        Ok(outcome)
    }

    pub fn list(&self, after: &str, mut visit: impl FnMut(&str, &T) -> ControlFlow<()>) {
        let mut later = self.0.iter().skip_while(|(name, _)| name.as_str() <= after);
        let _ = later.try_for_each(|(name, state)| visit(name, state));
    }

    fn put(&mut self, name: &str, state: Option<T>, full: MemoryFull) -> Result<(), MemoryFull> {
        let at = self.place(name);
        match (self.0.get_mut(at).filter(|(held, _)| held == name), state) {
            (Some((_, stored)), Some(state)) => *stored = state,
            (Some(_), None) => self.0.retain(|(held, _)| held != name),
            (None, Some(state)) => self.0.insert(at, (owned(name)?, state)).map_err(|_| full)?,
            (None, None) => {}
        }
        Ok(())
    }

    fn place(&self, name: &str) -> usize {
        self.0.partition_point(|(held, _)| held.as_str() < name)
    }
}

fn owned<const LEN: usize>(name: &str) -> Result<String<LEN>, MemoryFull> {
    name.try_into().map_err(|_| MemoryFull::NameLength { max: LEN })
}
