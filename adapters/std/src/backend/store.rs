use std::{
    fmt::Debug,
    ops::{Bound, ControlFlow},
    panic::RefUnwindSafe,
    path::Path,
    time::Duration,
};

use tallymark_core::{Hold, Refusal, Request, StoreError, table::OpView};

use super::{Call, CallAnswer, Finding, LeaseProvider, PoolStorage, call, unsupported};
use crate::{
    Answer, Cursor, Entry, Error, ErrorKind, GatewayStorage, JournalEntry, JournalPage,
    JournalQuery, Setting, StoreSettings, StoreStatus, devices::DeviceRegistry,
};

/// The storage behind a [`Store`](crate::Store). Its calls may block.
///
/// Only [`run`](Self::run) and [`list`](Self::list) are required. A back end that keeps tables gets
/// both from [`Database`](super::Database). A `Store` is a back end too, so one can be wrapped.
pub trait Backend: Debug + Send + Sync + RefUnwindSafe {
    /// Applies the requests in order, and gives one answer for each once its change is durable.
    ///
    /// It refuses what [`Request::check`] refuses. If a change may or may not have been applied, its
    /// answer must be of the kind [`ErrorKind::OutcomeUnknown`].
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer>;

    /// Visits entries in the byte order of their names. `visit` may call the store, so no lock may be
    /// held while it runs. It visits every sound entry before it reports a damaged one.
    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error>;

    /// The back end that this one wraps. The methods below, and any that later releases add, are
    /// then passed on to it unless they are overridden.
    fn wrapped(&self) -> Option<&dyn Backend> {
        None
    }

