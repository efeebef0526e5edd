//! Fills a suspended store that began empty, and proves that it then has the same as the source.
//!
//! No plan is needed, as it is for an import: every write adds only what is missing, and no hold
//! expires in a suspended store. So a second run simply sends everything again.
//!
//! The target's journal is off while it is filled, so that the copying leaves no entries in it.

use tallymark::{
    Entry, Error, ErrorKind, JournalKeep, MAX_BATCH, Store, StoreStatus, UnixMillis,
    backend::Backend,
};
use tallymark_pool::{PoolBackup, WorkerPool, WorkerUse};
use tallymark_std::{SnapshotSpool, snapshot_order};

use crate::{
    Event, JournalReport, Stage,
    devices::add_missing,
    entry::{self, items_of, kind, without_times, write_request},
    event::OnEvent,
    import::{conflict_warning, send},
    journal::{Comparison, PageSink},
    settings::Settings,
    stores::{Sink, lacks_newest_entries, time_of},
};

/// How far the target's clock may be ahead of the source's, in milliseconds.
const CLOCK_SKEW_MS: u64 = 60_000;

/// What is copied: a backup, or a store that no longer changes. Each call is a new pass over it.
pub trait Original {
    /// In the order of a snapshot.
    fn entries(&mut self, sink: Sink<'_>) -> Result<(), Error>;

    fn journal(&mut self, sink: PageSink<'_>) -> Result<(), Error>;
}

pub struct Copier<'a> {
    pub target: &'a Store,
    /// The detail of the target's `importing` reason.
    pub mark: &'a str,
    /// The store whose clock says which ended holds and request keys may have been dropped.
    pub clock: &'a Store,
    /// About how many entries there are.
    pub expected: u64,
    /// The original's, as far as they [fit](Settings::fit_to) the target.
    pub settings: Settings,
    pub on_event: OnEvent<'a>,
}

impl Copier<'_> {
    /// Copies and compares all but the pool. Returns how many entries there are, and the journal.
    pub fn copy(
        &mut self,
        original: &mut impl Original,
    ) -> Result<(u64, Option<JournalReport>), Error> {
        let was_on = self.target.settings()?.journal != JournalKeep::Off;
        // A journal that another run is filling or has filled is not emptied, as that run may open the store.
        let lacks_journal = match self.compare_journal(original) {
            Err(why) if why.kind() == ErrorKind::Refused => true,
            compared => compared.map(|_| false)?,
        };
        if lacks_journal && was_on {
            self.check_marked()?;
            self.target.keep_journal(JournalKeep::Off)?;
        }
        let keeps_times = lacks_newest_entries(self.target)?.is_none();
        self.write(original, keeps_times)?;
        if lacks_journal {
            self.write_journal(original)?;
        }
        self.check_marked()?;
        self.settings.apply(self.target)?;
        Ok((self.compare(original, keeps_times)?, self.compare_settings(original)?))
    }

