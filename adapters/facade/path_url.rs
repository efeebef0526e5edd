//! The URLs of stores on disk: a plain path, and perhaps options.

use std::path::{self, Path};

use crate::{Error, ErrorKind, schemes::invalid};

pub(crate) struct PathUrl<'a> {
    pub path: &'a Path,
    creates_store: bool,
}

impl<'a> PathUrl<'a> {
    /// `rest` follows the scheme and its colon. `word` stands for the path in errors.
    pub fn parse(scheme: &str, word: &str, rest: &'a str) -> Result<Self, Error> {
        let (path, query) = split_query(rest);
        let mut url = Self { path: plain_path(scheme, word, path)?.as_ref(), creates_store: true };
        tallymark_file::check_no_stray_space(url.path)?;
        for option in query.trim_end().split('&').filter(|option| !option.is_empty()) {
            url.creates_store = match option.split_once('=').unwrap_or((option, "")) {
                ("create", value) => {
                    value.parse().map_err(|_| invalid("create must be true or false"))?
                }
                _ => return Err(invalid(format!("the only option of {scheme}:{word} is create"))),
            };
        }
        Ok(url)
    }

    /// Refuses a missing store if the URL says `create=false`.
    pub fn check_found(
        &self,
        is_store: impl FnOnce(&Path) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        if self.creates_store || is_store(self.path)? {
            return Ok(());
        }
        let message =
            format!("the store {} is missing, and the URL says create=false", self.path.display());
        Err(Error::new(ErrorKind::RolledBack, message))
    }
}

/// Options begin at a `?` that a word follows, and then `=`, `&` or the end. But the name of a file or
/// folder that exists stays whole, or its store would seem to be empty.
fn split_query(rest: &str) -> (&str, &str) {
    let begins_options = |&at: &usize| {
        let word = rest[at + 1..].split(['=', '&']).next().unwrap_or_default();
        let is_a_word =
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let end = rest[at..].find(path::is_separator).map_or(rest.len(), |length| at + length);
        let name = without_authority(&rest[..end]);
        // SQLite's log outlives a store that was moved away, and must still be noticed.
        let exists = |suffix| Path::new(&[name, suffix].concat()).symlink_metadata().is_ok();
        is_a_word && !exists("") && !exists("-wal")
    };
    let start = rest.match_indices('?').map(|(at, _)| at).find(begins_options);
    start.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]))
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
        _ => return Ok(without_authority(path)),
    }))
}

fn without_authority(path: &str) -> &str {
    path.strip_prefix("//").unwrap_or(path)
}
