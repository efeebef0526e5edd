use core::{fmt, time::Duration};

use crate::UnixMillis;

/// A reservation of one or more items under the caller's key. It ends exactly once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Hold {
    state: HoldState,
    due: Option<UnixMillis>,
    revision: u32,
}

/// Whether a [`Hold`] has ended, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
pub enum HoldState {
    /// Its units are reserved.
    Open,
    /// Its units were completed, in full or in part with the rest released.
    Completed,
    /// Its units were given back, except any that had been completed.
    Released,
    /// Its time ran out, and its units were given back.
    Expired,
}

/// What a [`Hold`] has of one stock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct HoldItem<N> {
    /// The stock's name.
    pub name: N,
    /// How many units were reserved.
    pub units: u64,
    /// How many of them were completed.
    pub completed: u64,
}

/// What a store knows of a [`Hold`] beside its state and its items.
///
/// A hold that was made before its store was upgraded has no time of creation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct HoldDetails<N> {
    /// When it was created.
    pub created: Option<UnixMillis>,
    /// When its end was written down.
    pub ended: Option<UnixMillis>,
    /// The note that it was created with.
    pub note: Option<N>,
    /// A digest of the items that it was created with, once they have changed. It tells a late repeat.
    pub first_items: Option<u64>,
    /// A digest of the totals that it was ended with, if more than those had been completed before.
    pub last_items: Option<u64>,
}

impl<N> HoldDetails<N> {
    /// Nothing is known.
    pub const NONE: Self =
        Self { created: None, ended: None, note: None, first_items: None, last_items: None };

    /// The same details with this note.
    pub const fn with_note<M>(&self, note: Option<M>) -> HoldDetails<M> {
        let Self { created, ended, first_items, last_items, .. } = *self;
        HoldDetails { created, ended, note, first_items, last_items }
    }
}

impl<N: AsRef<str>> HoldDetails<N> {
    /// The same details with the note borrowed.
    pub fn borrowed(&self) -> HoldDetails<&str> {
        self.with_note(self.note.as_ref().map(AsRef::as_ref))
    }
}

impl<'a> HoldDetails<&'a str> {
    /// The same details with a copy of the note, such as a `String`.
    pub fn into_owned<N: From<&'a str>>(self) -> HoldDetails<N> {
        self.with_note(self.note.map(Into::into))
    }
}

impl<N> HoldItem<N> {
    /// Those of its units that are not completed. They are reserved while the hold is open.
    pub const fn held(&self) -> u64 {
        self.units.saturating_sub(self.completed)
    }
}

impl Hold {
    /// The most items in one hold.
    pub const MAX_ITEMS: usize = 1000;
    /// The longest time to live: 3,650 days.
    pub const MAX_TTL: Duration = Duration::from_secs(3650 * 86_400);

    /// A hold as a store read it back. See [`due`](Self::due).
    pub const fn new(state: HoldState, due: Option<UnixMillis>) -> Self {
        Self { state, due, revision: 0 }
    }

    /// The same hold with this [`revision`](Self::revision), as a store read it back.
    #[must_use]
    pub const fn with_revision(self, revision: u32) -> Self {
        Self { revision, ..self }
    }

    /// How often its items have been [changed](crate::HoldOp::Change). A new hold has 0.
    pub const fn revision(&self) -> u32 {
        self.revision
    }

    /// Whether it has ended, and how.
    pub const fn state(&self) -> HoldState {
        self.state
    }

    /// Whether its units are still reserved.
    pub const fn is_open(&self) -> bool {
        matches!(self.state, HoldState::Open)
    }

    /// When it expires, if it is open and has a time to live.
    pub const fn expires(&self) -> Option<UnixMillis> {
        if self.is_open() { self.due } else { None }
    }

    /// When time next changes it: an open hold expires, and an ended one is dropped.
    pub const fn due(&self) -> Option<UnixMillis> {
        self.due
    }

    /// Only an open hold can last for ever.
    pub(crate) fn has_sound_due(&self) -> bool {
        self.due.map_or(self.is_open(), super::request::is_storable)
    }

    /// Whether [`due`](Self::due) has come.
    pub fn is_due(&self, now: UnixMillis) -> bool {
        self.due.is_some_and(|due| due <= now)
    }
}

impl HoldState {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Open, Self::Completed, Self::Released, Self::Expired];

    /// Its name in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Completed => "completed",
            Self::Released => "released",
            Self::Expired => "expired",
        }
    }

    /// The state with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|state| state.name() == name)
    }
}

impl fmt::Display for HoldState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl<N: AsRef<str>> HoldItem<N> {
    /// The same item with its name borrowed.
    pub fn borrowed(&self) -> HoldItem<&str> {
        HoldItem { name: self.name.as_ref(), units: self.units, completed: self.completed }
    }
}

impl<'a> HoldItem<&'a str> {
    /// The same item with a copy of its name, such as a `String`.
    pub fn into_owned<N: From<&'a str>>(self) -> HoldItem<N> {
        HoldItem { name: self.name.into(), units: self.units, completed: self.completed }
    }
}
