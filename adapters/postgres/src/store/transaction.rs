//! Runs work in a transaction of the store's own, and again until it is known to be committed.

use std::time::Instant;

use tallymark_std::{Error, ErrorKind, StoreStatus, SuspendReason, os::locked};

use super::{
    PostgresBackend,
    link::{Cause, Link, Mode},
    proof::{Memory, Verdict},
    sessions::Session,
};
use crate::step::{Head, RowId, Saved, Step, garbled};

/// Even a short timeout leaves room for these, which first use and a stale connection can take up.
const FEWEST_ATTEMPTS: usize = 6;

pub(super) struct Transaction<'a> {
    pub step: Step,
    pub link: Link<'a>,
    /// The step's may have a reason that only this handle knows of.
    pub stored_status: StoreStatus,
    pub verdict: Verdict,
    pub waits: Waits,
    /// Its outcome rests on earlier commits, so it needs one of its own even if it writes no row.
    pub must_commit: bool,
    /// What the handle knew before this began.
    memory: Memory,
    /// The same, brought up to the store as this has found it, if that is sound.
    seen: Option<Memory>,
    records_loss: bool,
    has_load_failed: bool,
}

/// What one attempt has found out for the next.
#[derive(Default)]
pub(super) struct Plan {
    pub busy: Vec<RowId>,
    pub waits: Waits,
    records_loss: bool,
}

/// How a load waits for locked rows. If one way times out, the next is tried.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Waits {
    /// It has one row already, which may be out of order, so a longer wait could deadlock.
    Briefly,
    /// It queues for each row, as a caller's transaction does.
    InOrder,
    #[default]
    Never,
}

/// Why an attempt cannot be acknowledged.
enum NotCommitted {
    Failed(Cause, Error),
    Loss,
    /// The reply to its commit is lost or has a warning. The text is its proof.
    InDoubt(Error, String),
}

