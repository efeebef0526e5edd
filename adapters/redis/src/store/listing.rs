use std::ops::ControlFlow;

use tallymark_std::{
    Entry, Error, ErrorKind,
    backend::{Span, Table, Visit},
};

use super::{RedisBackend, caller::Needs, wire};

/// The first letters of the fields, in the order of [`Table::ALL`].
const KINDS: [&str; 4] = ["c", "s", "h", "k"];

impl RedisBackend {
    pub(super) fn visit_table(
        &self,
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
            let page = self.page([operation, &name, KINDS[table as usize]], sweep)?;
            let mut lines = page.split('\n');
            let more_after = lines.next().and_then(|first| first.get(2..));
            let flow = self.visit_lines(lines, visit)?;
            match more_after {
                Some(next) if flow.is_continue() => name = next.to_owned(),
                _ => return Ok(flow),
            }
        }
    }

    /// A small store is read in one call. A large one is read in pages, and must stand still.
    pub(super) fn visit_everything(&self, visit: Visit<'_>) -> Result<(), Error> {
        if let Some(all) = self.page(["list_all", "", ""], true)?.strip_prefix('=') {
            let mut lines: Vec<_> = all.split('\n').skip(1).collect();
            // A tab sorts before anything in a name.
            lines.sort_unstable_by_key(|line| {
                (KINDS.iter().position(|kind| line.starts_with(kind)), *line)
            });
            return self.visit_lines(lines.into_iter(), visit).map(drop);
        }
        let seen = || self.with_caller(|caller| caller.seen.clone());
        let before = seen();
        for table in Table::ALL {
            if self.visit_table(table, Span::After(""), false, visit)?.is_break() {
                return Ok(());
            }
        }
        let message =
            format!("{}: the store changed while it was read; stop its users first", self.address);
        (seen() == before).then_some(()).ok_or_else(|| Error::new(ErrorKind::Unavailable, message))
    }

    fn page(&self, request: [&str; 3], sweep: bool) -> Result<String, Error> {
        let needs = Needs { session: false, sweep };
        self.with_caller(|caller| caller.call(needs, |command| _ = command.arg(&request[..])))
    }

    fn visit_lines<'a>(
        &self,
        lines: impl Iterator<Item = &'a str>,
        visit: &mut dyn FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Error> {
        for line in lines {
            if visit(wire::read_entry(line).ok_or_else(|| wire::garbled(&self.address))?).is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
