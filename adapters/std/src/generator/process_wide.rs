use std::sync::Mutex;

use once_cell::race::OnceBox;

use super::{Setup, SharedIdGenerator};
use crate::{
    Error,
    os::{ProcessLocal, at_exit, locked},
};

/// Not a `OnceLock`, which a fork can catch while it is locked.
static GENERATOR: OnceBox<SharedIdGenerator> = OnceBox::new();
static OTHERS: ProcessLocal<Mutex<Vec<SharedIdGenerator>>> = ProcessLocal::new();

/// The one generator behind `tallymark::next_id()`, made from `setup` at the first call.
///
/// It acquires when the first id is taken, and releases when the process exits, so that the next
/// run of a short program does not start ahead of the clock.
#[inline]
pub fn process_wide(
    setup: impl FnOnce() -> Result<Setup, Error>,
) -> Result<&'static SharedIdGenerator, Error> {
    GENERATOR.get_or_try_init(|| {
        let generator = SharedIdGenerator::unstarted(setup()?)?;
        at_exit(release);
        Ok(Box::new(generator))
    })
}

/// Keeps a generator until this process exits, and releases it then.
pub fn keep_until_exit(generator: SharedIdGenerator) {
    let mut others = locked(OTHERS.get());
    if others.is_empty() {
        at_exit(release);
    }
    others.push(generator);
}

extern "C" fn release() {
    let others = OTHERS.get().try_lock();
    let others = others.as_deref().map_or(&[][..], |others| others);
    GENERATOR.get().into_iter().chain(others).for_each(SharedIdGenerator::release_unless_busy);
}
