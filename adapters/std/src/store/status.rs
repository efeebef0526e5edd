//! What a store records about itself: whether it is suspended, and why.

use std::{collections::BTreeSet, fmt, str::FromStr};

use tallymark_core::{
    CounterOp, HoldOp, Op, Request, StockOp, StoreError, Transaction, TransactionError,
};

use crate::{
    Error, ErrorKind, Finding, Severity,
    backend::{DeviceStep, Purpose},
};

/// A suspended store adds this to its format's version, so that releases which know nothing of
/// suspension refuse it.
pub const SUSPENDED_OFFSET: u16 = 1000;

/// How the name of the counter begins in which an import keeps its progress.
pub const IMPORT_CHECKPOINT: &str = "tallymark: unfinished import ";

/// Whether a store is suspended, and why.
///
/// A suspended store may have forgotten something, so it refuses every change but a repair. Reads
/// and leases work, and no hold expires. [`Store::resume`](crate::Store::resume) opens it again.
///
/// ```
/// # use tallymark_core::CounterStore;
/// # use tallymark_std::{InMemory, SuspendReason};
/// let mut store = InMemory::new().open()?;
/// store.update_status(|status| {
///     status.suspend(SuspendReason::Restored, "");
///     Ok(())
/// })?;
/// assert!(store.next("invoice").is_err());
/// store.set_counter("invoice", 1041)?;
/// store.resume(false)?;
/// assert_eq!(store.next("invoice")?, 1042);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Its [`Display`](fmt::Display) form is one line, which a back end stores and parses again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreStatus {
    suspensions: BTreeSet<(SuspendReason, String)>,
    /// When it was last resumed, in Unix milliseconds, or 0. Each resume raises it, and so voids
    /// what any process saw before.
    pub resumed_ms: u64,
    /// The mark of the move that filled this store, once that move has finished.
    #[doc(hidden)]
    pub arrived: Option<String>,
}

/// Why a store is suspended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum SuspendReason {
    /// Its contents now live in another store. It refuses repairs and leases too.
    Moved,
    /// It has lost changes that it acknowledged.
    RolledBack,
    /// An import, a restore or a move into it has not finished.
    Importing,
    /// It was restored from a backup, and lacks whatever followed that.
    Restored,
}

impl StoreStatus {
    /// Whether there is any reason.
    pub fn is_suspended(&self) -> bool {
        !self.suspensions.is_empty()
    }

    /// Each reason once, the gravest first.
    pub fn reasons(&self) -> impl Iterator<Item = SuspendReason> {
        SuspendReason::ALL.iter().copied().filter(|&reason| self.has(reason))
    }

    /// Each reason with its detail. There is one pair for each import that has not finished.
    pub fn suspensions(&self) -> impl Iterator<Item = (SuspendReason, &str)> {
        self.suspensions.iter().map(|(reason, detail)| (*reason, detail.as_str()))
    }

    /// Whether it is suspended for this reason.
    pub fn has(&self, reason: SuspendReason) -> bool {
        self.detail(reason).is_some()
    }

    /// The text that was recorded with this reason, which may be empty.
    pub fn detail(&self, reason: SuspendReason) -> Option<&str> {
        self.suspensions().find(|found| found.0 == reason).map(|found| found.1)
    }

    /// Adds a reason. The detail of an import is a mark of its own. A move has `MARK URL` in the old
    /// store, and is the import `MARK from URL` in the new. A restore is the import `backup CHECKSUM`.
    /// Any reason but an import replaces its earlier detail.
    pub fn suspend(&mut self, reason: SuspendReason, detail: &str) {
        if reason != SuspendReason::Importing {
            self.lift(reason);
        }
        self.suspensions.insert((reason, one_line(detail)));
    }

    /// Removes a reason, whatever its details.
    pub fn lift(&mut self, reason: SuspendReason) {
        self.suspensions.retain(|found| found.0 != reason);
    }

    /// Removes the reason of the import with this mark, and leaves those of other imports.
    #[doc(hidden)]
    pub fn finish_import(&mut self, mark: &str) {
        self.suspensions.remove(&(SuspendReason::Importing, one_line(mark)));
    }

    /// `Ok` if a store with this status carries out the request, and otherwise its answer.
    pub fn check(&self, request: &Request<'_>) -> Result<(), StoreError<Error>> {
        if !self.is_suspended() || request.is_read() || self.admits(Repair::of(request)) {
            return Ok(());
        }
        request.check()?;
        self.check_open().map_err(StoreError::Store)
    }

