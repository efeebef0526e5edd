use core::ops::{ControlFlow, Range};

use tallymark_core::{
    CounterOp, Name, Stock, StockOp, StockOutcome, StoreError, UnixMillis, ledger::Ledger,
    step::guard_lent_stock,
};

use super::{
    CounterStore, NorFlash,
    journal::{Journal, Target},
    maybe_async,
    medium::{Chip, Purpose, sizes},
};
use crate::{
    Difference, FlashError, Wear,
    geometry::Plan,
    record::{Buffer, LARGE_BUFFER, Records},
    store::{Room, Row, RowKind, Rows, StoreRecords, Table, Value},
};

pub(super) type Outcome<T, F> =
    Result<T, FlashError<<F as embedded_storage::nor_flash::ErrorType>::Error>>;

/// Up to `N` counters and stocks together, with names of up to `NAME_LEN` bytes.
///
/// It also has room for `HOLDS` holds, of which the ended ones give way to new ones, and for the
/// last `KEYS` request keys. A hold has up to `ITEMS` items, and a transaction with a request key
/// as many operations. Keys and notes are as long as names.
///
/// With the feature `lending`, a server can lend it `LENT` further stocks. Its incarnation then takes
/// one of the `N` names, and so does a credential that it stores.
///
/// It mirrors all of them in RAM, so reads do not touch the flash. Each change is all or none
/// through a power cut.
#[derive(Debug)]
pub struct FlashStore<
    F,
    const N: usize,
    const NAME_LEN: usize = 16,
    const HOLDS: usize = 0,
    const KEYS: usize = 0,
    const ITEMS: usize = 4,
    const LENT: usize = 0,
> {
    pub(super) journal: Journal<Chip<F, ForStore<N, NAME_LEN, HOLDS, KEYS, ITEMS, LENT>>>,
    /// False before the first call, and after one that was cut short; `table` is then stale.
    pub(super) is_mounted: bool,
    /// 0 while the time is not known.
    pub(super) now: UnixMillis,
    /// Rows after its mark are not on the flash.
    pub(super) table: Table<Room<N, NAME_LEN, HOLDS, KEYS, ITEMS, LENT>>,
}

#[derive(Debug)]
pub(super) struct ForStore<
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
>;

impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> Purpose<F> for ForStore<N, L, H, K, I, B>
{
    const PLAN: Plan = {
        let (page, write_size, word) = sizes::<F>();
        Room::<N, L, H, K, I, B>::plan(page, write_size, word)
    };
}

