mod tables;

use core::{ops::ControlFlow, time::Duration};

use heapless::Vec;

use self::tables::Tables;
use super::ledger::{DEFAULT_RETENTION, Moment};
use crate::{
    CounterOp, CounterStore, Day, Hold, HoldItem, HoldOp, HoldStore, KeyRecord, Name, NumberText,
    Reply, Request, Stock, StockOp, StockOutcome, StoreError, Transaction, TransactionError,
    UnixMillis, step::Step,
};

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
///
/// It also has room for `HOLDS` holds of up to `ITEMS` items, and `HOLDS` request keys. Ended holds
/// keep their room for the retention time. Its clock is whatever [`set_time`](Self::set_time) said. A
/// hold's note may be as long as a name. It keeps no journal.
///
/// ```
/// use core::time::Duration;
/// use tallymark_core::{CounterStore, HoldStore, MemoryStore, UnixMillis};
///
/// let mut store = MemoryStore::<8, 16, 4>::new();
/// store.init("cola", 1, false)?;
/// store.create_hold("coin-1", &[("cola", 1)], Some(Duration::from_secs(30)))?;
/// store.set_time(UnixMillis(30_000));
/// assert!(store.complete_hold("coin-1").is_err());
/// assert_eq!(store.reserve("cola", 1)?, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct MemoryStore<
    const N: usize,
    const NAME_LEN: usize = 200,
    const HOLDS: usize = 0,
    const ITEMS: usize = 4,
> {
    tables: Tables<N, NAME_LEN, HOLDS, ITEMS>,
    now: UnixMillis,
    retention: Duration,
}

/// A [`MemoryStore`] has no room. What it holds is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum MemoryFull {
    #[error("the store has room for {max} names of each kind")]
    Names { max: usize },
    #[error("the store has room for names of {max} bytes")]
    NameLength { max: usize },
    #[error("the store has room for {max} holds and as many request keys, as its HOLDS says")]
    Holds { max: usize },
    #[error("the store has room for {max} items in a hold")]
    Items { max: usize },
    #[error(
        "the store has room for {max} operations in a transaction with a request key, as its ITEMS says"
    )]
    Operations { max: usize },
}

impl<const N: usize, const NAME_LEN: usize, const HOLDS: usize, const ITEMS: usize>
    MemoryStore<N, NAME_LEN, HOLDS, ITEMS>
{
    /// An empty store, whose clock stands at 0.
    pub const fn new() -> Self {
        Self { tables: Tables::new(), now: UnixMillis(0), retention: DEFAULT_RETENTION }
    }

    /// Keeps ended holds and request keys for this long, in place of 24 hours.
    pub const fn set_retention(&mut self, retention: Duration) {
        self.retention = retention;
    }

    /// Tells the store the time, which expires the holds that are due. Time since boot will do.
    pub fn set_time(&mut self, now: UnixMillis) {
        self.now = now;
        self.tables.drop_past(now);
        let moment = self.moment();
        for at in 0..HOLDS {
            if let Some(key) = self.tables.due_hold(at, now) {
                // Rows are only overwritten, and nothing else can take a hold's units.
                let _cannot_fail = moment.expire(&mut self.tables, &key);
            }
        }
    }

    /// Applies all of a transaction or none of it, and puts the reply to each operation in `replies`,
    /// which must have room for them.
    ///
    /// It works on a copy of the store, on the stack. With a request key, it can have `ITEMS` operations.
    pub fn transaction(
        &mut self,
        transaction: Transaction<'_>,
        replies: &mut [Reply],
    ) -> Result<(), TransactionError<MemoryFull>> {
        let moment = self.moment();
        Step::new(moment, &mut self.tables, &mut ()).prepare(&transaction)?;
        let mut copy = self.tables.clone();
        Step::new(moment, &mut copy, &mut ()).transact(&transaction, replies)?;
        self.tables = copy;
        Ok(())
    }

    fn moment(&self) -> Moment {
        Moment::new(self.now, self.retention)
    }
}

impl<const N: usize, const NAME_LEN: usize, const HOLDS: usize, const ITEMS: usize> Default
    for MemoryStore<N, NAME_LEN, HOLDS, ITEMS>
{
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize, const NAME_LEN: usize, const HOLDS: usize, const ITEMS: usize> CounterStore
    for MemoryStore<N, NAME_LEN, HOLDS, ITEMS>
{
    type Error = MemoryFull;

    fn apply_counter(
        &mut self,
        name: Name<'_>,
        op: CounterOp,
    ) -> Result<i64, StoreError<MemoryFull>> {
        self.tables.counters.change(name.as_str(), |state| op.apply(state))
    }

    fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<MemoryFull>> {
        self.tables.stocks.change(name.as_str(), |state| op.apply(state))
    }

    fn next_number<'p>(
        &mut self,
        pattern: &'p str,
        day: Day<'_>,
    ) -> Result<NumberText<'p>, StoreError<MemoryFull>> {
        Ok(self.apply_request(Request::number(pattern, day))?.number(pattern)?)
    }

    fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), MemoryFull> {
        self.tables.counters.list(after, |name, value| visit(name, *value));
        Ok(())
    }

    fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), MemoryFull> {
        self.tables.stocks.list(after, |name, stock| visit(name, *stock));
        Ok(())
    }
}

impl<const N: usize, const NAME_LEN: usize, const HOLDS: usize, const ITEMS: usize> HoldStore
    for MemoryStore<N, NAME_LEN, HOLDS, ITEMS>
{
    fn apply_request(&mut self, request: Request<'_>) -> Result<Reply, StoreError<MemoryFull>> {
        // The key is written last, when the change could not be taken back.
        if let Some(key) = request.key.filter(|_| !request.is_read()) {
            request.check()?;
            self.tables.check_room_for_key(key).map_err(StoreError::Store)?;
        }
        self.moment().apply(&mut self.tables, &request)
    }

    fn read_hold(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]),
    ) -> Result<(), StoreError<MemoryFull>> {
        Request::hold(key, HoldOp::Get).check()?;
        if let Some((hold, items, _)) = self.tables.holds.get(key) {
            visit(key, *hold, &items.iter().map(HoldItem::borrowed).collect::<Vec<_, ITEMS>>());
        }
        Ok(())
    }

    fn list_holds(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]) -> ControlFlow<()>,
    ) -> Result<(), MemoryFull> {
        self.tables.holds.list(after, |key, (hold, items, _)| {
            visit(key, *hold, &items.iter().map(HoldItem::borrowed).collect::<Vec<_, ITEMS>>())
        });
        Ok(())
    }

    fn list_keys(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, KeyRecord) -> ControlFlow<()>,
    ) -> Result<(), MemoryFull> {
        self.tables.keys.list(after, |key, (record, _)| visit(key, *record));
        Ok(())
    }
}
