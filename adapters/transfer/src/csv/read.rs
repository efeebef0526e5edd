use std::io::{self, BufRead, Read};

use csv::{ByteRecord, StringRecord};
use tallymark::Entry;

use super::{COLUMNS, Column, Header, escape, header::title, number};
use crate::{
    NEWEST_VERSION, check_version,
    entry::kind,
    json,
    source::{BadRow, ReadError, VisitRow},
    text::{MAX_ROW_BYTES, ROW_TOO_LONG},
};

pub fn read(header: &Header, mut text: impl BufRead, visit: VisitRow<'_>) -> Result<(), ReadError> {
    for _ in 0..header.line {
        text.skip_until(b'\n')?;
    }
    let text = RowLimit { text, row_bytes: 0, has_ended: false };
    let (mut reader, mut row) =
        (Header::reader(header.delimiter).from_reader(text), ByteRecord::new());
    loop {
        let has_row =
            reader.read_byte_record(&mut row).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => ReadError::Io(error),
                other => ReadError::InFile(format!("{other:?}")),
            })?;
        let RowLimit { row_bytes, has_ended, .. } = *reader.get_ref();
        // Counted back from the row's end, as its own position is that of any blank lines before it.
        let line_feeds = row.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let line = header.line + reader.position().line() - line_feeds - u64::from(!has_ended);
        if has_ended && row_bytes > MAX_ROW_BYTES {
            return Err(ReadError::AtLine(line, format!("{ROW_TOO_LONG}; is a quote not closed?")));
        } else if !has_row {
            return Ok(());
        }
        reader.get_mut().row_bytes = 0;
        let cells = StringRecord::from_byte_record_lossy(row);
        let this = Row { header, cells: &cells };
        // No later row can be trusted after this.
        if this.takes_in_rows() {
            let why = "a quote is not closed on this line, and takes in the rows below";
            return Err(ReadError::AtLine(line, why.into()));
        } else if this.is_wanted() {
            let entry = this.entry().map_err(|why| BadRow { why, about: this.about() });
            visit(line, entry).map_err(ReadError::Visitor)?;
        }
        row = cells.into_byte_record();
    }
}

/// Ends the text early when a quote makes one row of too many lines.
struct RowLimit<R> {
    text: R,
    row_bytes: usize,
    has_ended: bool,
}

impl<R: Read> Read for RowLimit<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = if self.row_bytes > MAX_ROW_BYTES { 0 } else { self.text.read(buffer)? };
        (self.row_bytes, self.has_ended) = (self.row_bytes + count, count == 0);
        Ok(count)
    }
}

struct Row<'a> {
    header: &'a Header,
    cells: &'a StringRecord,
}

