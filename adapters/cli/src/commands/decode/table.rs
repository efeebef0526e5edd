//! A table with ids in one of its columns.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

pub struct Table {
    pub splitter: Splitter,
    column: usize,
    width: usize,
}

pub enum Splitter {
    Delimiter(Box<Reader>),
    Spaces,
}

impl Table {
    /// `wanted` is a column's title or number. Without it, the column is the one titled `id`, or else
    /// the only one that could have ids.
    pub fn new(
        splitter: Splitter,
        titles: Option<Vec<String>>,
        first_row: &[String],
        wanted: Option<&str>,
        is_id: impl Fn(&str) -> bool,
    ) -> Result<Self, String> {
        // Spaces also separate the words of one title.
        let lines_up = |titles: &Vec<_>| match splitter {
            Splitter::Spaces => titles.len() == first_row.len(),
            Splitter::Delimiter(_) => titles.len() > 1 || first_row.len() == 1,
        };
        let titles = titles.filter(lines_up).unwrap_or_default();
        let width = if titles.is_empty() { first_row.len() } else { titles.len() };
        let title = |at: usize| titles.get(at).map_or("", |title| title.trim());
        let which =
            |is_it: &dyn Fn(usize) -> bool| Vec::from_iter((0..width).filter(|&at| is_it(at)));
        let named = wanted.unwrap_or("id").trim().to_lowercase();
        let mut found = which(&|at| title(at).to_lowercase() == named);
        if found.is_empty() {
            found = match wanted {
                Some(_) => which(&|at| named.parse() == Ok(at + 1)),
                None => which(&|at| {
                    is_id_title(title(at)) || first_row.get(at).is_some_and(|it| is_id(it.trim()))
                }),
            };
        }
        let list = |columns: &[usize]| {
            let name = |&at: &usize| match title(at) {
                "" => (at + 1).to_string(),
                title => format!("{title:?}"),
            };
            columns.iter().map(name).collect::<Vec<_>>().join(", ")
        };
        match (&found[..], wanted) {
            (&[column], _) => Ok(Self { splitter, column, width }),
            ([], Some(wanted)) => {
                Err(format!("there is no column {wanted:?}, only {}", list(&which(&|_| true))))
            }
            ([], None) => Err("no column seems to have ids; choose one with --column".into()),
            (several, _) => Err(format!(
                "the columns {} could have the ids; choose one with --column",
                list(several)
            )),
        }
    }

    pub fn id_in(&self, mut cells: Vec<String>) -> Result<String, String> {
        // After a cell with an unquoted delimiter, each cell is in the next one's place.
        let has_shifted = cells.iter().skip(self.width).any(|cell| !cell.trim().is_empty());
        if cells.len() <= self.column || (self.column > 0 && has_shifted) {
            return Err(format!("the row has {} cells, and the table {}", cells.len(), self.width));
        }
        Ok(cells.swap_remove(self.column))
    }
}

impl Splitter {
    pub fn at(delimiter: u8) -> Self {
        Self::Delimiter(Box::new(ReaderBuilder::new().delimiter(delimiter).build()))
    }

    /// For the delimiter that the line has most of outside its quotes, if it has any.
    pub fn find(line: &str) -> Option<Self> {
        let unquoted: String = line.split('"').step_by(2).collect();
        let count = |&delimiter: &u8| unquoted.bytes().filter(|&byte| byte == delimiter).count();
        b",|;\t".iter().copied().max_by_key(count).filter(|it| count(it) > 0).map(Self::at)
    }

    /// `None` while a quote is open.
    pub fn split(&mut self, text: &str) -> Option<Vec<String>> {
        let Self::Delimiter(reader) = self else {
            return Some(text.split_whitespace().map(Into::into).collect());
        };
        // MySQL and Markdown draw a frame round their tables.
        let framed = text.strip_prefix("| ").and_then(|text| text.trim_end().strip_suffix('|'));
        let text = format!("{}\n", framed.unwrap_or(text));
        let (mut bytes, mut ends) = (vec![0; text.len()], vec![0; text.len()]);
        reader.reset();
        let (result, _, _, count) = reader.read_record(text.as_bytes(), &mut bytes, &mut ends);
        let starts = [0].into_iter().chain(ends.iter().copied());
        let cell = |(start, &end)| String::from_utf8_lossy(&bytes[start..end]).into_owned();
        (result == ReadRecordResult::Record).then(|| starts.zip(&ends[..count]).map(cell).collect())
    }
}

/// Such as `ID`, `tweet_id`, `messageId` or `URL`, but not `paid`.
pub fn is_id_title(title: &str) -> bool {
    let is_it = |word: &str| {
        ["id", "ids", "sid", "snowflake", "url", "link"]
            .iter()
            .any(|it| word.eq_ignore_ascii_case(it))
            || word.ends_with("Id")
    };
    title.split(|c: char| !c.is_alphanumeric()).any(is_it)
}
