use std::{
    fmt::Display,
    fs::File,
    io::{self, BufRead, BufReader, Seek},
    path::Path,
};

use tallymark_pool::PoolSnapshot;

use super::{Take, csv, json, pool_file, spool};
use crate::failure::{Failure, warn};

/// A file to import, which can be read any number of times.
pub struct Source {
    name: String,
    file: File,
    /// `None` for JSON.
    header: Option<csv::Header>,
}

/// Why a reader stopped.
pub(super) enum Stop {
    AtLine(u64, String),
    Io(io::Error),
    Taker(Failure),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let (name, copied) = match path.to_str() {
            Some("-") => ("standard input".into(), spool::copy(io::stdin().lock())),
            // Not echoed, as it may have a password.
            Some(url) if url.contains("://") && !path.exists() => {
                return Err(Failure::bad_input(
                    "import reads a file; pipe `tallymark export --store URL` into `import -`",
                ));
            }
            _ => (path.display().to_string(), File::open(path).and_then(spool::copy)),
        };
        let spool = copied.map_err(|error| {
            use io::ErrorKind::{InvalidData, IsADirectory, NotFound};
            let message = format!("cannot read {name}: {error}");
            match error.kind() {
                InvalidData | IsADirectory | NotFound => Failure::BadInput(message),
                _ => Failure::Failed(message),
            }
        })?;
        let mut source = Self { name, file: spool.file, header: None };
        source.header = source.find_header().map_err(|stop| source.failure(stop))?;
        if spool.is_windows_1252 {
            warn(format_args!("{} is not UTF-8, and is read as Windows-1252", source.name));
        }
        Ok(source)
    }

    pub fn read(&self, take: Take<'_>) -> Result<(), Failure> {
        let read = self.rewound().map_err(Stop::Io).and_then(|text| match &self.header {
            Some(header) => csv::read(header, text, take),
            None => json::read(text, take),
        });
        read.map_err(|stop| self.failure(stop))
    }

    /// What it holds, if it is a pool of worker ids.
    pub fn pool(&self) -> Result<Option<PoolSnapshot>, Failure> {
        let read = || {
            let mut text = self.rewound()?;
            let is_pool = self.header.is_none() && pool_file::begins(text.fill_buf()?);
            is_pool.then(|| io::read_to_string(text)).transpose()
        };
        let text = read().map_err(|error| self.failure(Stop::Io(error)))?;
        text.map(|text| pool_file::read(&text).map_err(|why| self.fault(why))).transpose()
    }

    /// The message for something wrong in the file as a whole.
    pub fn fault(&self, why: impl Display) -> Failure {
        Failure::BadInput(format!("{}: {why}", self.name))
    }

    pub fn at_line(&self, line: u64, why: impl Display) -> String {
        format!("{}, line {line}: {why}", self.name)
    }

    fn find_header(&self) -> Result<Option<csv::Header>, Stop> {
        if self.rewound()?.fill_buf()?.trim_ascii_start().starts_with(b"{") {
            return Ok(None);
        }
        csv::Header::find(self.rewound()?).map(Some)
    }

    fn rewound(&self) -> io::Result<BufReader<&File>> {
        (&self.file).rewind()?;
        Ok(BufReader::new(&self.file))
    }

    fn failure(&self, stop: Stop) -> Failure {
        match stop {
            Stop::AtLine(line, why) => Failure::BadInput(self.at_line(line, why)),
            Stop::Io(error) => {
                Failure::Failed(format!("cannot read a copy of {}: {error}", self.name))
            }
            Stop::Taker(failure) => failure,
        }
    }
}
