//! Applies the calls that share one commit.

use tallymark_core::{
    HoldOp, Op, Outcome, Refusal, Reply, Request, StoreError, Transaction, TransactionError,
    ledger::{Ledger, Moment},
    step::Step,
};

use super::{Database, Tables, overlay::Overlay};
use crate::{
    Answer, Cursor, Error, JournalKeep, StoreSettings, StoreStatus,
    backend::{
        Call, CallAnswer, DeviceAnswer, DeviceOutcome, DeviceStep, Purpose, TransactionAnswer,
        unsupported,
    },
    journal::JournalWriter,
};

/// One transaction of the database, with the journal entries that it has made so far.
pub(super) struct Commit<'a, 't, D: Database> {
    pub db: &'a D,
    pub tables: &'a mut D::Tables<'t>,
    pub moment: Moment,
    pub status: StoreStatus,
    pub journal: JournalWriter,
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
                Ok(CallAnswer::Transaction(match self.status.check_transaction(transaction) {
                    Ok(()) => self.answer_transaction(transaction)?,
                    Err(refusal) => Err(refusal),
                }))
            }
            Call::Devices(step) => self.answer_device_step(step).map(CallAnswer::Devices),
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

    fn answer_device_step(&mut self, step: &DeviceStep<'_>) -> Result<DeviceAnswer, D::Error> {
        let admitted = match self.tables.keeps_devices() {
            true => self.status.check_device_step(step).map_err(StoreError::Store),
            false if self.tables.is_upgraded() => Err(StoreError::Store(unsupported("devices"))),
            false => Err(Refusal::NeedsUpgrade.into()),
        };
        if let Err(cause) = step.check().map_err(Into::into).and(admitted) {
            return Ok(Err(cause.into()));
        }
        let present: Result<Vec<_>, _> =
            step.rows.iter().map(|row| self.tables.device_row(row.name)).collect();
        let (present, now) = match present {
            Ok(present) => (present, self.moment.now()),
            Err(error) => return Ok(Err(self.of_one_caller(StoreError::Store(error))?.into())),
        };
        if step.rows.iter().zip(&present).any(|(row, text)| row.old != text.as_deref()) {
            return Ok(Ok(DeviceOutcome { now, differing: Some(present) }));
        }
        if step.purpose != Purpose::Read {
            if let Some(transaction) = step.transaction()
                && let Err(error) = self.answer_transaction(&transaction)?
            {
                return Ok(Err(error));
            }
            step.rows.iter().try_for_each(|row| self.tables.put_device_row(row.name, row.new))?;
            step.entry.iter().for_each(|entry| self.journal.record_device(entry));
        }
        Ok(Ok(DeviceOutcome { now, differing: None }))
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