    /// The same for a transaction, which it carries out if it would carry out each operation.
    ///
    /// One with a stocktake may also complete and release holds, since no count is right while a hold
    /// that has ended is open again. No checkout sends that by accident.
    pub fn check_transaction(
        &self,
        transaction: &Transaction<'_>,
    ) -> Result<(), TransactionError<Error>> {
        use HoldOp::{Complete, CompletePart, CompleteSoFar, Release};
        if self.is_suspended() {
            transaction.check()?;
            let counts =
                transaction.requests.iter().any(|it| matches!(it.op, Op::Stock(StockOp::Count(_))));
            let settles = |op| {
                matches!(op, Op::Hold(Complete | CompletePart(_) | CompleteSoFar(_) | Release))
            };
            let mut others = transaction.requests.iter().filter(|it| !(counts && settles(it.op)));
            others.try_for_each(|request| self.check(request))?;
        }
        Ok(())
    }

    /// The same for a step on the table of devices.
    pub fn check_device_step(&self, step: &DeviceStep<'_>) -> Result<(), Error> {
        let repair = match step.purpose {
            Purpose::Read => return Ok(()),
            Purpose::Change => None,
            Purpose::Repair => Some(Repair::Corrects),
            Purpose::Copy => Some(Repair::Adds),
        };
        if self.admits(repair) { Ok(()) } else { self.check_open() }
    }

    /// Whether it was rolled back, or restored in whole or in part.
    pub(crate) fn may_have_forgotten(&self) -> bool {
        self.has(SuspendReason::RolledBack)
            || self.has(SuspendReason::Restored)
            || self.is_being_restored()
    }

    pub(crate) fn is_being_restored(&self) -> bool {
        self.imports().any(is_restore)
    }

    fn admits(&self, repair: Option<Repair>) -> bool {
        match repair {
            _ if self.has(SuspendReason::Moved) => false,
            // It would make the copy differ from its source.
            Some(Repair::Corrects) => !self.imports().any(|it| is_move(it) || is_restore(it)),
            repair => repair.is_some(),
        }
    }

    /// The error that a refused change gets, with the reasons and the remedy. `Ok` if it is open.
    pub fn check_open(&self) -> Result<(), Error> {
        let kind = match self.reasons().next() {
            None => return Ok(()),
            Some(SuspendReason::RolledBack) => ErrorKind::RolledBack,
            Some(_) => ErrorKind::Suspended,
        };
        let is_moved = self.has(SuspendReason::Moved);
        let explain = |reason: SuspendReason| match reason {
            // The remedies of the others would open it beside the new store.
            _ if is_moved && reason != SuspendReason::Moved => format!("({})", reason.name()),
            _ => self.explain(reason),
        };
        let reasons: Vec<_> = self.reasons().map(explain).collect();
        Err(Error::new(kind, format!("the store is suspended {}", reasons.join("; also "))))
    }

    /// The same as a result of a health check.
    pub fn finding(&self) -> Finding {
        match self.check_open() {
            Ok(()) => Finding::new(Severity::Ok, "suspension", "the store is open"),
            Err(error) => Finding::new(Severity::Fail, "suspension", error),
        }
    }

    /// An error while a move into this store has not finished. The old store may still be granting
    /// leases, so this one must not start a pool of its own.
    #[doc(hidden)]
    pub fn check_no_move_into(&self) -> Result<(), Error> {
        if self.imports().any(is_move) { self.check_open() } else { Ok(()) }
    }

    /// The marks of the imports, restores and moves into it that have not finished.
    #[doc(hidden)]
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        self.suspensions().filter(|found| found.0 == SuspendReason::Importing).map(|found| found.1)
    }

    fn explain(&self, reason: SuspendReason) -> String {
        const MEND: &str = "correct it from your own records with `tallymark counter set` and \
            `tallymark stock count`, then run `tallymark resume`";
        let detail = self.detail(reason).unwrap_or_default();
        let story = match reason {
            SuspendReason::Moved => {
                let place = detail.split_once(' ').map_or("another store", |(_, url)| url);
                format!(
                    "it has moved to {place}; use that one, and run `tallymark move` again if the \
                     move was interrupted"
                )
            }
            SuspendReason::RolledBack => format!(
                "it has lost changes that it had acknowledged, so values could repeat; restore a \
                 backup if it is empty, {MEND}"
            ),
            SuspendReason::Importing if self.imports().any(is_move) => {
                "a move into it has not finished; wait for it, or run `tallymark move` again on the \
                 old store if it was interrupted"
                    .into()
            }
            SuspendReason::Importing => {
                "an import or a restore has not finished; wait \
                 for it, run it again if it was interrupted, or accept that entries are missing with \
                 `tallymark resume`"
                    .into()
            }
            SuspendReason::Restored => format!(
                "it was restored from a backup, so values given out after that backup could \
                 repeat; {MEND}"
            ),
        };
        format!("({}): {story}", reason.name())
    }
}

