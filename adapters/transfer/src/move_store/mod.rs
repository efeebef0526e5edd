//! A move has four steps. Each is safe to repeat, and after each at most one store is open.
//!
//! ```text
//!                        source              target
//! 1. mark the target     open                importing MARK from SOURCE
//! 2. mark the source     moved MARK TARGET   importing MARK from SOURCE
//! 3. copy and compare    moved MARK TARGET   importing MARK from SOURCE
//! 4. open the target     moved MARK TARGET   open, arrived MARK
//! ```
//!
//! Only the random mark ties the two together, since one store can have many URLs.

mod marks;

use tallymark::{
    Error, ErrorKind, Store, StoreStatus,
    SuspendReason::{Importing, Moved},
};

use self::marks::Marks;
use crate::{
    Event, JournalReport, Stage,
    copy::{Copier, Original, check_marked, is_marked},
    event::OnEvent,
    inventory::{Inventory, unsound},
    journal::{PageSink, read_pages},
    settings::Settings,
    stores::{Sink, finish_import, location, read_entries, read_pool, why_used},
};

/// What [`move_store`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MoveReport {
    /// How many counters, stocks, holds, request keys and rows of the table of devices it copied and compared.
    pub entries: u64,
    /// Whether it copied a pool of worker ids.
    pub has_pool: bool,
    /// The journal, if it copied one. A reader's cursor goes on in the new store.
    pub journal: Option<JournalReport>,
    /// Whether another run had finished this move. The other fields are then empty.
    pub was_finished: bool,
}

/// Moves a store that may be in use, with its devices, its settings, its journal and its pool of worker ids, to an empty one.
///
/// It suspends `source` for good, copies everything, compares the two, and only then opens `target`.
/// The target stays suspended for any other reason that the source had. To finish a move that was
/// interrupted, run it again. To give it up, [resume](Store::resume) the source by force, and
/// discard the target.
pub fn move_store(
    source: &Store,
    target: &Store,
    mut on_event: impl FnMut(Event),
) -> Result<MoveReport, Error> {
    let moved = source.status()?.detail(Moved).map(str::to_owned);
    let (ends, found) = (Ends { source, target }, target.status()?);
    let (marks, expected) = match &moved {
        Some(detail) => {
            let (mark, place) = detail.split_once(' ').unwrap_or((detail, "another store"));
            if found.arrived.as_deref() == Some(mark) {
                return ends.finished_already();
            }
            let marks = Marks::on(&found, mark).ok_or_else(|| moved_elsewhere(place))?;
            (marks, ends.survey(&mut on_event)?)
        }
        None => {
            let marks = Marks::new(source)?;
            marks.check_unclaimed(&found, target)?;
            ends.check_target_is_empty()?;
            let expected = ends.survey(&mut on_event)?;
            ends.claim_target(&marks)?;
            (marks, expected)
        }
    };
    ends.close_source(&marks, moved.is_none())?;
    let copied = ends.copy(&marks, expected, &mut on_event);
    let (report, status) = match copied.and_then(|it| Ok((it, ends.open_target(&marks)?))) {
        Ok(done) => done,
        // Another run of the same move has overtaken this one, or only the last reply was lost.
        Err(_) if target.status().is_ok_and(|it| it.arrived.as_ref() == Some(&marks.random)) => {
            return ends.finished_already();
        }
        Err(why) => return Err(unfinished(why)),
    };
    if let Err(why) = status.check_open() {
        on_event(Event::Warning(format!("the move has finished, but {why}")));
    }
    Ok(report)
}

struct Ends<'a> {
    source: &'a Store,
    target: &'a Store,
}

