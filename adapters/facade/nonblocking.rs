//! The no-set-up functions, in a form that does not block a tokio runtime.
//!
//! They share the [`default_generator`] with the blocking ones.

use std::sync::OnceLock;

use crate::{AsyncIdGenerator, Error, ErrorKind, Id, IdText, default_generator};

/// The next id, with no set-up.
pub async fn next_id() -> Result<Id, Error> {
    generator().await?.next_id().await
}

/// The next id, as a Sid of 21 digits.
pub async fn next_sid() -> Result<IdText, Error> {
    generator().await?.next_sid().await
}

/// The next id, as a short Sid of 16 characters.
pub async fn next_short_sid() -> Result<IdText, Error> {
    generator().await?.next_short_sid().await
}

async fn generator() -> Result<&'static AsyncIdGenerator, Error> {
    static GENERATOR: OnceLock<AsyncIdGenerator> = OnceLock::new();
    if let Some(generator) = GENERATOR.get() {
        return Ok(generator);
    }
    // Setting it up reads the worker folder.
    let made = tokio::task::spawn_blocking(default_generator).await;
    let shared = made.map_err(|cause| Error::new(ErrorKind::Other, cause))??;
    Ok(GENERATOR.get_or_init(|| shared.clone().into()))
}
