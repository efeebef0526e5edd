use core::ops::{ControlFlow, Range};

use tallymark_core::{CounterOp, Name, Refusal, Stock, StockOp, StockOutcome, StoreError};

use super::{
    CounterStore, NorFlash,
    journal::{Head, Journal},
    maybe_async,
    medium::{Chip, RecordSet},
};
use crate::{
    FlashError,
    geometry::Kind,
    record::{Buffer, LARGE_BUFFER, Value},
    table::Table,
};

/// Up to `N` counters and stocks together, with names of up to `NAME_LEN` bytes.
///
/// It mirrors them in RAM, so reads do not touch the flash. Each change is one record.
#[derive(Debug)]
pub struct FlashStore<F, const N: usize, const NAME_LEN: usize = 16> {
    journal: Journal<Chip<F, Entries<N, NAME_LEN>>>,
    /// `None` before the first call, and after one that was cut short; `table` is then stale.
    head: Option<Head>,
    table: Table<N, NAME_LEN>,
}

#[derive(Debug)]
struct Entries<const N: usize, const NAME_LEN: usize>;

impl<const N: usize, const NAME_LEN: usize> RecordSet for Entries<N, NAME_LEN> {
    const KIND: Kind = Kind::Store;
    const RECORD_LEN: u32 = {
        assert!(NAME_LEN >= 1 && NAME_LEN <= Name::MAX_LEN, "NAME_LEN is from 1 to 200");
        Value::record_len(NAME_LEN)
    };
    const NAMES: u32 = N as u32;
}

#[maybe_async(AFIT)]
impl<F: NorFlash, const N: usize, const NAME_LEN: usize> FlashStore<F, N, NAME_LEN> {
    /// The smallest region for this store, in bytes. Wear is spread over a larger one in steps of
    /// half of this.
    pub const MIN_REGION_LEN: u32 = 2 * Chip::<F, Entries<N, NAME_LEN>>::GEOMETRY.bank_len;

    /// Takes `region`, whole pages given as offsets into `flash`. Nothing is read yet.
    pub fn new(flash: F, region: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        Ok(Self { journal: Journal::on_chip(flash, region)?, head: None, table: Table::new() })
    }

    /// Makes an empty store in a blank or foreign region, erasing as needed. Any other is refused.
    ///
    /// No other call does this, so that wiped flash does not quietly count from zero again.
    pub async fn provision(&mut self) -> Result<(), FlashError<F::Error>> {
        let mounted = self.mount().await;
        self.journal.provision(mounted).await.map(drop)
    }

    /// Erases the region, and with it every counter and stock.
    pub async fn wipe(&mut self) -> Result<(), FlashError<F::Error>> {
        self.head = None;
        self.journal.wipe().await
    }

    /// Gives back the flash.
    pub fn into_inner(self) -> F {
        self.journal.medium.0
    }

    async fn mount(&mut self) -> Result<Head, FlashError<F::Error>> {
        if let Some(head) = self.head {
            return Ok(head);
        }
        self.table.clear();
        let replay = |record: &[u8]| {
            let (name, value) = Value::decode(record).ok_or(FlashError::Damaged)?;
            self.table.set(name, value)
        };
        let head = self.journal.mount(&mut Buffer([0; LARGE_BUFFER]).0, replay).await?;
        Ok(*self.head.insert(head))
    }

    /// Applies `step` to the value of `name`, which is `missing` if it has none.
    async fn change<T>(
        &mut self,
        name: Name<'_>,
        missing: Value,
        step: impl FnOnce(Value) -> Result<(Value, T), Refusal>,
    ) -> Result<T, StoreError<FlashError<F::Error>>> {
        let head = self.mount().await.map_err(StoreError::Store)?;
        let old = self.table.get(name.as_str(), missing);
        let (new, outcome) = step(old)?;
        if new != old {
            self.store(head, name.as_str(), new).await.map_err(StoreError::Store)?;
        }
        Ok(outcome)
    }

    async fn store(
        &mut self,
        mut head: Head,
        name: &str,
        value: Value,
    ) -> Result<(), FlashError<F::Error>> {
        self.table.check_room(name, value)?;
        self.head = None;
        while self.journal.is_full(&head) {
            self.journal.begin_switch(&mut head).await?;
            for (name, value) in self.table.iter() {
                self.journal.append(&mut head, &mut value.encode(name).0).await?;
            }
            self.journal.finish_switch(&mut head, &mut Buffer([0; LARGE_BUFFER]).0).await?;
        }
        self.journal.append(&mut head, &mut value.encode(name).0).await?;
        self.table.set(name, value)?;
        self.head = Some(head);
        Ok(())
    }

    async fn list(
        &mut self,
        after: &str,
        mut visit: impl FnMut(&str, Value) -> ControlFlow<()>,
    ) -> Result<(), FlashError<F::Error>> {
        self.mount().await?;
        let mut later = self.table.iter().filter(|(name, _)| *name > after);
        let _ = later.try_for_each(|(name, value)| visit(name, value));
        Ok(())
    }
}

#[maybe_async(AFIT)]
impl<F: NorFlash, const N: usize, const NAME_LEN: usize> CounterStore
    for FlashStore<F, N, NAME_LEN>
{
    type Error = FlashError<F::Error>;

    async fn apply_counter(
        &mut self,
        name: Name<'_>,
        op: CounterOp,
    ) -> Result<i64, StoreError<Self::Error>> {
        let step =
            |old: Value| op.apply(old.counter()).map(|(new, value)| (Value::Counter(new), value));
        self.change(name, Value::Counter(None), step).await
    }

    async fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<Self::Error>> {
        let step = |old: Value| op.apply(old.stock()).map(|(new, done)| (Value::Stock(new), done));
        self.change(name, Value::Stock(None), step).await
    }

    async fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.list(after, |name, value| {
            value.counter().map_or(ControlFlow::Continue(()), |value| visit(name, value))
        })
        .await
    }

    async fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.list(after, |name, value| {
            value.stock().map_or(ControlFlow::Continue(()), |stock| visit(name, stock))
        })
        .await
    }
}
