//! The numbered journal, and the store's settings.

use std::{
    ops::{ControlFlow, Range},
    time::Duration,
};

use tallymark_core::{StoreError, UnixMillis};
use tallymark_std::{
    Cursor, Error, ErrorKind, JournalKeep, JournalPage, JournalQuery, StoreSettings,
    backend::{Database, JournalTable},
};

use super::{
    PostgresBackend,
    link::{Link, Mode},
    view::View,
};
use crate::{
    schema::ALLOW_DELETION,
    step::{Direct, garbled, inbox_rows, number, parse_settings, push},
};

type Done<T = ()> = Result<T, Error>;

/// Emptying a long journal takes its time.
const EMPTYING: Duration = Duration::from_mins(10);
const MOST_BLOCKS_AT_ONCE: usize = 256;

const RESTORE: &str = r"
    WITH blocks AS (
      SELECT journal_end + 1 + sum(p[2]::integer) OVER (ORDER BY place) - p[2]::integer AS position,
        p[1]::bigint AS time_ms, p[2]::integer AS entries, p[3] AS names, p[4] AS lines, p[5]::bigint AS tag
      FROM @schema@.upkeep, unnest(string_to_array($1, E'\x1d')) WITH ORDINALITY AS given (block, place),
        string_to_array(block, E'\x1e') p
    ), added AS (
      INSERT INTO @schema@.journal SELECT position, entries, tag, time_ms, lines FROM blocks
    ), indexed AS (
      INSERT INTO @schema@.journal_names SELECT unnest(@schema@.list(names)), position FROM blocks
    )
    UPDATE @schema@.upkeep SET (journal_end, journal_end_tag) =
      (SELECT position + entries - 1, tag FROM blocks ORDER BY position DESC LIMIT 1)";

impl PostgresBackend {
    pub(super) fn journal_page(
        &self,
        query: &JournalQuery,
    ) -> Result<JournalPage, StoreError<Error>> {
        self.number_entries().map_err(StoreError::Store)?;
        // Of one moment, or entries could be dropped between reading where they begin and reading them.
        self.transaction(Mode::Frozen, |tx| Ok(View::new(tx).read_journal_page(query)))
            .map_err(StoreError::Store)?
    }

    /// Gives a cursor to every entry that has been committed.
    pub(super) fn number_entries(&self) -> Done {
        let any = "SELECT id FROM @schema@.journal_inbox ORDER BY id LIMIT 1";
        let mut are_waiting = self.transaction(Mode::Brief, |tx| tx.link.run(any, &[]))?.is_some();
        while are_waiting {
            are_waiting = self
                .transaction(Mode::Patient, |tx| tx.enter().and_then(|()| tx.link.number_some()))?;
        }
        Ok(())
    }

    /// Runs `change` while nobody writes, so that no open transaction follows the old settings.
    pub(super) fn change_journal(
        &self,
        change: impl Fn(View<'_, '_>) -> Result<(), StoreError<Error>>,
    ) -> Result<(), StoreError<Error>> {
        let done = self.transaction(Mode::Patient, |tx| {
            tx.enter_alone()?;
            tx.link.timeout += EMPTYING;
            let done = change(View::new(tx));
            if let Err(StoreError::Store(error)) = done {
                return Err(error);
            }
            let blocks = std::mem::take(&mut tx.link.restored_blocks);
            if !blocks.is_empty() {
                tx.link.run(RESTORE, &[&blocks])?;
            }
            tx.link.timeout -= EMPTYING;
            Ok(done)
        });
        done.map_err(StoreError::Store)?
    }
}

impl Link<'_> {
    /// Says whether more may be waiting.
    pub fn number_some(&mut self) -> Done<bool> {
        Ok(self.run("SELECT @schema@.keep_up(2000, true)", &[])?.as_deref() == Some("t"))
    }
}

impl Direct for Link<'_> {
    fn query(&mut self, statement: &str, parameters: &[&str]) -> Done<Option<String>> {
        Link::query(self, statement, parameters)
    }
}

