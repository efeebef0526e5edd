use std::{fmt, time::Duration};

use crate::{
    Error, Store,
    environment::variable,
    ledger::DEFAULT_RETENTION,
    parse_duration,
    schemes::{self, invalid},
};

/// Opens the store that a URL names: `sqlite:FILE` or `file:DIR`, with a plain path that has no
/// escapes, or `postgres://HOST/DATABASE`, `redis://HOST` or `http://HOST:PORT`, which connect at
/// the first call. With `?create=false`, a store that is missing is an error. A program can
/// [add schemes](crate::backend::register_scheme) of its own.
///
/// ```
/// use tallymark::CounterStore;
///
/// # let folder = tempfile::tempdir()?;
/// let mut store = tallymark::open(&format!("file:{}", folder.path().display()))?;
/// assert_eq!(store.next("invoice")?, 1);
/// assert_eq!(store.next("invoice")?, 2);
/// assert!(tallymark::open("ftp://example.com").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn open(url: &str) -> Result<Store, Error> {
    StoreOptions::new().url(url).open()
}

/// Opens the store that `TALLYMARK_STORE` names, or else SQLite in the user's data folder. It is the
/// one that the command line uses.
pub fn open_default() -> Result<Store, Error> {
    StoreOptions::from_env()?.open()
}

/// The settings that every kind of store shares, for one that is chosen by its URL.
#[derive(Clone, Default)]
#[must_use]
pub struct StoreOptions {
    url: Option<String>,
    retention: Option<Duration>,
    token: Option<String>,
}

impl StoreOptions {
    /// SQLite in the user's data folder, with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same, changed by `TALLYMARK_STORE`, `TALLYMARK_RETENTION` and `TALLYMARK_TOKEN` if they
    /// are set and not empty.
    pub fn from_env() -> Result<Self, Error> {
        let text = |name| {
            let value = variable(name).map(|value| value.into_string());
            value.transpose().map_err(|_| invalid(format!("{name} is not UTF-8")))
        };
        let span = |text: String| {
            parse_duration(&text).map_err(|why| invalid(format!("TALLYMARK_RETENTION: {why}")))
        };
        let retention = text("TALLYMARK_RETENTION")?.map(span).transpose()?;
        Ok(Self { url: text("TALLYMARK_STORE")?, retention, token: text("TALLYMARK_TOKEN")? })
    }

    /// Names the store, as for [`open`].
    pub fn url(self, url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..self }
    }

    /// Keeps ended holds and request keys for this long, in place of 24 hours. A server keeps to
    /// its own setting.
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention: Some(retention), ..self }
    }

    /// The token for a server, unless its URL has one.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Opens the store.
    pub fn open(&self) -> Result<Store, Error> {
        let (url, token) = (self.url.as_deref(), self.token.as_deref());
        schemes::open_store(url, self.retention.unwrap_or(DEFAULT_RETENTION), token)
    }
}

impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreOptions").field("retention", &self.retention).finish_non_exhaustive()
    }
}
