use std::{fmt::Display, path::Path};

use rusqlite::ErrorCode;
use tallymark_std::{Error, ErrorKind};

use crate::schema::VERSION;

/// A failure that does not yet name its file.
#[derive(Debug)]
pub(crate) enum SqlError {
    Sql(rusqlite::Error),
    Commit(rusqlite::Error),
    /// Found before anything was written for the request, so that others can go on.
    Damaged(String),
    /// Damage that ends with the journal's entries.
    Journal(String),
    Foreign,
    Newer(i64),
    Named(Error),
}

impl SqlError {
    pub fn is_busy(&self) -> bool {
        let (Self::Sql(cause) | Self::Commit(cause)) = self else { return false };
        matches!(
            cause.sqlite_error_code(),
            Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed)
        )
    }

    pub fn at(self, path: &Path) -> Error {
        let shown = path.display();
        let damaged = |how: &dyn Display| {
            let remedy = "restore a backup, or export the store as CSV to rescue its sound entries";
            (ErrorKind::Damaged, format!("{shown} is damaged: {how}; {remedy}"))
        };
        let (kind, message) = match &self {
            Self::Named(error) => return error.clone(),
            _ if self.is_busy() => (
                ErrorKind::Unavailable,
                format!("another process has kept {shown} locked for too long; nothing changed"),
            ),
            Self::Commit(cause) if is_io(cause) => (
                ErrorKind::OutcomeUnknown,
                format!("cannot write {shown}: {cause}; the change may or may not be applied"),
            ),
            Self::Sql(cause) | Self::Commit(cause) => match cause.sqlite_error_code() {
                // `Unknown` is a missing table or column, and `None` a value of the wrong type.
                None
                | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                    damaged(cause)
                }
                _ => (ErrorKind::Io, format!("cannot use {shown}: {cause}{}", hint(cause))),
            },
            Self::Damaged(how) => damaged(how),
            Self::Journal(how) => (
                ErrorKind::Damaged,
                format!(
                    "{shown} is damaged: {how}; restore a backup, or turn the journal off and on \
                     again, which removes its entries"
                ),
            ),
            Self::Foreign => (
                ErrorKind::Damaged,
                format!(
                    "{shown} is a SQLite database, but not a Tallymark store; name another file"
                ),
            ),
            Self::Newer(version) => (
                ErrorKind::NewerFormat,
                format!(
                    "{shown} has schema version {version}, and this release reads {VERSION}; \
                     upgrade Tallymark"
                ),
            ),
        };
        match self {
            Self::Sql(cause) | Self::Commit(cause) => Error::with_source(kind, message, cause),
            _ => Error::new(kind, message),
        }
    }
}

/// SQLite's own words leave these causes out.
fn hint(cause: &rusqlite::Error) -> &'static str {
    match (cause.sqlite_error_code(), cause.sqlite_extended_error_code()) {
        (_, Some(rusqlite::ffi::SQLITE_IOERR_SHMSIZE)) => "; the disk may be full",
        (Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly), _) => {
            "; the file, its -wal and -shm files and their folder must all be writable"
        }
        _ => "",
    }
}

fn is_io(cause: &rusqlite::Error) -> bool {
    cause.sqlite_error_code() == Some(ErrorCode::SystemIoFailure)
}

impl From<rusqlite::Error> for SqlError {
    fn from(cause: rusqlite::Error) -> Self {
        Self::Sql(cause)
    }
}

impl From<Error> for SqlError {
    fn from(error: Error) -> Self {
        Self::Named(error)
    }
}
