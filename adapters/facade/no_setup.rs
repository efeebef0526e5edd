use crate::{Builder, Error, Id, IdText, SharedIdGenerator};

/// The next id from the [`default_generator`], with no set-up.
#[inline]
pub fn next_id() -> Result<Id, Error> {
    default_generator()?.next_id()
}

/// The next id from the [`default_generator`], as a Sid of 21 digits.
#[inline]
pub fn next_sid() -> Result<IdText, Error> {
    default_generator()?.next_sid()
}

/// The next id from the [`default_generator`], as a short Sid of 16 characters.
#[inline]
pub fn next_short_sid() -> Result<IdText, Error> {
    default_generator()?.next_short_sid()
}

/// The process's own generator, set up by [`Builder::from_env`] at the first call.
///
/// It acquires a worker id when the first id is taken, and releases it when the process exits.
#[inline]
pub fn default_generator() -> Result<&'static SharedIdGenerator, Error> {
    tallymark_std::process_wide(|| Builder::from_env()?.setup())
}
