use std::io::BufRead;

use csv::{ReaderBuilder, StringRecord};

use super::{COLUMNS, Column};
use crate::source::ReadError;

/// How far down a header may be, below titles and notes.
const LINES_SEARCHED: u64 = 50;

/// UTF-8's byte-order mark, as it looks when it is misread as Windows-1252.
const MISREAD_MARK: &str = "ï»¿";

/// The row that names the columns.
pub struct Header {
    pub(super) line: u64,
    pub(super) delimiter: u8,
    /// In lower case.
    pub(super) titles: Vec<String>,
    /// Whether the file was once opened in the wrong encoding, and saved so.
    pub(super) was_misread: bool,
    places: [Option<usize>; COLUMNS.len()],
}

impl Header {
    pub fn find(text: impl BufRead) -> Result<Self, ReadError> {
        for (text, line) in text.lines().zip(1..=LINES_SEARCHED) {
            let text = text?;
            let read = |delimiter| Self::read(&text, line, delimiter);
            if let Some(header) = [b',', b';', b'\t', b'|'].into_iter().find_map(read) {
                return header.checked().map_err(|why| ReadError::AtLine(line, why));
            }
        }
        let wanted =
            "found no header; expected name,value for counters, or name,available for stock";
        Err(ReadError::AtLine(1, wanted.into()))
    }

    pub(super) fn reader(delimiter: u8) -> ReaderBuilder {
        let mut reader = ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true);
        reader
    }

    pub(super) fn has(&self, column: Column) -> bool {
        self.place(column).is_some()
    }

    pub(super) fn place(&self, column: Column) -> Option<usize> {
        self.places[column as usize]
    }

    /// Empty if the table or the row has no such cell.
    pub(super) fn cell<'a>(&self, row: &'a StringRecord, column: Column) -> &'a str {
        self.place(column).and_then(|at| row.get(at)).unwrap_or("")
    }

    fn read(text: &str, line: u64, delimiter: u8) -> Option<Self> {
        let (was_misread, text) = (text.contains(MISREAD_MARK), text.replace(MISREAD_MARK, ""));
        let row =
            Self::reader(delimiter).from_reader(text.as_bytes()).into_records().next()?.ok()?;
        let title =
            |cell: &str| cell.trim().trim_matches('"').to_lowercase().replace([' ', '-'], "_");
        let titles: Vec<_> = row.iter().map(title).collect();
        let places = COLUMNS.map(|column| titles.iter().position(|title| title == column));
        let mut header = Self { line, delimiter, titles, was_misread, places };
        if !header.has(Column::Format) {
            // Outside an export, columns with these names are the user's own.
            for column in [Column::Kind, Column::Held, Column::Details] {
                header.places[column as usize] = None;
            }
        }
        let has_figures = header.has(Column::Value) || header.has(Column::Available);
        (header.has(Column::Name) && has_figures).then_some(header)
    }

    fn checked(self) -> Result<Self, String> {
        let repeated = self
            .ignored()
            .find(|&title| self.places.iter().flatten().any(|&at| self.titles[at] == *title));
        repeated.map(|title| format!("there are two columns named {title:?}")).map_or(Ok(self), Err)
    }

    pub fn warning(&self) -> Option<String> {
        let ignored: Vec<_> = self.ignored().collect();
        (!ignored.is_empty()).then(|| format!("ignoring the columns {ignored:?}"))
    }

    fn ignored(&self) -> impl Iterator<Item = &String> {
        let titles = self.titles.iter().enumerate().filter(|(_, title)| !title.is_empty());
        titles.filter(|&(at, _)| !self.places.contains(&Some(at))).map(|(_, title)| title)
    }
}