    fn write(&mut self, original: &mut impl Original, keeps_times: bool) -> Result<(), Error> {
        (self.on_event)(Event::Started(Stage::Writing, Some(self.expected)));
        let (mut batch, mut weight, mut loses_times) = (Vec::new(), 0, false);
        original.entries(&mut |entry| {
            loses_times |= !keeps_times && matches!(entry, Entry::HoldWithDetails(_));
            weight += entry::weight(&entry);
            batch.push(if keeps_times { entry } else { without_times(entry) });
            if weight >= MAX_BATCH {
                weight = 0;
                self.write_batch(&std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        if loses_times {
            let why = "the new store has an older format, so the copy leaves behind when each hold \
                       was created and ended";
            (self.on_event)(Event::Warning(why.into()));
        }
        self.write_batch(&batch)
    }

    fn write_journal(&mut self, original: &mut impl Original) -> Result<(), Error> {
        (self.on_event)(Event::Started(Stage::Writing, None));
        original.journal(&mut |after, entries| {
            self.check_marked()?;
            self.target.restore_journal(after, entries)?;
            (self.on_event)(Event::Progressed(entries.len() as u64));
            Ok(())
        })
    }

    fn compare_settings(
        &mut self,
        original: &mut impl Original,
    ) -> Result<Option<JournalReport>, Error> {
        let retention = self.settings.retention;
        if retention.is_some() && self.target.settings()?.retention != retention {
            return Err(Error::new(ErrorKind::Refused, "the retention differs in the copy"));
        }
        self.compare_journal(original)
    }

    /// A difference is an error of the kind `Refused`.
    fn compare_journal(
        &mut self,
        original: &mut impl Original,
    ) -> Result<Option<JournalReport>, Error> {
        let Some(journal) = self.settings.journal else { return Ok(None) };
        let now = time_of(self.target)?.plus(CLOCK_SKEW_MS);
        let comparison = Comparison::new(self.target, journal, now)?;
        (self.on_event)(Event::Started(Stage::Comparing, Some(comparison.report().entries)));
        original.journal(&mut |after, entries| {
            (self.on_event)(Event::Progressed(entries.len() as u64));
            comparison.check(after, entries)
        })?;
        Ok(Some(comparison.report()))
    }

    fn check_marked(&self) -> Result<(), Error> {
        check_marked(&self.target.status()?, self.mark)
    }

    fn write_batch(&mut self, batch: &[Entry]) -> Result<(), Error> {
        self.check_marked()?;
        let (mut entries, mut rows) = (Vec::new(), Vec::new());
        for entry in batch {
            match entry {
                Entry::Device(row) => rows.push(row),
                _ => entries.push((entry, items_of(entry))),
            }
        }
        let requests =
            entries.iter().map(|(it, items)| write_request(it, items, false).for_lending());
        // What an earlier run wrote is refused. The comparison finds any other refusal.
        send(self.target, &Vec::from_iter(requests))?;
        // Last, as a gateway's rows keep its lent stocks from being created.
        add_missing(self.target, &rows)?;
        (self.on_event)(Event::Progressed(batch.len() as u64));
        Ok(())
    }

    /// Returns how many entries the original has.
    fn compare(&mut self, original: &mut impl Original, keeps_times: bool) -> Result<u64, Error> {
        (self.on_event)(Event::Started(Stage::Comparing, Some(self.expected)));
        let spool = SnapshotSpool::new(self.target.folder());
        let (spool, listed) = spool.fill(|visit| Backend::snapshot(self.target, visit))?;
        listed?;
        let (mut copies, mut count) = (spool.sorted()?, 0);
        let (mut next, mut horizon) = (copies.next().transpose()?, UnixMillis(0));
        let mut allow_if_lapsed = |entry: &Entry, why: &str| {
            let due = entry.retained_until().ok_or_else(|| differs(entry, why))?;
            if due > horizon {
                horizon = time_of(self.clock)?.plus(CLOCK_SKEW_MS);
            }
            let why = || format!("{why}, perhaps because the stores' clocks differ");
            (due <= horizon).then_some(()).ok_or_else(|| differs(entry, &why()))
        };
        let extra = "is only in the copy";
        original.entries(&mut |entry| {
            let entry = if keeps_times { entry } else { without_times(entry) };
            while let Some(copy) = next.take_if(|it| snapshot_order(it) < snapshot_order(&entry)) {
                allow_if_lapsed(&copy, extra)?;
                next = copies.next().transpose()?;
            }
            match next.take_if(|copy| snapshot_order(copy) == snapshot_order(&entry)) {
                Some(copy) if copy == entry => next = copies.next().transpose()?,
                Some(_) => return Err(differs(&entry, "differs in the copy")),
                None => allow_if_lapsed(&entry, "is missing from the copy")?,
            }
            count += 1;
            (self.on_event)(Event::Progressed(1));
            Ok(())
        })?;
        next.map(Ok).into_iter().chain(copies).try_for_each(|it| allow_if_lapsed(&it?, extra))?;
        Ok(count)
    }

    /// Adds a pool of worker ids to the target's own.
    pub fn add_pool(&mut self, pool: &PoolBackup) -> Result<(), Error> {
        self.check_marked()?;
        let target = WorkerPool::of(self.target)?;
        target.restore(pool)?;
        if !target.covers(pool)? {
            let message = "the new store's pool of worker ids lacks a part of what was copied";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        for entry in target.snapshot()?.workers.iter().filter(|it| it.state == WorkerUse::Conflict)
        {
            (self.on_event)(Event::Warning(conflict_warning(entry)));
        }
        Ok(())
    }
}

pub fn is_marked(status: &StoreStatus, mark: &str) -> bool {
    status.imports().any(|found| found == mark)
}

pub fn check_marked(status: &StoreStatus, mark: &str) -> Result<(), Error> {
    let message = "the store that was being filled has been resumed or emptied";
    is_marked(status, mark).then_some(()).ok_or_else(|| Error::new(ErrorKind::Refused, message))
}

fn differs(entry: &Entry, why: &str) -> Error {
    let message = format!(
        "the {} {:?} {why}; if something else wrote to the new store, begin again with an empty one",
        kind(entry),
        entry.name()
    );
    Error::new(ErrorKind::Refused, message)
}
