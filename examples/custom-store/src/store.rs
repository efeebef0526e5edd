use std::{collections::HashMap, fmt, panic::RefUnwindSafe, path::Path, time::Duration};

use tallymark::{
    Answer, Error, ErrorKind, Request, StoreStatus, SystemClock, UnixMillis,
    backend::{
        Backend, Call, CallAnswer, Database, PoolStep, PoolStorage, Span, Table, Visit, run_as_call,
    },
    ledger::Moment,
};

use crate::{file::TextFile, rows::Rows};

/// The table that has the pool's fields.
const POOL: &str = "pool";

/// Counters, stock, holds, request keys and a pool, in one file that the processes of a Unix host
/// can share. A change is synced before it is acknowledged.
///
/// It is an example, and has these limits:
///
/// - Every call reads the whole file, and every change rewrites it, so it suits a few thousand rows.
/// - Ended holds and old request keys are never removed, so the file grows.
/// - It has no checksums. It notices a row that it cannot parse and a file that is cut short, but not
///   a changed digit. If the file is deleted, counters start again and values repeat.
/// - A snapshot lists the tables one by one, so it is not of one moment.
/// - A caller waits for the lock without a time limit. Do not fork while another thread uses it.
pub struct TextStore {
    file: TextFile,
    retention: Duration,
    clock: Box<dyn Fn() -> UnixMillis + Send + Sync + RefUnwindSafe>,
}

impl TextStore {
    /// Opens the store in `folder`, which must exist. It keeps ended holds and request keys in force
    /// for `retention`.
    pub fn open(folder: impl AsRef<Path>, retention: Duration) -> Result<Self, Error> {
        let file = TextFile::in_folder(folder.as_ref())?;
        Ok(Self { file, retention, clock: Box::new(SystemClock::read) })
    }

    /// Uses this clock in place of the system's, so that tests need not wait for holds to expire.
    pub fn clock(
        self,
        clock: impl Fn() -> UnixMillis + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        Self { clock: Box::new(clock), ..self }
    }
}

impl fmt::Debug for TextStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TextStore").field(&self.file).finish()
    }
}

/// Tallymark's rules run inside these transactions, so the store only reads and writes rows.
impl Database for TextStore {
    type Error = Error;
    type Tables<'a> = Rows;

    fn transact<T>(
        &self,
        _expects_writes: bool,
        mut work: impl FnMut(&mut Rows, Moment) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // The clock is read under the lock, so that transactions see the time in order.
        self.file.update(|rows| work(rows, Moment::new((self.clock)(), self.retention)))
    }

    fn as_row_damage(&self, error: Error) -> Result<Error, Error> {
        if error.kind() == ErrorKind::Damaged { Ok(error) } else { Err(error) }
    }
}

impl Backend for TextStore {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        run_as_call(self, requests)
    }

    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        self.apply_calls(calls)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.list_entries(table, span, visit)
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(self)
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.file.update(Rows::status)
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        self.file
            .update(|rows| Ok((rows.status()? == *old).then(|| rows.put_status(new)).is_some()))
    }
}

impl PoolStorage for TextStore {
    fn location(&self) -> String {
        self.file.path().display().to_string()
    }

    fn update(&self, may_write: bool, step: PoolStep<'_>) -> Result<(), Error> {
        self.transact(may_write, |rows, moment| {
            let fields = HashMap::from_iter(rows.table(POOL).clone());
            for change in step(&fields, moment.now())? {
                rows.put(POOL, &change.name, change.new);
            }
            Ok(())
        })
    }
}
