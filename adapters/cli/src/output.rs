use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
    ops::{ControlFlow, Range},
};

use serde::Serialize;
use tallymark_std::{backend::continue_if, write_decimal_run};

use crate::failure::Failure;

/// Half of what a pipe holds on Linux, so that the reader can work while the next chunk is made.
const FLUSH_AT: usize = 32 * 1024;
const NUMBERS_PER_CHUNK: u64 = 512;

/// Standard output: one result a line, plain or as JSON.
#[derive(Debug)]
pub struct Output {
    buffer: Vec<u8>,
    json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { buffer: Vec::new(), json }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// A result, in whichever of its two forms was asked for.
    pub fn result<J: Serialize>(
        &mut self,
        plain: impl Display,
        json: impl FnOnce() -> J,
    ) -> Result<(), Failure> {
        let _infallible = if self.json {
            serde_json::to_writer(&mut self.buffer, &json()).map_err(io::Error::from)
        } else {
            write!(self.buffer, "{plain}")
        };
        self.raw(b"\n")
    }

    /// A result that is printed only as JSON.
    pub fn json_only<J: Serialize>(&mut self, json: impl FnOnce() -> J) -> Result<(), Failure> {
        if self.json { self.result("", json) } else { Ok(()) }
    }

    /// Adds text as it is.
    #[inline]
    pub fn raw(&mut self, text: &[u8]) -> Result<(), Failure> {
        self.buffer.extend_from_slice(text);
        self.flush_if_full()
    }

    #[inline]
    pub fn line(&mut self, text: &[u8]) -> Result<(), Failure> {
        self.buffer.extend_from_slice(text);
        self.raw(b"\n")
    }

    /// Consecutive numbers, one a line.
    pub fn numbers(&mut self, numbers: Range<u64>) -> Result<(), Failure> {
        for first in numbers.clone().step_by(NUMBERS_PER_CHUNK as usize) {
            let chunk = first..numbers.end.min(first.saturating_add(NUMBERS_PER_CHUNK));
            write_decimal_run(&mut self.buffer, chunk, ("", "\n"));
            self.flush_if_full()?;
        }
        Ok(())
    }

    #[inline]
    fn flush_if_full(&mut self) -> Result<(), Failure> {
        if self.buffer.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(&self.buffer).and_then(|()| stdout.flush());
        self.buffer.clear();
        written.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::PipeClosed,
            _ => Failure::Failed(format!("cannot write the output: {error}")),
        })
    }
}

/// Fails once the reader has closed the pipe, which a write would show only with the next result.
pub fn check_reader() -> Result<(), Failure> {
    #[cfg(unix)]
    {
        let mut stdout = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
        #[expect(unsafe_code, reason = "std cannot poll")]
        // SAFETY: it points to one `pollfd`, which outlives the call.
        let ready = unsafe { libc::poll(&raw mut stdout, 1, 0) };
        if ready == 1 && stdout.revents & (libc::POLLERR | libc::POLLHUP) != 0 {
            return Err(Failure::PipeClosed);
        }
    }
    Ok(())
}

/// A user's text after a `=`. It is quoted as in JSON if it could be taken for more fields.
pub fn field_text(text: &str) -> Cow<'_, str> {
    match text.contains(|c: char| c.is_whitespace() || c == '"' || c == '=') {
        true => serde_json::Value::from(text).to_string().into(),
        false => text.into(),
    }
}

/// Runs a store's listing through `print`, and stops it when printing fails.
pub fn print_listing<T>(
    list: impl FnOnce(&mut dyn FnMut(&str, T) -> ControlFlow<()>) -> Result<(), tallymark::Error>,
    mut print: impl FnMut(&str, T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut printed = Ok(());
    let listed = list(&mut |name, state| continue_if_ok(&mut printed, print(name, state)));
    printed?;
    Ok(listed?)
}

/// Saves the outcome of printing one entry, and tells the listing whether to go on.
pub fn continue_if_ok(
    saved: &mut Result<(), Failure>,
    outcome: Result<(), Failure>,
) -> ControlFlow<()> {
    *saved = outcome;
    continue_if(saved.is_ok())
}
