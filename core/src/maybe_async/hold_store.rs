use core::{ops::ControlFlow, time::Duration};

use super::{CounterStore, maybe_async};
use crate::{
    CounterOp, Day, Hold, HoldItem, HoldOp, HoldOutcome, KeyRecord, Name, NumberText, Refusal,
    Reply, Request, Stock, StockOp, StockOutcome, StoreError,
};

type Outcome<T, S> = Result<T, StoreError<<S as CounterStore>::Error>>;
type VisitHold<'a, T> = &'a mut dyn FnMut(&str, Hold, &[HoldItem<&str>]) -> T;

/// Keeps holds and request keys beside its counters and stock, each in a name space of its own.
///
/// A store applies each request atomically, by the rules in [`ledger`](crate::ledger), and makes
/// the change durable before it answers. Callers use the provided methods.
#[maybe_async(AFIT)]
pub trait HoldStore: CounterStore {
    /// Applies one request.
    async fn apply_request(&mut self, request: Request<'_>) -> Outcome<Reply, Self>;

    /// Visits one hold with its items, if it exists.
    async fn read_hold(&mut self, key: &str, visit: VisitHold<'_, ()>) -> Outcome<(), Self>;

    /// Visits the holds, open or ended, whose keys sort after `after`, in byte order.
    async fn list_holds(
        &mut self,
        after: &str,
        visit: VisitHold<'_, ControlFlow<()>>,
    ) -> Result<(), Self::Error>;

    /// Visits the request keys that sort after `after`, in byte order.
    async fn list_keys(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, KeyRecord) -> ControlFlow<()>,
    ) -> Result<(), Self::Error>;

    /// Has one change applied at most once: `store.with_key("order-17").next("invoice")`.
    ///
    /// A repeat gets the first answer, and another change under that key is refused. A call that
    /// changes nothing does not use the key up.
    fn with_key<'a>(&'a mut self, key: &'a str) -> Keyed<'a, Self>
    where
        Self: Sized,
    {
        Keyed { store: self, key: Some(key), note: None }
    }

    /// Gives one change a note of up to 200 bytes: `store.with_note("returned").restock("seats", 1)`.
    ///
    /// The journal keeps it, and so does a hold that is created with it.
    fn with_note<'a>(&'a mut self, note: &'a str) -> Keyed<'a, Self>
    where
        Self: Sized,
    {
        Keyed { store: self, key: None, note: Some(note) }
    }

    /// Reserves all of `items`, pairs of a stock's name and units, or is refused.
    ///
    /// A repeat gives the hold's present state, in which it may have ended.
    async fn create_hold(
        &mut self,
        key: &str,
        items: &[(&str, u64)],
        ttl: Option<Duration>,
    ) -> Outcome<HoldOutcome, Self> {
        Ok(self.apply_request(Request::hold(key, HoldOp::Create { items, ttl })).await?.hold()?)
    }

    /// Makes a hold's units final. Refused if it was released or has expired.
    async fn complete_hold(&mut self, key: &str) -> Outcome<HoldOutcome, Self> {
        Ok(self.apply_request(Request::hold(key, HoldOp::Complete)).await?.hold()?)
    }

    /// Makes these of a hold's units final, and releases the rest.
    async fn complete_hold_in_part(
        &mut self,
        key: &str,
        items: &[(&str, u64)],
    ) -> Outcome<HoldOutcome, Self> {
        Ok(self.apply_request(Request::hold(key, HoldOp::CompletePart(items))).await?.hold()?)
    }

    /// These of a hold's units are final so far, and the rest stay held. See [`HoldOp::CompleteSoFar`].
    async fn complete_hold_so_far(
        &mut self,
        key: &str,
        items: &[(&str, u64)],
    ) -> Outcome<HoldOutcome, Self> {
        Ok(self.apply_request(Request::hold(key, HoldOp::CompleteSoFar(items))).await?.hold()?)
    }

    /// Gives an open hold exactly these items, or is refused and leaves it what it had. With a
    /// `revision`, it is refused unless the hold has [that one](Hold::revision).
    async fn change_hold(
        &mut self,
        key: &str,
        items: &[(&str, u64)],
        revision: Option<u32>,
    ) -> Outcome<HoldOutcome, Self> {
        Ok(self
            .apply_request(Request::hold(key, HoldOp::Change { items, revision }))
            .await?
            .hold()?)
    }

    /// Makes a hold's units available again. Refused if it was completed.
    async fn release_hold(&mut self, key: &str) -> Outcome<HoldOutcome, Self> {
        Ok(self.apply_request(Request::hold(key, HoldOp::Release)).await?.hold()?)
    }

    /// Makes a hold last at least `ttl` from now. Refused if it has ended.
    async fn extend_hold(&mut self, key: &str, ttl: Duration) -> Outcome<HoldOutcome, Self> {
        Ok(self.apply_request(Request::hold(key, HoldOp::Extend(ttl))).await?.hold()?)
    }

    /// A hold's state, if it exists.
    async fn hold(&mut self, key: &str) -> Outcome<Option<Hold>, Self> {
        match self.apply_request(Request::hold(key, HoldOp::Get)).await {
            Err(StoreError::Refused(Refusal::NoHold)) => Ok(None),
            reply => Ok(Some(reply?.hold()?.hold)),
        }
    }
}

/// A store whose changes carry one request key, so it is for one change and its retries: the same
/// call made on it twice gets the same answer. See [`HoldStore::with_key`]. It may carry a
/// [note](HoldStore::with_note) instead.
#[derive(Debug)]
#[must_use = "the key applies to a call on this value"]
pub struct Keyed<'a, S> {
    store: &'a mut S,
    key: Option<&'a str>,
    note: Option<&'a str>,
}

