//! The one loop that expires holds, applies requests and pages through listings.

mod commit;
mod expiry;
mod gateway;
mod journal;
mod listing;
mod overlay;
mod tables;

use std::thread;

use tallymark_core::{StoreError, ledger::Moment};

use self::{commit::commit, expiry::Left, listing::visit_pages};
pub use self::{
    journal::{JOURNAL_PAGE_BYTES, JournalTable, read_journal_page},
    tables::Tables,
};
use super::{BACKLOG_PAUSE, Call, CallAnswer, Span, Table, Visit};
use crate::{
    Cursor, Error, JournalEntry, JournalKeep, JournalPage, JournalQuery, Setting, StoreSettings,
};

/// Storage that has tables and transactions. Tallymark's rules run on it, so that it only reads and
/// writes rows.
///
/// Implement [`transact`](Self::transact), and call the provided methods from your
/// [`Backend`](super::Backend). Its `run` is [`run_as_call`](super::run_as_call).
pub trait Database: Sized {
    /// How reading or writing a table fails.
    type Error;
    /// The tables during one transaction.
    type Tables<'a>: Tables<Error = Self::Error>;

    /// Runs `work` in isolation, with the time on the store's clock. If it returns `Ok`, commits
    /// durably; otherwise rolls back. It may be run again, after a rollback.
    ///
    /// `expects_writes` is a hint for choosing a lock. Even without it, `work` may write an expiry.
    fn transact<T>(
        &self,
        expects_writes: bool,
        work: impl FnMut(&mut Self::Tables<'_>, Moment) -> Result<T, Self::Error>,
    ) -> Result<T, Error>;

    /// Returns `Ok` if `error` is damage to a single row. Only the requests that need that row then
    /// fail, with the returned error. By default, every error ends the transaction.
    fn as_row_damage(&self, error: Self::Error) -> Result<Error, Self::Error> {
        Err(error)
    }

    /// Does the work of [`Backend::run_calls`](super::Backend::run_calls), in one transaction.
    fn apply_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        commit(self, !calls.iter().all(Call::is_read), |commit| commit.answer_all(calls))
            .unwrap_or_else(|error| calls.iter().map(|call| call.failed(error.clone())).collect())
    }

    /// Does the work of [`Backend::list`](super::Backend::list), with a transaction for each page.
    /// It visits every sound row before it reports a damaged one.
    fn list_entries(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let mut damage = None;
        let _ = visit_pages(self, table, span, table.sees_holds(), visit, &mut damage)?;
        damage.map_or(Ok(()), Err)
    }

    /// Does the work of [`Backend::expire_some`](super::Backend::expire_some).
    fn expire_some_holds(&self) -> Result<bool, Error> {
        commit(self, false, |commit| commit.expire_some()).map(|left| left == Left::More)
    }

    /// Expires every hold that is due, unless the store is suspended.
    fn expire_holds(&self) -> Result<(), Error> {
        while self.expire_some_holds()? {
            thread::sleep(BACKLOG_PAUSE);
        }
        Ok(())
    }

    /// Visits every table, and writes nothing. For a [`Backend::snapshot`](super::Backend::snapshot)
    /// of one moment, [expire holds](Self::expire_holds), then call this on a view that stays as it is.
    fn list_tables(&self, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
        let mut damage = None;
        for &table in Table::ALL {
            if visit_pages(self, table, Span::After(""), false, visit, &mut damage)?.is_break() {
                break;
            }
        }
        damage.map_or(Ok(()), Err)?;
        self.transact(false, |tables, _| {
            let Some(journal) = tables.journal() else { return Ok(None) };
            let is_on = journal.settings()?.journal != JournalKeep::Off;
            is_on.then(|| journal.span().map(|(_, end)| end)).transpose()
        })
    }

    /// Does the work of [`Backend::settings`](super::Backend::settings).
    fn read_settings(&self) -> Result<StoreSettings, Error> {
        self.transact(false, |tables, _| tables.stored_settings())
    }

    /// Does the work of [`Backend::change_setting`](super::Backend::change_setting).
    fn write_setting(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        journal::change_setting(self, setting)
    }

    /// Does the work of [`Backend::read_journal`](super::Backend::read_journal).
    fn read_journal_page(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        journal::read(self, query)
    }

    /// Does the work of [`Backend::restore_journal`](super::Backend::restore_journal).
    fn write_journal_page(
        &self,
        after: Cursor,
        entries: &[JournalEntry],
    ) -> Result<(), StoreError<Error>> {
        journal::restore(self, after, entries)
    }
}
