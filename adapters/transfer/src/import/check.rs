//! Finds whatever is wrong in the file itself, before the store is touched.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use tallymark::Error;

use crate::{
    Event, Stage, TransferError,
    balance::{Balance, Breakdown},
    entry::{is_hold_or_key, items_of, kind, write_request},
    error::invalid,
    event::OnEvent,
    source::{Entries, at_line},
};

/// About the entries that are to be imported.
#[derive(Default)]
pub struct Summary {
    pub entries: u64,
    pub has_holds_or_keys: bool,
    pub needs_upgrade: bool,
    /// Tells this file from others. It is stored, in the name of the checkpoint.
    pub digest: u64,
}

pub fn file(
    file: &mut Entries<'_>,
    with_holds: bool,
    on_event: OnEvent<'_>,
) -> Result<Summary, Error> {
    let (mut summary, mut balance) = (Summary::default(), Balance::default());
    let (hasher, mut hashes, source) = (RandomState::new(), Vec::new(), file.name());
    on_event(Event::Started(Stage::Checking, None));
    file.read(&mut |line, entry| {
        let items = items_of(&entry);
        let request = write_request(&entry, &items, false);
        request.check().map_err(|why| invalid(at_line(&source, line, why)))?;
        summary.digest = summary.digest.wrapping_mul(31).wrapping_add(request.fingerprint());
        summary.entries += u64::from(with_holds || !is_hold_or_key(&entry));
        summary.has_holds_or_keys |= with_holds && is_hold_or_key(&entry);
        summary.needs_upgrade |= with_holds && request.needs_upgrade();
        balance.add(&entry);
        hashes.push(hasher.hash_one((kind(&entry), entry.name())));
        on_event(Event::Progressed(1));
        Ok(())
    })?;

    // Hashes, as the names of a large file would not fit in memory.
    hashes.sort_unstable();
    let suspects: Vec<_> =
        hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    if suspects.is_empty() && (balance.is_even() || !with_holds) {
        return Ok(summary);
    }
    let (mut first_lines, mut breakdown) = (HashMap::new(), Breakdown::default());
    file.read(&mut |line, entry| {
        breakdown.add(&entry);
        let (kind, name) = (kind(&entry), entry.name());
        if suspects.binary_search(&hasher.hash_one((kind, name))).is_ok()
            && let Some(first) = first_lines.insert((kind, name.to_owned()), line)
        {
            let why = format!("the {kind} {name:?} is also on line {first}");
            return Err(invalid(at_line(&source, line, why)));
        }
        Ok(())
    })?;
    let Some(why) = breakdown.mismatch().filter(|_| with_holds) else { return Ok(summary) };
    Err(TransferError::UnusableHolds(format!("{source}: {why}; correct its `held`")).into())
}
