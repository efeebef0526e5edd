//! Checks a backup in one pass. Later passes read only the part that they need.

use std::{
    io::{self, BufRead},
    time::Duration,
};

use sha2::{Digest, Sha256};
use tallymark::{
    Cursor, Error, JournalEntry, JournalKeep, JournalQuery, StoreStatus, SuspendReason, UnixMillis,
};
use tallymark_pool::PoolBackup;
use tallymark_std::backend::{JOURNAL_PAGE_BYTES, check_retention};
use tallymark_wire::Text;

use super::format::{Line, hex, read_header};
use crate::{
    JournalReport,
    journal::PageSink,
    json,
    settings::Settings,
    source::{ReadError, Visit},
    stores::Sink,
};

const UNREADABLE: &str = "this line cannot be read";

/// All of a backup but its entries and those of its journal.
#[derive(Default)]
pub struct Summary {
    pub taken: UnixMillis,
    pub settings: Settings,
    pub pool: Option<PoolBackup>,
    /// Only its suspensions are kept.
    pub status: StoreStatus,
    /// In hex. It tells this backup from others.
    pub checksum: String,
    last_entry_line: u64,
    journal: Option<JournalPart>,
}

#[derive(Clone, Copy)]
struct JournalPart {
    first_line: u64,
    start: Cursor,
    end: Cursor,
}

/// Entries are visited before the checksum is known to be right, so `visit` must only look.
pub fn check(text: impl BufRead, visit: Visit<'_>) -> Result<Summary, ReadError> {
    let is_blank = |line: &io::Result<String>| line.as_ref().is_ok_and(|it| it.trim() == "");
    let mut lines = text.lines().zip(1..).filter(|(line, _)| !is_blank(line));
    let (mut hasher, mut has_header, mut count) = (Sha256::new(), false, 0);
    let (mut summary, mut pool) = (Summary::default(), String::new());
    while let Some((line, at)) = lines.next() {
        let line = line?;
        let line = line.trim();
        if !std::mem::replace(&mut has_header, true) {
            summary.taken = read_header(line).map_err(|why| ReadError::AtLine(at, why))?;
        } else if let Ok(other) = serde_json::from_str(line) {
            if let Line::End { entries, sha256: checksum } = other {
                if entries != count || checksum != hex(hasher) {
                    return Err(damaged(at, "the lines before this do not match its checksum"));
                } else if let Some((more, at)) = lines.next() {
                    return Err(more
                        .map_or_else(Into::into, |_| damaged(at, "there is more after its end")));
                } else if summary.settings.journal.map(|it| it.1)
                    != summary.journal.map(|it| it.end)
                {
                    return Err(damaged(at, "its journal does not end at its cursor"));
                }
                let pool = (!pool.is_empty()).then(|| pool.parse()).transpose();
                let pool = pool.map_err(|why: Error| ReadError::InFile(why.to_string()))?;
                return Ok(Summary { pool, checksum, ..summary });
            }
            summary.add(other, at, &mut pool).map_err(|why| damaged(at, why))?;
        } else {
            let entry = json::read_any(line).ok_or_else(|| damaged(at, UNREADABLE))?;
            (count, summary.last_entry_line) = (count + 1, at);
            visit(at, entry).map_err(ReadError::Visitor)?;
        }
        hasher.update(line);
        hasher.update("\n");
    }
    Err(ReadError::InFile("the backup is cut short, as it has no end mark; use another".into()))
}

impl Summary {
    fn add(&mut self, line: Line, at: u64, pool: &mut String) -> Result<(), &'static str> {
        match line {
            Line::Retention { ms } => {
                check_retention(Duration::from_millis(ms)).map_err(|_| UNREADABLE)?;
                self.settings.retention = Some(Duration::from_millis(ms));
            }
            Line::Journal { keep: Text(JournalKeep::Off), .. } | Line::End { .. } => {
                return Err(UNREADABLE);
            }
            Line::Journal { keep, cursor } => self.settings.journal = Some((keep.0, cursor.0)),
            Line::JournalStart { cursor: Text(start) } => {
                self.journal = Some(JournalPart { first_line: at, start, end: start });
            }
            Line::JournalEntry { cursor: Text(cursor), line } => {
                JournalEntry::from_line(cursor, &line).ok_or(UNREADABLE)?;
                let part =
                    self.journal.as_mut().filter(|it| it.end.position() + 1 == cursor.position());
                part.ok_or("this entry of the journal does not follow the one before")?.end =
                    cursor;
            }
            Line::Pool { line } => pool.extend([&line, "\n"]),
            Line::Suspension { reason, detail } => {
                let reason = SuspendReason::from_name(&reason);
                self.status
                    .suspend(reason.ok_or("this release does not know this reason")?, &detail);
            }
        }
        Ok(())
    }

    pub fn journal_report(&self) -> Option<JournalReport> {
        self.journal.map(|part| JournalReport::between(part.start, part.end))
    }

    /// `text` is the one that was checked.
    pub fn read_entries(&self, text: impl BufRead, sink: Sink<'_>) -> Result<(), ReadError> {
        for (line, _) in text.lines().zip(1..=self.last_entry_line) {
            json::read_any(line?.trim()).map_or(Ok(()), &mut *sink).map_err(ReadError::Visitor)?;
        }
        Ok(())
    }

    /// `text` is the one that was checked.
    pub fn read_journal(
        &self,
        mut text: impl BufRead,
        sink: PageSink<'_>,
    ) -> Result<(), ReadError> {
        let Some(JournalPart { first_line, start: mut after, .. }) = self.journal else {
            return Ok(());
        };
        (0..first_line).try_for_each(|_| text.skip_until(b'\n').map(drop))?;
        let (mut page, mut bytes) = (Vec::new(), 0);
        for line in text.lines() {
            let Ok(Line::JournalEntry { cursor: Text(cursor), line }) =
                serde_json::from_str(line?.trim())
            else {
                continue;
            };
            page.extend(JournalEntry::from_line(cursor, &line));
            bytes += line.len();
            if page.len() == JournalQuery::MAX_LIMIT || bytes >= JOURNAL_PAGE_BYTES {
                sink(after, &page).map_err(ReadError::Visitor)?;
                (after, page, bytes) = (cursor, Vec::new(), 0);
            }
        }
        sink(after, &page).map_err(ReadError::Visitor)
    }
}

pub fn damaged(line: u64, why: &str) -> ReadError {
    ReadError::AtLine(line, format!("the backup is damaged or cut short: {why}; use another"))
}
