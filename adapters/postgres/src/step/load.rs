//! Asks for the rows that are wanted, and takes them in.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use tallymark_core::UnixMillis;
use tallymark_std::{Error, ErrorKind, StoreSettings};

use super::{
    Head, Kind, LIST, Lock, Statement, Step, Stored, Wanted, apart, garbled, number, push,
    row::{Line, optional},
    want,
};

const FORMAT: u32 = 1;
/// A little more than the items that one step expires, shared among the searches.
const FIRST_DUE_HOLDS: usize = 260;

static STEPS: AtomicU64 = AtomicU64::new(0);

/// What the lines that follow are.
enum Section<'a> {
    Locked,
    Read,
    Due(&'a str),
}

impl Step {
    /// Its reply goes to [`loaded`](Self::loaded).
    pub fn load(&mut self, proofs: &str) -> Statement {
        let (mut mark, mut last_mark) = (String::new(), String::new());
        if self.wants_locks() {
            mark = STEPS.fetch_add(1, Relaxed).to_string();
            last_mark = self.mark.replace(mark.clone()).unwrap_or_default();
        }
        self.want_one_moment();
        let (searches, at_ms) = match &self.head {
            None if self.wanted.any_due => ("any".into(), String::new()),
            None => Default::default(),
            &Some(Head { now, .. }) => (self.searches(now), now.0.to_string()),
        };
        let Wanted { locks, reads, due_units, .. } = &self.wanted;
        let [keys, holds, stocks, counters, devices] = locks.each_ref().map(joined);
        let reads = match reads.iter().all(|names| names.is_empty()) {
            true => String::new(),
            false => Vec::from_iter(reads.iter().chain([due_units]).map(joined)).join("\n"),
        };
        let statements = &self.schema.statements;
        let waits = self.waits && last_mark.is_empty();
        Statement {
            text: if waits { &statements.load_waiting } else { &statements.load_skipping }.clone(),
            parameters: vec![
                mark,
                last_mark,
                proofs.into(),
                keys,
                holds,
                stocks,
                counters,
                devices,
                at_ms,
                searches,
                reads,
            ],
        }
    }

    pub fn loaded(&mut self, reply: Option<&str>) -> Result<(), Error> {
        let mut lines = reply.ok_or_else(garbled)?.split('\n');
        let mut head = parse_head(lines.next().unwrap_or_default())?;
        let wanted = std::mem::take(&mut self.wanted);
        self.undo();
        // Those that get no line are missing.
        for (rows, (locks, reads)) in
            self.rows.iter_mut().zip(wanted.locks.into_iter().zip(wanted.reads))
        {
            for name in locks {
                let slot = rows.entry(name).or_default();
                (slot.lock, slot.stored) = (Lock::Ours, Stored::Missing);
            }
            for name in reads {
                let slot = rows.entry(name).or_default();
                if slot.lock != Lock::Ours {
                    slot.stored = Stored::Missing;
                }
            }
        }
        let (mut section, mut found_due) = (Section::Locked, 0);
        for line in lines {
            match line.split_once('\t').unwrap_or((line, "")) {
                ("none due", _) => self.is_none_due = true,
                ("read only", _) => self.is_read_only = true,
                ("read", _) => section = Section::Read,
                ("lost", _) => head.lacks_a_proof = true,
                ("due", stocks) => {
                    self.due.entry(stocks.into()).or_default().is_whole = true;
                    (section, found_due) = (Section::Due(stocks), 0);
                }
                ("due units", rest) => {
                    let mut fields = rest.split('\t');
                    let (name, units) =
                        fields.next().zip(number(&mut fields)).ok_or_else(garbled)?;
                    self.due_units.insert(name.into(), units);
                }
                ("busy", row) => {
                    let (table, name) = row.split_once('\t').ok_or_else(garbled)?;
                    let rows =
                        &mut self.rows[Kind::from_table(table).ok_or_else(garbled)? as usize];
                    let slot = rows.entry(name.into()).or_default();
                    (slot.lock, slot.stored) = (Lock::Busy, Stored::Unread);
                }
                _ => {
                    let line = Line::parse(line).ok_or_else(garbled)?;
                    let Section::Due(stocks) = section else {
                        self.take_row(line, matches!(section, Section::Locked));
                        continue;
                    };
                    found_due += 1;
                    let pages = self.due.get_mut(stocks).ok_or_else(garbled)?;
                    pages.is_whole = Some(&found_due) != wanted.due.get(stocks);
                    pages.holds.extend(line.into_entry().ok().and_then(|entry| entry.into_hold()));
                    pages.asked = found_due;
                }
            }
        }
        self.head = Some(head);
        Ok(())
    }

