//! One step, with no I/O: the rows that it has read, and the statements that it needs next.
//!
//! The rules run on the rows that are at hand. A row that is not counts as missing and is noted as
//! wanted. Such a run is discarded, and made again once the wanted rows have been loaded.

mod decide;
mod load;
mod row;
mod save;
mod scan;
mod tables;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use tallymark_core::{UnixMillis, ledger::Moment};
use tallymark_std::{Error, ErrorKind, HoldRecord, StoreSettings, StoreStatus};

use self::row::{Kind, LIST, Value};
pub(crate) use self::{
    decide::{Decision, plain_next},
    load::{check_format, parse_settings},
    row::{RowId, number, push},
    save::{Saved, inbox_rows},
    scan::Scan,
    tables::{Direct, StepTables},
};
use crate::Schema;

/// A statement of the schema, with its parameters.
pub(crate) struct Statement {
    pub text: Arc<str>,
    pub parameters: Vec<String>,
}

impl Statement {
    pub fn parameters(&self) -> Vec<&str> {
        self.parameters.iter().map(String::as_str).collect()
    }
}

/// What each load says of the store as a whole.
#[derive(Clone, Debug)]
pub(crate) struct Head {
    pub identity: String,
    pub now: UnixMillis,
    pub settings: StoreSettings,
    pub status: StoreStatus,
    /// Whether it lacks one of the commits that the load asked about.
    pub lacks_a_proof: bool,
}

pub(crate) struct Step {
    schema: Schema,
    pub head: Option<Head>,
    /// By [`Kind`].
    rows: [HashMap<String, Slot>; Kind::ALL.len()],
    /// Pages of due holds, under the list of their stocks. That is empty for all stocks.
    due: HashMap<String, DuePages>,
    due_units: HashMap<String, u64>,
    is_none_due: bool,
    /// Its connection cannot write, so a read does not try to expire the hold that it asks about.
    pub is_read_only: bool,
    wanted: Wanted,
    /// The journal's new lines.
    entries: String,
    /// Stocks that have a due hold which could not expire, each with the row that was in the way.
    late: HashMap<String, RowId>,
    /// Marks the transaction, once it has locks.
    mark: Option<String>,
    /// Other transactions have these, so there is no use in trying.
    busy: Vec<RowId>,
    expires: Expires,
    /// Whether the first load waits for its rows. No later one does, as that would be out of order.
    waits: bool,
}

/// Which due holds a step expires, beside those that it is asked about.
enum Expires {
    All,
    /// Those on this list of stocks.
    On(String),
    /// It finds those on this list, and leaves them as they are.
    NoneOn(String),
}

#[derive(Default)]
struct Slot {
    lock: Lock,
    stored: Stored,
    /// `Some(None)` deletes it.
    written: Option<Option<Value>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Lock {
    #[default]
    Untried,
    /// A missing row counts as ours, since adding it fails if another has done so.
    Ours,
    Busy,
}

#[derive(Default)]
enum Stored {
    #[default]
    Unread,
    Missing,
    Damaged,
    Found(Value),
}

#[derive(Default)]
struct DuePages {
    holds: Vec<HoldRecord>,
    is_whole: bool,
    /// How long the last page was.
    asked: usize,
}

#[derive(Default)]
struct Wanted {
    /// The store's row, with a writer's lock.
    gate: bool,
    /// Whether any hold is due.
    any_due: bool,
    locks: [BTreeSet<String>; Kind::ALL.len()],
    reads: [BTreeSet<String>; Kind::ALL.len()],
    /// Each list of stocks, and how many holds were asked for.
    due: BTreeMap<String, usize>,
    due_units: BTreeSet<String>,
}

impl Step {
    pub fn new(schema: &Schema, waits: bool, busy: &[RowId]) -> Self {
        let (rows, due, due_units, wanted, entries, late) = Default::default();
        Self {
            schema: schema.clone(),
            head: None,
            rows,
            due,
            due_units,
            is_none_due: false,
            is_read_only: false,
            wanted,
            entries,
            late,
            mark: None,
            busy: busy.into(),
            expires: Expires::All,
            waits,
        }
    }

    /// Whether it must load before a run of the rules counts.
    pub fn wants_more(&self) -> bool {
        let Wanted { reads, due, due_units, .. } = &self.wanted;
        let wants_reads = reads.iter().any(|names| !names.is_empty());
        self.head.is_none()
            || self.wants_locks()
            || wants_reads
            || !due.is_empty()
            || !due_units.is_empty()
    }

    pub fn wants_locks(&self) -> bool {
        self.wanted.gate || self.wanted.locks.iter().any(|names| !names.is_empty())
    }