    /// Answers the calls of concurrent callers, with as few commits as it can. A `Store` sends every
    /// request this way. It refuses what [`Transaction::check`](tallymark_core::Transaction::check) refuses.
    ///
    /// By default the batches go to one [`run`](Self::run), and there are no transactions or devices.
    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        call::run_by_default(self, calls)
    }

    /// Like [`run_calls`](Self::run_calls), for calls that were answered [`Locked`](CallAnswer::Locked)
    /// with this row's id. It may wait for that row, and runs beside other calls of the back end.
    fn run_behind(&self, row: &str, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        self.wrapped().map_or_else(|| self.run_calls(calls), |inner| inner.run_behind(row, calls))
    }

    /// Expires a bounded number of the holds that are due, and says whether more may be due.
    fn expire_some(&self) -> Result<bool, Error> {
        self.wrapped().map_or(Ok(false), Backend::expire_some)
    }

    /// Visits every table in turn, as of one moment if it can, and gives the journal's cursor of that
    /// moment if the journal is on. By default it lists them one by one.
    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
        if let Some(inner) = self.wrapped() {
            return inner.snapshot(visit);
        }
        let tables = if self.require_holds().is_ok() { Table::ALL } else { &Table::ALL[..2] };
        let (mut flow, mut damage) = (ControlFlow::Continue(()), None);
        for &table in tables {
            let listed = self.list(table, Span::After(""), &mut |entry| {
                flow = visit(entry);
                flow
            });
            match listed {
                Err(error) if error.kind() == ErrorKind::Damaged => damage = damage.or(Some(error)),
                listed => listed?,
            }
            if flow.is_break() {
                break;
            }
        }
        damage.map_or(Ok(None), Err)
    }

    /// Whether the requests of concurrent callers are joined into one call of [`run`](Self::run), so
    /// that they share a commit. They are by default.
    fn shares_commits(&self) -> bool {
        self.wrapped().is_none_or(Backend::shares_commits)
    }

    /// How many requests on counters and stock one call of [`run`](Self::run) applies as one step,
    /// so that a crash leaves all of them or none. By default it is 1.
    fn atomic_batch_len(&self) -> usize {
        self.wrapped().map_or(1, Backend::atomic_batch_len)
    }

    /// An error of the kind [`ErrorKind::Unsupported`] if it keeps no holds or request keys.
    fn require_holds(&self) -> Result<(), Error> {
        self.wrapped().map_or(Ok(()), Backend::require_holds)
    }

    /// The folder that its files are in, if it has any on this machine.
    fn folder(&self) -> Option<&Path> {
        self.wrapped()?.folder()
    }

    /// False if its file, folder or tables have not been created. Asking does not create them.
    fn exists(&self) -> Result<bool, Error> {
        self.wrapped().map_or(Ok(true), Backend::exists)
    }

    /// Where it keeps a pool of worker ids. A server needs one.
    fn pool(&self) -> Option<&dyn PoolStorage> {
        self.wrapped()?.pool()
    }

    /// For a server's client: the backup of that server's pool, as text. It is not public API.
    #[doc(hidden)]
    fn remote_pool(&self) -> Result<Option<String>, Error> {
        self.wrapped().map_or(Ok(None), Backend::remote_pool)
    }

    /// For a server's client: that server's devices. It is not public API.
    #[doc(hidden)]
    fn remote_devices(&self) -> Option<&dyn DeviceRegistry> {
        self.wrapped()?.remote_devices()
    }

    /// What lets it sell stock that a server has lent to it. It is not public API.
    #[doc(hidden)]
    fn gateway_storage(&self) -> Option<&dyn GatewayStorage> {
        self.wrapped()?.gateway_storage()
    }

    /// Whether it keeps other changes than sales from lent stock, as a [`Gateway`](crate::Gateway) needs.
    #[doc(hidden)]
    fn can_be_gateway(&self) -> bool {
        self.gateway_storage().is_some()
    }

    /// Its own way to lease worker ids. With none, Tallymark's rules run on its [`pool`](Self::pool).
    fn lease_provider(&self) -> Option<Box<dyn LeaseProvider>> {
        self.wrapped()?.lease_provider()
    }

    /// Health checks that are particular to this back end, shown by `tallymark doctor`.
    fn inspect(&self) -> Vec<Finding> {
        self.wrapped().map_or_else(Vec::new, Backend::inspect)
    }

    /// What [`replace_status`](Self::replace_status) last stored. By default it is never suspended.
    fn status(&self) -> Result<StoreStatus, Error> {
        self.wrapped().map_or_else(|| Ok(StoreStatus::default()), Backend::status)
    }

    /// Stores `new` durably and returns true if the status is `old`; otherwise returns false.
    ///
    /// From then on, [`run`](Self::run) must [check](StoreStatus::check) each request against
    /// it, and no hold may expire while it is suspended. By default the
    /// error is of the kind [`ErrorKind::Unsupported`].
    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        let message = "this kind of store cannot be suspended or resumed";
        let inner = self.wrapped().ok_or_else(|| Error::new(ErrorKind::Unsupported, message))?;
        inner.replace_status(old, new)
    }

    /// As [`Store::upgrade`](crate::Store::upgrade). By default there is only one format.
    fn upgrade(&self) -> Result<bool, Error> {
        self.wrapped().map_or(Ok(false), Backend::upgrade)
    }

    /// The settings that it keeps itself. By default it has none.
    fn settings(&self) -> Result<StoreSettings, Error> {
        self.wrapped().map_or(Ok(StoreSettings::NONE), Backend::settings)
    }

    /// Stores one of them durably. A suspended store takes it, unless it has moved.
    fn change_setting(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        inner(self.wrapped(), "journal or settings")?.change_setting(setting)
    }

    /// Reads a page of the journal. It need not [wait](JournalQuery::wait), as a `Store` asks again.
    fn read_journal(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        inner(self.wrapped(), "journal")?.read_journal(query)
    }

    /// Copies entries of another store, which follow `after` there, with their cursors. Unless the journal
    /// ends at `after`, it is emptied first and then begins there. The journal must be off meanwhile.
    fn restore_journal(
        &self,
        after: Cursor,
        entries: &[JournalEntry],
    ) -> Result<(), StoreError<Error>> {
        inner(self.wrapped(), "journal")?.restore_journal(after, entries)
    }
}

