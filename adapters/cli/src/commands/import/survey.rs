//! Recognises stock that an earlier run of the same import left, finished or not.
//!
//! A stock is written with all of its reserved units outside holds, and each hold then takes its
//! own. So until someone else reserves, the store has exactly as many more outside holds than the
//! file as the holds that it still lacks add up to. Holds that end meanwhile do not change that.

use std::collections::HashMap;

use tallymark::{Entry, Reply, Stock, Store};

use super::requests::{ask, in_batches, lookup};
use crate::{failure::Failure, transfer::Source};

/// For each stock that has holds in the file and exists in the store, the reserved units that the
/// above does not explain. With 0, it can be given the holds that it lacks.
pub type Unclaimed = HashMap<Box<str>, i64>;

pub fn unclaimed_units(source: &Source, store: &Store) -> Result<Unclaimed, Failure> {
    let look_up = |batch: &[(u64, Entry)]| {
        ask(store, &batch.iter().map(|(_, entry)| lookup(entry)).collect::<Vec<_>>())
    };
    let mut unclaimed = Unclaimed::new();
    let has_holds = |entry: &Entry| matches!(entry, Entry::Stock { stock, .. } if stock.held() > 0);
    in_batches(source, has_holds, |batch| {
        for ((_, entry), found) in batch.iter().zip(look_up(batch)?) {
            if let (Entry::Stock { name, stock }, Ok(found)) = (entry, found.and_then(Reply::stock))
            {
                unclaimed.insert(
                    name.as_str().into(),
                    outside_holds(found.stock) - outside_holds(*stock),
                );
            }
        }
        Ok(())
    })?;
    if unclaimed.is_empty() {
        return Ok(unclaimed);
    }
    let is_open = |entry: &Entry| matches!(entry, Entry::Hold { hold, .. } if hold.is_open());
    in_batches(source, is_open, |batch| {
        for ((_, entry), found) in batch.iter().zip(look_up(batch)?) {
            let (Entry::Hold { items, .. }, Err(_)) = (entry, found) else { continue };
            for item in items {
                if let Some(units) = unclaimed.get_mut(item.name.as_str()) {
                    *units -= item.units.cast_signed();
                }
            }
        }
        Ok(())
    })?;
    Ok(unclaimed)
}

pub fn outside_holds(stock: Stock) -> i64 {
    (stock.reserved() - stock.held()).cast_signed()
}
