//! Applies the calls that share one commit.

use tallymark_core::{
    HoldOp, Op, Outcome, Reply, Request, StoreError, Transaction, TransactionError, ledger::Moment,
    step::Step,
};

use super::{Database, Tables, overlay::Overlay};
use crate::{
    Answer, Cursor, Error, JournalKeep, StoreSettings, StoreStatus,
    backend::{Call, CallAnswer, TransactionAnswer},
    journal::JournalWriter,
};

/// One transaction of the database, with the journal entries that it has made so far.
pub(super) struct Commit<'a, 't, D: Database> {
    pub db: &'a D,
    pub tables: &'a mut D::Tables<'t>,
    pub moment: Moment,
    pub status: StoreStatus,
    journal: JournalWriter,
}

/// Runs `work` in a transaction, and adds its entries to the journal in the same one.
pub(super) fn commit<D: Database, T>(
    db: &D,
    expects_writes: bool,
    mut work: impl FnMut(&mut Commit<'_, '_, D>) -> Result<T, D::Error>,
) -> Result<T, Error> {
    let tag = Cursor::fresh(0)?.tag();
    db.transact(expects_writes, |tables, moment| {
        let (status, now) = (tables.suspension()?.unwrap_or_default(), moment.now());
        let StoreSettings { retention, journal: keep } = tables.stored_settings()?;
        let moment = retention.map_or(moment, |retention| Moment::new(now, retention));
        let moment = if status.is_suspended() { moment.without_expiry() } else { moment };
        let journal = JournalWriter::new(now, keep != JournalKeep::Off);
        let mut commit = Commit { db, tables, moment, status, journal };
        let done = work(&mut commit)?;
        let lines = commit.journal.lines();
        if !lines.is_empty() {
            commit.tables.record_entries(tag, lines, keep, now)?;
        }
        Ok(done)
    })
}

impl<'t, D: Database> Commit<'_, 't, D> {
    pub fn step(&mut self) -> Step<'_, D::Tables<'t>, JournalWriter> {
        Step::new(self.moment, self.tables, &mut self.journal)
    }

    pub fn answer_all(&mut self, calls: &[Call<'_>]) -> Result<Vec<CallAnswer>, D::Error> {
        let backlog = self.expire_for(calls)?;
        let answer = |call: &Call<'_>| match call {
            _ if backlog.postpones(call) => Ok(CallAnswer::Postponed),
            Call::Batch(requests) => {
                let mut answers = Vec::with_capacity(requests.len());
                for request in *requests {
                    answers.push(self.answer(request)?);
                }
                backlog.correct(call, &mut answers);
                Ok(CallAnswer::Batch(answers))
            }
            Call::Transaction(transaction) => {
                self.answer_transaction(transaction).map(CallAnswer::Transaction)
            }
        };
        calls.iter().map(answer).collect()
    }

    fn answer(&mut self, request: &Request<'_>) -> Result<Answer, D::Error> {
        if let Err(refusal) = self.status.check(request) {
            return Ok(Err(refusal));
        }
        // Whoever has locked a due hold may have completed it in time, so it reads as open till then.
        let stays = request.op == Op::Hold(HoldOp::Get) && !self.tables.may_expire(request.name);
        let moment = if stays { self.moment.without_expiry() } else { self.moment };
        match Step::new(moment, self.tables, &mut self.journal).apply(request) {
            Ok(reply) => Ok(Ok(reply)),
            Err(cause) => self.of_one_caller(cause).map(Err),
        }
    }

    fn answer_transaction(
        &mut self,
        transaction: &Transaction<'_>,
    ) -> Result<TransactionAnswer, D::Error> {
        if let Err(refusal) = self.status.check_transaction(transaction) {
            return Ok(Err(refusal));
        }
        let mut replies = vec![Reply::new(Outcome::Done, false); transaction.requests.len()];
        let mut done = self.step().prepare(transaction);
        if done.is_ok() {
            let mut overlay = Overlay::new(self.tables);
            self.journal.begin_transaction();
            done = Step::new(self.moment, &mut overlay, &mut self.journal)
                .transact(transaction, &mut replies);
            self.journal.end_transaction(done.is_ok());
            if done.is_ok() {
                overlay.write()?;
            }
        }
        let Err(TransactionError { operation, cause, .. }) = done else { return Ok(Ok(replies)) };
        let mut error = TransactionError::from(self.of_one_caller(cause)?);
        error.operation = operation;
        Ok(Err(error))
    }

    /// `Err` if the failure ends the whole commit.
    pub fn of_one_caller(
        &self,
        cause: StoreError<D::Error>,
    ) -> Result<StoreError<Error>, D::Error> {
        match cause {
            StoreError::Refused(refusal) => Ok(refusal.into()),
            StoreError::Store(error) => self.db.as_row_damage(error).map(StoreError::Store),
        }
    }
}