impl Ends<'_> {
    fn finished_already(&self) -> Result<MoveReport, Error> {
        // The run that opened it may have ended before that was durable.
        self.target.update_status(|_| Ok(()))?;
        Ok(MoveReport { was_finished: true, ..MoveReport::default() })
    }

    fn check_target_is_empty(&self) -> Result<(), Error> {
        if let Some(why) = why_used(self.target)? {
            let causes =
                "it is in use, is this very store, or has the remains of a move that was given up";
            return Err(unusable(self.target, &format!("{why}: {causes}")));
        }
        let pool = read_pool(self.target)?.map(|pool| pool.snapshot()).transpose()?;
        match pool.iter().flat_map(|pool| &pool.workers).any(|it| !it.owners.is_empty()) {
            true => Err(unusable(self.target, "has given out permanent worker ids")),
            false => Ok(()),
        }
    }

    /// Finds what would stop the copy, while the source is still open. Returns how many entries it has.
    fn survey(&self, on_event: OnEvent<'_>) -> Result<u64, Error> {
        let mut inventory = Inventory::default();
        on_event(Event::Started(Stage::Checking, None));
        let cursor = read_entries(self.source, &mut |entry| {
            on_event(Event::Progressed(1));
            inventory.add(&entry).map_err(unsound)
        })?;
        inventory.check_balance().map_err(unsound)?;
        let pool = read_pool(self.source)?;
        // A mistyped URL would open the new store empty, beside an old one that is still open.
        if inventory.entries == 0 && pool.is_none() && !self.source.status()?.has(Moved) {
            let place = location(self.source);
            return Err(refused(format!("nothing was moved: {place} is empty; check its URL")));
        }
        inventory.check_fits(pool.as_ref(), self.target)?;
        // The copy does this again, and gives the warnings.
        Settings::at(self.source, cursor)?.fit_to(self.target, &mut drop).map(|_| inventory.entries)
    }

    fn claim_target(&self, marks: &Marks) -> Result<(), Error> {
        // Changes nothing, and fails if the source cannot be suspended.
        self.source.update_status(|_| Ok(()))?;
        self.target.update_status(|status| {
            marks.check_unclaimed(status, self.target)?;
            status.suspend(Importing, &marks.on_target);
            Ok(())
        })?;
        if is_marked(&self.source.status()?, &marks.on_target) {
            self.target.update_status(|status| {
                marks.remove_all(status);
                Ok(())
            })?;
            return Err(unusable(self.target, "is this very store"));
        }
        // Someone may have used it since the first look.
        self.check_target_is_empty().or_else(|why| self.give_up(marks, why))
    }

    /// A later run does this too, since a file store is marked in several steps.
    fn close_source(&self, marks: &Marks, is_first_run: bool) -> Result<(), Error> {
        let detail = format!("{} {}", marks.random, location(self.target));
        let is_ours = self.source.update_status(|status| {
            if is_first_run && !status.has(Moved) {
                status.suspend(Moved, &detail);
            }
            Ok(marks.is_on_source(status))
        });
        match (is_ours.map_err(unfinished)?, is_first_run) {
            (true, _) => Ok(()),
            (false, true) => self.give_up(marks, refused("another move of this store has begun")),
            (false, false) => Err(resumed_meanwhile()),
        }
    }

    /// Only for a mark that the source has never had.
    fn give_up(&self, marks: &Marks, why: Error) -> Result<(), Error> {
        finish_import(self.target, &marks.on_target)?;
        Err(why)
    }

    fn copy(
        &self,
        marks: &Marks,
        expected: u64,
        on_event: OnEvent<'_>,
    ) -> Result<MoveReport, Error> {
        let Self { source, target } = *self;
        let (mark, settings) =
            (&marks.on_target, Settings::of_closed(source)?.fit_to(target, on_event)?);
        let mut copier = Copier { target, mark, clock: source, expected, settings, on_event };
        let (entries, journal) = copier.copy(&mut Closed { store: source, settings })?;
        let pool = read_pool(source)?;
        pool.iter().try_for_each(|pool| copier.add_pool(pool))?;
        Ok(MoveReport { entries, has_pool: pool.is_some(), journal, was_finished: false })
    }

    /// Returns the target's new status.
    fn open_target(&self, marks: &Marks) -> Result<StoreStatus, Error> {
        self.target.update_status(|status| {
            if status.arrived.as_ref() != Some(&marks.random) {
                check_marked(status, &marks.on_target)?;
                let source = self.source.status()?;
                marks.is_on_source(&source).then_some(()).ok_or_else(resumed_meanwhile)?;
                marks.remove_all(status);
                let others = source.suspensions().filter(|&(reason, _)| reason != Moved);
                others.for_each(|(reason, detail)| status.suspend(reason, detail));
                status.arrived = Some(marks.random.clone());
            }
            Ok(status.clone())
        })
    }
}

/// A store that has been suspended as moved.
struct Closed<'a> {
    store: &'a Store,
    settings: Settings,
}

impl Original for Closed<'_> {
    fn entries(&mut self, sink: Sink<'_>) -> Result<(), Error> {
        read_entries(self.store, sink).map(drop)
    }

    fn journal(&mut self, sink: PageSink<'_>) -> Result<(), Error> {
        self.settings.journal.map_or(Ok(()), |(_, end)| read_pages(self.store, end, sink))
    }
}

fn refused(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Refused, message)
}

fn unusable(target: &Store, why: &str) -> Error {
    refused(format!("nothing was moved: {} {why}; move to a new store", location(target)))
}

fn moved_elsewhere(place: &str) -> Error {
    refused(format!(
        "nothing was moved: the store has moved to {place} already, and this target does not have \
         that move's mark; finish that move, or, if its target was never used, give it up with a \
         forced `tallymark resume` of the old store"
    ))
}

fn resumed_meanwhile() -> Error {
    refused("the old store was resumed during the move, so the copy is out of date")
}

fn unfinished(cause: Error) -> Error {
    let again = if cause.kind() == ErrorKind::Refused { "" } else { "run it again, or " };
    let message = format!(
        "{cause}; the move has not finished: {again}if the new store was never used, discard it \
         and give the old one a forced `tallymark resume`"
    );
    Error::with_source(cause.kind(), message, cause)
}
