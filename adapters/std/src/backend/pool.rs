use std::collections::HashMap;

use tallymark_core::UnixMillis;

use crate::Error;

/// The version of the pool's fields that a new store gets.
pub const NEWEST_POOL_FORMAT: u32 = 2;

/// Keeps a pool of worker ids: a map from names to texts. Tallymark's rules decide what is in it.
/// Names have only ASCII letters, digits and underscores. A text can have any character but NUL, and
/// is never empty.
pub trait PoolStorage {
    /// Its URL or path, for errors. It must contain no password.
    fn location(&self) -> String;

    /// Runs `step` on all of the fields, and stores the changes that it returns, atomically and
    /// durably. With `may_write` false there will be none.
    ///
    /// Either lock the pool meanwhile, or run `step` again if any returned field no longer has its
    /// `old` value.
    fn update(&self, may_write: bool, step: PoolStep<'_>) -> Result<(), Error>;

    /// What it means if there is no pool. The default is safe for any storage.
    fn missing_pool_policy(&self) -> MissingPoolPolicy {
        MissingPoolPolicy::MayBeLost
    }

    /// The format of a pool that is created now: by default the newest. A store that releases
    /// without format 2 may still share gives 1.
    fn new_pool_format(&self) -> Result<u32, Error> {
        Ok(NEWEST_POOL_FORMAT)
    }
}

/// Takes a pool's fields and the time on the store's clock, and returns the fields that it has
/// changed or relies on. It may be run more than once.
pub type PoolStep<'a> =
    &'a mut dyn FnMut(&HashMap<String, String>, UnixMillis) -> Result<Vec<FieldChange>, Error>;

/// A field of a pool, before and after a step. `None` means that there is no such field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldChange {
    /// The field's name.
    pub name: String,
    /// What the step read.
    pub old: Option<String>,
    /// What to store. It equals `old` if the step only relies on the field.
    pub new: Option<String>,
}

/// Why a store might have no pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissingPoolPolicy {
    /// It never had one, so `create_pool` can start one at the present time. A server does not rely
    /// on that, as it may have been started on the wrong store.
    New,
    /// It may have lost one whose leases are still in use, so a new pool starts one lease time ahead.
    MayBeLost,
    /// The operator has said that it has one, so none is created.
    Lost,
}

impl FieldChange {
    /// Whether there is anything to store.
    pub fn is_write(&self) -> bool {
        self.old != self.new
    }

    /// Makes the change in a map of the fields.
    pub fn apply(self, fields: &mut HashMap<String, String>) {
        match self.new {
            Some(new) => fields.insert(self.name, new),
            None => fields.remove(&self.name),
        };
    }
}
