//! Reading and following the journal.

use std::{
    ops::ControlFlow::{self, Break, Continue},
    thread,
    time::{Duration, Instant},
};

use tallymark_core::StoreError;

use super::Store;
use crate::{Error, JournalPage, JournalQuery};

const POLL_EVERY: Duration = Duration::from_millis(50);

impl Store {
    /// Reads a page of the journal.
    ///
    /// ```
    /// # use tallymark_core::CounterStore;
    /// # use tallymark_std::{InMemory, JournalQuery};
    /// let mut store = InMemory::new().open()?;
    /// store.init("seats", 3, false)?;
    /// let seen = store.journal(&JournalQuery::new())?.next;
    /// store.restock("seats", 2)?;
    /// let page = store.journal(&JournalQuery::new().after(seen))?;
    /// assert_eq!(page.entries.iter().map(|entry| entry.op).collect::<Vec<_>>(), ["stock_restock"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn journal(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        let mut query = query.clone();
        loop {
            match self.poll_journal(&mut query)? {
                Break(page) => return Ok(page),
                Continue(pause) => thread::sleep(pause),
            }
        }
    }

    /// Reads once. If it is worth reading again after a pause, `query` is made ready for that.
    pub(super) fn poll_journal(
        &self,
        query: &mut JournalQuery,
    ) -> Result<ControlFlow<JournalPage, Duration>, StoreError<Error>> {
        query.check()?;
        let (started, backend) = (Instant::now(), &self.0.backend);
        // One who may only read can still see what others have written.
        let has_backlog = query.before.is_none() && backend.expire_some().unwrap_or(false);
        let page = backend.read_journal(query)?;
        let left = query.wait.saturating_sub(started.elapsed());
        if !page.entries.is_empty() || query.before.is_some() || left.is_zero() {
            return Ok(Break(page));
        }
        let pause = left.min(if has_backlog { super::BACKLOG_PAUSE } else { POLL_EVERY });
        (query.after, query.takes_latest, query.wait) = (Some(page.next), false, left - pause);
        Ok(Continue(pause))
    }
}
