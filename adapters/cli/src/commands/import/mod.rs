mod apply;
mod check;
mod pool;
mod requests;
mod verdict;
mod whole;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tallymark::Entry;

use self::{
    apply::{Importer, Tally},
    requests::in_batches,
    verdict::Rules,
};
use crate::{args::Global, failure::Failure, output::Output, progress::Progress, transfer::Source};

/// None has a variable: one left set would overwrite, or skip, in every later import.
#[derive(Debug, Args)]
pub struct Arguments {
    /// An export, a CSV of name,value or name,available[,reserved,completed], or the folder of an
    /// idworker server; - is standard input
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
    let store = global.open_store()?;
    if arguments.file.is_dir() {
        return pool::import(&pool::of_folder(&arguments.file)?, arguments, &store, output);
    }
    let source = Source::open(&arguments.file)?;
    if let Some(contents) = source.pool()? {
        return pool::import(&contents, arguments, &store, output);
    }
    let contents = check::whole_file(&source, !arguments.without_holds)?;
    let tally = if contents.holds_and_keys == 0 || arguments.without_holds {
        let rules = Rules { force: arguments.force, is_before_holds: true };
        let mut importer = Importer::new(&source, &store, rules, !arguments.dry_run);
        let mut progress = Progress::of_work("entries", Some(contents.named));
        in_batches(
            &source,
            |entry| !is_hold_or_key(entry),
            |batch| importer.import(batch).map(|()| progress.add(batch.len() as u64)),
        )?;
        importer.tally
    } else {
        store.require_holds().map_err(|why| {
            source
                .fault(format!("it has holds or request keys, but {why}; or give --without-holds"))
        })?;
        whole::import(arguments, &source, &store, &contents)?
    };

    let Tally { added, replaced, unchanged, kept } = tally;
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
