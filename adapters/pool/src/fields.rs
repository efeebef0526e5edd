use std::{
    collections::{BTreeMap, HashMap},
    fmt::Display,
    str::FromStr,
};

use tallymark_core::UnixMillis;
use tallymark_std::{Error, ErrorKind, StoreStatus, backend::FieldChange};

/// All of a pool during one step: named texts, none of them empty. docs/formats.md lists them.
#[derive(Clone, Debug)]
pub(crate) struct Fields<'a> {
    stored: &'a HashMap<String, String>,
    /// The present value of each field that the step has written, or relies on.
    touched: BTreeMap<String, Option<String>>,
    /// The store's clock.
    pub now: UnixMillis,
    /// The store's status, from just before the step.
    pub status: StoreStatus,
}

impl<'a> Fields<'a> {
    pub fn new(stored: &'a HashMap<String, String>, now: UnixMillis) -> Self {
        Self { stored, touched: BTreeMap::new(), now, status: StoreStatus::default() }
    }

    pub fn into_changes(self) -> Vec<FieldChange> {
        let change = |(name, new)| FieldChange { old: self.stored.get(&name).cloned(), name, new };
        self.touched.into_iter().map(change).collect()
    }

    /// Every field, as the step has left it.
    pub fn into_map(self) -> HashMap<String, String> {
        let mut all = self.stored.clone();
        self.into_changes().into_iter().for_each(|change| change.apply(&mut all));
        all
    }

    pub fn have_changed(&self) -> bool {
        self.touched.iter().any(|(name, new)| self.stored.get(name) != new.as_ref())
    }

    pub fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>, Error> {
        self.text(name).map(|value| value.parse().map_err(|_| damaged(name))).transpose()
    }

    pub fn require<T: FromStr>(&self, name: &str) -> Result<T, Error> {
        self.get(name)?.ok_or_else(|| damaged(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    /// The worker ids that have a field with one of these first letters.
    pub fn workers_with(&self, letters: &[char]) -> Vec<u32> {
        let worker = |name: &String| name.strip_prefix(letters)?.parse().ok();
        let names = self.stored.keys().chain(self.touched.keys()).filter(|name| self.has(name));
        let mut workers: Vec<u32> = names.filter_map(worker).collect();
        workers.sort_unstable();
        workers.dedup();
        workers
    }

    pub fn put(&mut self, name: &str, value: impl Display) {
        self.touched.insert(name.into(), Some(value.to_string()));
    }

    /// Makes this step a change, at whose end the next revision is put here.
    pub fn ask_for_revision(&mut self) {
        self.put("revision", "");
    }

    pub fn remove(&mut self, name: &str) {
        self.touched.insert(name.into(), None);
    }

    /// For a field that Redis's own clients change without touching the revision.
    pub fn rely_on(&mut self, name: &str) {
        self.touched.entry(name.into()).or_insert_with(|| self.stored.get(name).cloned());
    }

    fn text(&self, name: &str) -> Option<&String> {
        self.touched.get(name).map_or_else(|| self.stored.get(name), Option::as_ref)
    }
}

pub(crate) fn damaged(name: &str) -> Error {
    Error::new(ErrorKind::Damaged, format!("the pool's field {name} is damaged; restore a backup"))
}
