//! Answers the calls that share a commit. None of them waits for a row that only another needs.

use std::{thread, time::Duration};

use tallymark_core::{Op, StoreError};
use tallymark_std::{
    Error, ErrorKind,
    backend::{Call, CallAnswer, LockedRow},
    duration_text,
};
use tokio_postgres::error::SqlState;

use super::{
    PostgresBackend,
    link::{BRIEFLY, Mode, millis},
    proof::Verdict,
    transaction::{Plan, Transaction, Waits},
};
use crate::{
    connect::Failure,
    step::{Decision, RowId},
};

/// How often a row is tried while no connection is free to wait for it.
const TRY_EVERY: Duration = Duration::from_millis(50);

impl PostgresBackend {
    pub(super) fn run_at_once(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        let mut plan = Plan::default();
        plan.busy = self.sessions.get().awaited();
        let answers = self.count_up(calls).transpose().unwrap_or_else(|| {
            self.planned_transaction(Mode::Brief, plan, |tx| self.answer(tx, calls, |_| ()))
        });
        answers.unwrap_or_else(|error| calls.iter().map(|it| it.failed(error.clone())).collect())
    }

    /// Waits for `row` with no other lock, so that nobody has to wait for it in turn.
    pub(super) fn run_after(&self, row: &RowId, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        let sessions = self.sessions.get();
        let Some(_turn) = sessions.turn_to_await(row, &self.address) else {
            thread::sleep(TRY_EVERY);
            return self.run_at_once(calls);
        };
        let (mut plan, mut has_timed_out) = (Plan::default(), false);
        (plan.waits, plan.busy) = (Waits::Briefly, sessions.stuck_rows(&self.address));
        plan.busy.retain(|stuck| stuck != row);
        let answers = self.planned_transaction(Mode::Brief, plan, |tx| {
            if tx.waits == Waits::InOrder {
                // Others wait behind the rows that it has meanwhile, so it is short.
                let wait = millis(self.address.lock_timeout.min(Duration::from_secs(5)) / 20);
                tx.link.begin();
                tx.link.prefix(&format!("SET LOCAL lock_timeout={wait}"));
            } else {
                let awaited = self.await_row(tx, row);
                has_timed_out = matches!(&tx.link.failure,
                    Some(Failure::Database(error)) if *error.code() == SqlState::QUERY_CANCELED);
                sessions.set_stuck(row, has_timed_out);
                awaited?;
            }
            let has_waited = tx.waits == Waits::Never;
            self.answer(tx, calls, |row| {
                if has_waited {
                    sessions.set_stuck(row, true);
                }
            })
        });
        answers.unwrap_or_else(|error| match has_timed_out {
            true => vec![self.locked(row); calls.len()],
            false => calls.iter().map(|call| call.failed(error.clone())).collect(),
        })
    }

    fn await_row(&self, tx: &mut Transaction<'_>, row: &RowId) -> Result<(), Error> {
        // A call can be queued behind one such wait and then make its own, so two must be well within
        // what a server allows beyond the timeout.
        let (link, wait) = (&mut tx.link, self.address.lock_timeout / 5);
        link.begin();
        // A lock timeout would start again with each transaction that is ahead in the queue.
        link.prefix(&format!(
            "SET LOCAL lock_timeout=0;SET LOCAL statement_timeout={}",
            millis(wait)
        ));
        link.timeout = self.address.timeout + wait;
        link.run("SELECT @schema@.await_row($1, $2)", &row.parts())?;
        link.timeout = self.address.timeout;
        link.prefix(&format!(
            "SET LOCAL lock_timeout={};SET LOCAL statement_timeout TO DEFAULT",
            millis(BRIEFLY)
        ));
        Ok(())
    }

    fn answer(
        &self,
        tx: &mut Transaction<'_>,
        calls: &[Call<'_>],
        note_locked: impl Fn(&RowId),
    ) -> Result<Vec<CallAnswer>, Error> {
        let decisions = loop {
            match tx.step.decide(calls) {
                Some(decisions) => break decisions,
                None => tx.load()?,
            }
        };
        let mut answers = Vec::with_capacity(calls.len());
        for (call, decision) in calls.iter().zip(decisions) {
            answers.push(match decision {
                Decision::Wait(row) => {
                    note_locked(&row);
                    self.locked(&row)
                }
                Decision::Answer(mut answer) => {
                    // A repeat acknowledges the first commit, which no standby may have confirmed.
                    tx.must_commit |= tx.step.has_locks() && acknowledges(call);
                    if tx.verdict == Verdict::Replaced {
                        self.say_replaced(&mut answer);
                    }
                    answer
                }
            });
        }
        Ok(answers)
    }

    fn locked(&self, row: &RowId) -> CallAnswer {
        let timeout = self.address.lock_timeout;
        let message = format!(
            "{row} is still locked by another transaction after {}; nothing was changed",
            duration_text(timeout)
        );
        let error = self.error(ErrorKind::Unavailable, message);
        CallAnswer::Locked(LockedRow::new(&row.line(), timeout, error))
    }

    fn say_replaced(&self, answer: &mut CallAnswer) {
        let message = "the tables that this handle knew have been dropped, so values could repeat; \
            correct the counters and stock, then run `tallymark resume` or open the store again";
        let reword = |cause: &mut StoreError<Error>| {
            if matches!(cause, StoreError::Store(error) if error.kind() == ErrorKind::RolledBack) {
                *cause = StoreError::Store(self.error(ErrorKind::RolledBack, message));
            }
        };
        match answer {
            CallAnswer::Batch(answers) => {
                answers.iter_mut().filter_map(|it| it.as_mut().err()).for_each(reword);
            }
            CallAnswer::Transaction(Err(error)) | CallAnswer::Devices(Err(error)) => {
                reword(&mut error.cause);
            }
            _ => {}
        }
    }
}

fn acknowledges(call: &Call<'_>) -> bool {
    !call.is_read() || call.requests().iter().any(|request| request.op == Op::GetKey)
}
