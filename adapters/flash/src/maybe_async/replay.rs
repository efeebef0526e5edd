//! Reads a bank's records.

use super::{
    journal::Journal,
    maybe_async,
    medium::{Medium, Outcome, Pair},
};
use crate::{
    FlashError,
    record::tag,
    store::{Part, RECORD_LEN, Sizes, Table, Value},
    window::{Gap, Stored, WorkerState},
};

#[maybe_async(AFIT)]
impl<M: Medium> Journal<M> {
    /// Reads a worker's head into `state`.
    pub async fn replay_worker(
        &mut self,
        state: &mut WorkerState,
        buffer: &mut [u8],
    ) -> Outcome<Stored, M> {
        let (mut at, mut stored, mut has_gap) = (self.head.first_slot(), Stored::Nothing, false);
        let mut is_damaged = false;
        state.gap = Gap::default();
        while at < self.head.seal_slot() {
            let pair = self.read_slot(at, buffer).await?;
            at += self.head.slot_len();
            if pair != Pair::Blank {
                self.head.next = self.head.next.max(at);
            }
            is_damaged |= pair == Pair::Damaged;
            if pair.is_readable() {
                match state.decode(buffer).ok_or(FlashError::Damaged)? {
                    tag::GAP => has_gap = true,
                    // It replaces all before it, but for the gap of a repaired window.
                    tag => (stored, is_damaged) = (Stored::Sound, tag == tag::REPAIRED && !has_gap),
                }
            }
        }
        match stored {
            Stored::Nothing if is_damaged => Err(FlashError::Damaged),
            _ => Ok(if is_damaged { Stored::InDoubt } else { stored }),
        }
    }

    /// Reads a store's head into `table`, and gives the number of damaged records that may matter.
    /// Only the rows before the table's mark can be out of date for them.
    pub async fn replay_store<R: Sizes>(
        &mut self,
        table: &mut Table<R>,
        buffer: &mut [u8],
    ) -> Outcome<u32, M> {
        let (end, damaged_after) = self.end_of_changes(buffer).await?;
        let (mut at, mut damaged) = (self.head.first_slot(), 0);
        table.clear();
        table.is_replaying = true;
        while at < end {
            let pair = self.read_slot(at, buffer).await?;
            at += self.head.slot_len();
            if pair != Pair::Whole {
                self.head.close();
            }
            if !pair.is_readable() {
                // Format 1 wrote on past a slot that was torn.
                if pair == Pair::Damaged || self.head.is_upgraded() {
                    damaged += 1;
                    table.abandon();
                    table.set_mark();
                }
            } else if feed(self.head.is_upgraded(), table, buffer, usize::MAX)? {
                let ends_change = self.head.is_upgraded() && Part(buffer).ends_change();
                let digest = if ends_change { table.pop().map(u32::from_le_bytes) } else { None };
                self.take_row(at..end, table, buffer).await?;
                if digest == Some(table.digest()) {
                    damaged = 0;
                }
            }
        }
        table.is_replaying = false;
        table.abandon();
        table.drop_deleted();
        if damaged_after > 0 {
            table.set_mark();
        }
        Ok(damaged + damaged_after)
    }

    /// Where the last whole change in a store's head ends, and how many damaged records follow it.
    /// Closes the bank if anything follows, so that half a change never has another after it.
    pub async fn end_of_changes(&mut self, buffer: &mut [u8]) -> Outcome<(u32, u32), M> {
        let record_len = self.head.geometry().record_len;
        if record_len < Value::record_len(1)
            || (self.head.is_upgraded() && record_len != RECORD_LEN)
        {
            return Err(FlashError::Damaged);
        }
        let (mut end, mut damaged) = (self.head.seal_slot(), 0);
        while end > self.head.first_slot() {
            match self.read_slot(end - self.head.slot_len(), buffer).await? {
                Pair::Blank => {}
                Pair::OneCopy | Pair::Whole
                    if !self.head.is_upgraded() || Part(buffer).ends_change() =>
                {
                    break;
                }
                pair => {
                    damaged += u32::from(pair == Pair::Damaged);
                    self.head.close();
                }
            }
            end -= self.head.slot_len();
        }
        self.head.next = self.head.next.max(end);
        Ok((end, damaged))
    }

    /// Takes the table's new row. `later` has the records that come after it.
    async fn take_row<R: Sizes>(
        &mut self,
        later: core::ops::Range<u32>,
        table: &mut Table<R>,
        buffer: &mut [u8],
    ) -> Outcome<(), M> {
        if table.finish().is_ok() {
            return Ok(());
        }
        let (row, mut at) = (table.new_row(), later.start);
        let kind = row.kind().ok_or(FlashError::Full)?;
        if !R::HAS_LENDING && kind.is_for_lending() {
            return Err(FlashError::NeedsLending);
        } else if row.gives_way() {
            table.abandon();
            return Ok(());
        }
        // A firmware with larger sizes wrote this. Rows that are replaced later need no room now.
        table.keep()?;
        self.head.close();
        while at < later.end && table.free_rows(kind) < 0 {
            if !self.read_slot(at, buffer).await?.is_readable() {
                table.abandon();
            } else if feed(self.head.is_upgraded(), table, buffer, 2 + R::NAME_LEN)? {
                table.remove_replaced();
                table.abandon();
            }
            at += self.head.slot_len();
        }
        table.abandon();
        if table.free_rows(kind) < 0 { Err(FlashError::Full) } else { Ok(()) }
    }
}

/// Adds a record to the table's new row, up to `max_len` bytes. Says whether the row ends with it.
fn feed<R: Sizes, E>(
    is_upgraded: bool,
    table: &mut Table<R>,
    record: &[u8],
    max_len: usize,
) -> Result<bool, FlashError<E>> {
    if !is_upgraded {
        let (name, value) = Value::decode(record).ok_or(FlashError::Damaged)?;
        value.push(table, name);
        return Ok(true);
    }
    let part = Part(record);
    if part.starts_row() {
        table.begin();
    }
    // Otherwise its start was damaged.
    if table.is_begun() {
        let room = max_len.saturating_sub(table.new_row().0.len());
        part.bytes().iter().take(room).for_each(|&byte| table.push(byte));
    }
    Ok(part.ends_row() && table.is_begun())
}
