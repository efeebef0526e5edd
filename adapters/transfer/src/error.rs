use std::{fmt::Display, io};

use tallymark::{Error, ErrorKind};

/// The causes that a caller may want to treat specially. [`Error::cause_as`] gives them.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// The writer of an export or a backup failed.
    #[error("cannot write the output: {0}")]
    Output(#[source] io::Error),
    /// The file's holds do not add up, or the store cannot keep holds. The rest can be imported
    /// with [`without_holds`](crate::ImportOptions::without_holds).
    #[error("{0}")]
    UnusableHolds(String),
    /// Nothing was imported, because the file has holds or request keys, and this many of its
    /// entries differ from the store's.
    #[error(
        "nothing was imported: the store differs in {0} of the file's entries, and a file with \
         holds or request keys is imported whole or not at all"
    )]
    Conflicts(u64),
    /// No row of the table names the columns. [`TableOptions`](crate::TableOptions) can choose them.
    #[error("{0}")]
    NoHeader(String),
    /// Some rows of a table are bad. The others can be imported with
    /// [`skip_invalid`](crate::ImportOptions::skip_invalid).
    #[error("{0}")]
    InvalidRows(String),
}

impl From<TransferError> for Error {
    fn from(cause: TransferError) -> Self {
        let kind = match cause {
            TransferError::Output(_) => ErrorKind::Io,
            TransferError::UnusableHolds(_)
            | TransferError::NoHeader(_)
            | TransferError::InvalidRows(_) => ErrorKind::InvalidInput,
            TransferError::Conflicts(_) => ErrorKind::Refused,
        };
        Self::with_source(kind, cause.to_string(), cause)
    }
}

pub fn invalid(message: impl Display) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
