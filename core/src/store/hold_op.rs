use core::time::Duration;

use super::{
    items::Items,
    request::{check_labels, is_storable},
};
use crate::{Hold, HoldDetails, HoldItem, HoldState, Refusal};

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
    /// Gives the open hold exactly these items, or is refused and leaves it what it had. It cannot
    /// go below what is completed.
    Change {
        /// The new totals. An item that is left out, or has 0 units, is given back.
        items: &'a [(&'a str, u64)],
        /// Refuses the change unless the hold has this [revision](Hold::revision).
        revision: Option<u32>,
    },
    /// These units are completed so far, and the rest stay held. A total that is no higher than
    /// before moves nothing. However the hold ends, they stay completed.
    CompleteSoFar(&'a [(&'a str, u64)]),
    /// Like `Restore`, with all that the other store knew. See [`restore`](Self::restore).
    RestoreWithDetails {
        /// Its state.
        hold: Hold,
        /// Its items.
        items: &'a [HoldItem<&'a str>],
        /// Its details.
        details: HoldDetails<&'a str>,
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

impl HoldOutcome {
    /// For the outcome of a create: refuses a repeat whose hold was released or has expired, so that
    /// success always means that the caller has the units.
    pub const fn require_held(self) -> Result<Self, Refusal> {
        match self.hold.state() {
            state @ (HoldState::Released | HoldState::Expired) => Err(Refusal::HoldEnded { state }),
            HoldState::Open | HoldState::Completed => Ok(self),
        }
    }
}

type Restored<'a> = (&'a Hold, &'a [HoldItem<&'a str>], &'a HoldDetails<&'a str>);

impl<'a> HoldOp<'a> {
    /// Recreates a hold that another store listed, with the plainest operation that loses nothing.
    pub fn restore(
        hold: Hold,
        items: &'a [HoldItem<&'a str>],
        details: HoldDetails<&'a str>,
    ) -> Self {
        match details == HoldDetails::NONE && !is_completed_early(&hold, items) {
            true => Self::Restore { hold, items },
            false => Self::RestoreWithDetails { hold, items, details },
        }
    }

    pub(super) const fn items(&self) -> Items<'a> {
        match *self {
            Self::Get | Self::Complete | Self::Release | Self::Extend(_) => Items::of(&[]),
            Self::Create { items, .. }
            | Self::Change { items, .. }
            | Self::CompletePart(items)
            | Self::CompleteSoFar(items) => Items::of(items),
            Self::Restore { items, .. } | Self::RestoreWithDetails { items, .. } => {
                Items::restored(items)
            }
        }
    }

    pub(super) const fn restored(&self) -> Option<Restored<'_>> {
        match self {
            Self::Restore { hold, items } => Some((hold, items, &HoldDetails::NONE)),
            Self::RestoreWithDetails { hold, items, details } => Some((hold, items, details)),
            _ => None,
        }
    }

    /// A restored hold's times are not worth refusing it for, so an older store drops them.
    pub(super) fn needs_upgrade(self) -> bool {
        let is_new = |(hold, items, details): Restored<'_>| {
            let details = HoldDetails { created: None, ended: None, ..*details };
            hold.revision() > 0 || details != HoldDetails::NONE || is_completed_early(hold, items)
        };
        matches!(self, Self::Change { .. } | Self::CompleteSoFar(_))
            || self.restored().is_some_and(is_new)
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        let least_units = match *self {
            Self::Get | Self::Complete | Self::Release => return Ok(()),
            Self::Extend(ttl) => return check_ttl(ttl),
            Self::CompletePart(_) | Self::Change { .. } | Self::CompleteSoFar(_) => 0,
            Self::Create { .. } | Self::Restore { .. } | Self::RestoreWithDetails { .. } => 1,
        };
        self.items().check(least_units)?;
        let has_units = self.items().any(|item| item.units > 0);
        match self {
            Self::Create { ttl: Some(ttl), .. } => check_ttl(*ttl),
            Self::CompletePart(_) if !has_units => Err(Refusal::NothingToComplete),
            Self::Change { .. } if !has_units => Err(Refusal::NothingToHold),
            Self::Restore { hold, items } if is_completed_early(hold, items) => {
                Err(Refusal::BadRecord)
            }
            _ => self.restored().map_or(Ok(()), check_restored),
        }
    }
}

fn is_completed_early(hold: &Hold, items: &[HoldItem<&str>]) -> bool {
    hold.state() != HoldState::Completed && items.iter().any(|item| item.completed > 0)
}

fn check_restored((hold, items, details): Restored<'_>) -> Result<(), Refusal> {
    check_labels(None, details.note, None)?;
    let is_sound = items.iter().all(|item| item.completed <= item.units)
        && (hold.state() != HoldState::Completed || items.iter().any(|item| item.completed > 0))
        && hold.has_sound_due()
        && details.created.is_none_or(is_storable)
        && details.ended.is_none_or(is_storable)
        && details.note != Some("");
    is_sound.then_some(()).ok_or(Refusal::BadRecord)
}

fn check_ttl(ttl: Duration) -> Result<(), Refusal> {
    (Duration::from_millis(1)..=Hold::MAX_TTL).contains(&ttl).then_some(()).ok_or(Refusal::BadTtl)
}
