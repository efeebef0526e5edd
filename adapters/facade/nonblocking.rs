//! The no-set-up functions and `open`, in a form that does not block a tokio runtime.
//!
//! The id functions share the [`default_generator`] with the blocking ones.

use std::sync::OnceLock;

use tallymark_std::off_runtime;

use crate::{AsyncIdGenerator, AsyncStore, Error, Id, IdText, default_generator};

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

/// As [`open`](crate::open).
pub async fn open(url: &str) -> Result<AsyncStore, Error> {
    let url = url.to_owned();
    off_runtime(move || crate::open(&url)).await.map(AsyncStore::from)
}

/// As [`open_default`](crate::open_default).
pub async fn open_default() -> Result<AsyncStore, Error> {
    off_runtime(crate::open_default).await.map(AsyncStore::from)
}

async fn generator() -> Result<&'static AsyncIdGenerator, Error> {
    static GENERATOR: OnceLock<AsyncIdGenerator> = OnceLock::new();
    if let Some(generator) = GENERATOR.get() {
        return Ok(generator);
    }
    // Setting it up reads the worker folder.
    let shared = off_runtime(default_generator).await?;
    Ok(GENERATOR.get_or_init(|| shared.clone().into()))
}
