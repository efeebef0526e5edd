//! A temporary copy of the input, so that every pass reads the same text.
//!
//! The copy grows only as the first pass reads it, so a bad file is refused at its first mistake.

use std::{
    env,
    fs::File,
    io::{self, BufReader, Read, Seek, Write},
};

use tallymark::{Error, ErrorKind};

use crate::text::TextReader;

pub struct Spool<'a> {
    pub text: TextReader<'a>,
    copy: File,
    /// Kept, so that a later pass cannot read on past the bad row.
    error: Option<Error>,
}

impl<'a> Spool<'a> {
    pub fn new(name: &str, input: impl Read + Send + 'a) -> Result<Self, Error> {
        let text = TextReader::new(name.into(), input)?;
        Ok(Self {
            text,
            copy: tempfile::tempfile().map_err(|why| no_copy(name, why))?,
            error: None,
        })
    }

    /// Its errors wrap an [`Error`].
    pub fn rewound(&mut self) -> io::Result<BufReader<&mut Self>> {
        self.copy.rewind()?;
        Ok(BufReader::new(self))
    }

    /// Adds a block to the end of the copy, and leaves the position before it.
    fn extend(&mut self) -> Result<(), Error> {
        let block = self.text.next_block()?;
        let written = self.copy.write_all(block.as_bytes());
        let back = written.and_then(|()| self.copy.seek_relative(-(block.len() as i64)));
        back.map_err(|why| no_copy(&self.text.name, why))
    }
}

impl Read for Spool<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.error.is_none() {
            match self.copy.read(buffer)? {
                0 => self.error = self.extend().err(),
                count => return Ok(count),
            }
        }
        self.error.clone().map_or_else(|| self.copy.read(buffer), |it| Err(io::Error::other(it)))
    }
}

pub fn no_copy(name: &str, why: io::Error) -> Error {
    let folder = env::temp_dir();
    let message = format!(
        "cannot keep a temporary copy of {name} in {}: {why}; set TMPDIR to a writable folder with room",
        folder.display()
    );
    Error::with_source(ErrorKind::Io, message, why)
}
