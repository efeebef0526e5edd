//! A list of ids as people save it: one a line, a column of a table, or JSON. It is streamed.

use std::io::Read;

use tallymark::{Codec, Decoder, TextError};

use super::{
    json_line, quoted,
    table::{Splitter, Table, is_id_title},
};
use crate::{
    failure::{Failure, warn},
    lines::Lines,
};

/// How far down the first id may be, below titles and a header.
const LINES_SEARCHED: u64 = 50;
const MAX_ROW_BYTES: usize = 1 << 20;
const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
/// A date has eight digits.
const ID_DIGITS: usize = 9;

/// Runs before a read that may block.
type BeforeWaiting<'a> = &'a mut dyn FnMut() -> Result<(), Failure>;
/// The number of a row's line, and each of its ids, or why it has none.
type Row = (u64, Vec<Result<Item, String>>);

pub struct Item {
    pub text: String,
    /// The time that `id --json` gave beside it.
    pub time: Option<String>,
}

pub struct List<'a, R> {
    lines: Lines<R>,
    decoder: Decoder,
    column: Option<&'a str>,
    /// The last line above the first id, with its number.
    header: Option<(u64, String)>,
    /// `None` until the first id.
    shape: Option<Shape>,
}

enum Shape {
    OneALine,
    Table(Box<Table>),
}

impl Item {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), time: None }
    }
}

impl<'a, R: Read> List<'a, R> {
    pub fn new(input: R, decoder: Decoder, column: Option<&'a str>) -> Self {
        Self { lines: Lines::new(input), decoder, column, header: None, shape: None }
    }

    pub fn next(&mut self, waiting: BeforeWaiting<'_>) -> Result<Option<Row>, Failure> {
        while let Some(mut line) = self.lines.next(&mut *waiting)? {
            let number = self.lines.number;
            if json_line::opens_an_object(&line) {
                line = indented_json(&mut self.lines, line, waiting)?;
            }
            if line.contains('\0') {
                let why =
                    "it is not UTF-8, or UTF-16 with a byte-order mark; save it as CSV in UTF-8";
                return Err(Failure::BadInput(format!("line {number}: {why}")));
            } else if is_decoration(&line) || self.header.as_ref().is_some_and(|it| it.1 == line) {
                continue;
            } else if !matches!(self.shape, Some(Shape::Table(_)))
                && let Some(items) = json_line::read(&line, self.column)
            {
                self.shape = Some(Shape::OneALine);
                return Ok(Some((number, items)));
            }
            let text = match &mut self.shape {
                Some(Shape::OneALine) => Ok(line),
                Some(Shape::Table(table)) => {
                    let cells = row(&mut self.lines, &mut table.splitter, line, waiting)?;
                    table.id_in(cells)
                }
                None if number <= LINES_SEARCHED && !has_an_id(&line, self.decoder) => {
                    match self.header_above(&line) {
                        Some(header) if Splitter::find(header).is_none() => Ok(line),
                        Some(_) => self.first_id(line, waiting)?,
                        None => {
                            self.header.replace((number, line)).iter().for_each(warn_of_title);
                            continue;
                        }
                    }
                }
                None => self.first_id(line, waiting)?,
            };
            return Ok(Some((number, vec![text.map(|text| Item { text, time: None })])));
        }
        match self.header.take().filter(|(_, it)| self.shape.is_none() && !self.names_ids(it)) {
            Some((number, line)) => {
                self.shape = Some(Shape::OneALine);
                Ok(Some((number, vec![Ok(Item::new(&line))])))
            }
            None => Ok(None),
        }
    }

    /// Whether the line has the title of the column that was asked for, or else one like `id`.
    fn names_ids(&self, line: &str) -> bool {
        let is_it = |title: &str| match self.column {
            Some(wanted) if title.trim_matches([' ', '"']).eq_ignore_ascii_case(wanted.trim()) => {
                true
            }
            _ => is_id_title(title),
        };
        line.split(DELIMITERS).any(is_it)
    }

    /// The header, if a line with no id is a bad row under it, and not a further title.
    fn header_above(&self, line: &str) -> Option<&str> {
        let (_, header) = self.header.as_ref()?;
        let width = |line: &str| line.matches(DELIMITERS).count();
        (self.names_ids(header) && !self.names_ids(line) && width(header) == width(line))
            .then_some(header)
    }

