//! Handles that last as long as the process, for hosts like PHP whose own values end with a request.

use std::{collections::BTreeMap, sync::Mutex};

use tallymark::Error;
use tallymark_std::os::{ProcessLocal, locked};

/// A forked child starts with none, and those that it inherited stay valid.
pub(crate) struct Shared<T: 'static>(ProcessLocal<Mutex<BTreeMap<String, &'static T>>>);

impl<T> Shared<T> {
    pub const fn new() -> Self {
        Self(ProcessLocal::new())
    }

    pub fn get_or_make(
        &self,
        key: String,
        make: impl FnOnce() -> Result<T, Error>,
    ) -> Result<&'static T, Error> {
        let mut made = locked(self.0.get());
        if let Some(handle) = made.get(&key) {
            return Ok(handle);
        }
        let handle = Box::leak(Box::new(make()?));
        Ok(*made.entry(key).or_insert(handle))
    }
}
