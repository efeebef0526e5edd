//! Finds whatever is wrong in the file itself, before the store is touched.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use tallymark::{Entry, Error, Refusal};

use super::{ImportOptions, bad_rows::BadRows};
use crate::{
    Event, Stage, TransferError,
    balance::{Balance, Breakdown},
    entry::{is_hold_or_key, items_of, kind, write_request},
    event::OnEvent,
    source::{BadRow, Entries},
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

impl Summary {
    fn add(&mut self, entry: &Entry, with_holds: bool) -> Result<(), Refusal> {
        let items = items_of(entry);
        let request = write_request(entry, &items, false);
        request.check()?;
        self.digest = self.digest.wrapping_mul(31).wrapping_add(request.fingerprint());
        self.entries += u64::from(with_holds || !is_hold_or_key(entry));
        self.has_holds_or_keys |= with_holds && is_hold_or_key(entry);
        self.needs_upgrade |= with_holds && request.needs_upgrade();
        Ok(())
    }
}

/// It also tells `file` which rows to skip.
pub fn file(
    file: &mut Entries<'_>,
    options: &ImportOptions,
    on_event: OnEvent<'_>,
) -> Result<Summary, Error> {
    let (mut summary, mut balance) = (Summary::default(), Balance::default());
    let (hasher, mut hashes, source) = (RandomState::new(), Vec::new(), file.name());
    let mut bad_rows = BadRows::new(source.clone(), options.skip_invalid, file.is_export());
    let with_holds = !options.without_holds;
    on_event(Event::Started(Stage::Checking, None));
    let read = file.read_rows(&mut |line, row| {
        hashes.extend(about(&row).map(|about| hasher.hash_one(about)));
        on_event(Event::Progressed(1));
        let checked = row.map_err(|bad| bad.why).and_then(|entry| {
            balance.add(&entry);
            options.stocktake.as_ref().map_or(Ok(()), |_| super::count::check(&entry))?;
            summary.add(&entry, with_holds).map_err(|why| why.to_string())
        });
        checked.or_else(|why| bad_rows.add(line, why))
    });
    // The file's first fault is the one to name.
    read.map_err(|later| bad_rows.refusal().unwrap_or(later))?;

    // Hashes, as the names of a large file would not fit in memory.
    hashes.sort_unstable();
    let suspects: Vec<_> =
        hashes.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
    let (mut first_lines, mut breakdown) = (HashMap::new(), Breakdown::default());
    if !suspects.is_empty() || (with_holds && !balance.is_even()) {
        file.read_rows(&mut |line, row| {
            row.iter().for_each(|entry| breakdown.add(entry));
            let is_suspect = |about: &_| suspects.binary_search(&hasher.hash_one(about)).is_ok();
            let Some((kind, name)) = about(&row).filter(is_suspect) else { return Ok(()) };
            let first = *first_lines.entry((kind, name.to_owned())).or_insert(line);
            let twice = |other| format!("the {kind} {name:?} is also on line {other}");
            if first != line {
                bad_rows.add(line, twice(first))?;
                // Nothing says which of the two is right, even if the other is bad in itself.
                options.skip_invalid.then(|| bad_rows.add(first, twice(line))).transpose()?;
            }
            Ok(())
        })?;
    }
    file.skipped = bad_rows.report(on_event)?;
    if let Some(why) = breakdown.mismatch().filter(|_| with_holds) {
        let message = format!("{source}: {why}; correct its `held`");
        return Err(TransferError::UnusableHolds(message).into());
    } else if !file.skipped.is_empty() {
        summary = Summary::default();
        file.read(&mut |_, entry| Ok(summary.add(&entry, with_holds)?))?;
    }
    Ok(summary)
}

/// A row's kind and name.
fn about(row: &Result<Entry, BadRow>) -> Option<(&'static str, &str)> {
    match row {
        Ok(entry) => Some((kind(entry), entry.name())),
        Err(bad) => bad.about.as_ref().map(|(kind, name)| (*kind, &**name)),
    }
}
