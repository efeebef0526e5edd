use core::ops::ControlFlow;

use super::maybe_async;
use crate::{
    CounterOp, Day, Name, Number, NumberText, Pattern, Refusal, Stock, StockOp, StockOutcome,
    StoreError,
};

type Outcome<T, S> = Result<T, StoreError<<S as CounterStore>::Error>>;

/// Keeps counters and stock, each in a name space of its own.
///
/// A store applies each operation atomically, with [`CounterOp::apply`] or [`StockOp::apply`], and
/// makes the change durable before it answers. Callers use the provided methods.
#[maybe_async(AFIT)]
pub trait CounterStore {
    /// How the store itself fails.
    type Error;

    /// Applies one operation to a counter.
    async fn apply_counter(&mut self, name: Name<'_>, op: CounterOp) -> Outcome<i64, Self>;

    /// Applies one operation to a stock.
    async fn apply_stock(&mut self, name: Name<'_>, op: StockOp) -> Outcome<StockOutcome, Self>;

    /// Visits the counters whose names sort after `after`, in byte order; `""` starts at the first.
    async fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Self::Error>;

    /// Visits the stocks whose names sort after `after`, in byte order; `""` starts at the first.
    async fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Self::Error>;

    /// Adds 1 to a counter and returns its new value, which is 1 for a new counter.
    async fn next(&mut self, name: &str) -> Outcome<i64, Self> {
        self.next_by(name, 1, None).await
    }

    /// Adds `step` to a counter and returns its new value. See [`CounterOp::Next`].
    async fn next_by(
        &mut self,
        name: &str,
        step: i64,
        last_used: Option<i64>,
    ) -> Outcome<i64, Self> {
        self.apply_counter(Name::new(name)?, CounterOp::Next { step, last_used }).await
    }

    /// Takes the next number of a [`Pattern`], such as `INV-{YYYY}-{N:6}`.
    ///
    /// It comes from the counter that [`Pattern::counter`] names, so it starts again at 1 whenever the
    /// text around it changes.
    async fn next_number<'p>(
        &mut self,
        pattern: &'p str,
        day: Day<'_>,
    ) -> Outcome<NumberText<'p>, Self> {
        let pattern = Pattern::new(pattern)?;
        let date = pattern.date_without_clock(day)?;
        let value = self.next(pattern.counter(date).as_str()).await?;
        Ok(pattern.fill(Number::new(date, value)))
    }

    /// A counter's value, if it exists.
    async fn counter(&mut self, name: &str) -> Outcome<Option<i64>, Self> {
        if_present(self.apply_counter(Name::new(name)?, CounterOp::Get).await)
    }

    /// Stores a counter's value. Setting it back makes it repeat values.
    async fn set_counter(&mut self, name: &str, value: i64) -> Outcome<(), Self> {
        self.apply_counter(Name::new(name)?, CounterOp::Set(value)).await.map(drop)
    }

    /// Removes a counter, and returns its last value if it existed.
    async fn delete_counter(&mut self, name: &str) -> Outcome<Option<i64>, Self> {
        if_present(self.apply_counter(Name::new(name)?, CounterOp::Delete).await)
    }

    /// Creates a stock. An existing one is refused, unless `reset` is set and it has nothing
    /// reserved or completed.
    async fn init(&mut self, name: &str, units: u64, reset: bool) -> Outcome<Stock, Self> {
        let op = if reset { StockOp::Reset(units) } else { StockOp::Init(units) };
        Ok(self.apply_stock(Name::new(name)?, op).await?.stock)
    }

    /// A stock's figures, if it exists.
    async fn stock(&mut self, name: &str) -> Outcome<Option<Stock>, Self> {
        if_present(self.apply_stock(Name::new(name)?, StockOp::Get).await.map(|done| done.stock))
    }

    /// Reserves all of `units` and returns that, or reserves none and returns 0.
    async fn reserve(&mut self, name: &str, units: u64) -> Outcome<u64, Self> {
        Ok(self.apply_stock(Name::new(name)?, StockOp::Reserve(units)).await?.moved)
    }

    /// Reserves as many of `units` as there are, and returns how many.
    async fn reserve_partial(&mut self, name: &str, units: u64) -> Outcome<u64, Self> {
        Ok(self.apply_stock(Name::new(name)?, StockOp::ReservePartial(units)).await?.moved)
    }

    /// Makes reserved units final.
    async fn complete(&mut self, name: &str, units: u64) -> Outcome<Stock, Self> {
        Ok(self.apply_stock(Name::new(name)?, StockOp::Complete(units)).await?.stock)
    }

    /// Makes reserved units available again.
    async fn release(&mut self, name: &str, units: u64) -> Outcome<Stock, Self> {
        Ok(self.apply_stock(Name::new(name)?, StockOp::Release(units)).await?.stock)
    }

    /// Adds available units. This is also how a return is booked.
    async fn restock(&mut self, name: &str, units: u64) -> Outcome<Stock, Self> {
        Ok(self.apply_stock(Name::new(name)?, StockOp::Restock(units)).await?.stock)
    }

    /// Takes as many of `units` as are available out of the stock, and returns how many.
    async fn withdraw(&mut self, name: &str, units: u64) -> Outcome<u64, Self> {
        Ok(self.apply_stock(Name::new(name)?, StockOp::Withdraw(units)).await?.moved)
    }

    /// Books a stocktake: `units` are unsold, the reserved ones included. Completed units and holds stay.
    ///
    /// A late repeat would undo the sales since, so retry it only with a request key.
    async fn count_stock(&mut self, name: &str, units: u64) -> Outcome<Stock, Self> {
        Ok(self.apply_stock(Name::new(name)?, StockOp::Count(units)).await?.stock)
    }

    /// Removes a stock, and returns its last figures if it existed.
    async fn delete_stock(&mut self, name: &str) -> Outcome<Option<Stock>, Self> {
        if_present(self.apply_stock(Name::new(name)?, StockOp::Delete).await.map(|done| done.stock))
    }
}

#[maybe_async(AFIT)]
impl<S: CounterStore + ?Sized> CounterStore for &mut S {
    type Error = S::Error;

    async fn apply_counter(&mut self, name: Name<'_>, op: CounterOp) -> Outcome<i64, Self> {
        S::apply_counter(self, name, op).await
    }

    async fn apply_stock(&mut self, name: Name<'_>, op: StockOp) -> Outcome<StockOutcome, Self> {
        S::apply_stock(self, name, op).await
    }

    async fn next_number<'p>(
        &mut self,
        pattern: &'p str,
        day: Day<'_>,
    ) -> Outcome<NumberText<'p>, Self> {
        S::next_number(self, pattern, day).await
    }

    async fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        S::list_counters(self, after, visit).await
    }

    async fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        S::list_stocks(self, after, visit).await
    }
}

fn if_present<T, E>(outcome: Result<T, StoreError<E>>) -> Result<Option<T>, StoreError<E>> {
    match outcome {
        Err(StoreError::Refused(Refusal::NoCounter | Refusal::NoStock)) => Ok(None),
        other => other.map(Some),
    }
}