#[maybe_async(AFIT)]
impl<S: HoldStore> CounterStore for Keyed<'_, S> {
    type Error = S::Error;

    async fn apply_counter(&mut self, name: Name<'_>, op: CounterOp) -> Outcome<i64, Self> {
        Ok(self.apply_request(Request::counter(name.as_str(), op)).await?.counter()?)
    }

    async fn apply_stock(&mut self, name: Name<'_>, op: StockOp) -> Outcome<StockOutcome, Self> {
        Ok(self.apply_request(Request::stock(name.as_str(), op)).await?.stock()?)
    }

    async fn next_number<'p>(
        &mut self,
        pattern: &'p str,
        day: Day<'_>,
    ) -> Outcome<NumberText<'p>, Self> {
        Ok(self.apply_request(Request::number(pattern, day)).await?.number(pattern)?)
    }

    async fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.store.list_counters(after, visit).await
    }

    async fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.store.list_stocks(after, visit).await
    }
}

#[maybe_async(AFIT)]
impl<S: HoldStore> HoldStore for Keyed<'_, S> {
    async fn apply_request(&mut self, request: Request<'_>) -> Outcome<Reply, Self> {
        let (key, note) = (self.key.or(request.key), self.note.or(request.note));
        self.store.apply_request(Request { key, note, ..request }).await
    }

    async fn read_hold(&mut self, key: &str, visit: VisitHold<'_, ()>) -> Outcome<(), Self> {
        self.store.read_hold(key, visit).await
    }

    async fn list_holds(
        &mut self,
        after: &str,
        visit: VisitHold<'_, ControlFlow<()>>,
    ) -> Result<(), Self::Error> {
        self.store.list_holds(after, visit).await
    }

    async fn list_keys(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, KeyRecord) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.store.list_keys(after, visit).await
    }
}

#[maybe_async(AFIT)]
impl<S: HoldStore + ?Sized> HoldStore for &mut S {
    async fn apply_request(&mut self, request: Request<'_>) -> Outcome<Reply, Self> {
        S::apply_request(self, request).await
    }

    async fn read_hold(&mut self, key: &str, visit: VisitHold<'_, ()>) -> Outcome<(), Self> {
        S::read_hold(self, key, visit).await
    }

    async fn list_holds(
        &mut self,
        after: &str,
        visit: VisitHold<'_, ControlFlow<()>>,
    ) -> Result<(), Self::Error> {
        S::list_holds(self, after, visit).await
    }

    async fn list_keys(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, KeyRecord) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        S::list_keys(self, after, visit).await
    }
}
