mod apply;
mod check;
mod requests;
mod survey;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tallymark::Entry;

use self::{apply::Importer, requests::in_batches};
use crate::{args::Global, failure::Failure, output::Output, progress::Progress, transfer::Source};

/// None has a variable: one left set would overwrite, or skip, in every later import.
#[derive(Debug, Args)]
pub struct Arguments {
    /// An export, or a CSV of name,value or name,available[,reserved,completed]; - is standard input
    file: PathBuf,
    /// Check the file and say what would happen
    #[arg(long)]
    dry_run: bool,
    /// Replace counters and stock that differ; setting a counter back makes it repeat values
    #[arg(long)]
    force: bool,
    /// Leave out holds and request keys; the units of open holds stay reserved
    #[arg(long)]
    without_holds: bool,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let (store, source) = (global.open_store()?, Source::open(&arguments.file)?);
    let contents = check::whole_file(&source)?;
    let holds_and_keys = if arguments.without_holds { 0 } else { contents.holds_and_keys };
    if holds_and_keys > 0 {
        let advice = |why| {
            source
                .fault(format!("it has holds or request keys, but {why}; or give --without-holds"))
        };
        store.require_holds().map_err(advice)?;
    }
    let unclaimed = match holds_and_keys {
        0 => None,
        _ => Some(survey::unclaimed_units(&source, &store)?),
    };

    let mut importer = Importer::new(arguments, &source, &store, unclaimed);
    let mut progress = Progress::of_work("entries", Some(contents.named + holds_and_keys));
    // Stock first, wherever it stands in the file, as holds take over its units.
    for holds in [false, true].into_iter().filter(|&holds| !holds || holds_and_keys > 0) {
        in_batches(
            &source,
            |entry| is_hold_or_key(entry) == holds,
            |batch| importer.import(batch).map(|()| progress.add(batch.len() as u64)),
        )?;
    }
    drop(progress);

    let [added, replaced, unchanged, kept] = importer.counts();
    output.result(
        format_args!("added={added} replaced={replaced} unchanged={unchanged} kept={kept}"),
        || json!({ "added": added, "replaced": replaced, "unchanged": unchanged, "kept": kept }),
    )?;
    let advice = if arguments.force { "" } else { "; --force replaces counters and stock" };
    match kept {
        0 => Ok(()),
        _ => Err(Failure::Refused(format!("kept the store's side of {kept} differences{advice}"))),
    }
}

fn is_hold_or_key(entry: &Entry) -> bool {
    matches!(entry, Entry::Hold { .. } | Entry::Key { .. })
}
