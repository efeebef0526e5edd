use std::io::BufRead;

use csv::{ReaderBuilder, StringRecord};

use super::{COLUMNS, Column, TableOptions};
use crate::source::ReadError;

/// How far down a header may be, below titles and notes.
const LINES_SEARCHED: u64 = 50;

/// UTF-8's byte-order mark, as it looks when it is misread as Windows-1252.
const MISREAD_MARK: &str = "ï»¿";

/// Words in the titles of shops' exports. Those columns are only suggested, as a shop may have several
/// figures for one article, and only its owner knows which are for sale.
const SHOPS_NAMES: [&str; 2] = ["sku", "reference"];
const SHOPS_UNITS: [&str; 5] = ["stock", "available", "hand", "qty", "quantity"];
/// Words that mark a setting or a flag, as in `Low stock amount` and `is_in_stock`.
const SHOPS_SETTINGS: [&str; 13] = [
    "alert",
    "low",
    "min",
    "minimal",
    "max",
    "in",
    "is",
    "of",
    "new",
    "config",
    "manage",
    "notify",
    "increments",
];
const MAX_LISTED: usize = 12;

/// The row that names the columns.
pub struct Header {
    pub(super) line: u64,
    pub(super) delimiter: u8,
    /// In lower case.
    pub(super) titles: Vec<String>,
    /// Whether the file was once opened in the wrong encoding, and saved so.
    pub(super) was_misread: bool,
    /// Whether the user chose the column of names, as for another program's export.
    pub(super) is_foreign: bool,
    /// A row is read only if it has these texts in these places.
    pub(super) conditions: Vec<(usize, String)>,
    places: [Option<usize>; COLUMNS.len()],
    has_chosen_figures: bool,
}

impl Header {
    pub fn find(text: impl BufRead, options: &TableOptions) -> Result<Self, ReadError> {
        let mut widest = (1, StringRecord::new());
        for (text, line) in text.lines().zip(1..=LINES_SEARCHED) {
            let text = text?;
            let (was_misread, text) = (text.contains(MISREAD_MARK), text.replace(MISREAD_MARK, ""));
            for delimiter in [b',', b';', b'\t', b'|'] {
                let mut rows = Self::reader(delimiter).from_reader(text.as_bytes()).into_records();
                let Some(Ok(row)) = rows.next() else { continue };
                if let Some(header) = Self::read(&row, line, delimiter, options) {
                    let header = Self { was_misread, ..header };
                    return header.checked().map_err(|why| ReadError::AtLine(line, why));
                } else if filled(&row).count() > filled(&widest.1).count() {
                    widest = (line, row);
                }
            }
        }
        Err(ReadError::NoHeader(widest.0, not_found(&widest.1, options)))
    }

    pub fn is_export(&self) -> bool {
        self.has(Column::Format)
    }

    pub fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    pub fn has_counters(&self) -> bool {
        self.has(Column::Value)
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

    fn read(row: &StringRecord, line: u64, delimiter: u8, options: &TableOptions) -> Option<Self> {
        let titles: Vec<_> = row.iter().map(title).collect();
        let place = |wanted: &str| titles.iter().position(|it| *it == title(wanted));
        let mut places = COLUMNS.map(place);
        if places[Column::Format as usize].is_none() {
            // Outside an export, columns with these names are the user's own.
            for column in [Column::Kind, Column::Held, Column::Details] {
                places[column as usize] = None;
            }
        }
        let has_chosen_figures = options.chooses_figures();
        for column in Column::FIGURES.into_iter().filter(|_| has_chosen_figures) {
            places[column as usize] = None;
        }
        for (column, wanted) in &options.columns {
            places[*column as usize] = Some(place(wanted)?);
        }
        let conditions =
            options.conditions.iter().map(|(it, text)| Some((place(it)?, text.clone())));
        let header = Self {
            line,
            delimiter,
            was_misread: false,
            is_foreign: options.title_of(Column::Name).is_some(),
            conditions: conditions.collect::<Option<_>>()?,
            places,
            has_chosen_figures,
            titles,
        };
        let has_figures = header.has(Column::Value) || header.has(Column::Available);
        (header.has(Column::Name) && has_figures).then_some(header)
    }

    fn checked(self) -> Result<Self, String> {
        let places = || self.places.iter().flatten();
        if let Some(&at) = places().find(|&at| places().filter(|&other| other == at).count() > 1) {
            return Err(format!("the column {:?} was chosen twice", self.titles[at]));
        }
        let repeated = self
            .ignored()
            .find(|&title| self.places.iter().flatten().any(|&at| self.titles[at] == *title));
        repeated.map(|title| format!("there are two columns named {title:?}")).map_or(Ok(self), Err)
    }

    pub fn warning(&self) -> Option<String> {
        let ignored: Vec<_> = self.ignored().collect();
        (!ignored.is_empty() && !self.has_chosen_figures)
            .then(|| format!("ignoring the columns {ignored:?}"))
    }

    fn ignored(&self) -> impl Iterator<Item = &String> {
        let titles = self.titles.iter().enumerate().filter(|(_, title)| !title.is_empty());
        titles.filter(|&(at, _)| !self.places.contains(&Some(at))).map(|(_, title)| title)
    }
}

/// A cell as it is compared with other titles.
pub(super) fn title(cell: &str) -> String {
    cell.trim().trim_matches('"').to_lowercase().replace([' ', '-'], "_")
}

fn filled(row: &StringRecord) -> impl Iterator<Item = &str> {
    row.iter().map(str::trim).filter(|cell| !cell.is_empty())
}

/// `widest` is the row that is most likely the header.
fn not_found(widest: &StringRecord, options: &TableOptions) -> String {
    if widest.as_slice().starts_with("{\"") {
        return "this is JSON, but the file does not begin with it; remove what is above".into();
    }
    let has = |cell: &str, words: &[&str]| {
        title(cell).split(|c: char| !c.is_alphanumeric()).any(|word| words.contains(&word))
    };
    let like = |words: &[&str]| {
        let is_like = |cell: &&str| has(cell, words) && !has(cell, &SHOPS_SETTINGS);
        Vec::from_iter(filled(widest).filter(is_like).take(MAX_LISTED))
    };
    let missing = options.titles().find(|it| !filled(widest).any(|cell| title(cell) == title(it)));
    let mut why = match missing {
        Some(missing) => format!("found no header with a column {missing:?}"),
        None => {
            "found no header; expected name,value for counters, or name,available for stock".into()
        }
    };
    match (like(&SHOPS_NAMES), like(&SHOPS_UNITS)) {
        (names, units) if !names.is_empty() && !units.is_empty() => {
            why += &format!("; the names may be in {names:?}, and the units in {units:?}")
        }
        _ if filled(widest).count() > 1 => {
            let first = Vec::from_iter(filled(widest).take(MAX_LISTED));
            why += &format!("; this line begins with {first:?}")
        }
        _ => {}
    }
    why
}
