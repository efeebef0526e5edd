//! The rows that cannot be imported. All of them are listed, so that one run shows what to mend.

use std::collections::{BTreeMap, HashSet};

use tallymark::Error;

use crate::{Event, TransferError, error::invalid, event::OnEvent, source::at_line};

/// A file with more is of another kind than was thought, and may be endless.
const MAX_UNSKIPPED: usize = 10_000;

pub struct BadRows {
    source: String,
    are_skipped: bool,
    is_export: bool,
    /// By line.
    reasons: BTreeMap<u64, String>,
}

impl BadRows {
    pub fn new(source: String, are_skipped: bool, is_export: bool) -> Self {
        Self { source, are_skipped, is_export, reasons: BTreeMap::new() }
    }

    /// A row keeps its first reason.
    pub fn add(&mut self, line: u64, why: impl ToString) -> Result<(), Error> {
        self.reasons.entry(line).or_insert_with(|| why.to_string());
        let is_hopeless = self.reasons.len() > MAX_UNSKIPPED && !self.are_skipped;
        (is_hopeless || self.is_export).then(|| self.error()).flatten().map_or(Ok(()), Err)
    }

    /// Lists the rows, and gives their lines if they are to be skipped.
    pub fn report(self, on_event: OnEvent<'_>) -> Result<HashSet<u64>, Error> {
        if self.are_skipped || self.reasons.len() > 1 {
            for (&line, why) in &self.reasons {
                on_event(Event::Warning(at_line(&self.source, line, why)));
            }
        }
        match self.refusal() {
            Some(error) => Err(error),
            None => Ok(self.reasons.into_keys().collect()),
        }
    }

    /// Why the rows so far stop the import, if they do.
    pub fn refusal(&self) -> Option<Error> {
        self.error().filter(|_| !self.are_skipped)
    }

    fn error(&self) -> Option<Error> {
        let first = self.reasons.first_key_value();
        let first = first.map(|(&line, why)| at_line(&self.source, line, why))?;
        Some(match self.reasons.len() {
            _ if self.is_export => invalid(first),
            1 => TransferError::InvalidRows(first).into(),
            count => {
                let more = if count > MAX_UNSKIPPED { "at least " } else { "" };
                let all = format!("nothing was imported, as {more}{count} rows are invalid");
                TransferError::InvalidRows(format!("{all}, beginning with {first}")).into()
            }
        })
    }
}
