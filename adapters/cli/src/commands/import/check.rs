//! Finds whatever is wrong in the file itself, before the store is touched.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use super::{
    is_hold_or_key,
    requests::{items_of, restoring},
};
use crate::{
    failure::Failure,
    progress::Progress,
    transfer::{
        Source,
        balance::{Balance, Breakdown},
        kind,
    },
};

#[derive(Default)]
pub struct Contents {
    /// Counters and stocks.
    pub named: u64,
    pub holds_and_keys: u64,
}

pub fn whole_file(source: &Source) -> Result<Contents, Failure> {
    let (mut contents, mut balance) = (Contents::default(), Balance::default());
    let (hasher, mut hashes) = (RandomState::new(), Vec::new());
    let mut progress = Progress::of_work("entries checked", None);
    source.read(&mut |line, entry| {
        let sound = restoring(&entry, &items_of(&entry), false).check();
        sound.map_err(|why| Failure::BadInput(source.at_line(line, why)))?;
        *if is_hold_or_key(&entry) { &mut contents.holds_and_keys } else { &mut contents.named } +=
            1;
        balance.add(&entry);
        hashes.push(hasher.hash_one((kind(&entry), entry.name())));
        progress.add(1);
        Ok(())
    })?;

    // Hashes, as the names of a large file would not fit in memory.
    hashes.sort_unstable();
    let suspects: Vec<_> =
        hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    if suspects.is_empty() && balance.is_even() {
        return Ok(contents);
    }
    let (mut first_lines, mut breakdown) = (HashMap::new(), Breakdown::default());
    source.read(&mut |line, entry| {
        breakdown.add(&entry);
        let (kind, name) = (kind(&entry), entry.name());
        if suspects.binary_search(&hasher.hash_one((kind, name))).is_ok()
            && let Some(first) = first_lines.insert((kind, name.to_owned()), line)
        {
            let why = format!("the {kind} {name:?} is also on line {first}");
            return Err(Failure::BadInput(source.at_line(line, why)));
        }
        Ok(())
    })?;
    breakdown.complaint().map_or(Ok(contents), |why| Err(source.fault(why)))
}
