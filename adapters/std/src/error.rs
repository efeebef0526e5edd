use std::{convert::Infallible, error, fmt, io, path::Path, sync::Arc};

use tallymark_core::{
    ConfigError, FitError, GeneratorError, IdError, LayoutError, MemoryFull, OffsetError,
    ParseFormatError, ParseScopeError, Refusal, StoreError, TextError, TransactionError,
    lending::MessageError,
};

type Cause = Box<dyn error::Error + Send + Sync>;

/// What went wrong, in one line that includes the cause and, where there is one, the remedy.
///
/// The cause itself is its [`source`](error::Error::source).
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
}

/// The kinds of [`Error`] that a program can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting or an argument is wrong.
    InvalidInput,
    /// The rules refused, and nothing changed.
    Refused,
    /// The clock is outside the layout, too far behind, or stuck.
    Clock,
    /// The worker id asked for, or every worker id, is taken.
    NoWorkerId,
    /// Stored state is damaged, and was left as it is.
    Damaged,
    /// Stored state comes from a newer release, and was left as it is.
    NewerFormat,
    /// The operating system refused or failed.
    Io,
    /// Anything else, such as the failure of a custom source.
    Other,
    /// This kind of store cannot do that.
    Unsupported,
    /// The store is busy or out of reach. Nothing changed, and a later call may succeed.
    Unavailable,
    /// The change may or may not have been applied. With a request key, it is safe to repeat.
    OutcomeUnknown,
    /// The store has lost changes that it acknowledged, so it could repeat values. It is
    /// suspended, or will be once a process that saw the loss reaches it.
    RolledBack,
    /// The store is suspended, because it was restored or moved, or an import has not finished.
    Suspended,
}

impl Error {
    /// An error with this message.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), cause: None }))
    }

    /// An error with this message, which keeps the error that caused it.
    ///
    /// ```
    /// # use std::{error::Error as _, io};
    /// # use tallymark_std::{Error, ErrorKind};
    /// let cause = io::Error::from(io::ErrorKind::TimedOut);
    /// let error = Error::with_source(ErrorKind::Unavailable, format!("cannot connect: {cause}"), cause);
    /// assert!(error.source().is_some_and(|source| source.is::<io::Error>()));
    /// ```
    pub fn with_source(
        kind: ErrorKind,
        message: impl fmt::Display,
        source: impl Into<Box<dyn error::Error + Send + Sync>>,
    ) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), cause: Some(source.into()) }))
    }

    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The underlying error, such as an [`io::Error`] or a [`Refusal`], if it has type `E`.
    pub fn cause_as<E: error::Error + 'static>(&self) -> Option<&E> {
        self.0.cause.as_ref()?.downcast_ref()
    }

    pub(crate) fn from_cause(kind: ErrorKind, cause: impl Into<Cause>) -> Self {
        match cause.into().downcast::<Self>() {
            Ok(ours) => *ours,
            Err(cause) => Self::with_source(kind, cause.to_string(), cause),
        }
    }
}

/// Turns the failure of a change that may have been applied into [`ErrorKind::OutcomeUnknown`].
pub fn outcome_unknown(cause: Error) -> Error {
    match cause.kind() {
        ErrorKind::OutcomeUnknown => cause,
        _ => Error::with_source(
            ErrorKind::OutcomeUnknown,
            format!("outcome unknown: {cause}"),
            cause,
        ),
    }
}

/// Says what an [`io::Error`] was doing.
pub trait IoContext<T> {
    /// Reads as "cannot VERB PATH: CAUSE".
    fn doing(self, verb: &str, path: &Path) -> Result<T, Error>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| {
            let message = format!("cannot {verb} {}: {cause}", path.display());
            Error::with_source(ErrorKind::Io, message, cause)
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<IdError> for Error {
    fn from(error: IdError) -> Self {
        let kind = match error {
            IdError::NoBatches | IdError::EmptyBatch => ErrorKind::InvalidInput,
            IdError::WeakScope { .. } => ErrorKind::Refused,
            IdError::BadGrant { .. } | IdError::WindowEnded => ErrorKind::Other,
            IdError::Fit(FitError::Worker { .. }) => ErrorKind::InvalidInput,
            IdError::ClockBehind { .. } => {
                let message =
                    format!("{error}; check the clock, then run `tallymark worker repair`");
                return Self::with_source(ErrorKind::Clock, message, error);
            }
            _ => ErrorKind::Clock,
        };
        Self::from_cause(kind, error)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let kind =
            if refusal.is_bad_input() { ErrorKind::InvalidInput } else { ErrorKind::Refused };
        Self::from_cause(kind, refusal)
    }
}

macro_rules! from_bad_input {
    ($($input_error:ty),*) => {$(
        impl From<$input_error> for Error {
            fn from(error: $input_error) -> Self {
                Self::from_cause(ErrorKind::InvalidInput, error)
            }
        }
    )*};
}

from_bad_input!(
    ConfigError,
    FitError,
    LayoutError,
    MessageError,
    OffsetError,
    ParseFormatError,
    ParseScopeError,
    TextError
);

impl From<StoreError<Self>> for Error {
    fn from(error: StoreError<Self>) -> Self {
        match error {
            StoreError::Refused(refusal) => refusal.into(),
            StoreError::Store(error) => error,
        }
    }
}

impl From<TransactionError<Self>> for Error {
    fn from(error: TransactionError<Self>) -> Self {
        let message = error.to_string();
        match error.cause {
            StoreError::Refused(refusal) => {
                Self::with_source(Self::from(refusal).kind(), message, refusal)
            }
            StoreError::Store(cause) => Self::with_source(cause.kind(), message, cause),
        }
    }
}

impl From<StoreError<MemoryFull>> for Error {
    fn from(error: StoreError<MemoryFull>) -> Self {
        match error {
            StoreError::Refused(refusal) => refusal.into(),
            StoreError::Store(full) => Self::from_cause(ErrorKind::Other, full),
        }
    }
}

impl From<GeneratorError<Infallible, Self>> for Error {
    fn from(error: GeneratorError<Infallible, Self>) -> Self {
        match error {
            GeneratorError::Refused(refusal) => refusal.into(),
            GeneratorError::Source(error) => error,
        }
    }
}
