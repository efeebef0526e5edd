use crate::{Error, ErrorKind};

/// A random number from the operating system, so a forked child gets its own.
pub fn random() -> Result<u64, Error> {
    random_bytes().map(u64::from_ne_bytes)
}

/// The same for any number of bytes. They are fit for a secret.
pub fn random_bytes<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map(|()| bytes)
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot get a random number: {cause}")))
}
