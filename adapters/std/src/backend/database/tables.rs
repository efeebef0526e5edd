use std::ops::ControlFlow::{self, Continue};

use tallymark_core::{UnixMillis, ledger::Ledger};

use super::JournalTable;
use crate::{
    Entry, EntryView, JournalKeep, StoreSettings, StoreStatus,
    backend::{Span, Table, Visit},
};

/// A [`Ledger`] whose rows can also be read in order. None of the methods that search is called after
/// a write in the same transaction.
pub trait Tables: Ledger {
    /// The store's status, if it is suspended. No transaction that got `None` may commit after
    /// [`Backend::replace_status`](crate::backend::Backend::replace_status) has suspended the store.
    fn suspension(&mut self) -> Result<Option<StoreStatus>, Self::Error> {
        Ok(None)
    }

    /// The journal and the settings, if it has them.
    fn journal(&mut self) -> Option<&mut dyn JournalTable<Error = Self::Error>> {
        None
    }

    /// The settings that a commit follows. By default they are the [journal's](Self::journal).
    fn stored_settings(&mut self) -> Result<StoreSettings, Self::Error> {
        self.journal().map_or(Ok(StoreSettings::NONE), |journal| journal.settings())
    }

    /// Takes a commit's entries, and by default [appends](JournalTable::append) them. Tables whose
    /// transactions commit out of order keep them apart, and number them once they have committed.
    fn record_entries(
        &mut self,
        tag: u32,
        lines: &str,
        keep: JournalKeep,
        now: UnixMillis,
    ) -> Result<(), Self::Error> {
        self.journal().map_or(Ok(()), |journal| journal.append(tag, lines, keep, now))
    }

    /// Whether it implements the two methods below, and so can lend stock to devices.
    fn keeps_devices(&self) -> bool {
        false
    }

    /// The text of a row of [`Table::Devices`].
    fn device_row(&mut self, _name: &str) -> Result<Option<String>, Self::Error> {
        Ok(None)
    }

    /// Stores that text, or removes the row.
    fn put_device_row(&mut self, _name: &str, _text: Option<&str>) -> Result<(), Self::Error> {
        Ok(())
    }

    /// False if another transaction has locked this hold or one of its stocks. The hold is then passed
    /// over, and reads as open, although it is due.
    fn may_expire(&mut self, _key: &str) -> bool {
        true
    }

    /// Visits the rows in `span`, in the byte order of their names, until `visit` returns `Break`.
    /// A damaged row is visited as an error.
    fn scan(
        &mut self,
        table: Table,
        span: Span<'_>,
        visit: &mut dyn FnMut(Result<Entry, Self::Error>) -> ControlFlow<()>,
    ) -> Result<(), Self::Error>;

    /// Visits the open holds that are due at `now`, ordered by their due time and then their key, until
    /// `visit` returns `Break`. It begins after the given pair of those, and skips damaged rows.
    ///
    /// By default it scans every hold, before each call on a stock or a hold. Use an index if you have one.
    fn due_holds(
        &mut self,
        now: UnixMillis,
        after: (UnixMillis, &str),
        visit: Visit<'_>,
    ) -> Result<(), Self::Error> {
        let mut due = Vec::new();
        self.scan(Table::Holds, Span::After(""), &mut |row| {
            if let Ok(entry) = row
                && let EntryView::Hold(hold, ..) = EntryView::of(&entry)
                && let Some(time) = hold.expires()
                && time <= now
                && (time, entry.name()) > after
            {
                due.push((time, entry));
            }
            Continue(())
        })?;
        // Stable, so holds of one time stay in the order of their keys.
        due.sort_by_key(|(time, _)| *time);
        let _ = due.into_iter().try_for_each(|(_, entry)| visit(entry));
        Ok(())
    }

    /// Whether the two methods below are quick however many holds are due on other stocks. If they are
    /// not, every call on a stock waits until no hold is due.
    fn indexes_holds_by_stock(&self) -> bool {
        false
    }

    /// Like [`due_holds`](Self::due_holds), but it may leave out those that hold no units of `stock`.
    fn due_holds_of(
        &mut self,
        _stock: &str,
        now: UnixMillis,
        after: (UnixMillis, &str),
        visit: Visit<'_>,
    ) -> Result<(), Self::Error> {
        self.due_holds(now, after, visit)
    }

    /// How many units of `stock` are [held](tallymark_core::HoldItem::held) by open holds that are due.
    fn due_units(&mut self, stock: &str, now: UnixMillis) -> Result<u64, Self::Error> {
        let mut units = 0;
        self.due_holds_of(stock, now, (UnixMillis(0), ""), &mut |entry| {
            if let EntryView::Hold(_, items, _) = EntryView::of(&entry) {
                units += items.iter().find(|item| item.name == stock).map_or(0, |item| item.held());
            }
            Continue(())
        })?;
        Ok(units)
    }
}
