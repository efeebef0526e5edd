use std::{fmt, time::Duration};

use crate::{Error, ErrorKind, FileStore, Store, environment::variable, lease, parse_duration};

/// Opens the store that a URL names: `sqlite:FILE` or `file:DIR`, with a plain path that has no
/// escapes, or `redis://HOST` or `http://HOST:PORT`, which connect at the first call.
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
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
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
        let Some(url) = &self.url else { return self.sqlite(None) };
        // The URL is never echoed: it may carry a password.
        match url.split_once(':') {
            Some(("file", path)) => Ok(FileStore::open(plain_path("file", "DIR", path)?)?.into()),
            Some(("sqlite", ":memory:")) => {
                Err(invalid("a SQLite store needs a file: sqlite:FILE"))
            }
            Some(("sqlite", path)) => self.sqlite(Some(plain_path("sqlite", "FILE", path)?)),
            Some((scheme, _)) if scheme.trim_start().starts_with("redis") => self.redis(url),
            Some(_) if lease::is_server(url) => self.server(url),
            _ => Err(invalid(
                "a store is named like sqlite:FILE, file:DIR, redis://HOST or http://HOST:PORT",
            )),
        }
    }

    #[cfg(feature = "http")]
    fn server(&self, url: &str) -> Result<Store, Error> {
        tallymark_http::Client::new(url, self.token.as_deref()).map(tallymark_http::open_store)
    }

    #[cfg(not(feature = "http"))]
    fn server(&self, _url: &str) -> Result<Store, Error> {
        Err(lease::no_feature("HTTP client", "http"))
    }

    #[cfg(feature = "redis")]
    fn redis(&self, url: &str) -> Result<Store, Error> {
        tallymark_redis::open_store(url, self.retention.unwrap_or(crate::ledger::DEFAULT_RETENTION))
    }

    #[cfg(not(feature = "redis"))]
    fn redis(&self, _url: &str) -> Result<Store, Error> {
        Err(lease::no_feature("Redis", "redis"))
    }

    #[cfg(feature = "sqlite")]
    fn sqlite(&self, path: Option<&str>) -> Result<Store, Error> {
        let path = path.map_or_else(default_file, |path| Ok(path.into()))?;
        let retention = self.retention.unwrap_or(crate::ledger::DEFAULT_RETENTION);
        crate::Sqlite::new(path).retention(retention).open()
    }

    #[cfg(not(feature = "sqlite"))]
    fn sqlite(&self, _path: Option<&str>) -> Result<Store, Error> {
        Err(invalid(
            "this build has no SQLite: use file:DIR, or turn on tallymark's sqlite feature",
        ))
    }
}

impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreOptions").field("retention", &self.retention).finish_non_exhaustive()
    }
}

fn plain_path<'a>(scheme: &str, word: &str, path: &'a str) -> Result<&'a str, Error> {
    Err(invalid(match path {
        "" | "//" => {
            let what = if word == "DIR" { "folder" } else { "file" };
            format!("the store's {what} is missing after {scheme}:")
        }
        // A shell leaves `~` alone in the middle of a word, and a folder of that name in each
        // working directory would start every counter anew.
        _ if path == "~" || path.starts_with("~/") => {
            format!("write {scheme}:$HOME/{word}, as nothing expands the ~ in {scheme}:~/{word}")
        }
        _ if path.starts_with("//") && !path.starts_with("///") => format!(
            "write {scheme}:{word} or {scheme}:/{word}, as {scheme}://{word} would name a host"
        ),
        _ => return Ok(path.strip_prefix("//").unwrap_or(path)),
    }))
}

#[cfg(feature = "sqlite")]
fn default_file() -> Result<std::path::PathBuf, Error> {
    use std::{env, path::PathBuf};
    // A relative one would be another store in each working directory.
    let absolute = |folder: PathBuf| folder.is_absolute().then_some(folder);
    let named = |name| absolute(variable(name)?.into());
    let folder = match env::consts::OS {
        "windows" => named("LOCALAPPDATA"),
        "macos" => {
            env::home_dir().and_then(|home| absolute(home.join("Library/Application Support")))
        }
        _ => named("XDG_DATA_HOME").or_else(|| absolute(env::home_dir()?.join(".local/share"))),
    };
    let unknown = || invalid("this user has no data folder; set TALLYMARK_STORE to sqlite:FILE");
    Ok(folder.ok_or_else(unknown)?.join("tallymark").join("store.db"))
}

fn invalid(message: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
