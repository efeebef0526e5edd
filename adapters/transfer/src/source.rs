use std::{
    collections::HashSet,
    fmt::{self, Display},
    fs::File,
    io::{self, Read},
    path::Path,
};

use tallymark::{Entry, Error};
use tallymark_file::IdworkerFolder;
use tallymark_pool::PoolSnapshot;

use crate::{
    TableOptions, TransferError, backup, csv,
    error::invalid,
    json, pool_file,
    spool::{Spool, no_copy},
    text::unreadable,
};

/// What to import: an export, a CSV table, or the folder of an idworker server.
///
/// A file is copied to the temporary folder as it is read, so one `Source` can serve a dry run and
/// then the import. A row may have up to 2 MiB.
pub struct Source<'a> {
    pub(crate) content: Content<'a>,
}

pub(crate) enum Content<'a> {
    Entries(Box<Entries<'a>>),
    Pool(PoolSnapshot),
    /// With the warnings about it.
    Folder(PoolSnapshot, Vec<String>),
}

/// A file of counters, stock, holds and request keys.
pub(crate) struct Entries<'a> {
    spool: Spool<'a>,
    /// `None` for JSON.
    pub header: Option<csv::Header>,
    /// The lines of the rows that [`read`](Self::read) leaves out.
    pub skipped: HashSet<u64>,
}

/// A row of a table that gives no entry.
pub(crate) struct BadRow {
    pub why: String,
    /// Its kind and name, if it has one.
    pub about: Option<(&'static str, String)>,
}

/// Like [`Visit`], but for the bad rows too.
pub(crate) type VisitRow<'a> = &'a mut dyn FnMut(u64, Result<Entry, BadRow>) -> Result<(), Error>;

/// Receives a file's entries, each with its line number.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(u64, Entry) -> Result<(), Error>;

/// Why a format's reader stopped.
pub(crate) enum ReadError {
    AtLine(u64, String),
    NoHeader(u64, String),
    InFile(String),
    Io(io::Error),
    Visitor(Error),
}

impl<'a> Source<'a> {
    /// Opens a file or a folder, and finds out its format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, &TableOptions::default())
    }

    /// Like [`open`](Self::open), for a table whose columns or rows are chosen.
    pub fn open_with(path: impl AsRef<Path>, options: &TableOptions) -> Result<Self, Error> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        if path.is_dir() && options.is_empty() {
            let folder = IdworkerFolder::read(path)?;
            let pool = PoolSnapshot::of_hosts(folder.owners, folder.last_allocated)?;
            return Ok(Self { content: Content::Folder(pool, folder.warnings) });
        }
        let file = File::open(path).map_err(|why| unreadable(&name, why))?;
        Self::from_reader_with(&name, file, options)
    }

    /// Like [`open`](Self::open), for a stream. Messages call it `name`.
    pub fn from_reader(name: &str, input: impl Read + Send + 'a) -> Result<Self, Error> {
        Self::from_reader_with(name, input, &TableOptions::default())
    }

    /// Like [`open_with`](Self::open_with), for a stream.
    pub fn from_reader_with(
        name: &str,
        input: impl Read + Send + 'a,
        options: &TableOptions,
    ) -> Result<Self, Error> {
        let content = Content::detect(Spool::new(name, input)?, options);
        match content.map_err(|error| error.about(name))? {
            Content::Entries(file) if !file.is_export() => Ok(Content::Entries(file)),
            content if options.is_empty() => Ok(content),
            _ => Err(invalid(format!(
                "{name} is an export, whose columns and rows cannot be chosen"
            ))),
        }
        .map(|content| Self { content })
    }

    /// Whether it has worker ids, for [`import_pool`](crate::import_pool). Anything else is for
    /// [`import`](crate::import()).
    pub fn is_pool(&self) -> bool {
        !matches!(self.content, Content::Entries(_))
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("is_pool", &self.is_pool()).finish_non_exhaustive()
    }
}

impl<'a> Content<'a> {
    fn detect(mut spool: Spool<'a>, options: &TableOptions) -> Result<Self, ReadError> {
        let header = match &spool.text.start[..] {
            start if pool_file::begins(start) => {
                return pool_file::read(&mut spool).map(Self::Pool);
            }
            start if backup::begins(start) => {
                return Err(ReadError::InFile(
                    "it is a backup, which `tallymark restore` reads".into(),
                ));
            }
            [b'{', ..] => None,
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
                let why = "it is a JSON array, but an export has one JSON object a line; \
                           `jq -c '.[]'` unwraps it";
                return Err(ReadError::InFile(why.into()));
            }
            _ => Some(csv::Header::find(spool.rewound()?, options)?),
        };
        Ok(Self::Entries(Box::new(Entries { spool, header, skipped: HashSet::new() })))
    }
}

impl Entries<'_> {
    pub fn name(&self) -> String {
        self.spool.text.name.clone()
    }

    pub fn is_export(&self) -> bool {
        self.header.as_ref().is_none_or(csv::Header::is_export)
    }

    /// A bad row is an error, unless it is skipped.
    pub fn read(&mut self, visit: Visit<'_>) -> Result<(), Error> {
        let (name, skipped) = (self.name(), std::mem::take(&mut self.skipped));
        let read = self.read_rows(&mut |line, row| match row {
            _ if skipped.contains(&line) => Ok(()),
            Ok(entry) => visit(line, entry),
            Err(bad) => Err(invalid(at_line(&name, line, bad.why))),
        });
        self.skipped = skipped;
        read
    }

    pub fn read_rows(&mut self, visit: VisitRow<'_>) -> Result<(), Error> {
        let read =
            self.spool.rewound().map_err(ReadError::Io).and_then(|text| match &self.header {
                Some(header) => csv::read(header, text, visit),
                None => json::read(text, &mut |line, entry| visit(line, Ok(entry))),
            });
        read.map_err(|error| error.about(&self.spool.text.name))
    }

    /// About the text that has been read so far.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let columns = self.header.as_ref().and_then(csv::Header::warning);
        columns.into_iter().chain(self.spool.text.warning())
    }
}

impl ReadError {
    pub(crate) fn about(self, name: &str) -> Error {
        match self {
            Self::AtLine(line, why) => invalid(at_line(name, line, why)),
            Self::NoHeader(line, why) => TransferError::NoHeader(at_line(name, line, why)).into(),
            Self::InFile(why) => invalid(format!("{name}: {why}")),
            Self::Io(error) => error.downcast().unwrap_or_else(|why| no_copy(name, why)),
            Self::Visitor(error) => error,
        }
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(crate) fn at_line(name: &str, line: u64, why: impl Display) -> String {
    format!("{name}, line {line}: {why}")
}
