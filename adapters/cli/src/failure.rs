use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use tallymark::{Error, ErrorKind, Op, StoreError};
use tallymark_core::table::Verb;

/// Why the program ends early, which decides its exit status.
#[derive(Debug)]
pub enum Failure {
    Failed(String),
    BadInput(String),
    Refused(String),
    /// The reader of the output has closed the pipe.
    PipeClosed,
}

impl Failure {
    pub fn bad_input(error: impl Display) -> Self {
        Self::BadInput(error.to_string())
    }

    /// Says which counter, stock or hold a refusal is about.
    pub fn about(name: &str, error: impl Into<Error>) -> Self {
        match Self::from(error.into()) {
            Self::Refused(why) => Self::Refused(format!("{name:?}: {why}")),
            other => other,
        }
    }

    /// Says what was refused, and which of its items. `subject` names the hold or the operation.
    pub fn of_op(subject: impl Display, op: Op<'_>, error: StoreError<Error>) -> Self {
        let StoreError::Refused(refusal) = error else { return error.into() };
        let item = Verb::of(op).1.items.zip(refusal.item()).and_then(|(items, at)| items.get(at));
        let item = item.map(|(name, units)| format!("{units} of {name:?}: ")).unwrap_or_default();
        let message = format!("{subject}: {item}{refusal}");
        if refusal.is_bad_input() { Self::BadInput(message) } else { Self::Refused(message) }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Failed(message) | Self::BadInput(message) | Self::Refused(message) => message,
            Self::PipeClosed => "the reader has closed the pipe",
        }
    }

    pub fn report(self) -> ExitCode {
        let (status, message) = match self {
            Self::PipeClosed => return ExitCode::SUCCESS,
            Self::Failed(message) => (1, message),
            Self::BadInput(message) => (2, message),
            Self::Refused(message) => (3, message),
        };
        tell(message);
        ExitCode::from(status)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::Unsupported => Self::BadInput(error.to_string()),
            ErrorKind::Refused => Self::Refused(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<StoreError<Error>> for Failure {
    fn from(error: StoreError<Error>) -> Self {
        Error::from(error).into()
    }
}

pub fn warn(message: impl Display) {
    tell(format_args!("warning: {message}"));
}

/// One line on standard error.
pub fn tell(message: impl Display) {
    let _ = io::stderr().write_all(format!("tallymark: {}\n", escape_controls(message)).as_bytes());
}

/// Escapes control characters, so that a path or an argument cannot control the terminal.
pub fn escape_controls(message: impl Display) -> String {
    let escape =
        |c: char| if c.is_control() { c.escape_default().collect() } else { String::from(c) };
    message.to_string().chars().map(escape).collect()
}
