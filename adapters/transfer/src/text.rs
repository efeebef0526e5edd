//! Files as people save them, in any usual encoding and with any line ends.

use std::{
    io::{self, BufReader, Cursor, Read},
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
/// How much is read at a time, and how much is examined to tell the encoding and the format.
const BLOCK_BYTES: usize = 8 << 10;

/// A stream as UTF-8 with no byte-order mark. It is UTF-16 if its mark says so. This reads no further
/// ahead than it must, and is for the program: it is not public API.
#[doc(hidden)]
pub fn as_utf8<R: Read>(input: R) -> impl Read {
    transcoded(input, None)
}

/// `unmarked` is the encoding of an input that has no byte-order mark. Bytes that are not UTF-8 pass
/// through, so that whoever reads them can say where they are.
fn transcoded<R: Read>(input: R, unmarked: Option<&'static Encoding>) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(unmarked)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input)
}

/// A whole file of up to `max_bytes`, decoded as an import is. It is for the program, and is not
/// public API.
#[doc(hidden)]
pub fn read_text(
    name: &str,
    input: impl Read + Send,
    max_bytes: usize,
    warn: impl FnMut(String),
) -> Result<String, Error> {
    let (mut reader, mut text) = (TextReader::new(name.into(), input)?, String::new());
    if reader.start.contains(&0) {
        return Err(reader.not_text("it is not text"));
    }
    while text.len() <= max_bytes {
        match reader.next_block()?.as_str() {
            "" => {
                reader.warning().into_iter().for_each(warn);
                return Ok(text);
            }
            block => text += block,
        }
    }
    Err(invalid(format!("{name} is longer than the limit of {max_bytes} bytes")))
}

/// Gives UTF-8 without a byte-order mark, with a single line feed after every line.
pub struct TextReader<'a> {
    /// What messages call the input.
    pub name: String,
    /// The first block of the text, without leading white space.
    pub start: Vec<u8>,
    /// The first block of the input, before it is decoded.
    pub raw_start: Vec<u8>,
    input: BufReader<Box<dyn Read + Send + 'a>>,
    line: u64,
    previous_byte: u8,
    has_utf8: bool,
    first_windows_1252_line: Option<u64>,
}

impl<'a> TextReader<'a> {
    pub fn new(name: String, input: impl Read + Send + 'a) -> Result<Self, Error> {
        let (raw, input) = peek(input).map_err(|why| unreadable(&name, why))?;
        let input = transcoded(input, utf16_without_mark(&raw));
        let (start, input) = peek(input).map_err(|why| unreadable(&name, why))?;
        Ok(Self {
            start: start.trim_ascii_start().into(),
            input: BufReader::new(Box::new(input)),
            line: 1,
            previous_byte: b'\n',
            has_utf8: Encoding::for_bom(&raw).is_some(),
            first_windows_1252_line: None,
            raw_start: raw,
            name,
        })
    }

    /// About the text that has been read so far.
    pub fn warning(&self) -> Option<String> {
        let warning = |_| format!("{} is not UTF-8, and is read as Windows-1252", self.name);
        self.first_windows_1252_line.map(warning)
    }

    /// Some whole rows. It is empty at the end.
    pub fn next_block(&mut self) -> Result<String, Error> {
        let (mut block, is_pool) = (String::new(), pool_file::begins(&self.start));
        while block.len() < BLOCK_BYTES
            && let Some(row) = self.next_row(is_pool)?
        {
            block += &self.decode(row)?;
            self.line += u64::from(block.ends_with('\n'));
        }
        Ok(block)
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
