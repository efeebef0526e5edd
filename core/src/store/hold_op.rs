use core::time::Duration;

use super::request::{check_labels, is_storable};
use crate::{Hold, HoldDetails, HoldItem, HoldState, Name, Refusal, Stock};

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

type Restored<'a> = (Hold, &'a [HoldItem<&'a str>], HoldDetails<&'a str>);

impl<'a> HoldOp<'a> {
    /// Recreates a hold that another store listed, with the plainest operation that loses nothing.
    pub fn restore(
        hold: Hold,
        items: &'a [HoldItem<&'a str>],
        details: HoldDetails<&'a str>,
    ) -> Self {
        match details == HoldDetails::NONE && !is_completed_early(hold, items) {
            true => Self::Restore { hold, items },
            false => Self::RestoreWithDetails { hold, items, details },
        }
    }

    pub(super) const fn restored(self) -> Option<Restored<'a>> {
        match self {
            Self::Restore { hold, items } => Some((hold, items, HoldDetails::NONE)),
            Self::RestoreWithDetails { hold, items, details } => Some((hold, items, details)),
            _ => None,
        }
    }

    /// A restored hold's times are not worth refusing it for, so an older store drops them.
    pub(super) fn needs_upgrade(self) -> bool {
        let is_new = |(hold, items, details): Restored<'_>| {
            let details = HoldDetails { created: None, ended: None, ..details };
            hold.revision() > 0 || details != HoldDetails::NONE || is_completed_early(hold, items)
        };
        matches!(self, Self::Change { .. } | Self::CompleteSoFar(_))
            || self.restored().is_some_and(is_new)
    }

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
            Self::Change { items, .. } => {
                check_items(items.iter().copied(), 0)?;
                items
                    .iter()
                    .any(|&(_, units)| units > 0)
                    .then_some(())
                    .ok_or(Refusal::NothingToHold)
            }
            Self::CompleteSoFar(items) => check_items(items.iter().copied(), 0),
            Self::Restore { hold, items } => {
                check_restored((hold, items, HoldDetails::NONE))?;
                (!is_completed_early(hold, items)).then_some(()).ok_or(Refusal::BadRecord)
            }
            Self::RestoreWithDetails { hold, items, details } => {
                check_restored((hold, items, details))
            }
        }
    }
}

fn is_completed_early(hold: Hold, items: &[HoldItem<&str>]) -> bool {
    hold.state() != HoldState::Completed && items.iter().any(|item| item.completed > 0)
}

fn check_restored((hold, items, details): Restored<'_>) -> Result<(), Refusal> {
    check_items(items.iter().map(|item| (item.name, item.units)), 1)?;
    check_labels(None, details.note, None)?;
    let is_sound = items.iter().all(|item| item.completed <= item.units)
        && (hold.state() != HoldState::Completed || items.iter().any(|item| item.completed > 0))
        && hold.due().map_or(hold.is_open(), is_storable)
        && [details.created, details.ended].into_iter().flatten().all(is_storable)
        && details.note != Some("");
    is_sound.then_some(()).ok_or(Refusal::BadRecord)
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
