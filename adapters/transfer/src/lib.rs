//! Backs up, restores and moves a Tallymark store. It also exports one as JSON or CSV, and imports
//! such a file into another store.
//!
//! Nothing here prints. Each function returns a report, and passes progress and warnings to a
//! callback as [`Event`]s.
//!
//! ```
//! use tallymark::{CounterStore, InMemory};
//! use tallymark_transfer::{ExportFormat, ImportOptions, Source, export, import};
//!
//! let (mut old, mut new) = (InMemory::new().open()?, InMemory::new().open()?);
//! old.set_counter("invoice", 1041)?;
//! let mut file = Vec::new();
//! assert_eq!(export(&old, ExportFormat::Json, &mut file, |_| {})?.entries, 1);
//!
//! let mut source = Source::from_reader("the export", &file[..])?;
//! assert_eq!(import(&mut source, &new, &ImportOptions::default(), |_| {})?.added, 1);
//! assert_eq!(new.next("invoice")?, 1042);
//!
//! // The store's counter now differs from the file's, and is kept.
//! assert_eq!(import(&mut source, &new, &ImportOptions::default(), |_| {})?.kept, 1);
//! assert_eq!(new.next("invoice")?, 1043);
//! # Ok::<(), tallymark::Error>(())
//! ```

mod backup;
mod balance;
mod copy;
mod csv;
mod devices;
mod entry;
mod error;
mod event;
mod export;
mod import;
mod inventory;
mod journal;
mod json;
mod loans;
mod move_store;
mod pool_file;
mod settings;
mod source;
mod spool;
mod stores;
mod text;

pub use backup::{Backup, BackupReport, backup, backup_to_file, restore};
pub use balance::inspect_holds;
pub use csv::TableOptions;
pub use error::TransferError;
pub use event::{Event, Stage};
pub use export::{ExportFormat, ExportReport, export, export_pool, export_pool_snapshot};
pub use import::{ImportOptions, ImportReport, PoolImportReport, Stocktake, import, import_pool};
pub use journal::JournalReport;
pub use loans::inspect_devices;
pub use move_store::{MoveReport, move_store};
pub use source::Source;
pub use text::{as_utf8, read_text};

/// The version of an export that every release reads.
const FIRST_VERSION: u64 = 1;
/// The version of an export that has something which the first cannot say.
const NEWEST_VERSION: u64 = 2;

fn check_version(version: u64, newest: u64) -> Result<(), String> {
    match (FIRST_VERSION..=newest).contains(&version) {
        true => Ok(()),
        false => Err(format!(
            "this export has format {version}, and this release reads up to {newest}; upgrade Tallymark"
        )),
    }
}

/// Compiles the manual's example. The file is a link into `docs`, so that the package has it too.
#[cfg(doctest)]
#[doc = include_str!("../docs/moving-data.md")]
struct Manual;
