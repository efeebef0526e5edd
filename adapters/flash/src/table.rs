//! The store's entries, mirrored in RAM.

use heapless::{String, Vec};

use crate::{FlashError, record::Value};

/// Sorted, counters first and then by name. No value in it is a missing one.
#[derive(Debug)]
pub(crate) struct Table<const N: usize, const NAME_LEN: usize>(
    Vec<(String<NAME_LEN, u8>, Value), N>,
);

impl<const N: usize, const NAME_LEN: usize> Table<N, NAME_LEN> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// The value of `name` among those of the same kind as `missing`, or else `missing`.
    pub fn get(&self, name: &str, missing: Value) -> Value {
        let found = self.find(name, missing).ok().and_then(|at| self.0.get(at));
        found.map_or(missing, |(_, value)| *value)
    }

    /// An error if [`set`](Self::set) would give one.
    pub fn check_room<E>(&self, name: &str, value: Value) -> Result<(), FlashError<E>> {
        if name.len() > NAME_LEN {
            Err(FlashError::NameTooLong)
        } else if self.0.is_full() && self.find(name, value).is_err() && !value.is_missing() {
            Err(FlashError::Full)
        } else {
            Ok(())
        }
    }

    pub fn set<E>(&mut self, name: &str, value: Value) -> Result<(), FlashError<E>> {
        self.0.retain(|(held, old)| (held.as_str(), old.is_stock()) != (name, value.is_stock()));
        if !value.is_missing() {
            let (Ok(at) | Err(at)) = self.find(name, value);
            let name = name.try_into().map_err(|_| FlashError::NameTooLong)?;
            self.0.insert(at, (name, value)).map_err(|_| FlashError::Full)?;
        }
        Ok(())
    }

    fn find(&self, name: &str, like: Value) -> Result<usize, usize> {
        let key = (like.is_stock(), name);
        self.0.binary_search_by(|(held, value)| (value.is_stock(), held.as_str()).cmp(&key))
    }
}
