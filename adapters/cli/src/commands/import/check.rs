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
    /// Tells this file from others.
    pub digest: u64,
}

impl Contents {
    pub fn entries(&self) -> u64 {
        self.named + self.holds_and_keys
    }
}

pub fn whole_file(source: &Source, with_holds: bool) -> Result<Contents, Failure> {
    let (mut contents, mut balance) = (Contents::default(), Balance::default());
    let (hasher, mut hashes) = (RandomState::new(), Vec::new());
    let mut progress = Progress::of_work("entries checked", None);
    source.read(&mut |line, entry| {
        let items = items_of(&entry);
        let request = restoring(&entry, &items, false);
        request.check().map_err(|why| Failure::BadInput(source.at_line(line, why)))?;
        contents.digest = contents.digest.wrapping_mul(31).wrapping_add(request.fingerprint());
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
    if suspects.is_empty() && (balance.is_even() || !with_holds) {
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
    match breakdown.complaint().filter(|_| with_holds) {
        Some(why) => Err(source.fault(format!("{why}; mend its `held`, or give --without-holds"))),
        None => Ok(contents),
    }
}
