use once_cell::race::OnceBox;

use super::{Setup, SharedIdGenerator};
use crate::{Error, os::at_exit};

/// Not a `OnceLock`, which a fork can catch while it is locked.
static GENERATOR: OnceBox<SharedIdGenerator> = OnceBox::new();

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

extern "C" fn release() {
    if let Some(generator) = GENERATOR.get() {
        generator.release_unless_busy();
    }
}
