//! Tables, as people save them and as `export` writes them.

mod header;
mod number;
mod read;
mod shield;
mod write;

pub(super) use header::Header;
pub(super) use read::read;
pub use write::{first_line, write};

/// The columns of an export. The last marks it as one, and a row as whole.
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

/// Places in [`COLUMNS`].
#[derive(Clone, Copy, PartialEq)]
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
