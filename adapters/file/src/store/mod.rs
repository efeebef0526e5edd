mod backend;
mod entry;
mod group;
mod status;
mod table;

use std::{
    ops::ControlFlow,
    path::Path,
    sync::{Arc, atomic::AtomicBool},
};

use tallymark_core::{
    CounterOp, CounterStore, Day, Name, Number, NumberText, Pattern, Stock, StockOp, StockOutcome,
    StoreError,
};
use tallymark_std::{Error, ErrorKind, IoContext, SystemClock, date_of};

use self::table::{Folder, Table};

/// Counters and stock in a folder, with one small text file per name.
///
/// Any number of threads and processes can use one folder. Clones of a store share a queue for
/// each name, so that threads waiting on it share one sync.
#[derive(Clone, Debug)]
pub struct FileStore {
    shared: Arc<Shared>,
    sync: bool,
}

#[derive(Debug)]
struct Shared {
    folder: Folder,
    counters: Table<i64>,
    stocks: Table<Stock>,
}

impl FileStore {
    /// Opens a store. The folder is created by the first change.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let path = std::path::absolute(&folder).doing("open the store", folder.as_ref())?;
        let exists = path.exists();
        if exists && !path.is_dir() {
            let message = format!("{} is not a folder", path.display());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let folder = Folder { path, has_existed: AtomicBool::new(exists) };
        let shared = Shared { folder, counters: Table::new(), stocks: Table::new() };
        Ok(Self { shared: Arc::new(shared), sync: true })
    }

    /// Acknowledges changes before they are on disk. They outlast a crash of the process, but a
    /// power cut can lose them, and then values repeat and stock is oversold.
    #[must_use]
    pub fn without_sync(self) -> Self {
        Self { sync: false, ..self }
    }

    /// The store's folder.
    pub fn folder(&self) -> &Path {
        &self.shared.folder.path
    }
}

/// A listing visits every readable entry before it reports a damaged one.
impl CounterStore for FileStore {
    type Error = Error;

    fn apply_counter(&mut self, name: Name<'_>, op: CounterOp) -> Result<i64, StoreError<Error>> {
        self.shared.counters.apply(&self.shared.folder, name, op, self.sync)
    }

    fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<Error>> {
        self.shared.stocks.apply(&self.shared.folder, name, op, self.sync)
    }

    fn next_number<'p>(
        &mut self,
        pattern: &'p str,
        day: Day<'_>,
    ) -> Result<NumberText<'p>, StoreError<Error>> {
        let (pattern, date) = (Pattern::new(pattern)?, date_of(day, SystemClock::read())?);
        Ok(pattern.fill(Number::new(date, self.next(pattern.counter(date).as_str())?)))
    }

    fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        Table::list(&self.shared.folder, after, visit)
    }

    fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        Table::list(&self.shared.folder, after, visit)
    }
}