    /// The first row with an id shows what the list looks like.
    fn first_id(
        &mut self,
        line: String,
        waiting: BeforeWaiting<'_>,
    ) -> Result<Result<String, String>, Failure> {
        if self.column.is_none() {
            self.header.iter().filter(|(_, it)| !self.names_ids(it)).for_each(warn_of_title);
        }
        let (number, header) = (self.lines.number, self.header.as_ref().map(|(_, it)| &**it));
        let of_header = header.and_then(Splitter::find);
        let is_whole = self.column.is_none() && of_header.is_none() && is_id(&line, self.decoder);
        let splitter = of_header.or_else(|| Splitter::find(&line));
        let has_words = line.split_whitespace().nth(1).is_some();
        if is_whole || (splitter.is_none() && !has_words && self.column.is_none()) {
            self.shape = Some(Shape::OneALine);
            return Ok(Ok(line));
        }
        let mut splitter = splitter.unwrap_or(match has_words {
            true => Splitter::Spaces,
            false => Splitter::at(b','),
        });
        let titles = header.and_then(|header| splitter.split(header));
        let cells = row(&mut self.lines, &mut splitter, line, waiting)?;
        let is_id = |cell: &str| has_an_id(cell, self.decoder) && cell.len() >= ID_DIGITS;
        let table = Table::new(splitter, titles, &cells, self.column, is_id)
            .map_err(|why| Failure::BadInput(format!("line {number}: {why}")))?;
        let text = table.id_in(cells);
        self.shape = Some(Shape::Table(Box::new(table)));
        Ok(text)
    }
}

/// The cells of a row, which goes on past its first line while a quote is open.
fn row(
    lines: &mut Lines<impl Read>,
    splitter: &mut Splitter,
    mut text: String,
    waiting: BeforeWaiting<'_>,
) -> Result<Vec<String>, Failure> {
    let (number, mut cells) = (lines.number, splitter.split(&text));
    loop {
        if let Some(cells) = cells {
            return Ok(cells);
        }
        let more = lines.next(&mut *waiting)?.filter(|_| text.len() < MAX_ROW_BYTES);
        let more =
            more.ok_or_else(|| Failure::BadInput(format!("line {number}: a quote is not closed")))?;
        text.extend(["\n", &more]);
        cells = more.contains('"').then(|| splitter.split(&text)).flatten();
    }
}

/// An indented object ends on the first line that closes something and is no deeper than its `start`.
fn indented_json(
    lines: &mut Lines<impl Read>,
    start: String,
    waiting: BeforeWaiting<'_>,
) -> Result<String, Failure> {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let (number, mut text) = (lines.number, start.clone());
    while let Some(line) = lines.next(&mut *waiting)? {
        text += &line;
        if line.trim_start().starts_with('}') && depth(&line) <= depth(&start) {
            break;
        } else if text.len() > MAX_ROW_BYTES {
            let why = "the JSON object is too long; give one value a line, as `jq -c` writes";
            return Err(Failure::BadInput(format!("line {number}: {why}")));
        }
    }
    Ok(text)
}

/// A blank row, a bracket of a JSON array, or a rule or the count of a database's client.
fn is_decoration(line: &str) -> bool {
    let count = line.trim().strip_prefix('(').and_then(|rest| rest.split_once(" row"));
    Codec::unwrapped(line) == Err(TextError::Empty)
        || line.chars().all(|c| c.is_whitespace() || "-+|=:,;\"[]".contains(c))
        || count.is_some_and(|(count, rest)| count.parse::<u64>().is_ok() && rest.len() <= 2)
}

/// Also true for one that has been rounded. A title of 13 letters is base32, but has no digit.
fn is_id(text: &str, decoder: Decoder) -> bool {
    let is_rounded = Codec::unwrapped(text) == Err(TextError::Rounded);
    let is_word = text.trim().trim_matches('"').chars().all(char::is_alphabetic);
    is_rounded || (!is_word && decoder.decode(text).is_ok())
}

/// Whether a text is meant to be an id or a row with one, even if it cannot be decoded.
fn has_an_id(text: &str, decoder: Decoder) -> bool {
    let is_one = |word: &str| {
        word.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= ID_DIGITS)
            || word.contains("://")
            || (word.len() >= ID_DIGITS && is_id(word, decoder))
    };
    is_id(text, decoder) || text.split([',', ';', '\t', '|', ' ']).any(is_one)
}

fn warn_of_title((number, line): &(u64, String)) {
    if !line.starts_with("sep=") {
        warn(format_args!("line {number}: {} is taken for a title", quoted(line)));
    }
}
