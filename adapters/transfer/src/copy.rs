//! Fills a suspended store that began empty, and proves that it then has the same as the source.
//!
//! No plan is needed, as it is for an import: every write adds only what is missing, and no hold
//! expires in a suspended store. So a second run simply sends everything again.

use tallymark::{Entry, Error, ErrorKind, MAX_BATCH, Store, StoreStatus, UnixMillis};
use tallymark_pool::{PoolBackup, WorkerPool, WorkerUse};
use tallymark_std::{SnapshotSpool, snapshot_order};

use crate::{
    Event, Stage,
    event::OnEvent,
    import::{conflict_warning, items_of, send, write_request},
    kind,
    stores::Sink,
};

/// How far the target's clock may be ahead of the source's, in milliseconds.
const CLOCK_SKEW_MS: u64 = 60_000;

/// One pass over the source's entries, in the order of a snapshot.
pub type Pass<'a> = &'a mut dyn FnMut(Sink<'_>) -> Result<(), Error>;

pub struct Copier<'a> {
    pub target: &'a Store,
    /// The detail of the target's `importing` reason.
    pub mark: &'a str,
    /// About how many entries there are.
    pub expected: u64,
    pub on_event: OnEvent<'a>,
}

impl Copier<'_> {
    pub fn write(&mut self, source: Pass<'_>) -> Result<(), Error> {
        (self.on_event)(Event::Started(Stage::Writing, Some(self.expected)));
        let (mut batch, mut weight) = (Vec::new(), 0);
        source(&mut |entry| {
            weight += if let Entry::Hold { items, .. } = &entry { items.len() } else { 1 };
            batch.push(entry);
            if weight >= MAX_BATCH {
                weight = 0;
                self.write_batch(&std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        self.write_batch(&batch)
    }

    fn write_batch(&mut self, batch: &[Entry]) -> Result<(), Error> {
        check_marked(&self.target.status()?, self.mark)?;
        let items = Vec::from_iter(batch.iter().map(items_of));
        let requests = batch.iter().zip(&items).map(|(it, items)| write_request(it, items, false));
        // What an earlier run wrote is refused. The comparison finds any other refusal.
        send(self.target, &Vec::from_iter(requests))?;
        (self.on_event)(Event::Progressed(batch.len() as u64));
        Ok(())
    }

    /// Returns how many entries the source has. `now` reads the clock that says which ended holds
    /// and request keys may have been dropped.
    pub fn compare(
        &mut self,
        source: Pass<'_>,
        now: impl Fn() -> Result<UnixMillis, Error>,
    ) -> Result<u64, Error> {
        (self.on_event)(Event::Started(Stage::Comparing, Some(self.expected)));
        let spool = SnapshotSpool::new(self.target.folder());
        let (spool, listed) = spool.fill(|visit| self.target.snapshot(visit))?;
        listed?;
        let (mut copies, mut count) = (spool.sorted()?, 0);
        let (mut next, mut horizon) = (copies.next().transpose()?, UnixMillis(0));
        let mut allow_if_lapsed = |entry: &Entry, why: &str| {
            let due = entry.retained_until().ok_or_else(|| differs(entry, why))?;
            if due > horizon {
                horizon = now()?.plus(CLOCK_SKEW_MS);
            }
            let why = || format!("{why}, perhaps because the stores' clocks differ");
            (due <= horizon).then_some(()).ok_or_else(|| differs(entry, &why()))
        };
        let extra = "is only in the copy";
        source(&mut |entry| {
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
        check_marked(&self.target.status()?, self.mark)?;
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