    fn take_row(&mut self, Line(kind, name, value): Line<'_>, is_locked: bool) {
        let rows = &mut self.rows[kind as usize];
        let slot = match rows.get_mut(name) {
            Some(slot) => slot,
            None => rows.entry(name.into()).or_default(),
        };
        if is_locked {
            slot.lock = Lock::Ours;
        } else if slot.lock == Lock::Ours && matches!(slot.stored, Stored::Missing) {
            // It was added since the locks were taken, so it is not ours.
            slot.lock = Lock::Busy;
        }
        slot.stored = value.map_or(Stored::Damaged, Stored::Found);
    }

    /// Rows without a lock can change, so all of them are read again, to be of one moment.
    fn want_one_moment(&mut self) {
        let Wanted { reads, due_units, .. } = &mut self.wanted;
        due_units.extend(self.due_units.drain().map(|(name, _)| name));
        for (rows, reads) in self.rows.iter().zip(reads.iter_mut()) {
            for (name, slot) in rows.iter().filter(|(_, slot)| slot.lock != Lock::Ours) {
                if !matches!(slot.stored, Stored::Unread) {
                    want(reads, name);
                }
            }
        }
        due_units.iter().for_each(|name| want(&mut reads[Kind::Stock as usize], name));
    }

    fn searches(&mut self, now: UnixMillis) -> String {
        let (mut lines, count) = (String::new(), self.wanted.due.len());
        for (stocks, most) in &mut self.wanted.due {
            let pages = self.due.get(stocks);
            let last = pages.and_then(|pages| pages.holds.last());
            let (due, key) = last.map_or((0, ""), |it| (it.hold.due().unwrap_or(now).0, &it.key));
            // It grows, so that it also gets past any number of damaged rows.
            *most = pages.map_or(FIRST_DUE_HOLDS / count + 2, |pages| pages.asked * 2);
            push(&mut lines, '\n', &format!("{stocks}\t{due}\t{key}\t{most}"));
        }
        lines
    }
}

fn joined(names: &std::collections::BTreeSet<String>) -> String {
    let mut list = String::new();
    names.iter().for_each(|name| push(&mut list, LIST, name));
    list
}

fn parse_head(line: &str) -> Result<Head, Error> {
    let mut fields = line.splitn(6, '\t');
    match fields.next() {
        Some("apart") => return Err(apart()),
        Some("") => {
            let message = "its table `store` has no row; restore that with the other tables, or drop \
                the schema if it is meant to be empty";
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        format => check_format(format.unwrap_or_default())?,
    }
    let mut parse = || {
        let (identity, now) = (fields.next()?.into(), UnixMillis(number(&mut fields)?));
        let settings = parse_settings(&mut fields)?;
        let status = fields.next()?.parse();
        Some(status.map(|status| Head { identity, now, settings, status, lacks_a_proof: false }))
    };
    parse().ok_or_else(garbled)?
}

pub(crate) fn parse_settings<'a>(
    fields: &mut impl Iterator<Item = &'a str>,
) -> Option<StoreSettings> {
    Some(StoreSettings::new(optional(fields)?.map(Duration::from_millis), number(fields)?))
}

pub(crate) fn check_format(text: &str) -> Result<(), Error> {
    match text.parse::<u32>() {
        Ok(FORMAT) => Ok(()),
        Ok(newer @ 2..) => {
            let message = format!(
                "the store has format {newer}, and this release knows only {FORMAT}; upgrade Tallymark"
            );
            Err(Error::new(ErrorKind::NewerFormat, message))
        }
        _ => Err(garbled()),
    }
}
