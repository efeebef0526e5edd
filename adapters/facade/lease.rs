//! Joins a generator to the pool that a URL names.

use tallymark_std::Setup;

use crate::{Config, Error, ErrorKind, Layout, UtcOffset};

#[cfg(feature = "redis")]
pub(crate) fn layout(url: &str, given: Option<Layout>) -> Result<Layout, Error> {
    let layout = tallymark_redis::Pool::at(url)?.layout()?;
    match given.filter(|given| *given != layout) {
        None => Ok(layout),
        Some(given) => {
            let message = format!("the pool's layout is {layout}, not {given}");
            Err(Error::new(ErrorKind::InvalidInput, message))
        }
    }
}

#[cfg(feature = "redis")]
pub(crate) fn setup(url: &str, config: Config, offset: UtcOffset) -> Result<Setup, Error> {
    let pool = tallymark_redis::Pool::at(url)?;
    let sid_pool = pool.clone();
    let mut setup = Setup::new(config, move || pool.lease());
    setup.check_sids = Some(std::sync::Arc::new(move || sid_pool.admit_sids(offset)));
    Ok(setup)
}

#[cfg(not(feature = "redis"))]
pub(crate) fn layout(_url: &str, _given: Option<Layout>) -> Result<Layout, Error> {
    Err(no_redis())
}

#[cfg(not(feature = "redis"))]
pub(crate) fn setup(_url: &str, _config: Config, _offset: UtcOffset) -> Result<Setup, Error> {
    Err(no_redis())
}

#[cfg(not(feature = "redis"))]
pub(crate) fn no_redis() -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        "this build has no Redis; turn on tallymark's redis feature",
    )
}
