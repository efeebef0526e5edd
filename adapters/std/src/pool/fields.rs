use std::{
    collections::{BTreeMap, HashMap},
    fmt::Display,
    str::FromStr,
};

use tallymark_core::UnixMillis;

use crate::{Error, ErrorKind};

/// All of a pool during one step: named texts, none of them empty. docs/formats.md lists them.
#[derive(Clone, Debug)]
pub struct Fields {
    values: HashMap<String, String>,
    /// What each touched field was at first.
    before: BTreeMap<String, Option<String>>,
    /// The store's clock.
    pub(super) now: UnixMillis,
}

/// A field that a step has written, or relies on.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "named for what they are")]
pub struct Change<'a> {
    pub name: &'a str,
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
}

impl Fields {
    /// The fields as they are stored, at `now` on the store's clock.
    pub fn new(values: HashMap<String, String>, now: UnixMillis) -> Self {
        Self { values, before: BTreeMap::new(), now }
    }

    /// Those that must not have changed since they were read.
    pub fn touched(&self) -> impl Iterator<Item = Change<'_>> {
        self.before.iter().map(|(name, old)| Change {
            name,
            old: old.as_deref(),
            new: self.values.get(name).map(String::as_str),
        })
    }

    /// The fields as they now are.
    pub fn into_values(self) -> HashMap<String, String> {
        self.values
    }

    /// Whether there is anything to write.
    pub fn have_changed(&self) -> bool {
        self.touched().any(|change| change.old != change.new)
    }

    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>, Error> {
        self.values.get(name).map(|value| value.parse().map_err(|_| damaged(name))).transpose()
    }

    pub(super) fn require<T: FromStr>(&self, name: &str) -> Result<T, Error> {
        self.get(name)?.ok_or_else(|| damaged(name))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// The worker ids that have a field with one of these first letters.
    pub(super) fn workers_with(&self, letters: &[char]) -> Vec<u32> {
        let worker = |name: &String| name.strip_prefix(letters)?.parse().ok();
        let mut workers: Vec<u32> = self.values.keys().filter_map(worker).collect();
        workers.sort_unstable();
        workers.dedup();
        workers
    }

    pub(super) fn put(&mut self, name: &str, value: impl Display) {
        self.rely_on(name);
        self.values.insert(name.into(), value.to_string());
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.rely_on(name);
        self.values.remove(name);
    }

    /// For a field that Redis's own clients change without touching the revision.
    pub(super) fn rely_on(&mut self, name: &str) {
        self.before.entry(name.into()).or_insert_with(|| self.values.get(name).cloned());
    }
}

pub(super) fn damaged(name: &str) -> Error {
    Error::new(ErrorKind::Damaged, format!("the pool's field {name} is damaged; restore a backup"))
}
