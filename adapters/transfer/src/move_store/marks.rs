//! The marks that tie the two stores of a move together.

use tallymark::{Error, Store, StoreStatus, SuspendReason::Moved};
use tallymark_std::os::random;

use super::unusable;
use crate::stores::location;

pub struct Marks {
    pub random: String,
    /// The detail of the target's reason: the random mark, and then `origin`.
    pub on_target: String,
    origin: String,
}

impl Marks {
    pub fn new(source: &Store) -> Result<Self, Error> {
        let random = format!("{:016x}{:016x}", random()?, random()?);
        let origin = format!(" from {}", location(source));
        Ok(Self { on_target: format!("{random}{origin}"), random, origin })
    }

    /// Those of the unfinished move with this mark, if the target has it.
    pub fn on(target: &StoreStatus, random: &str) -> Option<Self> {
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

    pub fn is_on_source(&self, source: &StoreStatus) -> bool {
        source.detail(Moved).and_then(|it| it.split(' ').next()) == Some(&self.random)
    }

    pub fn check_unclaimed(&self, status: &StoreStatus, target: &Store) -> Result<(), Error> {
        match () {
            () if status.has(Moved) => Err(unusable(target, "has itself moved")),
            () if status.imports().all(|detail| self.is_of_source(detail)) => Ok(()),
            () => Err(unusable(target, "has an unfinished import, restore or move of other data")),
        }
    }

    pub fn remove_all(&self, target: &mut StoreStatus) {
        let before = target.clone();
        before.imports().filter(|it| self.is_of_source(it)).for_each(|it| target.finish_import(it));
    }
}
