//! The one table of URL schemes. No URL is ever echoed, since it may contain a password.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use tallymark_std::{
    IoContext,
    backend::check_retention,
    os::{locked, while_in_a_library},
};

use crate::{Error, ErrorKind, FileStore, Store, ledger::DEFAULT_RETENTION, path_url::PathUrl};

type Open = fn(&OpenRequest<'_>) -> Result<Store, Error>;
type AddedOpen = Arc<dyn Fn(&OpenRequest<'_>) -> Result<Store, Error> + Send + Sync>;

/// Each scheme, how to open it, and whether generators can lease from it.
const BUILT_IN: &[(&str, Open, bool)] = &[
    ("file", file, false),
    ("sqlite", sqlite, false),
    ("postgres", postgres, true),
    ("postgresql", postgres, true),
    ("redis", redis, true),
    ("rediss", redis, true),
    ("valkey", redis, true),
    ("valkeys", redis, true),
    ("unix", redis, true),
    ("http", server, true),
    ("https", server, true),
];

/// Locked only while forks are held off, so that no child inherits it locked.
static ADDED: Mutex<Vec<(String, AddedOpen)>> = Mutex::new(Vec::new());

/// What a URL scheme's function is asked to open. It has no `Debug`, since it may contain secrets.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct OpenRequest<'a> {
    /// The whole URL, with its scheme.
    pub url: &'a str,
    /// What follows the scheme and its colon.
    pub rest: &'a str,
    /// How long to keep ended holds and request keys.
    pub retention: Duration,
    /// The token for a server, if one was given beside the URL.
    pub token: Option<&'a str>,
}

impl OpenRequest<'_> {
    /// Opens another URL with the same retention and token, for a scheme that wraps a store.
    pub fn open_inner(&self, url: &str) -> Result<Store, Error> {
        open_store(Some(url), self.retention, self.token)
    }
}

/// Has this process open URLs that begin with `SCHEME:` or `SCHEME+VARIANT:` by calling `open`. That
/// serves [`open`](crate::open), `TALLYMARK_STORE` and [`Builder::lease`](crate::Builder::lease).
///
/// A scheme has ASCII letters, digits, dots and hyphens, in any case. It can be registered only once.
/// It takes the place of a built-in scheme of the same name, so a later release cannot take it away.
pub fn register_scheme(
    scheme: &str,
    open: impl Fn(&OpenRequest<'_>) -> Result<Store, Error> + Send + Sync + 'static,
) -> Result<(), Error> {
    let is_valid = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if !is_valid {
        return Err(invalid(format!(
            "{scheme:?} is not a URL scheme: use a letter, then letters, digits, dots and hyphens"
        )));
    }
    let (_no_fork, mut added) = (while_in_a_library(), locked(&ADDED));
    if added.iter().any(|(known, _)| known.eq_ignore_ascii_case(scheme)) {
        return Err(invalid(format!("the URL scheme {scheme} is registered already")));
    }
    added.push((scheme.into(), Arc::new(open)));
    Ok(())
}

/// With no `url`, SQLite in the user's data folder.
pub(crate) fn open_store(
    url: Option<&str>,
    retention: Duration,
    token: Option<&str>,
) -> Result<Store, Error> {
    let Some(url) = url else { return sqlite_at(None, retention) };
    let forms = "a store's URL must look like sqlite:FILE, file:DIR, postgres://HOST/DATABASE, \
         redis://HOST or http://HOST:PORT";
    open(url, retention, token, false).unwrap_or_else(|| Err(invalid(forms)))
}

/// The store whose pool a generator leases from. For `tallymark doctor`; it is not public API.
#[doc(hidden)]
pub fn open_for_leases(url: &str, token: Option<&str>) -> Result<Store, Error> {
    let forms = "a URL for leases must look like postgres://HOST/DATABASE, redis://HOST or http://HOST:PORT";
    open(url, DEFAULT_RETENTION, token, true).unwrap_or_else(|| Err(invalid(forms)))
}

/// `None` if no scheme fits.
fn open(
    url: &str,
    retention: Duration,
    token: Option<&str>,
    for_leases: bool,
) -> Option<Result<Store, Error>> {
    let (scheme, rest) = url.trim_start().split_once(':')?;
    let (name, request) = (scheme.split('+').next()?, OpenRequest { url, rest, retention, token });
    let added = {
        let (_no_fork, added) = (while_in_a_library(), locked(&ADDED));
        added
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, open)| open.clone())
    };
    if let Some(open) = added {
        return Some(check_retention(retention).and_then(|()| open(&request)));
    }
    // Those that lease read their whole URL themselves. A path's scheme has no variants.
    let fits = |&&(known, _, leases): &&(&str, Open, bool)| match leases {
        true => known.eq_ignore_ascii_case(name),
        false => known == scheme && !for_leases,
    };
    BUILT_IN.iter().find(fits).map(|(_, open, _)| open(&request))
}

fn file(request: &OpenRequest<'_>) -> Result<Store, Error> {
    let url = PathUrl::parse("file", "DIR", request.rest)?;
    url.check_found(tallymark_file::has_had_records)?;
    Ok(FileStore::open(url.path)?.into())
}

fn sqlite(request: &OpenRequest<'_>) -> Result<Store, Error> {
    let url = PathUrl::parse("sqlite", "FILE", request.rest)?;
    if url.path.as_os_str() == ":memory:" {
        return Err(invalid("a SQLite store needs a file: sqlite:FILE"));
    }
    url.check_found(|path| path.try_exists().doing("find", path))?;
    sqlite_at(Some(url.path), request.retention)
}

#[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
fn sqlite_at(path: Option<&Path>, retention: Duration) -> Result<Store, Error> {
    #[cfg(feature = "sqlite")]
    return crate::Sqlite::new(path.map_or_else(default_file, |path| Ok(path.into()))?)
        .retention(retention)
        .open();
    #[cfg(not(feature = "sqlite"))]
    Err(invalid("this build has no SQLite: use file:DIR, or turn on tallymark's sqlite feature"))
}

#[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
fn postgres(request: &OpenRequest<'_>) -> Result<Store, Error> {
    #[cfg(feature = "postgres")]
    return tallymark_postgres::open_store(request.url, request.retention);
    #[cfg(not(feature = "postgres"))]
    Err(invalid("this build has no PostgreSQL; turn on tallymark's postgres feature"))
}

#[cfg_attr(not(feature = "redis"), expect(unused_variables))]
fn redis(request: &OpenRequest<'_>) -> Result<Store, Error> {
    #[cfg(feature = "redis")]
    return tallymark_redis::open_store(request.url, request.retention);
    #[cfg(not(feature = "redis"))]
    Err(invalid("this build has no Redis; turn on tallymark's redis feature"))
}

#[cfg_attr(not(feature = "http"), expect(unused_variables))]
fn server(request: &OpenRequest<'_>) -> Result<Store, Error> {
    #[cfg(feature = "http")]
    return tallymark_http::Client::new(request.url, request.token).map(tallymark_http::open_store);
    #[cfg(not(feature = "http"))]
    Err(no_http_client())
}

#[cfg(not(feature = "http"))]
pub(crate) fn no_http_client() -> Error {
    invalid("this build has no HTTP client; turn on tallymark's http feature")
}

#[cfg(feature = "sqlite")]
fn default_file() -> Result<std::path::PathBuf, Error> {
    use std::{env, path::PathBuf};

    use crate::environment::variable;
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

pub(crate) fn invalid(message: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
