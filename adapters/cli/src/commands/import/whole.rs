//! Imports a file that has holds or request keys: all of it, or none.
//!
//! They are true only of the counters and stock that they came with. Beside others, a key would
//! repeat a value, and a hold would take over someone else's reservation.
//!
//! While it runs, a counter in the store says how many entries are done. A later run that finds it
//! goes on from there.

use tallymark::{CounterStore, Store};

use super::{
    Arguments,
    apply::{Importer, Tally},
    check::Contents,
    is_hold_or_key,
    requests::{ask, in_batches, lookup},
    verdict::Rules,
};
use crate::{failure::Failure, progress::Progress, transfer::Source};

pub fn import(
    arguments: &Arguments,
    source: &Source,
    store: &Store,
    contents: &Contents,
) -> Result<Tally, Failure> {
    let (mut marks, mark) =
        (store.clone(), format!("tallymark: unfinished import {:016x}", contents.digest));
    let failed = |error| Failure::about(&mark, error);
    let done_before = marks.counter(&mark).map_err(failed)?;
    if done_before.is_none() {
        let tally = trial(arguments, source, store, contents)?;
        if arguments.dry_run || tally.added + tally.replaced == 0 {
            return Ok(tally);
        }
        marks.set_counter(&mark, 0).map_err(failed)?;
    }

    let rules = Rules { force: arguments.force, is_before_holds: true };
    let importer = Importer::new(source, store, rules, !arguments.dry_run);
    let mut importer = if done_before.is_none() { importer.quietly() } else { importer };
    let (mut progress, mut done) = (Progress::of_work("entries", Some(contents.entries())), 0);
    // Stock first, wherever it stands in the file, as holds take over its units.
    for holds in [false, true] {
        in_batches(
            source,
            |entry| is_hold_or_key(entry) == holds,
            |batch| {
                done += batch.len() as i64;
                progress.add(batch.len() as u64);
                if done_before.is_some_and(|before| done <= before) {
                    let lookups: Vec<_> = batch.iter().map(|(_, entry)| lookup(entry)).collect();
                    if !holds && ask(store, &lookups)?.iter().any(Result::is_err) {
                        return Err(used_too_early(&mark));
                    }
                    importer.tally.unchanged += batch.len() as u64;
                    return Ok(());
                }
                importer.import(batch)?;
                if importer.tally.kept > 0 && !holds {
                    return Err(used_too_early(&mark));
                }
                if arguments.dry_run {
                    Ok(())
                } else {
                    marks.set_counter(&mark, done).map_err(failed)
                }
            },
        )?;
    }
    if !arguments.dry_run {
        marks.delete_counter(&mark).map_err(failed)?;
    }
    Ok(importer.tally)
}

fn used_too_early(mark: &str) -> Failure {
    Failure::Refused(format!(
        "the store was changed before this import had finished, so its holds and request keys are left \
         out; see what was issued meanwhile, then delete the counter {mark:?}, or import into an empty store"
    ))
}

fn trial(
    arguments: &Arguments,
    source: &Source,
    store: &Store,
    contents: &Contents,
) -> Result<Tally, Failure> {
    let rules = Rules { force: arguments.force, is_before_holds: false };
    let mut trial = Importer::new(source, store, rules, false);
    let mut progress = Progress::of_work("entries compared", Some(contents.entries()));
    in_batches(
        source,
        |_| true,
        |batch| trial.import(batch).map(|()| progress.add(batch.len() as u64)),
    )?;
    let why = match trial.tally.kept {
        0 if trial.has_some_holds_already() => {
            "the store has some of the file's open holds or their stocks already".into()
        }
        0 => return Ok(trial.tally),
        kept => format!(
            "{kept} entries differ, and the file's holds and request keys are true only of its own"
        ),
    };
    let force = if arguments.force { "" } else { "--force replaces counters and stock, and " };
    Err(Failure::Refused(format!(
        "nothing was imported: {why}; {force}--without-holds adds what is new"
    )))
}
