use std::{
    collections::VecDeque,
    convert::Infallible,
    ops::{ControlFlow, Range},
};

use tallymark_core::UnixMillis;

use crate::{Cursor, JournalKeep, StoreSettings, backend::JournalTable, journal::time_of_line};

type Done<T = ()> = Result<T, Infallible>;

#[derive(Clone, Debug)]
pub(super) struct MemoryJournal {
    settings: StoreSettings,
    start: Cursor,
    entries: VecDeque<(Cursor, Box<str>)>,
}

impl MemoryJournal {
    pub fn new(start: Cursor) -> Self {
        Self {
            settings: StoreSettings::new(None, JournalKeep::Default),
            start,
            entries: VecDeque::new(),
        }
    }

    /// An empty one that begins where this ends.
    pub fn end_only(&self) -> Self {
        Self { settings: self.settings, ..Self::new(self.end()) }
    }

    fn end(&self) -> Cursor {
        self.entries.back().map_or(self.start, |(cursor, _)| *cursor)
    }
}

impl JournalTable for MemoryJournal {
    type Error = Infallible;

    fn settings(&mut self) -> Done<StoreSettings> {
        Ok(self.settings)
    }

    fn put_settings(&mut self, settings: StoreSettings) -> Done {
        self.settings = settings;
        Ok(())
    }

    fn span(&mut self) -> Done<(Cursor, Cursor)> {
        Ok((self.start, self.end()))
    }

    fn append(&mut self, tag: u32, lines: &str, keep: JournalKeep, now: UnixMillis) -> Done {
        let cursors = (self.end().position() + 1..).map(|position| Cursor::new(position, tag));
        self.entries.extend(cursors.zip(lines.split_terminator('\n').map(Into::into)));
        while let Some((cursor, line)) = self.entries.front()
            && !keep.keeps(time_of_line(line).unwrap_or(now), self.entries.len() as u64 - 1, now)
        {
            self.start = *cursor;
            self.entries.pop_front();
        }
        Ok(())
    }

    fn restart(&mut self, start: Cursor) -> Done {
        (self.start, self.entries) = (start, VecDeque::new());
        Ok(())
    }

    fn scan(
        &mut self,
        positions: Range<u64>,
        backwards: bool,
        _: Option<&str>,
        visit: &mut dyn FnMut(Cursor, &str) -> ControlFlow<()>,
    ) -> Done {
        let index = |position| self.entries.partition_point(|it| it.0.position() < position);
        let mut entries = self.entries.range(index(positions.start)..index(positions.end));
        let visit = |(cursor, line): &(Cursor, Box<str>)| visit(*cursor, line);
        let _ =
            if backwards { entries.rev().try_for_each(visit) } else { entries.try_for_each(visit) };
        Ok(())
    }
}
