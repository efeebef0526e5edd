//! Makes a damaged store whole again, from what is provably current and what the firmware knows.

use core::mem::discriminant;

use heapless::String;
use tallymark_core::{Name, Stock, ledger::Ledger};

use super::{FlashStore, NorFlash, journal::Target, maybe_async, store::Outcome};
use crate::{
    FlashError,
    record::{Buffer, LARGE_BUFFER, Records},
    store::{Row, RowKind, Rows, Sizes, StoreRecords, Table, Value},
    window::WorkerState,
};

type OwnedName = String<{ Name::MAX_LEN }, u8>;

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
    /// Repairs a store whose calls give [`FlashError::Damaged`]. It does nothing to one that is whole.
    ///
    /// What was written after the last damaged record is current, and is kept. For each other counter
    /// and stock, `settle` gets its name, its last known value and the number of damaged records,
    /// which is the most changes that were lost. It gives a value that is safe to go on from, or
    /// `None` to leave the region as it is.
    ///
    /// What only a damaged record held has left no trace, and such a counter would start again from 1.
    /// So name the `counters` and `stocks` that the firmware uses: `settle` gets the missing ones too.
    ///
    /// Open holds that may have ended are dropped, and their units stay reserved. If the window of a
    /// shared region is in doubt, ids stay `Damaged` until `reassign` gives it another worker id. A store
    /// with no worker id may have lost one, so sharing it later takes `reassign` too.
    ///
    /// Nobody can know how many lent units were sold or returned, so the incarnation ends, and all lent stock
    /// is dropped. `settle` gets each as a [`Value::LentStock`], and agrees by giving that back.
    pub async fn rescue(
        &mut self,
        counters: &[&str],
        stocks: &[&str],
        mut settle: impl FnMut(&str, Value, u32) -> Option<Value>,
    ) -> Outcome<(), F> {
        let buffer = &mut Buffer([0; LARGE_BUFFER]).0;
        self.is_mounted = false;
        self.journal.mount(buffer).await?;
        let damaged = self.journal.replay_store(&mut self.table, buffer).await?;
        if damaged == 0 {
            return Ok(());
        }
        let table = &mut self.table;
        let mut settled = |name: &str, last: Value| {
            let safe = settle(name, last, damaged)
                .filter(|safe| discriminant(safe) == discriminant(&last));
            safe.ok_or(FlashError::<F::Error>::Damaged)
        };
        for (names, missing) in [(counters, Value::Counter(None)), (stocks, Value::Stock(None))] {
            for &name in names {
                if Name::new(name).is_ok() && table.get(missing.kind(), name).is_none() {
                    match settled(name, missing)? {
                        Value::Counter(value) => Rows::new(table).put_counter(name, value)?,
                        Value::Stock(stock) => Rows::new(table).put_stock(name, stock)?,
                        Value::LentStock(_) => return Err(FlashError::Damaged),
                    }
                }
            }
        }
        if B > 0 {
            for row in table.rows().filter(|row| row.is(RowKind::LentStock)) {
                let (name, last) = row.name().zip(Value::of(row)).ok_or(FlashError::Damaged)?;
                settled(name, last)?;
            }
            end_incarnation(table)?;
        }
        // An outdated credential can do no harm.
        let is_in_doubt = |row: &Row<'_>| !row.gives_way() && !row.is(RowKind::Credential);
        while let Some(row) = table.rows_before_mark().find(is_in_doubt) {
            let (kind, name) = (row.kind().ok_or(FlashError::Damaged)?, owned_name(row)?);
            if kind == RowKind::Worker {
                table.put_worker(&row.fields().worker(), 0)?;
                continue;
            }
            match Value::of(row) {
                Some(last) => settled(&name, last)?.push(table, &name),
                None => table.begin_named(kind, &name),
            }
            table.finish()?;
        }
        // A damaged record may have been the only one with a worker id, which must not be provisioned again.
        if self.journal.head.is_upgraded() && table.get(RowKind::Worker, "").is_none() {
            table.put_worker(&WorkerState::UNKNOWN, 0)?;
        }
        table.drop_deleted();
        recount_held(table)?;
        let snapshot = StoreRecords::snapshot(table);
        if !snapshot.fit(self.journal.head.geometry(), buffer) {
            return Err(FlashError::Full);
        }
        self.journal.switch(Target::Next, &snapshot, buffer).await
    }
}

/// Drops the incarnation, its lent stock, and the holds that have units of that.
fn end_incarnation<R: Sizes, E>(table: &mut Table<R>) -> Result<(), FlashError<E>> {
    for kind in [RowKind::Incarnation, RowKind::Loan, RowKind::LentStock] {
        table.drop_all(kind);
    }
    while let Some(hold) = table.rows().find(|&row| {
        held_by(row).any(|(name, held)| held > 0 && table.get(RowKind::Stock, name).is_none())
    }) {
        table.begin_named(RowKind::Hold, &owned_name(hold)?);
        table.finish()?;
    }
    Ok(())
}

/// Makes each stock's held units those of the open holds that are left.
fn recount_held<R: Sizes, E>(table: &mut Table<R>) -> Result<(), FlashError<E>> {
    table.set_mark();
    while let Some(row) = table.rows_before_mark().find(|row| row.is(RowKind::Stock)) {
        let (name, stock) = (owned_name(row)?, row.fields().stock());
        let held = held_items(table).filter(|item| item.0 == name.as_str()).map(|item| item.1);
        let held = held.fold(0, u64::saturating_add);
        let stock: Option<Stock> = stock.and_then(|stock| stock.with_held(held).ok());
        Value::Stock(Some(stock.ok_or(FlashError::Damaged)?)).push(table, &name);
        table.finish()?;
    }
    let has_stock = |(name, held)| held == 0 || table.get(RowKind::Stock, name).is_some();
    if held_items(table).all(has_stock) { Ok(()) } else { Err(FlashError::Damaged) }
}

/// The stock and the held units of each item of each open hold.
fn held_items<R: Sizes>(table: &Table<R>) -> impl Iterator<Item = (&str, u64)> {
    table.rows().flat_map(held_by)
}

/// The same for one row.
fn held_by(row: Row<'_>) -> impl Iterator<Item = (&str, u64)> {
    let open = Some(row).filter(|row| row.is(RowKind::Hold) && !row.gives_way());
    let items = open.and_then(Row::hold).into_iter().flat_map(|(.., fields)| fields.items());
    items.map(|it| (it.name, it.held()))
}

fn owned_name<E>(row: Row<'_>) -> Result<OwnedName, FlashError<E>> {
    row.name().and_then(|name| name.try_into().ok()).ok_or(FlashError::Damaged)
}
