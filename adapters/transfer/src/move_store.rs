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

use tallymark::{
    Error, ErrorKind, Store, StoreStatus,
    SuspendReason::{Importing, Moved},
};
use tallymark_std::os::random;

use crate::{
    Event, Stage,
    copy::{Copier, check_marked, is_marked},
    event::OnEvent,
    inventory::{Inventory, unsound},
    stores::{Sink, finish_import, has_entries, location, read_entries, read_pool, time_of},
};

/// What [`move_store`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MoveReport {
    /// How many counters, stocks, holds and request keys it copied and compared.
    pub entries: u64,
    /// Whether it copied a pool of worker ids.
    pub has_pool: bool,
    /// Whether another run had finished this move. The other fields are then 0 and false.
    pub was_finished: bool,
}

/// Moves a store that may be in use, with its pool of worker ids, to an empty one.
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

struct Marks {
    random: String,
    /// The detail of the target's reason: the random mark, and then `origin`.
    on_target: String,
    origin: String,
}

impl Marks {
    fn new(source: &Store) -> Result<Self, Error> {
        let random = format!("{:016x}{:016x}", random()?, random()?);
        let origin = format!(" from {}", location(source));
        Ok(Self { on_target: format!("{random}{origin}"), random, origin })
    }

    /// Those of the unfinished move with this mark, if the target has it.
    fn on(target: &StoreStatus, random: &str) -> Option<Self> {
        let on_target = target.imports().find(|it| it.split(' ').next() == Some(random))?;
        let origin = on_target[random.len()..].into();
        let marks = Self { random: random.into(), on_target: on_target.into(), origin };
        (!target.has(Moved)).then_some(marks)
    }

    /// Whether a detail is from any attempt to move this source. One that was killed after its
    /// first step has left a mark that the source never got.
    fn is_of_source(&self, detail: &str) -> bool {
        detail.get(self.random.len()..) == Some(&self.origin)
    }

    fn is_on_source(&self, source: &StoreStatus) -> bool {
        source.detail(Moved).and_then(|it| it.split(' ').next()) == Some(&self.random)
    }

    fn check_unclaimed(&self, status: &StoreStatus, target: &Store) -> Result<(), Error> {
        match () {
            () if status.has(Moved) => Err(unusable(target, "has itself moved")),
            () if status.imports().all(|detail| self.is_of_source(detail)) => Ok(()),
            () => Err(unusable(target, "has an unfinished import, restore or move of other data")),
        }
    }

    fn remove_all(&self, target: &mut StoreStatus) {
        let before = target.clone();
        before.imports().filter(|it| self.is_of_source(it)).for_each(|it| target.finish_import(it));
    }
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
        if has_entries(self.target)? {
            let why = "is not empty: it is in use, is this very store, or has the remains of a \
                       move that was given up";
            return Err(unusable(self.target, why));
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
        read_entries(self.source, &mut |entry| {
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
        inventory.check_fits(pool.as_ref(), self.target).map(|()| inventory.entries)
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
        let mut entries = |sink: Sink<'_>| read_entries(source, sink);
        let mut copier = Copier { target, mark: &marks.on_target, expected, on_event };
        copier.write(&mut entries)?;
        let entries = copier.compare(&mut entries, || time_of(source))?;
        let pool = read_pool(source)?;
        pool.iter().try_for_each(|pool| copier.add_pool(pool))?;
        Ok(MoveReport { entries, has_pool: pool.is_some(), was_finished: false })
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