impl PostgresBackend {
    pub(super) fn transaction<T>(
        &self,
        mode: Mode,
        work: impl FnMut(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.planned_transaction(mode, Plan::default(), work)
    }

    pub(super) fn planned_transaction<T>(
        &self,
        mode: Mode,
        mut plan: Plan,
        mut work: impl FnMut(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (started, mut attempts, mut causes) = (Instant::now(), 0, Vec::new());
        loop {
            let (cause, error) = match self.attempt(mode, &mut plan, &mut work)? {
                Ok(done) => return Ok(done),
                Err(failed) => failed,
            };
            attempts += 1;
            let is_worth_another = match cause {
                Cause::Rival => true,
                Cause::Connection | Cause::NoTables => !causes.contains(&cause),
                Cause::LockTimeout | Cause::Other => false,
            };
            let has_time = attempts < FEWEST_ATTEMPTS || started.elapsed() < self.address.timeout;
            if !is_worth_another || !has_time {
                return Err(error);
            } else if cause == Cause::NoTables {
                self.create_tables()?;
            }
            causes.push(cause);
        }
    }

    /// The inner `Err` has changed nothing.
    fn attempt<T>(
        &self,
        mode: Mode,
        plan: &mut Plan,
        work: &mut dyn FnMut(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<Result<T, (Cause, Error)>, Error> {
        let sessions = self.sessions.get();
        let mut session = sessions.take(&self.address)?;
        let Session { connection, proof_row } = &mut *session;
        let mut tx = Transaction::new(Link::new(self, connection, mode), plan);
        let done = work(&mut tx);
        let ended = match &done {
            _ if tx.verdict == Verdict::Loss && !tx.records_loss => Err(NotCommitted::Loss),
            Err(error) => Err(NotCommitted::Failed(Cause::Other, error.clone())),
            Ok(_) if tx.link.failure.is_none() && (tx.must_commit || tx.step.has_written()) => {
                tx.commit(proof_row.next(tx.step.moment().now())?, plan).map(Some)
            }
            Ok(_) => Ok(None),
        };
        let ended = tx.end(plan).map_or(ended, Err);
        let memory = tx.seen;
        match ended {
            Err(NotCommitted::Failed(Cause::Connection, _) | NotCommitted::InDoubt(..)) => {
                drop(session);
                sessions.close_idle();
            }
            _ => session.give_back(),
        }
        let proof = match ended {
            Ok(proof) => proof,
            Err(NotCommitted::Failed(cause, error)) => return Ok(Err((cause, error))),
            Err(NotCommitted::Loss) => {
                return self.suspend_for_loss().map(|it| Err((Cause::Rival, it)));
            }
            Err(NotCommitted::InDoubt(error, proof))
                if self.find_commit(&proof, &error)?.is_some() =>
            {
                Some(proof)
            }
            Err(NotCommitted::InDoubt(error, _)) => return Ok(Err((Cause::Connection, error))),
        };
        if let Some((proof, memory)) = proof.zip(memory) {
            locked(self.memory.get()).learn(&memory, proof);
        }
        done.map(Ok)
    }

    /// It looks again, and writes only if the primary has the loss. A standby may merely be behind.
    fn suspend_for_loss(&self) -> Result<Error, Error> {
        let (plan, mut is_held_up) = (Plan { records_loss: true, ..Plan::default() }, false);
        let recorded = self.planned_transaction(Mode::Patient, plan, |tx| {
            let entered = tx.enter_alone();
            is_held_up = tx.link.failure.as_ref().map(Cause::of) == Some(Cause::LockTimeout);
            entered?;
            match tx.verdict {
                Verdict::Loss => {
                    tx.link.put_status(&tx.memory.after_loss(tx.stored_status.clone()))
                }
                _ => Ok(()),
            }
        });
        if is_held_up {
            let message = "it has lost changes that it had acknowledged, so values could repeat; an open \
                transaction keeps it from being suspended, so end that one";
            return Err(self.error(ErrorKind::RolledBack, message));
        }
        recorded?;
        Ok(self.error(ErrorKind::Unavailable, "it keeps losing changes; try again"))
    }
}

impl<'a> Transaction<'a> {
    pub fn new(link: Link<'a>, plan: &Plan) -> Self {
        let backend = link.backend;
        Self {
            step: Step::new(&backend.schema, plan.waits != Waits::Never, &plan.busy),
            waits: plan.waits,
            link,
            stored_status: StoreStatus::default(),
            verdict: Verdict::Sound,
            must_commit: false,
            memory: locked(backend.memory.get()).clone(),
            seen: None,
            records_loss: plan.records_loss,
            has_load_failed: false,
        }
    }

    /// For a snapshot that is older than this handle's latest commits.
    pub fn forget_proofs(&mut self) {
        self.memory = Memory::default();
    }

    pub fn head(&mut self) -> Result<&Head, Error> {
        if self.step.wants_more() {
            self.load()?;
        }
        self.step.head.as_ref().ok_or_else(garbled)
    }

    /// Becomes a writer, whom a suspension waits for.
    pub fn enter(&mut self) -> Result<(), Error> {
        self.must_commit = true;
        self.step.want_gate();
        self.head().map(drop)
    }

    /// Waits until every other writer has ended, and keeps new ones out.
    pub fn enter_alone(&mut self) -> Result<(), Error> {
        let backend = self.link.backend;
        self.link.prefix(&backend.schema.fill("LOCK TABLE @schema@.store IN EXCLUSIVE MODE"));
        self.enter()
    }

    pub fn load(&mut self) -> Result<(), Error> {
        let backend = self.link.backend;
        if self.step.wants_locks() {
            self.link.begin();
        }
        let load = self.step.load(&self.memory.proof_lines());
        let reply = self.link.query(&load.text, &load.parameters());
        self.has_load_failed = reply.is_err();
        self.step.loaded(reply?.as_deref()).map_err(|error| backend.error(error.kind(), error))?;
        let head = self.step.head.as_mut().ok_or_else(garbled)?;
        self.stored_status.clone_from(&head.status);
        self.verdict = self.memory.judge(head);
        match self.verdict {
            Verdict::Sound => {
                locked(backend.memory.get()).see(&self.memory, head);
                self.seen.insert(self.memory.clone()).see(&self.memory, head);
            }
            Verdict::Replaced => head.status.suspend(SuspendReason::RolledBack, ""),
            Verdict::Loss if self.records_loss => {}
            Verdict::Loss => {
                return Err(backend.error(ErrorKind::RolledBack, "it has lost changes"));
            }
        }
        Ok(())
    }

    /// Gives the proof back once the commit is confirmed.
    fn commit(&mut self, proof: String, plan: &mut Plan) -> Result<String, NotCommitted> {
        let (backend, save) = (self.link.backend, self.step.save(&proof));
        let connection = &mut *self.link.connection;
        connection.take_warning();
        let statements = [(&*save.text, &save.parameters()[..]), ("COMMIT", &[])];
        let [saved, committed] = connection.pipeline(self.link.timeout, statements);
        self.link.has_begun = false;
        if let Err(failure) = committed {
            return Err(NotCommitted::InDoubt(backend.explain(&failure), proof));
        }
        let saved = saved.map_err(|failure| {
            let cause = match Cause::of(&failure) {
                // It tried to add a row that an open transaction is adding.
                Cause::LockTimeout if self.link.mode == Mode::Brief => self.find_busy_rows(plan),
                cause => cause,
            };
            NotCommitted::Failed(cause, backend.explain(&failure))
        })?;
        let rivals = || backend.error(ErrorKind::Unavailable, "others keep adding the same rows");
        match (Saved::from_reply(saved.as_deref()), self.link.connection.take_warning()) {
            (Ok(Saved::Yes), None) => Ok(proof),
            // That is all that tells of a cancelled wait for the standby.
            (Ok(Saved::Yes), Some(warning)) => {
                Err(NotCommitted::InDoubt(backend.error(ErrorKind::Unavailable, warning), proof))
            }
            (Ok(Saved::Conflict), _) => Err(NotCommitted::Failed(Cause::Rival, rivals())),
            (Err(error), _) => Err(NotCommitted::Failed(Cause::Other, error)),
        }
    }

    fn find_busy_rows(&mut self, plan: &mut Plan) -> Cause {
        let added = Vec::from_iter(self.step.added().map(|row| row.line())).join("\n");
        self.link.begin();
        let busy = self.link.run("SELECT @schema@.locked_among($1)", &[&added]);
        plan.busy.extend(
            busy.unwrap_or_default().iter().flat_map(|it| it.lines()).map(RowId::from_line),
        );
        Cause::Rival
    }

    /// Rolls back whatever is open, and gives the cause of a statement that failed.
    fn end(&mut self, plan: &mut Plan) -> Option<NotCommitted> {
        let Link { backend, connection, mode, failure, has_begun, .. } = &mut self.link;
        if *has_begun {
            let [ended] = connection.pipeline(backend.address.timeout, [("ROLLBACK", &[])]);
            *failure = ended.err().or(failure.take());
        }
        let failure = failure.as_ref()?;
        let cause = match Cause::of(failure) {
            Cause::LockTimeout if *mode == Mode::Brief && self.has_load_failed => {
                match plan.waits {
                    Waits::Briefly => plan.waits = Waits::InOrder,
                    Waits::InOrder => plan.waits = Waits::Never,
                    // A load that passes over locked rows can only have waited for the store's own.
                    Waits::Never => plan.busy.push(RowId::Store),
                }
                Cause::Rival
            }
            cause => cause,
        };
        Some(NotCommitted::Failed(cause, backend.explain(failure)))
    }
}
