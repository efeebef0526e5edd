//! The store as a [`Database`], for listings, expiry and snapshots.

use std::{cell::RefCell, thread};

use tallymark_core::ledger::Moment;
use tallymark_std::{
    Cursor, Error, ErrorKind, JournalKeep, SnapshotSpool,
    backend::{Database, JournalTable, Visit},
};

use super::{
    PostgresBackend,
    link::{BRIEFLY, Link, Mode},
    transaction::{Plan, Transaction},
};
use crate::step::{StepTables, as_row_damage, garbled};

/// Each `transact` is a transaction.
pub(super) struct Live<'a> {
    backend: &'a PostgresBackend,
    /// How often it tries again if a due hold is locked.
    retries: usize,
}

/// Each `transact` is a part of one transaction.
pub(super) struct View<'t, 'a>(RefCell<&'t mut Transaction<'a>>);

impl<'a> Live<'a> {
    pub fn new(backend: &'a PostgresBackend) -> Self {
        Self { backend, retries: 0 }
    }

    /// A hold is most likely locked by whoever is expiring it, and should then be shown as expired.
    pub fn for_listing(backend: &'a PostgresBackend) -> Self {
        Self { backend, retries: 5 }
    }
}

impl Database for Live<'_> {
    type Error = Error;
    type Tables<'a> = StepTables<'a>;

    fn transact<T>(
        &self,
        _: bool,
        mut work: impl FnMut(&mut StepTables<'_>, Moment) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut retries = self.retries;
        loop {
            let (done, is_whole) = self.backend.transaction(Mode::Brief, |tx| {
                Ok((View::new(tx).transact(false, &mut work)?, !tx.step.has_passed_over()))
            })?;
            if is_whole || retries == 0 {
                return Ok(done);
            }
            retries -= 1;
            thread::sleep(BRIEFLY);
        }
    }

    fn as_row_damage(&self, error: Error) -> Result<Error, Error> {
        as_row_damage(error)
    }
}

impl<'t, 'a> View<'t, 'a> {
    pub fn new(tx: &'t mut Transaction<'a>) -> Self {
        tx.step.want_any_due();
        Self(RefCell::new(tx))
    }
}

impl Database for View<'_, '_> {
    type Error = Error;
    type Tables<'a> = StepTables<'a>;

    fn transact<T>(
        &self,
        _: bool,
        mut work: impl FnMut(&mut StepTables<'_>, Moment) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let tx = &mut **self.0.borrow_mut();
        loop {
            tx.head()?;
            let moment = tx.step.moment();
            let done =
                work(&mut StepTables { step: &mut tx.step, direct: Some(&mut tx.link) }, moment);
            if !tx.step.wants_more() {
                return done;
            }
        }
    }

    fn as_row_damage(&self, error: Error) -> Result<Error, Error> {
        as_row_damage(error)
    }
}

impl PostgresBackend {
    /// One connection numbers exactly the entries that its snapshot has, and commits. A second one
    /// reads that snapshot, so that readers of the journal do not wait meanwhile.
    pub(super) fn take_snapshot(&self, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
        // What is sound can be rescued although damage keeps holds from expiring.
        let expired = match Live::new(self).expire_holds() {
            Err(error) if error.kind() != ErrorKind::Damaged => return Err(error),
            expired => expired,
        };
        self.number_entries()?;
        let (mut connection, cursor) = self.transaction(Mode::Frozen, |tx| {
            tx.enter()?;
            while tx.link.number_some()? {}
            let is_on = tx.head()?.settings.journal != JournalKeep::Off;
            let cursor = is_on.then(|| tx.link.span()).transpose()?.map(|(_, end)| end);
            let snapshot = tx.link.query("SELECT pg_export_snapshot()", &[])?.unwrap_or_default();
            if !snapshot.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
                return Err(garbled());
            }
            let mut connection = self.address.connect()?;
            let import = format!("SET TRANSACTION SNAPSHOT '{snapshot}'");
            Link::new(self, &mut connection, Mode::Frozen).query(&import, &[])?;
            Ok((connection, cursor))
        })?;
        let mut tx = Transaction::new(Link::within(self, &mut connection), &Plan::default());
        tx.forget_proofs();
        // Dead rows cannot be vacuumed while the snapshot is open, so that must not wait for `visit`.
        let (spool, listed) =
            SnapshotSpool::new(None).fill(|spool| View::new(&mut tx).list_tables(spool))?;
        tx.link.query("ROLLBACK", &[])?;
        drop(connection);
        spool.replay(visit).and(expired).and(listed).map(|_| cursor)
    }
}
