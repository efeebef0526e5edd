use core::ops::ControlFlow;

use heapless::{String, Vec};

use crate::{CounterOp, CounterStore, Name, Refusal, Stock, StockOp, StockOutcome, StoreError};

/// A store in RAM, for up to `N` counters and `N` stocks with names of up to `NAME_LEN` bytes.
///
/// It allocates nothing, and keeps nothing over a restart.
///
/// ```
/// use tallymark_core::{CounterStore, MemoryStore};
///
/// let mut store = MemoryStore::<8>::new();
/// assert_eq!(store.next("invoice")?, 1);
///
/// store.init("seats", 3, false)?;
/// assert_eq!(store.reserve("seats", 5)?, 0);
/// assert_eq!(store.reserve_partial("seats", 5)?, 3);
/// assert!(store.complete("seats", 3)?.exhausted());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MemoryStore<const N: usize, const NAME_LEN: usize = 200> {
    counters: Table<i64, N, NAME_LEN>,
    stocks: Table<Stock, N, NAME_LEN>,
}

/// A [`MemoryStore`] has no room for a new name. What it holds is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum MemoryFull {
    #[error("the store has room for {max} names of each kind")]
    Names { max: usize },
    #[error("the store has room for names of {max} bytes")]
    NameLength { max: usize },
}

impl<const N: usize, const NAME_LEN: usize> MemoryStore<N, NAME_LEN> {
    /// An empty store.
    pub const fn new() -> Self {
        Self { counters: Table(Vec::new()), stocks: Table(Vec::new()) }
    }
}

impl<const N: usize, const NAME_LEN: usize> CounterStore for MemoryStore<N, NAME_LEN> {
    type Error = MemoryFull;

    fn apply_counter(
        &mut self,
        name: Name<'_>,
        op: CounterOp,
    ) -> Result<i64, StoreError<MemoryFull>> {
        self.counters.change(name.as_str(), |state| op.apply(state))
    }

    fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<MemoryFull>> {
        self.stocks.change(name.as_str(), |state| op.apply(state))
    }

    fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), MemoryFull> {
        self.counters.list(after, visit);
        Ok(())
    }

    fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), MemoryFull> {
        self.stocks.list(after, visit);
        Ok(())
    }
}

/// Rows sorted by name.
#[derive(Clone, Debug, Default)]
struct Table<T, const N: usize, const NAME_LEN: usize>(Vec<(String<NAME_LEN>, T), N>);

impl<T: Copy, const N: usize, const NAME_LEN: usize> Table<T, N, NAME_LEN> {
    fn change<R>(
        &mut self,
        name: &str,
        step: impl FnOnce(Option<T>) -> Result<(Option<T>, R), Refusal>,
    ) -> Result<R, StoreError<MemoryFull>> {
        let at = self.0.partition_point(|(held, _)| held.as_str() < name);
        let stored = self.0.get_mut(at).filter(|(held, _)| held == name).map(|(_, value)| value);
        let (state, outcome) = step(stored.as_deref().copied())?;
        match (stored, state) {
            (Some(stored), Some(state)) => *stored = state,
            (Some(_), None) => self.0.retain(|(held, _)| held != name),
            (None, Some(state)) => self.insert(at, name, state).map_err(StoreError::Store)?,
            (None, None) => {}
        }
        Ok(outcome)
    }

    fn insert(&mut self, at: usize, name: &str, state: T) -> Result<(), MemoryFull> {
        let name = name.try_into().map_err(|_| MemoryFull::NameLength { max: NAME_LEN })?;
        self.0.insert(at, (name, state)).map_err(|_| MemoryFull::Names { max: N })
    }

    fn list(&self, after: &str, visit: &mut dyn FnMut(&str, T) -> ControlFlow<()>) {
        let mut later = self.0.iter().skip_while(|(name, _)| name.as_str() <= after);
        let _ = later.try_for_each(|(name, state)| visit(name, *state));
    }
}
