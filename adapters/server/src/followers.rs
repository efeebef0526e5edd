//! Requests that wait for the journal to grow. One task looks at its end for all of them.

use std::time::Duration;

use tallymark::{Cursor, Error, JournalPage, JournalQuery, StoreError};
use tallymark_std::backend::Backend;
use tallymark_wire::LONGEST_WAIT;
use tokio::{
    sync::{Notify, Semaphore, watch},
    time::{Instant, sleep, sleep_until},
};

use crate::{access::Rights, response::ApiError, service::Service};

/// Other processes write to the store too, so the server cannot know when to look.
const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Followers {
    places: Semaphore,
    /// `None` if the journal could not be read.
    end: watch::Sender<Option<Cursor>>,
    one_waits: Notify,
}

impl Followers {
    pub fn new(most: usize) -> Self {
        Self {
            places: Semaphore::new(most),
            end: watch::Sender::new(None),
            one_waits: Notify::new(),
        }
    }
}

impl Service {
    /// A wait that runs out, or that a shutdown ends, gives a page with no entries.
    pub async fn journal(
        &self,
        mut query: JournalQuery,
        who: &Rights,
    ) -> Result<JournalPage, ApiError> {
        query.check()?;
        query.name.as_deref().map_or(Ok(()), |name| who.require(name))?;
        let wait = std::mem::take(&mut query.wait).min(LONGEST_WAIT);
        if wait.is_zero() || query.before.is_some() {
            return self.read_visible(query, who).await;
        }
        let (deadline, followers) = (Instant::now() + wait, &self.followers);
        // Before the first read, so that no entry can come unnoticed between the two.
        let (mut end, mut is_stopping) = (followers.end.subscribe(), self.is_stopping.subscribe());
        let mut place = None;
        loop {
            let page = self.read_visible(query.clone(), who).await?;
            if !page.entries.is_empty() || !page.is_last() {
                return Ok(page);
            } else if place.is_none() {
                let busy = |_| ApiError::new("busy", "too many requests wait for the journal");
                place = Some(followers.places.try_acquire().map_err(busy)?);
                followers.one_waits.notify_one();
            }
            tokio::select! {
                biased;
                () = sleep_until(deadline) => return Ok(page),
                _ = is_stopping.wait_for(|&is_stopping| is_stopping) => return Ok(page),
                _ = end.changed() => (query.after, query.takes_latest) = (Some(page.next), false),
            }
        }
    }

    /// It reads nothing while nobody waits.
    pub async fn watch_journal(&self) {
        let followers = &self.followers;
        loop {
            followers.one_waits.notified().await;
            while followers.end.receiver_count() > 0 {
                sleep(LOOK_EVERY).await;
                let page = self.read_journal(JournalQuery::new().last(1)).await;
                let new = page.ok().and_then(Result::ok).map(|page| page.end);
                // After a failure each follower reads for itself, and so gets the error.
                followers
                    .end
                    .send_if_modified(|end| std::mem::replace(end, new) != new || new.is_none());
            }
        }
    }

    pub async fn read_journal(
        &self,
        query: JournalQuery,
    ) -> Result<Result<JournalPage, StoreError<Error>>, ApiError> {
        self.read(&self.journal_reads, move |store| Ok(store.read_journal(&query))).await
    }
}
