//! Sends the statements of one transaction, and says in plain words why one failed.

use std::time::Duration;

use tallymark_std::{Error, ErrorKind, StoreStatus};
use tokio_postgres::error::SqlState;

use super::PostgresBackend;
use crate::connect::{Connection, Failure};

/// How long calls that share a commit wait for a lock that could not be tried first.
pub(super) const BRIEFLY: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// It passes over what is locked, and begins only once it needs a lock.
    Brief,
    /// It waits for locks.
    Patient,
    /// It waits for locks, and sees one moment.
    Frozen,
}

pub(super) struct Link<'a> {
    pub backend: &'a PostgresBackend,
    pub connection: &'a mut Connection,
    pub mode: Mode,
    /// For each reply.
    pub timeout: Duration,
    /// Commands that go out with the next statement.
    pending: String,
    pub has_begun: bool,
    /// The first one. It ends the transaction.
    pub failure: Option<Failure>,
    /// Blocks of the journal that are being restored.
    pub restored_blocks: String,
}

impl<'a> Link<'a> {
    pub fn new(backend: &'a PostgresBackend, connection: &'a mut Connection, mode: Mode) -> Self {
        let (pending, has_begun, failure, restored_blocks) = Default::default();
        let timeout = backend.address.timeout;
        let mut link = Self {
            backend,
            connection,
            mode,
            timeout,
            pending,
            has_begun,
            failure,
            restored_blocks,
        };
        if mode != Mode::Brief {
            link.timeout += backend.address.lock_timeout;
            link.begin();
        }
        link
    }

    /// For a connection whose transaction has begun.
    pub fn within(backend: &'a PostgresBackend, connection: &'a mut Connection) -> Self {
        Self { has_begun: true, ..Self::new(backend, connection, Mode::Brief) }
    }

    /// Nothing is set for the session, since a pooler hands that on to others.
    pub fn begin(&mut self) {
        if std::mem::replace(&mut self.has_begun, true) {
            return;
        }
        let address = &self.backend.address;
        let isolation =
            if self.mode == Mode::Frozen { "REPEATABLE READ" } else { "READ COMMITTED" };
        let wait = if self.mode == Mode::Brief { BRIEFLY } else { address.lock_timeout };
        // A process that is stopped must not keep its locks, and a warning can be about the commit.
        self.pending = format!(
            "BEGIN ISOLATION LEVEL {isolation};SET LOCAL lock_timeout={};\
             SET LOCAL idle_in_transaction_session_timeout={};SET LOCAL client_min_messages=warning;",
            millis(wait),
            millis(address.timeout.saturating_mul(2)),
        );
    }

    /// Sends a command that gives nothing, together with the next statement.
    pub fn prefix(&mut self, command: &str) {
        self.pending.extend([command, ";"]);
    }

    pub fn query(&mut self, statement: &str, parameters: &[&str]) -> Result<Option<String>, Error> {
        if let Some(failure) = &self.failure {
            return Err(self.backend.explain(failure));
        }
        let (pending, statement) = (std::mem::take(&mut self.pending), (statement, parameters));
        let reply = if pending.is_empty() {
            let [reply] = self.connection.pipeline(self.timeout, [statement]);
            reply
        } else {
            let [first, reply] =
                self.connection.pipeline(self.timeout, [(&pending, &[]), statement]);
            first.and(reply)
        };
        reply.map_err(|failure| self.backend.explain(self.failure.insert(failure)))
    }

    /// The same for a statement that names the schema as `@schema@`.
    pub fn run(&mut self, statement: &str, parameters: &[&str]) -> Result<Option<String>, Error> {
        self.query(&self.backend.schema.fill(statement), parameters)
    }

    pub fn put_status(&mut self, status: &StoreStatus) -> Result<(), Error> {
        let update = "UPDATE @schema@.store SET status = $1, is_suspended = $2::boolean";
        self.run(update, &[&status.to_string(), &status.is_suspended().to_string()]).map(drop)
    }
}

/// What to do about a [`Failure`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    /// The server is gone, or is no longer the primary.
    Connection,
    NoTables,
    LockTimeout,
    /// Running the transaction again can succeed.
    Rival,
    Other,
}

impl Cause {
    pub fn of(failure: &Failure) -> Self {
        let Failure::Database(error) = failure else { return Self::Connection };
        match *error.code() {
            SqlState::READ_ONLY_SQL_TRANSACTION => Self::Connection,
            SqlState::UNDEFINED_TABLE | SqlState::UNDEFINED_FUNCTION => Self::NoTables,
            SqlState::INVALID_SCHEMA_NAME => Self::NoTables,
            SqlState::LOCK_NOT_AVAILABLE => Self::LockTimeout,
            SqlState::T_R_SERIALIZATION_FAILURE | SqlState::T_R_DEADLOCK_DETECTED => Self::Rival,
            _ => Self::Other,
        }
    }
}

impl PostgresBackend {
    pub(super) fn explain(&self, failure: &Failure) -> Error {
        let Failure::Database(error) = failure else {
            return self.error(ErrorKind::Unavailable, failure);
        };
        let code = error.code().code();
        let (kind, advice) = match (Cause::of(failure), code.get(..2).unwrap_or_default()) {
            (Cause::Connection, _) => (
                ErrorKind::Unavailable,
                "; the URL must lead to the primary, with a role that is not read-only",
            ),
            (Cause::NoTables, _) => (ErrorKind::Damaged, "; a part of the schema is missing"),
            (Cause::LockTimeout, _) => (
                ErrorKind::Unavailable,
                "; another transaction has used the store and is still open, so end it or try again",
            ),
            (Cause::Rival, _) | (_, "57") => (ErrorKind::Unavailable, ""),
            _ if code == "42501" => {
                (ErrorKind::Io, "; `tallymark doctor` prints the grants that this role lacks")
            }
            (_, "53" | "58") => (ErrorKind::Io, ""),
            (_, "23" | "XX") => (ErrorKind::Damaged, ""),
            _ => (ErrorKind::Other, ""),
        };
        let message = format!("{}: {failure}{advice}", self.location);
        Error::with_source(kind, message, (**error).clone())
    }

    pub(super) fn error(&self, kind: ErrorKind, message: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("{}: {message}", self.location))
    }
}

/// As PostgreSQL takes a timeout, where 0 is none.
pub(super) fn millis(span: Duration) -> u128 {
    span.as_millis().clamp(1, i32::MAX as u128)
}
