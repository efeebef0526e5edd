//! The table of devices, and the one step that reads and changes it.
//!
//! A back end knows nothing of what the rows mean. The rules of lending run on a copy of a row, and
//! the step checks that the row is still the same.

use std::fmt;

use tallymark_core::{Name, Refusal, Request, Transaction, TransactionError, UnixMillis};

use crate::Error;

/// What became of a [`DeviceStep`].
pub type DeviceAnswer = Result<DeviceOutcome, TransactionError<Error>>;

/// A row of [`Table::Devices`](super::Table::Devices). It may have a secret, so it must not be shown.
#[derive(Clone, PartialEq, Eq)]
pub struct DeviceRow {
    /// Up to 256 bytes, with no control characters.
    pub name: String,
    /// It is not empty, and has no control characters.
    pub text: String,
}

/// A row's text before and after a step. `None` is a missing row.
#[derive(Clone, Copy)]
pub struct RowSwap<'a> {
    /// The row's name.
    pub name: &'a str,
    /// What it must have.
    pub old: Option<&'a str>,
    /// What it gets.
    pub new: Option<&'a str>,
}

/// One atomic step. If each row has its `old` text, the requests run as a transaction, the rows get
/// their `new` texts, and the entry is added to the journal. Otherwise nothing happens.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DeviceStep<'a> {
    /// Why it is taken.
    pub purpose: Purpose,
    /// Rows with different names.
    pub rows: &'a [RowSwap<'a>],
    /// The changes to lent holds. There may be none.
    pub requests: &'a [Request<'a>],
    /// What the journal gets after the entries of the requests.
    pub entry: Option<DeviceEntry<'a>>,
}

/// What a [`DeviceStep`] is for, which decides whether a suspended store takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// It writes nothing, and only learns which rows differ.
    Read,
    /// It needs an open store.
    Change,
    /// It lends nothing, and brings the books closer to the truth.
    Repair,
    /// It adds rows that another store listed.
    Copy,
}

/// A device's own entry in the journal.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DeviceEntry<'a> {
    /// One of [`OPS`](Self::OPS).
    pub op: &'static str,
    /// The serial number.
    pub name: &'a str,
    /// What happened, in words, with no control characters.
    pub text: &'a str,
    /// As [`Request::token_name`].
    pub token_name: Option<&'a str>,
}

/// What a [`DeviceStep`] found.
#[derive(Clone)]
pub struct DeviceOutcome {
    /// The time on the store's clock.
    pub now: UnixMillis,
    /// `None` if the step was applied, and is durable. Otherwise, the present text of each row.
    pub differing: Option<Vec<Option<String>>>,
}

impl<'a> DeviceStep<'a> {
    /// A step with no requests and no entry.
    pub const fn new(purpose: Purpose, rows: &'a [RowSwap<'a>]) -> Self {
        Self { purpose, rows, requests: &[], entry: None }
    }

    /// Refuses a step with a name or a text that a row or an entry cannot have.
    pub fn check(&self) -> Result<(), Refusal> {
        let is_line = |text: &str| !text.is_empty() && !text.contains(char::is_control);
        let is_row = |row: &RowSwap<'_>| {
            row.name.len() <= 256 && [Some(row.name), row.new].into_iter().flatten().all(is_line)
        };
        let is_entry = |entry: &DeviceEntry<'_>| {
            let mut names = [Some(entry.name), entry.token_name].into_iter().flatten();
            DeviceEntry::OPS.contains(&entry.op)
                && names.all(|name| Name::new(name).is_ok())
                && !entry.text.contains(char::is_control)
        };
        let is_sound = self.rows.iter().all(is_row) && self.entry.iter().all(is_entry);
        is_sound.then_some(()).ok_or(Refusal::BadRecord)
    }

    /// Its requests, unless there are none.
    pub fn transaction(&self) -> Option<Transaction<'a>> {
        let mut transaction = Transaction::new(self.requests);
        transaction.token_name = self.requests.first()?.token_name;
        Some(transaction)
    }
}

impl DeviceEntry<'_> {
    /// What can happen to a device.
    pub const OPS: [&'static str; 5] =
        ["device_add", "device_allot", "device_revoke", "device_write_off", "device_difference"];
}

impl fmt::Debug for DeviceRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceRow").field("name", &self.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for RowSwap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowSwap").field("name", &self.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for DeviceOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_applied = self.differing.is_none();
        f.debug_struct("DeviceOutcome").field("is_applied", &is_applied).finish_non_exhaustive()
    }
}
