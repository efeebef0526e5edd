use std::ops::ControlFlow;

use tallymark_core::{
    CounterOp, Day, Hold, HoldItem, KeyRecord, Name, NumberText, Request, Stock, StockOp,
    StockOutcome, StoreError, Transaction,
    asynch::{CounterStore, HoldStore},
};
use tokio::sync::mpsc;

use super::{Answer, Entry, HoldRecord, SKIP, Shared, Store, check_length, only};
use crate::{
    Error, JournalPage, JournalQuery,
    backend::{Backend, Call, CallAnswer, Span, Table, TransactionAnswer, Visit, continue_if},
    runtime::off_runtime,
};

const ENTRIES_AHEAD: usize = 256;

/// A [`Store`] that does not block a tokio runtime. Its calls are those of
/// [`asynch::CounterStore`](CounterStore) and [`asynch::HoldStore`](HoldStore).
///
/// It shares commits with its blocking twin. A change whose future is dropped may still be applied,
/// so give it a request key. Futures are `Send`, except those of the traits' listings, whose visitors
/// are not; the `_page` methods stand in for them.
#[derive(Clone, Debug)]
pub struct AsyncStore(Store);

impl From<Store> for AsyncStore {
    fn from(store: Store) -> Self {
        Self(store)
    }
}

impl AsyncStore {
    /// The blocking handle to the same store.
    pub fn blocking(&self) -> Store {
        self.0.clone()
    }

    /// As [`Store::batch`].
    pub async fn batch(&self, requests: &[Request<'_>]) -> Result<Vec<Answer>, Error> {
        check_length(requests)?;
        loop {
            if let CallAnswer::Batch(answers) = self.call(Call::Batch(requests), || true).await {
                return Ok(answers);
            }
        }
    }

    /// As [`Store::transaction`].
    pub async fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer {
        transaction.check()?;
        loop {
            if let CallAnswer::Transaction(answer) =
                self.call(Call::Transaction(transaction), || true).await
            {
                return answer;
            }
        }
    }

    /// As [`Store::journal`]. To wait, it needs the runtime's timer.
    pub async fn journal(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        let mut query = query.clone();
        loop {
            let store = self.blocking();
            let poll = off_runtime(move || Ok((store.poll_journal(&mut query), query)));
            let (polled, next_query) = poll.await.map_err(StoreError::Store)?;
            match polled? {
                ControlFlow::Break(page) => return Ok(page),
                ControlFlow::Continue(pause) => tokio::time::sleep(pause).await,
            }
            query = next_query;
        }
    }

    /// As [`Store::hold_record`].
    pub async fn hold_record(&self, key: &str) -> Result<Option<HoldRecord>, StoreError<Error>> {
        let (store, key) = (self.blocking(), key.to_owned());
        off_runtime(move || Ok(store.hold_record(&key))).await.map_err(StoreError::Store)?
    }

    /// Up to `limit` of the holds whose keys sort after `after`, with their times and notes.
    pub async fn hold_records_page(
        &self,
        after: &str,
        limit: usize,
    ) -> Result<Vec<HoldRecord>, Error> {
        Ok(self
            .page(Table::Holds, after, limit)
            .await?
            .into_iter()
            .filter_map(Entry::into_hold)
            .collect())
    }

    /// Up to `limit` of the counters whose names sort after `after`.
    pub async fn counters_page(&self, after: &str, limit: usize) -> Result<Vec<Entry>, Error> {
        self.page(Table::Counters, after, limit).await
    }

    /// Up to `limit` of the stocks whose names sort after `after`.
    pub async fn stocks_page(&self, after: &str, limit: usize) -> Result<Vec<Entry>, Error> {
        self.page(Table::Stocks, after, limit).await
    }

    /// Up to `limit` of the holds whose keys sort after `after`.
    pub async fn holds_page(&self, after: &str, limit: usize) -> Result<Vec<Entry>, Error> {
        Ok(self
            .page(Table::Holds, after, limit)
            .await?
            .into_iter()
            .map(Entry::into_plain)
            .collect())
    }

    /// One hold with its items, if it exists.
    pub async fn hold_entry(&self, key: &str) -> Result<Option<Entry>, StoreError<Error>> {
        Ok(self.hold_record(key).await?.map(|record| Entry::HoldWithDetails(record).into_plain()))
    }

    /// Makes a call once, so that it may come back postponed, or locked unless it `may_wait` for the
    /// row. It is for the server, and is not public API.
    #[doc(hidden)]
    pub async fn call(&self, call: Call<'_>, may_wait: impl Fn() -> bool) -> CallAnswer {
        let Shared { backend, queue, lanes } = &*self.0.0;
        let (mut answer, mut since) = (queue.get().submit(backend, call).await, None);
        if matches!(answer, CallAnswer::Locked(_)) && !may_wait() {
            return answer;
        }
        loop {
            match lanes.get().follow(call, answer, &mut since) {
                ControlFlow::Break(answer) => return answer,
                ControlFlow::Continue(lane) => answer = lane.submit(backend, call).await,
            }
        }
    }

    async fn page(&self, table: Table, after: &str, limit: usize) -> Result<Vec<Entry>, Error> {
        let (store, after) = (self.blocking(), after.to_owned());
        let listing = off_runtime(move || {
            let mut entries = Vec::new();
            store.list(table, Span::After(&after), &mut |entry| {
                entries.extend((limit > 0).then_some(entry));
                continue_if(entries.len() < limit)
            })?;
            Ok(entries)
        });
        listing.await
    }

    async fn list(&self, table: Table, after: &str, visit: Visit<'_>) -> Result<(), Error> {
        let (store, after) = (self.blocking(), after.to_owned());
        let (sender, mut entries) = mpsc::channel(ENTRIES_AHEAD);
        let listing = off_runtime(move || {
            store.list(table, Span::After(&after), &mut |entry| {
                continue_if(sender.blocking_send(entry).is_ok())
            })
        });
        while let Some(entry) = entries.recv().await {
            if visit(entry).is_break() {
                return Ok(());
            }
        }
        listing.await
    }
}

impl CounterStore for AsyncStore {
    type Error = Error;

    async fn apply_counter(
        &mut self,
        name: Name<'_>,
        op: CounterOp,
    ) -> Result<i64, StoreError<Error>> {
        Ok(self.apply_request(Request::counter(name.as_str(), op)).await?.counter()?)
    }

    async fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<Error>> {
        Ok(self.apply_request(Request::stock(name.as_str(), op)).await?.stock()?)
    }

    async fn next_number<'p>(
        &mut self,
        pattern: &'p str,
        day: Day<'_>,
    ) -> Result<NumberText<'p>, StoreError<Error>> {
        Ok(self.apply_request(Request::number(pattern, day)).await?.number(pattern)?)
    }

    async fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Counters, after, &mut |entry| entry.visit_counter(visit)).await
    }

    async fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Stocks, after, &mut |entry| entry.visit_stock(visit)).await
    }
}

impl HoldStore for AsyncStore {
    async fn apply_request(&mut self, request: Request<'_>) -> Answer {
        only(self.batch(&[request]).await)
    }

    async fn read_hold(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]),
    ) -> Result<(), StoreError<Error>> {
        if let Some(entry) = self.hold_entry(key).await? {
            entry.visit_hold(visit);
        }
        Ok(())
    }

    async fn list_holds(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Hold, &[HoldItem<&str>]) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Holds, after, &mut |entry| entry.visit_hold(&mut *visit).unwrap_or(SKIP))
            .await
    }

    async fn list_keys(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, KeyRecord) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.list(Table::Keys, after, &mut |entry| entry.visit_key(visit)).await
    }
}
