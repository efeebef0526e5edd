use crate::{Error, ErrorKind};

/// A random number from the operating system, so a forked child gets its own.
pub fn random() -> Result<u64, Error> {
    getrandom::u64()
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot get a random number: {cause}")))
}
