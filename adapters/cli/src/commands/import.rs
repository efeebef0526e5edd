use std::{io, path::PathBuf};

use clap::Args;
use serde_json::json;
use tallymark::{Error, ErrorKind, Store};
use tallymark_transfer::{
    ImportOptions, ImportReport, PoolImportReport, Source, TransferError, import, import_pool,
};

use crate::{
    args::Global,
    failure::{Failure, warn},
    output::Output,
    progress::{Progress, show_events},
    values::is_url,
};

const FEW_WORKERS_LEFT: u64 = 50;

/// No option has a variable, since one that was left set would change every later import.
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
    let mut source = match arguments.file.to_str() {
        Some("-") => Source::from_reader("standard input", io::stdin())?,
        _ if is_url(&arguments.file) => {
            return Err(Failure::bad_input(
                "import reads a file; pipe `tallymark export --store URL` into `import -`",
            ));
        }
        _ => Source::open(&arguments.file)?,
    };
    if source.is_pool() {
        return run_on_pool(arguments, &source, &store, output);
    }
    let mut options = ImportOptions::default();
    (options.dry_run, options.replace, options.without_holds) =
        (arguments.dry_run, arguments.force, arguments.without_holds);
    let force = if arguments.force { "" } else { "; --force replaces counters and stock" };
    let imported = import(&mut source, &store, &options, show_events(Progress::of_work));
    let ImportReport { added, replaced, unchanged, kept, .. } =
        imported.map_err(|error| match error.cause_as() {
            Some(TransferError::UnusableHolds(_)) => advise(error, "; or give --without-holds"),
            Some(TransferError::Conflicts(_)) => {
                advise(error, &format!("{force}; --without-holds adds what is new"))
            }
            _ => error,
        })?;
    output.result(
        format_args!("added={added} replaced={replaced} unchanged={unchanged} kept={kept}"),
        || json!({ "added": added, "replaced": replaced, "unchanged": unchanged, "kept": kept }),
    )?;
    match kept {
        0 => Ok(()),
        _ => Err(Failure::Refused(format!("kept the store's side of {kept} differences{force}"))),
    }
}

fn run_on_pool(
    arguments: &Arguments,
    source: &Source<'_>,
    store: &Store,
    output: &mut Output,
) -> Result<(), Failure> {
    if arguments.force || arguments.without_holds {
        return Err(Failure::bad_input("--force and --without-holds do not apply to worker ids"));
    }
    let imported = import_pool(source, store, arguments.dry_run, show_events(Progress::of_work));
    let PoolImportReport { added, unchanged, conflicts, free, .. } =
        imported.map_err(|error| match error.kind() {
            ErrorKind::Unsupported => advise(error, "; give the server's own --store"),
            _ => error,
        })?;
    if free < FEW_WORKERS_LEFT {
        warn(format_args!(
            "{free} permanent worker ids are left; `serve --permanent-workers` and `--lease-workers` move the ranges"
        ));
    }
    output.result(
        format_args!("added={added} unchanged={unchanged} conflicts={conflicts} free={free}"),
        || json!({ "added": added, "unchanged": unchanged, "conflicts": conflicts, "free": free }),
    )
}

/// Adds the flags that would help, which the library does not know of.
fn advise(error: Error, advice: &str) -> Error {
    Error::new(error.kind(), format!("{error}{advice}"))
}