#[maybe_async(AFIT)]
impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> FlashStore<F, N, L, H, K, I, B>
{
    /// A region of this many bytes is enough for this store. One that is half as large again has a
    /// spare bank, and so outlives a worn page.
    // Released firmware sizes its regions by this, so it must not change without holds and keys.
    pub const MIN_REGION_LEN: u32 = {
        let plan = <ForStore<N, L, H, K, I, B> as Purpose<F>>::PLAN;
        2 * if H + K + B == 0 { plan.older.bank_len } else { plan.min_bank_len }
    };

    /// Takes `region`, whole pages given as offsets into `flash`. Nothing is read yet.
    #[inline(always)]
    pub fn new(flash: F, region: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        let journal = Journal::on_chip(flash, region)?;
        Ok(Self { journal, is_mounted: false, now: UnixMillis(0), table: Table::new() })
    }

    /// Makes an empty store in a blank or foreign region, erasing as needed. Any other is refused.
    ///
    /// No other call does this, so that wiped flash does not quietly count from zero again.
    pub async fn provision(&mut self) -> Result<(), FlashError<F::Error>> {
        match self.mount().await {
            Ok(()) => Err(FlashError::AlreadyProvisioned),
            Err(FlashError::NotProvisioned | FlashError::Foreign) => {
                self.journal.format(&StoreRecords::NONE, &mut Buffer([0; LARGE_BUFFER]).0).await
            }
            Err(error) => Err(error),
        }
    }

    /// Gives the region the newest format, which older releases then refuse, and the banks that
    /// suit the store's present sizes. Once it has those, this does nothing.
    pub async fn upgrade(&mut self) -> Outcome<(), F> {
        self.mount().await?;
        self.is_mounted = false;
        let snapshot = StoreRecords::snapshot(&self.table);
        self.journal.upgrade(&snapshot, &mut Buffer([0; LARGE_BUFFER]).0).await?;
        self.is_mounted = true;
        Ok(())
    }

    /// Moves the store here from `old`, another region of the same flash, and upgrades it. Call this first
    /// at each boot: it goes on after a power cut, and does nothing if there is nothing to move.
    ///
    /// Older firmware then refuses the old region, so the two must not overlap.
    pub async fn move_from(&mut self, old: Range<u32>) -> Outcome<(), F> {
        self.relocate(old, false).await
    }

    /// Like [`move_from`](Self::move_from), but this region may overlap `old`, and others that have
    /// been moved. **Only for firmware that can never be rolled back**: older firmware may then find
    /// its region blank, and provision it again.
    pub async fn move_over(&mut self, old: Range<u32>) -> Outcome<(), F> {
        self.relocate(old, true).await
    }

    async fn relocate(&mut self, old: Range<u32>, may_overlap: bool) -> Outcome<(), F> {
        let buffer = &mut Buffer([0; LARGE_BUFFER]).0;
        self.is_mounted = false;
        if !self.journal.is_move_due(old.clone(), may_overlap, buffer).await? {
            return Ok(());
        } else if self.journal.replay_store(&mut self.table, buffer).await? > 0 {
            return Err(FlashError::Damaged);
        }
        self.journal.move_here(old, &StoreRecords::snapshot(&self.table), buffer).await
    }

    /// How worn the region is.
    pub async fn wear(&mut self) -> Outcome<Wear, F> {
        self.mount().await?;
        self.journal.wear(&mut Buffer([0; LARGE_BUFFER]).0).await
    }

    /// What differs, if other calls give [`FlashError::Mismatch`].
    pub async fn mismatch(&mut self) -> Outcome<Option<Difference>, F> {
        self.is_mounted = false;
        self.journal.mismatch(&mut Buffer([0; LARGE_BUFFER]).0).await
    }

    /// Erases the region, and with it all that the store holds.
    pub async fn wipe(&mut self) -> Result<(), FlashError<F::Error>> {
        self.is_mounted = false;
        self.journal.wipe(&StoreRecords::NONE, &mut Buffer([0; LARGE_BUFFER]).0).await
    }

    /// Gives back the flash.
    pub fn into_inner(self) -> F {
        self.journal.medium.0
    }

    pub(super) fn rows(&mut self) -> Rows<'_, Room<N, L, H, K, I, B>, F::Error> {
        Rows::new(&mut self.table)
    }

    /// Makes the table what the flash holds. That undoes a change which was not committed.
    #[inline(never)]
    pub(super) async fn mount(&mut self) -> Outcome<(), F> {
        if self.is_mounted && !self.table.is_changed() {
            return Ok(());
        }
        let buffer = &mut Buffer([0; LARGE_BUFFER]).0;
        self.is_mounted = false;
        self.journal.mount(buffer).await?;
        if self.journal.replay_store(&mut self.table, buffer).await? > 0 {
            return Err(FlashError::Damaged);
        }
        self.table.set_mark();
        self.is_mounted = true;
        Ok(())
    }

    /// Mounts the store, and expires the holds that are due.
    pub(super) async fn open(&mut self) -> Outcome<(), F> {
        self.mount().await?;
        if H > 0 { self.expire_holds().await } else { Ok(()) }
    }

    /// Writes the rows that have changed since the store was mounted.
    #[inline(never)]
    pub(super) async fn commit(&mut self) -> Outcome<(), F> {
        if !self.table.is_changed() {
            return Ok(());
        }
        let (table, head, buffer) =
            (&self.table, &self.journal.head, &mut Buffer([0; LARGE_BUFFER]).0);
        let (changes, snapshot) = (StoreRecords::changes(table), StoreRecords::snapshot(table));
        let is_released = |row: Row<'_>| {
            (row.is(RowKind::Counter) || row.is(RowKind::Stock))
                && Value::record_len(row.name_bytes().len()) <= head.geometry().record_len
        };
        let suits_format = head.is_upgraded() || table.rows_after_mark().all(is_released);
        if !suits_format || !snapshot.fit(head.geometry(), buffer) {
            let is_best = self.journal.is_best();
            return Err(if is_best { FlashError::Full } else { FlashError::NeedsUpgrade });
        }
        self.is_mounted = false;
        if self.journal.append(&changes, buffer).await.is_err() {
            self.journal.switch(Target::Next, &snapshot, buffer).await?;
        }
        self.table.drop_deleted();
        self.table.set_mark();
        self.is_mounted = true;
        Ok(())
    }

    /// Visits the rows of a kind whose names sort after `after`, until `visit` breaks or fails.
    pub(super) async fn list(
        &mut self,
        kind: RowKind,
        after: &str,
        mut visit: impl FnMut(&str, Row<'_>) -> Outcome<ControlFlow<()>, F>,
    ) -> Outcome<(), F> {
        self.open().await?;
        let outcome = self.table.list(kind, after, |row| {
            match row.name().ok_or(FlashError::Damaged).and_then(|name| visit(name, row)) {
                Ok(flow) => flow.map_break(Ok),
                Err(error) => ControlFlow::Break(Err(error)),
            }
        });
        outcome.break_value().unwrap_or(Ok(()))
    }
}

#[maybe_async(AFIT)]
impl<
    F: NorFlash,
    const N: usize,
    const L: usize,
    const H: usize,
    const K: usize,
    const I: usize,
    const B: usize,
> CounterStore for FlashStore<F, N, L, H, K, I, B>
{
    type Error = FlashError<F::Error>;

    async fn apply_counter(
        &mut self,
        name: Name<'_>,
        op: CounterOp,
    ) -> Result<i64, StoreError<Self::Error>> {
        self.open().await.map_err(StoreError::Store)?;
        let old = self.rows().counter(name.as_str()).map_err(StoreError::Store)?;
        let (new, value) = op.apply(old)?;
        if new != old {
            self.rows().put_counter(name.as_str(), new).map_err(StoreError::Store)?;
        }
        self.commit().await.map(|()| value).map_err(StoreError::Store)
    }

    async fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<Self::Error>> {
        self.open().await.map_err(StoreError::Store)?;
        guard_lent_stock(&mut self.rows(), name.as_str(), &op)?;
        let old = self.rows().stock(name.as_str()).map_err(StoreError::Store)?;
        let (new, outcome) = op.apply(old)?;
        if new != old {
            self.rows().put_stock(name.as_str(), new).map_err(StoreError::Store)?;
        }
        self.commit().await.map(|()| outcome).map_err(StoreError::Store)
    }

    async fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.list(RowKind::Counter, after, |name, row| Ok(visit(name, row.fields().signed()))).await
    }

    async fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Self::Error> {
        self.list(RowKind::Stock, after, |name, row| {
            Ok(visit(name, row.fields().stock().ok_or(FlashError::Damaged)?))
        })
        .await
    }
}
