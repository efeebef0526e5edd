use core::ops::Deref;

use super::{WorkerIdSource, grant_set::GrantSet, maybe_async};
use crate::{Clock, ConfigError, GeneratorError, Grant, Scope, SharedGenerator};

/// Keeps a [`SharedGenerator`] supplied with a window. It alone calls the source, so the program
/// decides where storage is written.
///
/// `G` is a reference to the generator, or an `Arc` of it. Dropping the keeper stops the
/// generator and releases nothing, which is as safe as a crash.
#[derive(Debug)]
pub struct Keeper<G: Deref<Target = SharedGenerator<LANES>>, S, const LANES: usize = 1> {
    generator: G,
    grants: GrantSet<S, LANES>,
}

#[maybe_async(AFIT)]
impl<G, S, const LANES: usize> Keeper<G, S, LANES>
where
    G: Deref<Target = SharedGenerator<LANES>>,
    S: WorkerIdSource,
{
    /// Joins a generator, which has one keeper at a time, to a source.
    pub fn new(generator: G, source: S) -> Result<Self, ConfigError> {
        generator.admit_keeper()?;
        Ok(Self { generator, grants: GrantSet::new(source) })
    }

    /// Acquires a window if there is none or it was lost, and extends one that is in its last
    /// quarter. Other callers go on taking ids meanwhile.
    pub async fn prepare<C: Clock>(
        &mut self,
        mut clock: C,
    ) -> Result<(), GeneratorError<C::Error, S::Error>> {
        self.grants.prepare(self.generator.config(), &mut &*self.generator, &mut clock).await
    }

    /// Stops the generator, then hands back its worker ids and the unused part of the window.
    pub async fn release(&mut self) -> Result<(), S::Error> {
        self.grants.release(&self.generator.config().layout, &mut &*self.generator).await
    }

    /// The grants held, one per lane, by rising worker id.
    pub fn grants(&self) -> &[Grant] {
        self.grants.grants()
    }

    /// The weakest scope among the grants held.
    pub fn scope(&self) -> Option<Scope> {
        self.grants.scope()
    }

    /// The source.
    pub fn source_mut(&mut self) -> &mut S {
        &mut self.grants.source
    }
}

impl<G: Deref<Target = SharedGenerator<LANES>>, S, const LANES: usize> Drop
    for Keeper<G, S, LANES>
{
    fn drop(&mut self) {
        self.generator.forget_keeper();
    }
}