fn inner<'a>(
    wrapped: Option<&'a dyn Backend>,
    what: &str,
) -> Result<&'a dyn Backend, StoreError<Error>> {
    wrapped.ok_or_else(|| StoreError::Store(unsupported(what)))
}

/// Refuses entries whose positions do not follow `after` one by one, or that would not read back.
pub fn check_restored_entries(after: Cursor, entries: &[JournalEntry]) -> Result<(), Refusal> {
    let mut numbered = entries.iter().zip(after.position() + 1..);
    let is_sound = |(entry, position): (&JournalEntry, u64)| {
        entry.cursor.position() == position
            && JournalEntry::from_line(entry.cursor, &entry.to_line()).as_ref() == Some(entry)
    };
    numbered.all(is_sound).then_some(()).ok_or(Refusal::BadRecord)
}

/// Takes the entries of a listing, one at a time, until it returns `Break`.
pub type Visit<'a> = &'a mut dyn FnMut(Entry) -> ControlFlow<()>;

/// `Continue` if `more` is true, and otherwise `Break`.
pub fn continue_if(more: bool) -> ControlFlow<()> {
    if more { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

/// Whether the holds that are due must expire before this request is answered.
pub fn sees_holds(request: &Request<'_>) -> bool {
    match OpView::of(request.op) {
        OpView::Stock(_) | OpView::Hold(_) => true,
        OpView::Counter(_) | OpView::Number(_) | OpView::Key => false,
    }
}

/// Refuses a retention, the time for which ended holds and request keys are kept, that is out of range.
pub fn check_retention(retention: Duration) -> Result<(), Error> {
    let fits = (Duration::from_millis(1)..=Hold::MAX_TTL).contains(&retention);
    let message = "the retention must be from 1 ms to 3650 days";
    fits.then_some(()).ok_or_else(|| Error::new(ErrorKind::InvalidInput, message))
}

/// One of a store's tables. Listing one that a back end does not know is
/// [an error](super::not_implemented), since a copy would take an empty listing for the truth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "named for what they keep")]
pub enum Table {
    Counters,
    Stocks,
    Holds,
    Keys,
    /// It has secrets, so only a backup or a move may copy it. A store with no devices lists nothing.
    Devices,
}

impl Table {
    /// In the order of a snapshot.
    pub const ALL: &[Self] =
        &[Self::Counters, Self::Stocks, Self::Holds, Self::Keys, Self::Devices];

    /// The table that has this entry.
    pub const fn of(entry: &Entry) -> Self {
        match entry {
            Entry::Counter { .. } => Self::Counters,
            Entry::Stock { .. } => Self::Stocks,
            Entry::Hold { .. } | Entry::HoldWithDetails(_) => Self::Holds,
            Entry::Key { .. } | Entry::TransactionKey { .. } => Self::Keys,
            Entry::Device(_) => Self::Devices,
        }
    }

    /// `counters`, `stocks`, `holds`, `keys` or `devices`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Counters => "counters",
            Self::Stocks => "stocks",
            Self::Holds => "holds",
            Self::Keys => "keys",
            Self::Devices => "devices",
        }
    }

    /// Whether the holds that are due must expire before it is listed.
    #[doc(hidden)]
    pub fn sees_holds(self) -> bool {
        matches!(self, Self::Stocks | Self::Holds)
    }
}

/// Which names a listing covers. It will never have another variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span<'a> {
    /// Those that sort after this one.
    After(&'a str),
    /// This hold alone.
    Only(&'a str),
}

impl<'a> Span<'a> {
    /// The same as a range, such as a sorted map takes.
    pub const fn bounds(self) -> (Bound<&'a str>, Bound<&'a str>) {
        match self {
            Self::After(name) => (Bound::Excluded(name), Bound::Unbounded),
            Self::Only(name) => (Bound::Included(name), Bound::Included(name)),
        }
    }
}
