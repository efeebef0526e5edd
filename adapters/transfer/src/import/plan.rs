//! Decides what becomes of every entry, and writes nothing.

use tallymark::{CounterStore, Entry, Error, ErrorKind, Outcome, Store};
use tallymark_std::IMPORT_CHECKPOINT;

use super::{
    Reporter,
    check::Summary,
    compare::{Action, Comparer},
    requests::{in_batches, send},
};
use crate::{
    Event, Stage, TransferError,
    entry::{is_hold_or_key, read_request},
    source::Entries,
};

pub struct Plan {
    /// One for each entry, in the order of [`in_batches`].
    pub actions: Vec<Action>,
    /// A file with holds or request keys has a counter of this name in the store while it is
    /// imported. It says how many entries are done, so that a later run can go on from there.
    pub checkpoint: Option<String>,
    /// The checkpoint's value, if an earlier run left it.
    pub done_before: Option<i64>,
    /// How many entries are added or replaced.
    pub writes: usize,
    pub writes_counters: bool,
    /// One of the store's counters stays behind the file's, and so would repeat its values.
    pub keeps_a_lower_counter: bool,
}

impl Plan {
    pub fn has_work(&self) -> bool {
        self.writes > 0 || self.done_before.is_some()
    }
}

pub fn make(
    file: &mut Entries<'_>,
    summary: &Summary,
    store: &Store,
    replace: bool,
    reporter: &mut Reporter<'_>,
) -> Result<Plan, Error> {
    let name = || format!("{IMPORT_CHECKPOINT}{:016x}", summary.digest);
    let checkpoint = summary.has_holds_or_keys.then(name);
    let done_before = checkpoint.as_ref().map_or(Ok(None), |name| store.clone().counter(name))?;
    let mut comparer = Comparer::new(store, replace, checkpoint.is_some(), done_before.is_some());
    let (mut actions, mut writes, mut writes_counters) = (Vec::new(), 0, false);
    let mut keeps_a_lower_counter = false;
    (reporter.on_event)(Event::Started(Stage::Comparing, Some(summary.entries)));
    in_batches(file, summary, |batch| {
        let reads: Vec<_> = batch.iter().map(|(_, entry)| read_request(entry)).collect();
        for ((line, entry), reply) in batch.iter().zip(send(store, &reads)?) {
            let stored = reply.ok().map(|reply| reply.outcome);
            let (action, remark) = match done_before {
                Some(done) if (actions.len() as i64) < done => comparer.recheck(entry, stored),
                _ => comparer.compare(entry, stored)?,
            };
            match (action, remark) {
                (Action::Keep, why) => reporter.keep(*line, entry, &why.unwrap_or_default()),
                (_, Some(why)) => reporter.warn(*line, entry, &why),
                (_, None) => {}
            }
            reporter.report.added += u64::from(action == Action::Add);
            reporter.report.replaced += u64::from(action == Action::Replace);
            reporter.report.unchanged += u64::from(action == Action::Skip);
            if let (Some(name), Some(_), Action::Keep) = (&checkpoint, done_before, action)
                && !is_hold_or_key(entry)
            {
                return Err(used_too_early(name));
            }
            if matches!(action, Action::Add | Action::Replace) {
                writes += 1;
                writes_counters |= matches!(entry, Entry::Counter { .. });
            }
            if let (Action::Keep, Entry::Counter { value, .. }, Some(Outcome::Counter(stored))) =
                (action, entry, stored)
            {
                keeps_a_lower_counter |= stored.unsigned_abs() < value.unsigned_abs();
            }
            actions.push(action);
        }
        (reporter.on_event)(Event::Progressed(batch.len() as u64));
        Ok(())
    })?;
    // Beside other figures, a key would repeat a value, and a hold would take over someone else's
    // reservation.
    if checkpoint.is_some() && done_before.is_none() && reporter.report.kept > 0 {
        return Err(TransferError::Conflicts(reporter.report.kept).into());
    }
    Ok(Plan { actions, checkpoint, done_before, writes, writes_counters, keeps_a_lower_counter })
}

pub fn used_too_early(checkpoint: &str) -> Error {
    let message = format!(
        "the store was changed before this import had finished, so its holds and request keys are left \
         out; see what was issued meanwhile, then delete the counter {checkpoint:?} and run \
         `tallymark resume`, or import into an empty store"
    );
    Error::new(ErrorKind::Refused, message)
}