impl Row<'_> {
    fn is_wanted(&self) -> bool {
        let Header { titles, conditions, is_foreign, .. } = self.header;
        let first = self.cells.get(0).map(title);
        let repeats_header = first.as_ref() == titles.first()
            && self.cells.iter().map(title).eq(titles.iter().cloned());
        // Shopify gives each further picture of a product a row of its own.
        let is_about_nothing = *is_foreign
            && [Column::Name].into_iter().chain(Column::FIGURES).all(|it| self.text(it).is_empty());
        let has = |(at, text): &(usize, String)| {
            self.cells.get(*at).unwrap_or("").trim().to_lowercase() == *text
        };
        // A row that has shifted is reported, as its cell for a condition is not known.
        let is_chosen = conditions.iter().all(has) || self.cell_beyond_the_last().is_some();
        !self.cells.as_slice().trim().is_empty()
            && !repeats_header
            && !is_about_nothing
            && is_chosen
    }

    /// The kind and the name of a row that may be bad.
    fn about(&self) -> Option<(&'static str, String)> {
        let is_counter =
            !self.header.has(Column::Available) || !self.text(Column::Value).is_empty();
        let name = self.name().ok().filter(|name| !name.is_empty())?;
        Some((if is_counter { "counter" } else { "stock" }, name))
    }

    fn width(&self) -> usize {
        let titles = &self.header.titles;
        titles.iter().rposition(|title| !title.is_empty()).map_or(0, |last| last + 1)
    }

    fn cell_beyond_the_last(&self) -> Option<&str> {
        self.cells.iter().skip(self.width()).find(|cell| !cell.trim().is_empty())
    }

    /// Tells a stray quote from a product's description, which also has several lines and commas.
    fn takes_in_rows(&self) -> bool {
        let (delimiter, width) = (char::from(self.header.delimiter), self.header.titles.len());
        let figures = || Column::FIGURES.into_iter().filter_map(|it| self.header.place(it));
        let is_a_row = |line: &str| {
            let is_number = |cell: &str| number::whole(cell.trim()).is_ok();
            figures().any(|at| line.split(delimiter).nth(at).is_some_and(is_number))
                && line.split(delimiter).count() == width
        };
        let count = |line: Option<&str>| line.unwrap_or("").matches(delimiter).count();
        self.cells.iter().enumerate().any(|(at, cell)| {
            // The end of one row and the start of another add up to a row of the right width.
            let joins_two =
                || at + count(cell.lines().next()) + 1 == width && count(cell.lines().last()) == at;
            let is_read =
                self.header.place(Column::Name) == Some(at) || figures().any(|it| it == at);
            cell.lines().skip(1).any(|line| line.contains(delimiter))
                && (is_read
                    || self.cells.len() != width
                    || joins_two()
                    || cell.lines().skip(1).any(is_a_row))
        })
    }

    fn entry(&self) -> Result<Entry, String> {
        self.check_cells()?;
        let name = self.name()?;
        if self.header.was_misread && !self.cells.as_slice().is_ascii() {
            return Err(format!(
                "{name:?} is garbled, as the file was opened in another encoding than UTF-8"
            ));
        }
        let filled = [Column::Value, Column::Available].map(|column| !self.text(column).is_empty());
        let entry = match filled {
            [true, true] => {
                return Err(
                    "fill in `value` for a counter or `available` for a stock, but not both".into(),
                );
            }
            [true, false]
                if [Column::Reserved, Column::Completed]
                    .iter()
                    .any(|&column| !self.text(column).is_empty()) =>
            {
                return Err(
                    "a counter has nothing reserved or completed; a stock's column is `available`"
                        .into(),
                );
            }
            [true, false] => Entry::Counter { name, value: self.number(Column::Value)? },
            [false, true] => {
                let columns =
                    [Column::Available, Column::Reserved, Column::Completed, Column::Held];
                let [available, reserved, completed, held] =
                    columns.map(|column| self.units(column));
                Entry::Stock {
                    name,
                    stock: json::stock([available?, reserved?, completed?, held?])?,
                }
            }
            _ if self.text(Column::Details).is_empty() => {
                return Err(format!("{name:?} has no number; write 0 if that is meant"));
            }
            _ => match json::read_one(self.text(Column::Details))? {
                entry if entry.name() == name => entry,
                entry => return Err(format!("{name:?} has the details of {:?}", entry.name())),
            },
        };
        match self.text(Column::Kind) {
            said if said.is_empty() || said.eq_ignore_ascii_case(kind(&entry)) => Ok(entry),
            said => Err(format!(
                "the kind is {said:?}, but the row is filled in like a {}",
                kind(&entry)
            )),
        }
    }

    fn check_cells(&self) -> Result<(), String> {
        let width = self.width();
        if let Some(extra) = self.cell_beyond_the_last() {
            return Err(format!(
                "{extra:?} is beyond the last column; write numbers without separators, and quote a name that has one"
            ));
        }
        if let Some(number) = self.number_split_at_its_comma(width) {
            return Err(format!(
                "{number:?} is ambiguous, as it may be one number; write no separators, and every column"
            ));
        }
        let is_exported = !self.text(Column::Format).is_empty();
        if is_exported {
            check_version(self.units(Column::Format)?, NEWEST_VERSION)
        } else if self.header.has(Column::Format) && self.cells.len() < width {
            Err("the row is cut off".into())
        } else {
            Ok(())
        }
    }

    /// Unquoted, `2,500` fills two cells. The signs are a short row, or a cell that begins with 0.
    fn number_split_at_its_comma(&self, width: usize) -> Option<String> {
        let digits = |cell: &str| {
            if cell.bytes().all(|byte| byte.is_ascii_digit()) { cell.len() } else { 0 }
        };
        let mut places = Column::FIGURES.into_iter().filter_map(|column| self.header.place(column));
        places.find_map(|at| {
            let (first, second) = (self.cells.get(at)?, self.cells.get(at + 1)?);
            let could_be = (1..=3).contains(&digits(first.trim().trim_start_matches('-')))
                && digits(second) == 3;
            let is_odd = self.cells.len() < width || second.starts_with('0');
            (self.header.delimiter == b',' && could_be && is_odd)
                .then(|| format!("{first},{second}"))
        })
    }

    fn name(&self) -> Result<String, String> {
        let cell = self.header.cell(self.cells, Column::Name).trim_start_matches('\u{FEFF}');
        // After a space, the reader takes quotes for text.
        let quoted = cell
            .strip_prefix(' ')
            .and_then(|rest| rest.trim().strip_prefix('"')?.strip_suffix('"'));
        let cell = quoted.unwrap_or(cell).trim_start();
        if self.header.has(Column::Format) && cell.starts_with('\'') {
            return Ok(escape::unescape(cell));
        }
        // Shopify guards a number, and WooCommerce a formula's sign, with an apostrophe.
        let is_guarded = |rest: &&str| {
            self.header.is_foreign
                && rest.starts_with(|c: char| c.is_ascii_digit() || "=+-@".contains(c))
        };
        match cell.strip_prefix('\'').filter(is_guarded).unwrap_or(cell).trim() {
            name if name.contains('\u{FFFD}') => {
                Err(format!("{name:?} has lost a character; save the file as UTF-8"))
            }
            name if name.contains("E+") && number::is_scientific(name) => Err(format!(
                "the name {name:?} was rounded by a spreadsheet; format its column as text, and enter it again"
            )),
            name => Ok(escape::text_formula(name).unwrap_or(name).to_owned()),
        }
    }

    fn text(&self, column: Column) -> &str {
        self.header.cell(self.cells, column).trim()
    }

    fn number(&self, column: Column) -> Result<i64, String> {
        let text = self.text(column);
        number::whole(text).map_err(|why| format!("{} {text:?} {why}", COLUMNS[column as usize]))
    }

    fn units(&self, column: Column) -> Result<u64, String> {
        let units = if self.text(column).is_empty() { 0 } else { self.number(column)? };
        units.try_into().map_err(|_| {
            format!("{} cannot be {units}; write 0 if there are none", COLUMNS[column as usize])
        })
    }
}
