//! Listings. They visit every sound entry before they report a damaged one.

use std::{ops::ControlFlow, thread};

use tallymark_std::{
    Entry, Error,
    backend::{BACKLOG_PAUSE, Span, Table, Visit},
};

use super::{
    RedisBackend,
    options::{CallKind, CallOptions, Sweep},
    wire,
};

/// The first letters of the fields, in the order of [`Table::ALL`].
pub(super) const KINDS: [&str; 5] = ["c", "s", "h", "k", "v"];

pub(super) struct Listing<'a> {
    backend: &'a RedisBackend,
    /// The first damaged record that was passed over.
    damage: Option<Error>,
}

impl<'a> Listing<'a> {
    pub fn new(backend: &'a RedisBackend) -> Self {
        Self { backend, damage: None }
    }

    pub fn of_table(mut self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let _ = self.visit_pages(table, span, table.sees_holds(), visit)?;
        self.finish()
    }

    pub fn finish(self) -> Result<(), Error> {
        self.damage.map_or(Ok(()), Err)
    }

    pub fn visit_pages(
        &mut self,
        table: Table,
        span: Span<'_>,
        sweep: bool,
        visit: Visit<'_>,
    ) -> Result<ControlFlow<()>, Error> {
        let (operation, mut name) = match span {
            Span::After(name) => ("list_after", name.to_owned()),
            Span::Only(name) => ("list_one", name.to_owned()),
        };
        loop {
            let page = page(self.backend, [operation, &name, KINDS[table as usize]], sweep)?;
            let mut lines = page.split('\n');
            let more_after = lines.next().and_then(|first| first.get(2..));
            let flow = self.visit_lines(lines, visit);
            match more_after.filter(|_| flow.is_continue()) {
                Some(next) if *next > *name => name = next.to_owned(),
                // Names that do not rise would make the listing loop.
                Some(_) => return Err(wire::garbled(&self.backend.address)),
                None => return Ok(flow),
            }
        }
    }

    pub fn visit_lines<'b>(
        &mut self,
        lines: impl Iterator<Item = &'b str>,
        visit: Visit<'_>,
    ) -> ControlFlow<()> {
        lines.filter_map(|line| self.sound_entry(line)).try_for_each(visit)
    }

    /// A line that is not one is noted as damage.
    pub fn sound_entry(&mut self, line: &str) -> Option<Entry> {
        let entry = wire::read_entry(line);
        if entry.is_none() && self.damage.is_none() {
            let field = line.split_once('\t').map_or(line, |(field, _)| field);
            self.damage = Some(wire::damaged(&self.backend.address, field));
        }
        entry
    }
}

/// Runs an operation of listings.lua, until it is not postponed.
pub(super) fn page(
    backend: &RedisBackend,
    request: [&str; 3],
    sweep: bool,
) -> Result<String, Error> {
    let options =
        CallOptions::new(CallKind::Read, if sweep { Sweep::Oldest } else { Sweep::Never });
    loop {
        match backend.with_caller(|caller| caller.call(options, &request))? {
            reply if reply == "~" => thread::sleep(BACKLOG_PAUSE),
            reply => return Ok(reply),
        }
    }
}