impl SuspendReason {
    /// Every reason, the gravest first.
    pub const ALL: &[Self] = &[Self::Moved, Self::RolledBack, Self::Importing, Self::Restored];

    /// `moved`, `rolled_back`, `importing` or `restored`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Moved => "moved",
            Self::RolledBack => "rolled_back",
            Self::Importing => "importing",
            Self::Restored => "restored",
        }
    }

    /// The reason with this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|reason| reason.name() == name)
    }
}

/// Items with tabs between them. Each is a word, and perhaps a space and a text.
impl fmt::Display for StoreStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reasons = self.suspensions().map(|(reason, detail)| match detail {
            "" => reason.name().into(),
            detail => format!("{} {detail}", reason.name()),
        });
        let resumed = (self.resumed_ms > 0).then(|| format!("resumed {}", self.resumed_ms));
        let arrived = self.arrived.as_ref().map(|mark| format!("arrived {}", one_line(mark)));
        f.write_str(&reasons.chain(resumed).chain(arrived).collect::<Vec<String>>().join("\t"))
    }
}

impl FromStr for StoreStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut status = Self::default();
        for item in text.split_terminator('\t') {
            let (word, rest) = item.split_once(' ').unwrap_or((item, ""));
            match (SuspendReason::from_name(word), word, rest.parse()) {
                (Some(reason), ..) => status.suspend(reason, rest),
                (_, "resumed", Ok(ms)) => status.resumed_ms = ms,
                (_, "arrived", _) => status.arrived = Some(rest.into()),
                _ => {
                    let message = format!(
                        "the store's status has the item {item:?}, which this release does not \
                         know; upgrade Tallymark"
                    );
                    return Err(Error::new(ErrorKind::NewerFormat, message));
                }
            }
        }
        Ok(status)
    }
}

/// A change whose caller states the right figures, so that it relies on nothing that the store may
/// have forgotten.
enum Repair {
    /// It only adds what is missing, as a copy does.
    Adds,
    Corrects,
}

impl Repair {
    fn of(request: &Request<'_>) -> Option<Self> {
        match request.op {
            Op::Counter(CounterOp::Create(_))
            | Op::Stock(StockOp::Create(_))
            | Op::Hold(HoldOp::Restore { .. } | HoldOp::RestoreWithDetails { .. })
            | Op::RestoreKey(_)
            | Op::RestoreTransactionKey(..) => Some(Self::Adds),
            Op::Counter(CounterOp::Set(_) | CounterOp::Next { last_used: Some(_), .. })
            | Op::Stock(StockOp::Set(_) | StockOp::Count(_)) => Some(Self::Corrects),
            Op::Counter(CounterOp::Delete) if request.name.starts_with(IMPORT_CHECKPOINT) => {
                Some(Self::Corrects)
            }
            _ => None,
        }
    }
}

fn is_move(mark: &str) -> bool {
    mark.contains(" from ")
}

fn is_restore(mark: &str) -> bool {
    mark.starts_with("backup ")
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::{SuspendReason::*, *};

    #[test]
    fn a_status_survives_its_text() {
        let mut status = StoreStatus::default();
        assert_eq!(status.to_string(), "");
        status.suspend(Importing, "b");
        status.suspend(Importing, "a");
        status.suspend(RolledBack, "");
        status.suspend(Moved, "m1 sqlite:a\tb.db");
        (status.resumed_ms, status.arrived) = (7, Some("m0".into()));
        let text =
            "moved m1 sqlite:a b.db\trolled_back\timporting a\timporting b\tresumed 7\tarrived m0";
        assert_eq!(status.to_string(), text);
        assert_eq!(text.parse::<StoreStatus>().unwrap(), status);
    }

    #[test]
    fn an_unknown_reason_is_never_taken_for_an_open_store() {
        for text in ["flooded", "resumed soon", "restored\t\tresumed 1"] {
            assert_eq!(text.parse::<StoreStatus>().unwrap_err().kind(), ErrorKind::NewerFormat);
        }
    }

    #[test]
    fn an_import_that_finishes_leaves_the_reason_of_another() {
        let mut status: StoreStatus = "importing a\timporting b".parse().unwrap();
        status.finish_import("a");
        assert_eq!(status.to_string(), "importing b");
    }
}
