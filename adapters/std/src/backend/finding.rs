/// The result of one check of a store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// What was checked.
    pub check: &'static str,
    /// What was found, and what to do about it.
    pub message: String,
}

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// All is well.
    Ok,
    /// It works, but something could be lost.
    Warn,
    /// It does not work, or is damaged.
    Fail,
}

impl Finding {
    /// A finding with these parts.
    pub fn new(severity: Severity, check: &'static str, message: impl ToString) -> Self {
        Self { severity, check, message: message.to_string() }
    }
}
