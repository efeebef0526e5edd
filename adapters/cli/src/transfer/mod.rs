//! The files that `export` writes and `import` reads.

pub mod balance;
pub mod csv;
pub mod json;
pub mod pool_file;
mod source;
mod spool;

pub use source::Source;
use tallymark::Entry;

/// The version of every export format.
const VERSION: u64 = 1;

/// Takes a file's entries, each with its line number.
pub type Take<'a> = &'a mut dyn FnMut(u64, Entry) -> Result<(), crate::failure::Failure>;

/// What an entry is, in the words of an export.
pub fn kind(entry: &Entry) -> &'static str {
    match entry {
        Entry::Counter { .. } => "counter",
        Entry::Stock { .. } => "stock",
        Entry::Hold { .. } => "hold",
        _ => "key",
    }
}

fn check_version(version: u64) -> Result<(), String> {
    match version {
        VERSION => Ok(()),
        _ => Err(format!(
            "this export has format {version}, and this release reads {VERSION}; upgrade Tallymark"
        )),
    }
}