impl JournalTable for Link<'_> {
    type Error = Error;

    fn settings(&mut self) -> Done<StoreSettings> {
        let select = r"SELECT concat(retention_ms, E'\t', journal_keep) FROM @schema@.store";
        let line = self.run(select, &[])?.unwrap_or_default();
        parse_settings(&mut line.split('\t')).ok_or_else(garbled)
    }

    fn put_settings(&mut self, settings: StoreSettings) -> Done {
        let update = "UPDATE @schema@.store SET retention_ms = nullif($1, '')::bigint, \
            journal_keep = $2, journal_keep_entries = $3::bigint, journal_keep_ms = $4::bigint";
        let retention = settings.retention.map(|it| it.as_millis().to_string()).unwrap_or_default();
        let (entries, ms) = settings.journal.limits();
        let [entries, ms] = [entries, ms].map(|limit| limit.min(i64::MAX as u64).to_string());
        self.run(update, &[&retention, &settings.journal.to_string(), &entries, &ms]).map(drop)
    }

    fn span(&mut self) -> Done<(Cursor, Cursor)> {
        let select = "SELECT concat_ws(' ', journal_start, journal_start_tag, journal_end, \
            journal_end_tag) FROM @schema@.upkeep";
        let line = self.run(select, &[])?.unwrap_or_default();
        let fields = &mut line.split(' ');
        let mut cursor = || Some(Cursor::new(number(fields)?, number(fields)?));
        cursor()
            .zip(cursor())
            .filter(|(start, end)| start.position() <= end.position())
            .ok_or_else(garbled)
    }

    /// Only a restore comes here. A commit's own entries go to the inbox.
    fn append(&mut self, tag: u32, lines: &str, _: JournalKeep, _: UnixMillis) -> Done {
        for row in inbox_rows(lines) {
            push(&mut self.restored_blocks, '\x1d', &format!("{row}\x1e{tag}"));
        }
        Ok(())
    }

    fn restart(&mut self, start: Cursor) -> Done {
        let restart = "WITH waiting AS (DELETE FROM @schema@.journal_inbox), \
            blocks AS (DELETE FROM @schema@.journal), names AS (DELETE FROM @schema@.journal_names) \
            UPDATE @schema@.upkeep SET journal_start = $1::bigint, journal_start_tag = $2::bigint, \
            journal_end = $1::bigint, journal_end_tag = $2::bigint";
        self.run(ALLOW_DELETION, &[])?;
        self.run(restart, &[&start.position().to_string(), &start.tag().to_string()]).map(drop)
    }

    fn scan(
        &mut self,
        mut positions: Range<u64>,
        backwards: bool,
        name: Option<&str>,
        visit: &mut dyn FnMut(Cursor, &str) -> ControlFlow<()>,
    ) -> Done {
        let order = if backwards { "DESC" } else { "ASC" };
        let (table, of_name) =
            if name.is_some() { ("journal_names", "name = $3") } else { ("journal", "$3 = ''") };
        let mut most = 4;
        while !positions.is_empty() {
            let select = format!(
                r"SELECT string_agg(concat_ws(E'\x1e', position, tag, lines), E'\x1d' ORDER BY position {order})
                FROM @schema@.journal WHERE position = ANY (ARRAY(
                  SELECT position FROM @schema@.{table} WHERE {of_name} AND position < $2::bigint
                    AND position >= (SELECT max(position) FROM @schema@.journal WHERE position <= $1::bigint)
                  ORDER BY position {order} LIMIT {most}))"
            );
            let [first, end] = [positions.start, positions.end].map(|it| it.to_string());
            let reply = self.run(&select, &[&first, &end, name.unwrap_or_default()])?;
            let before = positions.clone();
            for block in reply.iter().flat_map(|blocks| blocks.split('\x1d')) {
                let mut entries = entries_of(block).ok_or_else(garbled)?;
                entries.retain(|(cursor, _)| positions.contains(&cursor.position()));
                if backwards {
                    entries.reverse();
                }
                for (cursor, line) in entries {
                    let expected = if backwards { positions.end - 1 } else { positions.start };
                    if name.is_none() && cursor.position() != expected {
                        return Err(lost_entry(expected));
                    } else if visit(cursor, line).is_break() {
                        return Ok(());
                    } else if backwards {
                        positions.end = cursor.position();
                    } else {
                        positions.start = cursor.position() + 1;
                    }
                }
            }
            if positions == before {
                return name.map(drop).ok_or_else(|| lost_entry(positions.start));
            }
            most = MOST_BLOCKS_AT_ONCE.min(most * 4);
        }
        Ok(())
    }
}

fn entries_of(block: &str) -> Option<Vec<(Cursor, &str)>> {
    let fields = &mut block.split('\x1e');
    let (first, tag): (u64, _) = (number(fields)?, number(fields)?);
    let cursors = (first..).map(|position| Cursor::new(position, tag));
    Some(cursors.zip(fields.next()?.split_terminator('\n')).collect())
}

fn lost_entry(position: u64) -> Error {
    Error::new(ErrorKind::Damaged, format!("the journal lacks its entry at position {position}"))
}
