use std::{fmt::Debug, ops::ControlFlow, panic::RefUnwindSafe, path::Path};

use tallymark_core::{Op, Request};

use super::{Answer, Entry};
use crate::{Error, pool::PoolStorage};

/// Takes a listing's entries, until it breaks.
pub type Visit<'a> = &'a mut dyn FnMut(Entry) -> ControlFlow<()>;

/// What a visitor answers.
pub fn continue_if(more: bool) -> ControlFlow<()> {
    if more { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

/// What an adapter brings to a [`Store`](super::Store). Its calls may block.
pub trait Backend: Debug + Send + Sync + RefUnwindSafe {
    /// Applies the requests in order, and gives one durable answer for each.
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer>;

    /// Visits entries in byte order. `visit` may call the store.
    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error>;

    /// Visits every table in turn.
    fn snapshot(&self, visit: Visit<'_>) -> Result<(), Error> {
        let tables = if self.require_holds().is_ok() { &Table::ALL[..] } else { &Table::ALL[..2] };
        let mut flow = ControlFlow::Continue(());
        for &table in tables {
            if flow.is_continue() {
                self.list(table, Span::After(""), &mut |entry| {
                    flow = visit(entry);
                    flow
                })?;
            }
        }
        Ok(())
    }

    /// Whether concurrent callers should be joined into one call of [`run`](Self::run).
    fn gains_by_combining(&self) -> bool {
        true
    }

    /// An error if it keeps no holds or request keys.
    fn require_holds(&self) -> Result<(), Error> {
        Ok(())
    }

    /// The folder that its files are in.
    fn folder(&self) -> Option<&Path> {
        None
    }

    /// Where it keeps a server's worker ids, if it can.
    fn pool(&self) -> Option<&dyn PoolStorage> {
        None
    }

    /// Checks of its own.
    fn inspect(&self) -> Vec<Finding> {
        Vec::new()
    }
}

/// Whether its answer depends on holds having expired.
pub fn sees_holds(request: &Request<'_>) -> bool {
    matches!(request.op, Op::Stock(_) | Op::Hold(_))
}

/// One of a store's name spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named for what they keep")]
pub enum Table {
    Counters,
    Stocks,
    Holds,
    Keys,
}

impl Table {
    /// In the order of a snapshot.
    pub const ALL: [Self; 4] = [Self::Counters, Self::Stocks, Self::Holds, Self::Keys];

    /// Whether its listing depends on holds having expired.
    pub fn sees_holds(self) -> bool {
        matches!(self, Self::Stocks | Self::Holds)
    }
}

/// Which names a listing covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span<'a> {
    /// Those that sort after this one.
    After(&'a str),
    /// This hold alone.
    Only(&'a str),
}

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
