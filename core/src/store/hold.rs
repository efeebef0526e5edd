use core::{fmt, time::Duration};

use crate::{Name, Refusal, Stock, UnixMillis};

/// A reservation of one or more items under the caller's key. It ends exactly once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Hold {
    state: HoldState,
    due: Option<UnixMillis>,
}

/// Whether a [`Hold`] has ended, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum HoldState {
    /// Its units are reserved.
    Open,
    /// Its units were completed, in full or in part with the rest released.
    Completed,
    /// Its units were given back.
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

/// An operation on a hold. Items are pairs of a stock's name and a number of units.
///
/// Repeating one moves nothing, and gives the hold's present state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum HoldOp<'a> {
    /// Changes nothing.
    Get,
    /// Reserves all of the items, or is refused and records nothing.
    Create {
        /// A repeat must name the same ones, in any order.
        items: &'a [(&'a str, u64)],
        /// How long until it expires. A repeat's is ignored.
        ttl: Option<Duration>,
    },
    /// Completes all of its units. Refused if it was released or has expired.
    Complete,
    /// Like `Complete` for these units, and releases the rest.
    CompletePart(&'a [(&'a str, u64)]),
    /// Gives its units back, as expiry also does. Refused if it was completed.
    Release,
    /// Makes it last at least this long from now. Refused if it has ended.
    Extend(Duration),
    /// Recreates a hold that another store listed. An open one takes over units that are reserved
    /// outside holds.
    Restore {
        /// Its state.
        hold: Hold,
        /// Its items.
        items: &'a [HoldItem<&'a str>],
    },
}

/// What a [`HoldOp`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct HoldOutcome {
    /// The hold afterwards.
    pub hold: Hold,
    /// False for a repeat: of all the calls that complete one hold, only one gets true.
    pub changed: bool,
}

impl Hold {
    /// The most items in one hold.
    pub const MAX_ITEMS: usize = 1000;
    /// The longest time to live: 3,650 days.
    pub const MAX_TTL: Duration = Duration::from_secs(3650 * 86_400);

    /// A hold as a store read it back. See [`due`](Self::due).
    pub const fn new(state: HoldState, due: Option<UnixMillis>) -> Self {
        Self { state, due }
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

    /// Whether [`due`](Self::due) has come.
    pub fn is_due(&self, now: UnixMillis) -> bool {
        self.due.is_some_and(|due| due <= now)
    }
}

impl HoldOutcome {
    /// For the outcome of a create: refuses a repeat whose hold was released or has expired, so that
    /// success always means that the caller has the units.
    pub const fn require_held(self) -> Result<Self, Refusal> {
        match self.hold.state {
            state @ (HoldState::Released | HoldState::Expired) => Err(Refusal::HoldEnded { state }),
            HoldState::Open | HoldState::Completed => Ok(self),
        }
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

impl HoldOp<'_> {
    pub(super) fn check(&self) -> Result<(), Refusal> {
        match *self {
            Self::Get | Self::Complete | Self::Release => Ok(()),
            Self::Create { items, ttl } => {
                check_items(items.iter().copied(), 1)?;
                ttl.map_or(Ok(()), check_ttl)
            }
            Self::CompletePart(items) => {
                check_items(items.iter().copied(), 0)?;
                let completes_some = items.iter().any(|&(_, units)| units > 0);
                completes_some.then_some(()).ok_or(Refusal::NothingToComplete)
            }
            Self::Extend(ttl) => check_ttl(ttl),
            Self::Restore { hold, items } => {
                check_items(items.iter().map(|item| (item.name, item.units)), 1)?;
                let is_completed = hold.state == HoldState::Completed;
                let is_sound = items.iter().all(|item| item.completed <= item.units)
                    && items.iter().any(|item| item.completed > 0) == is_completed
                    && hold.due.map_or(hold.is_open(), super::request::is_storable);
                is_sound.then_some(()).ok_or(Refusal::BadRecord)
            }
        }
    }
}

fn check_ttl(ttl: Duration) -> Result<(), Refusal> {
    (Duration::from_millis(1)..=Hold::MAX_TTL).contains(&ttl).then_some(()).ok_or(Refusal::BadTtl)
}

fn check_items<'a>(
    items: impl ExactSizeIterator<Item = (&'a str, u64)> + Clone,
    least_units: u64,
) -> Result<(), Refusal> {
    if !(1..=Hold::MAX_ITEMS).contains(&items.len()) {
        return Err(Refusal::ItemCount);
    }
    let mut greatest = "";
    for (item, (name, units)) in (0u16..).zip(items.clone()) {
        Name::new(name)?;
        if units > Stock::MAX_UNITS {
            return Err(Refusal::AmountTooLarge);
        } else if units < least_units {
            return Err(Refusal::EmptyItem { item });
        } else if name > greatest {
            // Sorted items are never searched.
            greatest = name;
        } else if items.clone().take(item.into()).any(|(earlier, _)| earlier == name) {
            return Err(Refusal::RepeatedItem { item });
        }
    }
    Ok(())
}
