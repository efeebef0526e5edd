//! Pages of the journal as one token sees it. The store knows no teams, so others' entries are read and dropped.

use std::time::{Duration, Instant};

use tallymark::{JournalPage, JournalQuery, Refusal, StoreError};

use crate::{access::Rights, response::ApiError, service::Service};

/// A search that has found something ends after this long, or with this many items of holds.
const USUAL_SEARCH: Duration = Duration::from_millis(250);
const MAX_ITEMS: usize = 20_000;
const LONGEST_SEARCH: Duration = Duration::from_secs(5);
const LEAST_READ: usize = 1000;

impl Service {
    pub async fn read_visible(
        &self,
        mut query: JournalQuery,
        who: &Rights,
    ) -> Result<JournalPage, ApiError> {
        let (limit, is_backwards, started) = (query.limit, query.takes_latest, Instant::now());
        let must_search = who.has_prefixes() && query.name.is_none();
        query.limit = if must_search { limit.max(LEAST_READ) } else { limit };
        let mut page = self.read_journal(query.clone()).await??;
        // In the order of the search.
        let (mut found, mut read) = (Vec::new(), std::mem::take(&mut page.entries));
        loop {
            if is_backwards {
                read.reverse();
            }
            let reached = read.last().map(|entry| entry.cursor);
            found.extend(read.into_iter().filter_map(|entry| who.visible_entry(entry)));
            let items = found.iter().map(|entry| entry.stocks().count()).sum::<usize>();
            let is_enough = found.len() >= limit
                || !found.is_empty() && (items >= MAX_ITEMS || started.elapsed() > USUAL_SEARCH);
            if !must_search || is_enough || reached.is_none() || !is_backwards && page.is_last() {
                break;
            } else if started.elapsed() > LONGEST_SEARCH {
                // Going forwards, `next` says where to go on. Going back, an empty page would be a lie.
                if !is_backwards {
                    break;
                }
                let detail = "this token's entries are too far back to search for; give a name";
                return Err(ApiError::new("refused", detail));
            }
            *(if is_backwards { &mut query.before } else { &mut query.after }) = reached;
            let further = match self.read_journal(query.clone()).await? {
                Err(StoreError::Refused(Refusal::TrimmedCursor))
                    if is_backwards && query.after.is_none() =>
                {
                    break;
                }
                further => further?,
            };
            if !is_backwards {
                (page.next, page.end) = (further.next, further.end);
            }
            read = further.entries;
        }
        let is_cut = found.len() > limit;
        found.truncate(limit);
        if is_backwards {
            found.reverse();
        } else if is_cut {
            page.next = found[limit - 1].cursor;
        }
        Ok(JournalPage::new(found, page.next, page.start, page.end))
    }
}
