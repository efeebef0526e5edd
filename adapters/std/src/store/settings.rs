use std::time::Duration;

use tallymark_core::StoreError;

use super::Store;
use crate::{Error, JournalKeep, backend::check_retention};

/// The settings that a store keeps itself, so that every process that uses it follows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreSettings {
    /// How long ended holds and request keys are kept. With `None`, each handle's own retention
    /// applies, which is 24 hours by default.
    pub retention: Option<Duration>,
    /// Which entries the journal keeps.
    pub journal: JournalKeep,
}

/// A new value for one of the [`StoreSettings`]. A back end [refuses](crate::backend::not_implemented)
/// one that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "as in `StoreSettings`")]
pub enum Setting {
    Retention(Option<Duration>),
    Journal(JournalKeep),
}

impl StoreSettings {
    /// Those of a store that keeps none, and has no journal.
    pub const NONE: Self = Self::new(None, JournalKeep::Off);

    /// Settings as a store read them back.
    pub const fn new(retention: Option<Duration>, journal: JournalKeep) -> Self {
        Self { retention, journal }
    }

    /// The same with one of them changed.
    #[must_use]
    pub const fn with(self, setting: Setting) -> Self {
        match setting {
            Setting::Retention(retention) => Self { retention, ..self },
            Setting::Journal(journal) => Self { journal, ..self },
        }
    }
}

impl Setting {
    /// Refuses a value that is out of range.
    pub fn check(self) -> Result<(), Error> {
        match self {
            Self::Retention(retention) => retention.map_or(Ok(()), check_retention),
            Self::Journal(keep) => keep.check().map(drop),
        }
    }
}

impl Store {
    /// The settings that it keeps itself.
    pub fn settings(&self) -> Result<StoreSettings, Error> {
        self.0.backend.settings()
    }

    /// Keeps holds that end from now on, and new request keys, for this long. It overrides the
    /// retention of every handle, until it is set to `None`.
    pub fn set_retention(&self, retention: Option<Duration>) -> Result<(), StoreError<Error>> {
        self.set(Setting::Retention(retention))
    }

    /// Turns the journal on or off, and says which entries it keeps.
    pub fn keep_journal(&self, keep: JournalKeep) -> Result<(), StoreError<Error>> {
        self.set(Setting::Journal(keep))
    }

    fn set(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        setting.check().map_err(StoreError::Store)?;
        self.0.backend.change_setting(setting)
    }
}