    /// Has the next load take a writer's lock on the store, unless an earlier one has.
    pub fn want_gate(&mut self) {
        self.wanted.gate = self.mark.is_none();
    }

    /// Has the first load ask whether any hold is due, which mostly saves a search.
    pub fn want_any_due(&mut self) {
        self.wanted.any_due = true;
    }

    /// Forgets what the last run of the rules wrote.
    fn undo(&mut self) {
        self.rows.iter_mut().flat_map(HashMap::values_mut).for_each(|slot| slot.written = None);
        self.entries.clear();
        self.late.clear();
    }

    pub fn has_written(&self) -> bool {
        self.rows.iter().flat_map(HashMap::values).any(|slot| slot.written.is_some())
    }

    /// Whether a lock kept a due hold from expiring.
    pub fn has_passed_over(&self) -> bool {
        !self.late.is_empty()
    }

    pub fn has_locks(&self) -> bool {
        self.mark.is_some()
    }

    pub fn moment(&self) -> Moment {
        Moment::new(self.now(), self.schema.retention)
    }

    fn now(&self) -> UnixMillis {
        self.head.as_ref().map_or_else(tallymark_std::SystemClock::read, |head| head.now)
    }

    /// `None` if the row is missing, or is now wanted.
    fn read(&mut self, kind: Kind, name: &str) -> Result<Option<&Value>, Error> {
        match self.rows[kind as usize].get(name) {
            Some(Slot { written: Some(value), .. }) => Ok(value.as_ref()),
            Some(Slot { stored: Stored::Found(value), .. }) => Ok(Some(value)),
            Some(Slot { stored: Stored::Missing, .. }) => Ok(None),
            Some(Slot { stored: Stored::Damaged, .. }) => Err(kind.damaged(name)),
            Some(Slot { stored: Stored::Unread, .. }) | None => {
                want(&mut self.wanted.reads[kind as usize], name);
                Ok(None)
            }
        }
    }

    /// Where the row is `Untried`, its lock is now wanted.
    fn lock(&mut self, kind: Kind, name: &str) -> Result<Lock, RowId> {
        let known = self.busy.iter().find(|row| match row {
            RowId::Store => true,
            RowId::Named(of_kind, named) => (*of_kind, named.as_str()) == (kind, name),
        });
        if let Some(row) = known {
            return Err(row.clone());
        }
        match self.rows[kind as usize].get(name).map(|slot| slot.lock).unwrap_or_default() {
            Lock::Busy => Err(RowId::Named(kind, name.into())),
            Lock::Ours => Ok(Lock::Ours),
            Lock::Untried => {
                want(&mut self.wanted.locks[kind as usize], name);
                Ok(Lock::Untried)
            }
        }
    }

    /// Locks a hold, and its stocks if it is open.
    fn lock_hold(&mut self, key: &str) -> Result<Lock, RowId> {
        let mut all = self.lock(Kind::Hold, key)?;
        if let Some(Slot { stored: Stored::Found(hold), .. }) =
            self.rows[Kind::Hold as usize].get(key)
        {
            for stock in Vec::from_iter(hold.open_stocks().map(String::from)) {
                if self.lock(Kind::Stock, &stock)? == Lock::Untried {
                    all = Lock::Untried;
                }
            }
        }
        Ok(all)
    }

    fn write(&mut self, kind: Kind, name: &str, value: Option<Value>) -> Result<(), Error> {
        match (self.lock(kind, name), self.rows[kind as usize].get_mut(name)) {
            (Ok(Lock::Ours), Some(slot)) => slot.written = Some(value),
            // This run will be discarded.
            (Ok(_), _) => {}
            (Err(row), _) => {
                let message = format!("{row} was to be changed without its lock");
                return Err(Error::new(ErrorKind::Other, message));
            }
        }
        Ok(())
    }
}

fn want(names: &mut BTreeSet<String>, name: &str) {
    if !names.contains(name) {
        names.insert(name.into());
    }
}

pub(crate) fn garbled() -> Error {
    let message = "the schema's functions gave a reply that makes no sense; were they changed?";
    Error::new(ErrorKind::Damaged, message)
}

/// Only the requests that need a damaged row fail.
pub(crate) fn as_row_damage(error: Error) -> Result<Error, Error> {
    if error.kind() == ErrorKind::Damaged { Ok(error) } else { Err(error) }
}

fn apart() -> Error {
    let message = "the connection is not in a transaction, or something else used that transaction \
        during this call; begin one first, and make one call at a time";
    Error::new(ErrorKind::InvalidInput, message)
}
