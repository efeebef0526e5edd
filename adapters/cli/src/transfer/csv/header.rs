use std::io::BufRead;

use csv::{ReaderBuilder, StringRecord};

use super::{COLUMNS, Column};
use crate::{failure::warn, transfer::source::Stop};

/// How far down a header may be, below titles and notes.
const LINES_SEARCHED: u64 = 50;

/// UTF-8's byte-order mark, as a program shows it that took the file for Windows-1252.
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
    pub(in crate::transfer) fn find(text: impl BufRead) -> Result<Self, Stop> {
        for (text, line) in text.lines().zip(1..=LINES_SEARCHED) {
            let text = text?;
            let read = |delimiter| Self::read(&text, line, delimiter);
            if let Some(header) = [b',', b';', b'\t', b'|'].into_iter().find_map(read) {
                return header.checked().map_err(|why| Stop::AtLine(line, why));
            }
        }
        let wanted = "found no header; it is name,value for counters, or name,available for stock";
        Err(Stop::AtLine(1, wanted.into()))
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
            // Somebody's own columns, which happen to be named like an export's.
            for column in [Column::Kind, Column::Held, Column::Details] {
                header.places[column as usize] = None;
            }
        }
        let has_figures = header.has(Column::Value) || header.has(Column::Available);
        (header.has(Column::Name) && has_figures).then_some(header)
    }

    fn checked(self) -> Result<Self, String> {
        let unused =
            |&(at, title): &(usize, &String)| !self.places.contains(&Some(at)) && !title.is_empty();
        let ignored: Vec<_> =
            self.titles.iter().enumerate().filter(unused).map(|(_, title)| title).collect();
        let is_used =
            |title: &&&String| self.places.iter().flatten().any(|&at| self.titles[at] == ***title);
        if let Some(title) = ignored.iter().find(is_used) {
            return Err(format!("there are two columns named {title:?}"));
        }
        if !ignored.is_empty() {
            warn(format_args!("ignoring the columns {ignored:?}"));
        }
        Ok(self)
    }
}
