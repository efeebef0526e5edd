//! The items that an operation on a hold names.

use crate::{Hold, HoldItem, Name, Refusal, Stock};

/// One type for the items of every operation, so that firmware gets one copy of the code that reads
/// them. At most one of its lists has any.
#[derive(Clone)]
pub(super) struct Items<'a> {
    pairs: &'a [(&'a str, u64)],
    restored: &'a [HoldItem<&'a str>],
}

impl<'a> Items<'a> {
    pub const fn of(pairs: &'a [(&'a str, u64)]) -> Self {
        Self { pairs, restored: &[] }
    }

    pub const fn restored(restored: &'a [HoldItem<&'a str>]) -> Self {
        Self { pairs: &[], restored }
    }

    pub fn check(self, least_units: u64) -> Result<(), Refusal> {
        if !(1..=Hold::MAX_ITEMS).contains(&self.len()) {
            return Err(Refusal::ItemCount);
        }
        let mut greatest = "";
        for (at, HoldItem { name, units, .. }) in self.clone().enumerate() {
            let item = at as u16;
            Name::new(name)?;
            if units > Stock::MAX_UNITS {
                return Err(Refusal::AmountTooLarge);
            } else if units < least_units {
                return Err(Refusal::EmptyItem { item });
            } else if name > greatest {
                // Sorted items are never searched.
                greatest = name;
            } else if self.clone().position(|other| other.name == name) != Some(at) {
                return Err(Refusal::RepeatedItem { item });
            }
        }
        Ok(())
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = HoldItem<&'a str>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self.pairs.split_off_first() {
            Some(&(name, units)) => Some(HoldItem { name, units, completed: 0 }),
            None => self.restored.split_off_first().copied(),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.pairs.len() + self.restored.len();
        (len, Some(len))
    }
}

impl ExactSizeIterator for Items<'_> {}
