//! Tables, as people save them and as `export` writes them.

mod escape;
mod header;
mod number;
mod options;
mod read;
mod write;

pub use header::Header;
pub use options::TableOptions;
pub use read::read;
pub use write::{first_line, write};

/// The columns of an export. The last one shows that the file is an export, and that a row is complete.
const COLUMNS: [&str; 9] = [
    "kind",
    "name",
    "value",
    "available",
    "reserved",
    "completed",
    "held",
    "details",
    "tallymark_format",
];

/// Indexes into [`COLUMNS`].
#[derive(Clone, Copy, Debug, PartialEq)]
enum Column {
    Kind,
    Name,
    Value,
    Available,
    Reserved,
    Completed,
    Held,
    Details,
    Format,
}

impl Column {
    const FIGURES: [Self; 4] = [Self::Value, Self::Available, Self::Reserved, Self::Completed];
}
