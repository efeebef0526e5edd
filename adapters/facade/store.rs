use std::{ops::ControlFlow, path::Path};

use crate::{
    CounterOp, CounterStore, Error, ErrorKind, FileStore, Name, Stock, StockOp, StockOutcome,
    StoreError,
};

/// Opens the store that a URL names: `file:DIR`. The rest is a plain path, with no escapes.
///
/// ```
/// use tallymark::CounterStore;
///
/// # let folder = tempfile::tempdir()?;
/// let mut store = tallymark::open(&format!("file:{}", folder.path().display()))?;
/// assert_eq!(store.next("invoice")?, 1);
/// assert_eq!(store.next("invoice")?, 2);
/// assert!(tallymark::open("ftp://example.com").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn open(url: &str) -> Result<Store, Error> {
    // The URL is never echoed: another kind may carry a password.
    let invalid = |message| Err(Error::new(ErrorKind::InvalidInput, message));
    match url.strip_prefix("file:") {
        None => invalid("a store is named like file:DIR"),
        Some("" | "//") => invalid("the store's folder is missing after file:"),
        // A shell leaves `~` alone in the middle of a word, and a folder of that name in each
        // working directory would start every counter anew.
        Some(path) if path == "~" || path.starts_with("~/") => {
            invalid("write file:$HOME/DIR, as nothing expands the ~ in file:~/DIR")
        }
        Some(path) if path.starts_with("//") && !path.starts_with("///") => {
            invalid("write file:DIR or file:/DIR, as file://DIR would name a host")
        }
        Some(path) => FileStore::open(path.strip_prefix("//").unwrap_or(path)).map(Store),
    }
}

/// Whichever store [`open`] found. Clones are handles to the same store.
#[derive(Clone, Debug)]
pub struct Store(FileStore);

impl Store {
    /// The folder that its files are in, if it has any on this machine.
    pub fn folder(&self) -> Option<&Path> {
        Some(self.0.folder())
    }
}

impl CounterStore for Store {
    type Error = Error;

    fn apply_counter(&mut self, name: Name<'_>, op: CounterOp) -> Result<i64, StoreError<Error>> {
        self.0.apply_counter(name, op)
    }

    fn apply_stock(
        &mut self,
        name: Name<'_>,
        op: StockOp,
    ) -> Result<StockOutcome, StoreError<Error>> {
        self.0.apply_stock(name, op)
    }

    fn list_counters(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, i64) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.0.list_counters(after, visit)
    }

    fn list_stocks(
        &mut self,
        after: &str,
        visit: &mut dyn FnMut(&str, Stock) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.0.list_stocks(after, visit)
    }
}
