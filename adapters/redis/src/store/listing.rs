//! Listings and snapshots. They visit every sound entry before they report a damaged one.

use std::ops::ControlFlow::{self, Continue};

use tallymark_std::{
    Error, ErrorKind,
    backend::{Span, Table, Visit},
};

use super::{
    RedisBackend,
    caller::{CallKind, CallOptions},
    wire,
};

/// The first letters of the fields, in the order of [`Table::ALL`].
const KINDS: [&str; 4] = ["c", "s", "h", "k"];

pub(super) struct Listing<'a> {
    backend: &'a RedisBackend,
    visit: Visit<'a>,
    /// The first damaged record that was passed over.
    damage: Option<Error>,
}

impl<'a> Listing<'a> {
    pub fn new(backend: &'a RedisBackend, visit: Visit<'a>) -> Self {
        Self { backend, visit, damage: None }
    }

    pub fn of_table(mut self, table: Table, span: Span<'_>) -> Result<(), Error> {
        let _ = self.visit_pages(table, span, table.sees_holds())?;
        self.damage.map_or(Ok(()), Err)
    }

    /// A small store is read in one call. A large one is read in pages, and must not change meanwhile.
    pub fn of_everything(mut self) -> Result<(), Error> {
        let reply = self.page(["list_all", "", ""], true)?;
        let mut lines: Vec<_> = reply.split('\n').skip(1).collect();
        // A tab sorts before anything in a name.
        lines.sort_unstable_by_key(|line| {
            (KINDS.iter().position(|kind| line.starts_with(kind)), *line)
        });
        let _ = self.visit_lines(lines.into_iter());
        if !reply.starts_with('=') {
            self.visit_tables()?;
        }
        self.damage.map_or(Ok(()), Err)
    }

    fn visit_tables(&mut self) -> Result<(), Error> {
        let backend = self.backend;
        let seen = || backend.with_caller(|caller| caller.version);
        let before = seen();
        for table in Table::ALL {
            if self.visit_pages(table, Span::After(""), false)?.is_break() {
                return Ok(());
            }
        }
        let address = &backend.address;
        let message =
            format!("{address}: the store changed while it was read; stop its users first");
        (seen() == before).then_some(()).ok_or_else(|| Error::new(ErrorKind::Unavailable, message))
    }

    fn visit_pages(
        &mut self,
        table: Table,
        span: Span<'_>,
        sweep: bool,
    ) -> Result<ControlFlow<()>, Error> {
        let (operation, mut name) = match span {
            Span::After(name) => ("list_after", name.to_owned()),
            Span::Only(name) => ("list_one", name.to_owned()),
        };
        loop {
            let page = self.page([operation, &name, KINDS[table as usize]], sweep)?;
            let mut lines = page.split('\n');
            let more_after = lines.next().and_then(|first| first.get(2..));
            let flow = self.visit_lines(lines);
            match more_after.filter(|_| flow.is_continue()) {
                Some(next) if *next > *name => name = next.to_owned(),
                // Names that do not rise would make the listing loop.
                Some(_) => return Err(wire::garbled(&self.backend.address)),
                None => return Ok(flow),
            }
        }
    }

    fn page(&self, request: [&str; 3], sweep: bool) -> Result<String, Error> {
        let options = CallOptions { kind: CallKind::Read, sweep };
        self.backend
            .with_caller(|caller| caller.call(options, |command| _ = command.arg(&request[..])))
    }

    fn visit_lines<'b>(&mut self, lines: impl Iterator<Item = &'b str>) -> ControlFlow<()> {
        for line in lines {
            if let Some(entry) = wire::read_entry(line) {
                (self.visit)(entry)?;
            } else if self.damage.is_none() {
                let field = line.split_once('\t').map_or(line, |(field, _)| field);
                self.damage = Some(wire::damaged(&self.backend.address, field));
            }
        }
        Continue(())
    }
}
