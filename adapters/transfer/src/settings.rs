//! The settings that a copy of a store takes over.

use std::time::Duration;

use tallymark::{Cursor, Error, ErrorKind, JournalKeep, JournalQuery, Store, backend::Backend};

use crate::{Event, event::OnEvent, inventory::unfit, stores::lacks_journal};

/// Where the original has `None`, the copy keeps its own setting.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Settings {
    pub retention: Option<Duration>,
    /// What the journal keeps, and where it ends, if it is on.
    pub journal: Option<(JournalKeep, Cursor)>,
}

impl Settings {
    /// Those of a store whose snapshot gave this cursor.
    pub fn at(store: &Store, cursor: Option<Cursor>) -> Result<Self, Error> {
        let settings = store.settings()?;
        let keep = Some(settings.journal).filter(|keep| *keep != JournalKeep::Off);
        Ok(Self { retention: settings.retention, journal: keep.zip(cursor) })
    }

    /// Those of a store that no longer changes.
    pub fn of_closed(store: &Store) -> Result<Self, Error> {
        let is_on = store.settings()?.journal != JournalKeep::Off;
        let page = is_on.then(|| store.read_journal(&JournalQuery::new().last(1))).transpose()?;
        Self::at(store, page.map(|page| page.end))
    }

    /// Those that `target` takes. One that only needs an upgrade to take them is refused. Of one
    /// that never could, the operator is told.
    pub fn fit_to(self, target: &Store, on_event: OnEvent<'_>) -> Result<Self, Error> {
        let what = match (self.journal, self.retention) {
            (None, None) => return Ok(self),
            (Some(_), None) => "the journal",
            (None, Some(_)) => "the store's own retention",
            (Some(_), Some(_)) => "the journal and the store's own retention",
        };
        match lacks_journal(target)? {
            None => Ok(self),
            Some(why) if why.kind() == ErrorKind::Refused => Err(unfit(what, why)),
            Some(why) => {
                on_event(Event::Warning(format!("the copy leaves {what} behind: {why}")));
                Ok(Self::default())
            }
        }
    }

    pub fn apply(self, target: &Store) -> Result<(), Error> {
        self.retention.into_iter().try_for_each(|it| target.set_retention(Some(it)))?;
        Ok(self.journal.into_iter().try_for_each(|(keep, _)| target.keep_journal(keep))?)
    }
}
