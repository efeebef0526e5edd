//! A private copy of a text file, so that what was checked is what is imported.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// In UTF-8 without a byte-order mark, with a line feed alone after every line.
pub struct Spool {
    pub file: File,
    pub is_windows_1252: bool,
}

pub fn copy(mut input: impl Read) -> io::Result<Spool> {
    let mut raw = tempfile::tempfile()?;
    io::copy(&mut input, &mut raw)?;
    let encoding = encoding_of(&mut raw)?;
    raw.rewind()?;
    let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).build(raw);
    let (mut file, mut previous) = (BufWriter::new(tempfile::tempfile()?), b'\n');
    for byte in BufReader::new(text).bytes() {
        let byte = byte?;
        match (previous, byte) {
            (_, 0) => return Err(not_text("it is not text; save it as CSV")),
            (b'\r', b'\n') => {}
            (_, b'\r') => file.write_all(b"\n")?,
            _ => file.write_all(&[byte])?,
        }
        previous = byte;
    }
    if !b"\r\n".contains(&previous) {
        file.write_all(b"\n")?;
    }
    Ok(Spool { file: file.into_inner()?, is_windows_1252: encoding == WINDOWS_1252 })
}

fn encoding_of(file: &mut File) -> io::Result<&'static Encoding> {
    file.rewind()?;
    let mut reader = BufReader::new(file);
    let start = reader.fill_buf()?;
    let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
    let nuls = |first| start.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
    match marked {
        Some(encoding) if encoding != UTF_8 => return Ok(encoding),
        None if nuls(1) > start.len() / 8 && nuls(1) > nuls(0) => return Ok(UTF_16LE),
        None if nuls(0) > start.len() / 8 => return Ok(UTF_16BE),
        _ if nuls(0) + nuls(1) > 0 => return Err(not_text("it is not text; save it as CSV")),
        _ => {}
    }
    let (mut first_other, mut has_utf8) = (None, false);
    for (line, number) in reader.split(b'\n').zip(1..) {
        match str::from_utf8(&line?) {
            Ok(text) => has_utf8 |= !text.is_ascii(),
            Err(_) => first_other = first_other.or(Some(number)),
        }
    }
    match first_other {
        None => Ok(UTF_8),
        Some(_) if !has_utf8 && marked.is_none() => Ok(WINDOWS_1252),
        Some(line) => Err(not_text(&format!("line {line} is not UTF-8, though the rest is"))),
    }
}

fn not_text(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
