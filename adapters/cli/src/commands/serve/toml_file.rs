//! Reads TOML so that each error names its line. None repeats a key or a value of the file, since a
//! secret may have been pasted anywhere.

use std::{
    collections::BTreeMap,
    fmt::Display,
    fs::File,
    path::{Path, PathBuf},
};

use tallymark_transfer::read_text;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::failure::Failure;

const MAX_BYTES: usize = 1 << 20;
/// A shorter value is no secret, and may be part of an error's own words.
const SHORTEST_HIDDEN: usize = 8;

pub struct TomlFile {
    pub path: PathBuf,
    pub text: String,
    /// Reads a file that this one names, as [`read_file`] does.
    pub read_named: fn(&Path, &str) -> Result<String, String>,
}

/// It remembers which keys were asked for, and [`finish`](Self::finish) refuses any other.
pub struct Table<'a> {
    file: &'a TomlFile,
    entries: DeTable<'a>,
    known: Vec<&'static str>,
}

#[derive(Clone)]
pub struct Value<'a> {
    file: &'a TomlFile,
    key: &'static str,
    value: Spanned<DeValue<'a>>,
}

/// A file as any editor saved it. Errors call it `name`.
pub fn read_file(path: &Path, name: &str) -> Result<String, String> {
    let file = File::open(path).map_err(|why| format!("cannot read {name}: {why}"))?;
    read_text(name, file, MAX_BYTES, drop).map_err(|why| why.to_string())
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let text = read_file(path, &path.display().to_string()).map_err(Failure::BadInput)?;
        Ok(Self { path: path.into(), text, read_named: read_file })
    }

    pub fn root(&self) -> Result<Table<'_>, Failure> {
        // As a failed copy leaves it. On loopback, a server with no tokens lets anyone do anything.
        if self.text.trim().is_empty() {
            return Err(self.error(0, "the file is empty"));
        }
        let entries = DeTable::parse(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            self.error(offset, format!("{}{}", error.message(), self.hint(offset)))
        })?;
        Ok(Table { file: self, entries: entries.into_inner(), known: Vec::new() })
    }

    /// Text from a web page or a word processor has characters that only look like TOML's.
    fn hint(&self, offset: usize) -> &'static str {
        let line = self.text.lines().nth(self.line(offset) - 1).unwrap_or("");
        if line.contains(['“', '”', '„', '‘', '’']) {
            "; the line has curly quotes, so type straight ones"
        } else if line.contains(|it: char| it.is_whitespace() && !it.is_ascii()) {
            "; the line has a no-break or other special space, so type a plain one"
        } else {
            ""
        }
    }

    fn line(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    fn place(&self, offset: usize) -> String {
        format!("{}, line {}", self.path.display(), self.line(offset))
    }

    fn error(&self, offset: usize, why: impl Display) -> Failure {
        Failure::BadInput(format!("{}: {why}", self.place(offset)))
    }
}

impl<'a> Table<'a> {
    /// A key may have hyphens for underscores, as its flag has.
    pub fn take(&mut self, key: &'static str) -> Option<Value<'a>> {
        self.known.push(key);
        let value =
            self.entries.remove(key).or_else(|| self.entries.remove(&*key.replace('_', "-")));
        value.map(|value| Value { file: self.file, key, value })
    }

    pub fn parse<T, E: Display>(
        &mut self,
        key: &'static str,
        parser: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Failure> {
        self.take(key).map(|value| value.parse(parser)).transpose()
    }

    /// The items of a list, or a single value as one.
    pub fn list(&mut self, key: &'static str) -> Vec<Value<'a>> {
        self.take(key).map_or_else(Vec::new, |value| value.items())
    }

    /// Where the file has any of `keys`, such as `c.toml, line 2 (lanes), line 5 (layout)`.
    pub fn places(&self, keys: &[&str]) -> Option<String> {
        let given = self.entries.keys().map(|it| (it.span().start, it.get_ref().replace('-', "_")));
        let given: BTreeMap<_, _> = given.filter(|(_, key)| keys.contains(&&**key)).collect();
        let lines = given.iter().map(|(&at, key)| format!(", line {} ({key})", self.file.line(at)));
        let lines: String = lines.collect();
        (!lines.is_empty()).then(|| format!("{}{lines}", self.file.path.display()))
    }

    /// For a table whose keys the user chooses. They come in the file's order, and errors call each `what`.
    pub fn entries(self, what: &'static str) -> Vec<(String, Value<'a>)> {
        let mut entries = Vec::from_iter(self.entries);
        entries.sort_by_key(|(key, _)| key.span().start);
        let entry = |(name, value): (Spanned<toml::de::DeString<'a>>, Spanned<DeValue<'a>>)| {
            let value = Spanned::new(name.span(), value.into_inner());
            (name.into_inner().into(), Value { file: self.file, key: what, value })
        };
        entries.into_iter().map(entry).collect()
    }

    pub fn finish(self) -> Result<(), Failure> {
        match self.entries.keys().map(|key| key.span().start).min() {
            Some(offset) => Err(self.file.error(
                offset,
                format!(
                    "this key is unknown here, or given twice; expected {}",
                    self.known.join(", ")
                ),
            )),
            None => Ok(()),
        }
    }
}

impl<'a> Value<'a> {
    pub fn place(&self) -> String {
        self.file.place(self.value.span().start)
    }

    pub fn error(&self, why: impl Display) -> Failure {
        self.file.error(self.value.span().start, format!("{}: {why}", self.key))
    }

    /// A number or a boolean goes to `parser` as text, so that one parser serves a flag and its key.
    pub fn parse<T, E: Display>(
        &self,
        parser: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, Failure> {
        let text = match self.value.get_ref() {
            DeValue::String(text) => text,
            DeValue::Integer(number) if number.radix() == 10 => number.as_str(),
            DeValue::Boolean(true) => "true",
            DeValue::Boolean(false) => "false",
            _ => return Err(self.error("expected one value, as text in quotes or a whole number")),
        };
        parser(text).map_err(|why| match text.trim() {
            text if text.len() < SHORTEST_HIDDEN => self.error(why),
            text => self.error(why.to_string().replace(text, "...")),
        })
    }

    pub fn items(&self) -> Vec<Self> {
        match self.value.get_ref() {
            DeValue::Array(items) => {
                items.iter().map(|item| Self { value: item.clone(), ..*self }).collect()
            }
            _ => vec![self.clone()],
        }
    }

    pub fn table(&self) -> Result<Table<'a>, Failure> {
        let entries = self.value.get_ref().as_table().cloned();
        let entries = entries
            .ok_or_else(|| self.error("expected a table, such as [tokens.shop] or [metrics]"))?;
        Ok(Table { file: self.file, entries, known: Vec::new() })
    }

    /// The text of the file that it names. A relative path begins at this file's folder.
    pub fn file_text(&self) -> Result<String, Failure> {
        let folder = self.file.path.parent().unwrap_or(Path::new(""));
        self.parse(|path| (self.file.read_named)(&folder.join(path), "the file"))
    }
}
