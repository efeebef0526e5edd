use std::{
    fmt::Display,
    io::{self, Write},
    ops::ControlFlow,
};

use serde_json::Value;

use crate::failure::Failure;

/// What a pipe holds by default on Linux.
const FLUSH_AT: usize = 64 * 1024;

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
    pub fn result(
        &mut self,
        plain: impl Display,
        json: impl FnOnce() -> Value,
    ) -> Result<(), Failure> {
        let _infallible = if self.json {
            writeln!(self.buffer, "{}", json())
        } else {
            writeln!(self.buffer, "{plain}")
        };
        self.flush_if_full()
    }

    /// A result that plain output leaves unsaid.
    pub fn json_only(&mut self, json: impl FnOnce() -> Value) -> Result<(), Failure> {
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

/// Runs a store's listing through `print`, and stops it when printing fails.
pub fn print_listing<T>(
    list: impl FnOnce(&mut dyn FnMut(&str, T) -> ControlFlow<()>) -> Result<(), tallymark::Error>,
    mut print: impl FnMut(&str, T) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut printed = Ok(());
    let listed = list(&mut |name, state| {
        printed = print(name, state);
        if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    printed?;
    Ok(listed?)
}
