//! The times that each leased worker id has used, which a pool of format 2 keeps.
//!
//! The end of the last window alone keeps ids unique. The history lets a repair lower an end that a
//! wrong clock left in the future without forgetting the ids stamped there: later leases skip them.

use tallymark_core::{UnixMillis, Window};
use tallymark_std::{Error, ErrorKind};

use crate::{fields::Fields, records::LeaseRecord, stretches::Stretches};

/// The field with the times that every worker id skips.
const SKIPPED: &str = "skipped";

/// Times in the future that ids have already carried, and that leases skip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UsedAhead {
    /// `None` for every worker id.
    pub worker: Option<u32>,
    /// The times.
    pub window: Window,
}

impl Fields<'_> {
    pub(crate) fn keeps_history(&self) -> Result<bool, Error> {
        Ok(self.format()? >= Some(2))
    }

    /// Refuses what only a pool with a history can do.
    pub(crate) fn require_history(&self, what: &str) -> Result<(), Error> {
        let message =
            || format!("{what} needs a newer format of the pool; run `tallymark upgrade`");
        self.keeps_history()?.then_some(()).ok_or_else(|| Error::new(ErrorKind::Refused, message()))
    }

    /// What is on record for one worker id, or for all of them.
    pub(crate) fn recorded_times(&self, worker: Option<u32>) -> Result<Stretches, Error> {
        Ok(self.get(&field(worker))?.unwrap_or_default())
    }

    /// The times that a lease of this worker id must not cover.
    pub(crate) fn times_to_skip(&self, worker: u32) -> Result<Stretches, Error> {
        Ok(self.recorded_times(Some(worker))?.with(self.recorded_times(None)?.iter()))
    }

    /// Covers the ids of its leases before the last. With no record, that is any earlier time.
    pub(crate) fn earlier_times(&self, worker: u32) -> Result<Stretches, Error> {
        let unknown = Stretches::before(self.lease_record(worker)?.from);
        Ok(self.get(&field(Some(worker)))?.unwrap_or(unknown))
    }

    /// Covers the ids of all of its leases.
    pub(crate) fn used_times(&self, worker: u32) -> Result<Stretches, Error> {
        Ok(self.earlier_times(worker)?.with([self.lease_record(worker)?.window()]))
    }

    /// Stores a worker id's next lease record, with the times that were `used` apart from it.
    pub(crate) fn put_next_lease(
        &mut self,
        worker: u32,
        lease: LeaseRecord,
        used: Stretches,
    ) -> Result<(), Error> {
        if self.keeps_history()? {
            self.put(&field(Some(worker)), used.shortened(lease.from));
        }
        self.put_lease_record(worker, lease)
    }

    /// Makes every worker id skip these times too.
    pub(crate) fn skip_for_all(&mut self, window: Window) -> Result<(), Error> {
        let skipped = self.recorded_times(None)?.with([window]).shortened(self.now);
        self.put(SKIPPED, skipped);
        Ok(())
    }

    /// What lies beyond both the clock and the end of its worker id's last window.
    pub(crate) fn used_ahead(&self) -> Result<Vec<UsedAhead>, Error> {
        let mut found = Vec::new();
        for worker in self.workers_with(&['u']).into_iter().map(Some).chain([None]) {
            let lease = worker.map(|worker| self.lease_record(worker)).transpose()?;
            let passed = lease.map_or(UnixMillis(0), |lease| lease.until).max(self.now);
            let used = self.recorded_times(worker)?;
            let ahead = used.iter().filter(|window| window.until > passed);
            found.extend(ahead.map(|window| UsedAhead { worker, window }));
        }
        Ok(found)
    }

    /// Takes over another pool's record.
    pub(crate) fn add_used_ahead(&mut self, used: UsedAhead) -> Result<(), Error> {
        self.require_history("taking in a pool that was repaired")?;
        let Some(worker) = used.worker else { return self.skip_for_all(used.window) };
        let earlier = self.earlier_times(worker)?.with([used.window]);
        self.put_next_lease(worker, self.lease_record(worker)?, earlier)
    }
}

fn field(worker: Option<u32>) -> String {
    worker.map_or(SKIPPED.into(), |worker| format!("u{worker}"))
}
