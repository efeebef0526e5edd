//! A temporary copy of the input, so that every pass reads the same text.
//!
//! The copy grows only as the first pass reads it, so a bad file is refused at its first mistake.

use std::{
    env,
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek, Write},
    mem,
};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tallymark::{Error, ErrorKind};

use crate::{error::invalid, pool_file};

/// The longest row of any export is under 1.3 MB: in CSV, a hold of 1,000 items whose names are
/// 200 semicolons each.
pub const MAX_ROW_BYTES: usize = 2 << 20;
pub const ROW_TOO_LONG: &str = "the row is longer than the limit of 2 MiB";
/// How much is copied at a time, and how much is examined to tell the encoding and the format.
const BLOCK_BYTES: usize = 8 << 10;

/// Reads as UTF-8 without a byte-order mark, with a single line feed after every line.
pub struct Spool<'a> {
    /// What messages call the input.
    pub name: String,
    /// The first block of the text, without leading white space.
    pub start: Vec<u8>,
    /// The first block of the input, before it is decoded.
    pub raw_start: Vec<u8>,
    input: BufReader<Box<dyn Read + Send + 'a>>,
    copy: File,
    /// Kept, so that a later pass cannot read on past the bad row.
    error: Option<Error>,
    line: u64,
    previous_byte: u8,
    has_utf8: bool,
    first_windows_1252_line: Option<u64>,
}

impl<'a> Spool<'a> {
    pub fn new(name: String, input: impl Read + Send + 'a) -> Result<Self, Error> {
        let (raw, input) = peek(input).map_err(|why| unreadable(&name, why))?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(utf16_without_mark(&raw)).utf8_passthru(true).strip_bom(true);
        let (start, input) = peek(decoder.build(input)).map_err(|why| unreadable(&name, why))?;
        Ok(Self {
            start: start.trim_ascii_start().into(),
            input: BufReader::new(Box::new(input)),
            copy: tempfile::tempfile().map_err(|why| no_copy(&name, why))?,
            error: None,
            line: 1,
            previous_byte: b'\n',
            has_utf8: Encoding::for_bom(&raw).is_some(),
            first_windows_1252_line: None,
            raw_start: raw,
            name,
        })
    }

    /// Its errors wrap an [`Error`].
    pub fn rewound(&mut self) -> io::Result<BufReader<&mut Self>> {
        self.copy.rewind()?;
        Ok(BufReader::new(self))
    }

    pub fn is_windows_1252(&self) -> bool {
        self.first_windows_1252_line.is_some()
    }

    /// Adds a block to the end of the copy, and leaves the position before it.
    fn extend(&mut self) -> Result<(), Error> {
        let (mut block, is_pool) = (String::new(), pool_file::begins(&self.start));
        while block.len() < BLOCK_BYTES
            && let Some(row) = self.next_row(is_pool)?
        {
            block += &self.decode(row)?;
            self.line += u64::from(block.ends_with('\n'));
        }
        let written = self.copy.write_all(block.as_bytes());
        let back = written.and_then(|()| self.copy.seek_relative(-(block.len() as i64)));
        back.map_err(|why| no_copy(&self.name, why))
    }

    /// A pool's export is one line of any length, so there each JSON object counts as a row.
    fn next_row(&mut self, is_pool: bool) -> Result<Option<Vec<u8>>, Error> {
        let mut row = Vec::new();
        for byte in self.input.by_ref().bytes() {
            let byte = byte.map_err(|why| unreadable(&self.name, why))?;
            match (mem::replace(&mut self.previous_byte, byte), byte) {
                (_, 0) if self.start.starts_with(b"{") => {
                    return Err(self.not_text(&format!("line {} is damaged", self.line)));
                }
                (_, 0) => return Err(self.not_text("it is not text; save it as CSV")),
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => return Ok(Some([&row[..], b"\n"].concat())),
                (_, b'}') if is_pool => return Ok(Some([&row[..], b"}"].concat())),
                _ if row.len() == MAX_ROW_BYTES => {
                    return Err(invalid(format!(
                        "{}, line {}: {ROW_TOO_LONG}",
                        self.name, self.line
                    )));
                }
                _ => row.push(byte),
            }
        }
        Ok((!row.is_empty()).then(|| [&row[..], b"\n"].concat()))
    }

    fn decode(&mut self, row: Vec<u8>) -> Result<String, Error> {
        let text = String::from_utf8(row);
        match &text {
            Ok(text) => self.has_utf8 |= !text.is_ascii(),
            Err(_) => _ = self.first_windows_1252_line.get_or_insert(self.line),
        }
        if let Some(line) = self.first_windows_1252_line.filter(|_| self.has_utf8) {
            return Err(self.not_text(&format!("line {line} is not UTF-8, though the rest is")));
        }
        Ok(text
            .unwrap_or_else(|it| WINDOWS_1252.decode_without_bom_handling(it.as_bytes()).0.into()))
    }

    fn not_text(&self, why: &str) -> Error {
        invalid(format!("cannot read {}: {why}", self.name))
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

/// The first block of the input, and a reader that still begins with that block.
fn peek<R: Read + Send>(mut input: R) -> io::Result<(Vec<u8>, impl Read + Send)> {
    let mut start = Vec::new();
    input.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut start)?;
    // A terminal would wait for a second end of input.
    let rest = input.take(if start.len() < BLOCK_BYTES { 0 } else { u64::MAX });
    Ok((start.clone(), Cursor::new(start).chain(rest)))
}

fn utf16_without_mark(start: &[u8]) -> Option<&'static Encoding> {
    let nuls = |first| start.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
    match Encoding::for_bom(start) {
        None if nuls(1) > start.len() / 8 && nuls(1) > nuls(0) => Some(UTF_16LE),
        None if nuls(0) > start.len() / 8 => Some(UTF_16BE),
        _ => None,
    }
}

pub fn unreadable(name: &str, why: io::Error) -> Error {
    let is_missing = why.kind() == io::ErrorKind::NotFound;
    let kind = if is_missing { ErrorKind::InvalidInput } else { ErrorKind::Io };
    Error::with_source(kind, format!("cannot read {name}: {why}"), why)
}

pub fn no_copy(name: &str, why: io::Error) -> Error {
    let folder = env::temp_dir();
    let message = format!(
        "cannot keep a temporary copy of {name} in {}: {why}; set TMPDIR to a writable folder with room",
        folder.display()
    );
    Error::with_source(ErrorKind::Io, message, why)
}
