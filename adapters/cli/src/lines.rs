use std::io::{self, BufRead, BufReader};

use crate::failure::Failure;

/// Room for a JSON array of ids, or a row with a long text.
const MAX_LINE_BYTES: usize = 1 << 20;

/// Lines that end in LF, CRLF or CR, read in bounded memory.
pub struct Lines<R> {
    source: BufReader<R>,
    /// The number of the line last returned, counted from 1.
    pub number: u64,
    after_cr: bool,
}

impl<R: io::Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source: BufReader::new(source), number: 0, after_cr: false }
    }

    /// `before_waiting` runs before a read that may block, so that results keep up with input.
    pub fn next(
        &mut self,
        mut before_waiting: impl FnMut() -> Result<(), Failure>,
    ) -> Result<Option<String>, Failure> {
        let mut line = Vec::new();
        self.number += 1;
        while line.len() < MAX_LINE_BYTES {
            if self.source.buffer().is_empty() {
                before_waiting()?;
            }
            let unreadable = |error| Failure::Failed(format!("cannot read the input: {error}"));
            let byte = self.source.fill_buf().map_err(unreadable)?.first().copied();
            self.source.consume(byte.iter().len());
            match (byte, std::mem::replace(&mut self.after_cr, byte == Some(b'\r'))) {
                (Some(b'\n'), true) => {}
                (None, _) if line.is_empty() => return Ok(None),
                (None | Some(b'\n' | b'\r'), _) => {
                    return Ok(Some(String::from_utf8_lossy(&line).into_owned()));
                }
                (Some(byte), _) => line.push(byte),
            }
        }
        Err(Failure::BadInput(format!("line {} is too long; give one id a line", self.number)))
    }
}
