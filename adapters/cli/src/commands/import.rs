use std::{io, path::PathBuf};

use clap::Args;
use serde_json::json;
use tallymark::{Error, ErrorKind, Store};
use tallymark_transfer::{
    ImportOptions, ImportReport, PoolImportReport, Source, Stocktake, TableOptions, TransferError,
    import, import_pool,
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
    /// Take name, value, available, reserved or completed from the column with this title, as in
    /// name=SKU; can be repeated
    #[arg(long, value_name = "ROLE=TITLE", value_parser = pair)]
    column: Vec<(String, String)>,
    /// Read only the rows with this text in this column, as in Location=Berlin; can be repeated
    #[arg(long = "where", value_name = "TITLE=TEXT", value_parser = pair)]
    conditions: Vec<(String, String)>,
    /// List the bad rows of a table, and import the others
    #[arg(long)]
    skip_invalid: bool,
    /// Apply the table as a stocktake: its figures include the reserved units, and holds stay
    #[arg(long, conflicts_with = "force")]
    count: bool,
    /// Count each stock at most once, so that a repeat cannot undo later sales
    #[arg(long, value_name = "REQUEST_KEY", requires = "count")]
    key: Option<String>,
    /// Why the stock was counted, in up to 200 bytes, for the journal
    #[arg(long, value_name = "TEXT", requires = "count")]
    note: Option<String>,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let store = global.open_store()?;
    let mut source = open(arguments)?;
    if source.is_pool() {
        return run_on_pool(arguments, &source, &store, output);
    }
    let (mut options, mut stocktake) = (ImportOptions::default(), Stocktake::default());
    (options.dry_run, options.replace, options.without_holds) =
        (arguments.dry_run, arguments.force, arguments.without_holds);
    (stocktake.key, stocktake.note) = (arguments.key.clone(), arguments.note.clone());
    (options.skip_invalid, options.stocktake) =
        (arguments.skip_invalid, arguments.count.then_some(stocktake));
    let force = match arguments.force || arguments.count {
        true => "",
        false => "; --force replaces counters and stock",
    };
    let imported = import(&mut source, &store, &options, show_events(Progress::of_work));
    let ImportReport { added, replaced, unchanged, kept, skipped, .. } =
        imported.map_err(|error| match error.cause_as() {
            Some(TransferError::UnusableHolds(_)) => advise(error, "; or give --without-holds"),
            Some(TransferError::InvalidRows(_)) => {
                advise(error, "; --skip-invalid imports the other rows")
            }
            Some(TransferError::Conflicts(_)) => {
                advise(error, &format!("{force}; --without-holds adds what is new"))
            }
            _ => error,
        })?;
    let mut plain = format!("added={added} replaced={replaced} unchanged={unchanged} kept={kept}");
    let mut object =
        json!({ "added": added, "replaced": replaced, "unchanged": unchanged, "kept": kept });
    if arguments.skip_invalid {
        plain += &format!(" skipped={skipped}");
        object["skipped"] = skipped.into();
    }
    output.result(plain, || object)?;
    match kept {
        0 => Ok(()),
        1 => Err(Failure::Refused(format!("kept the store's side of 1 difference{force}"))),
        _ => Err(Failure::Refused(format!("kept the store's side of {kept} differences{force}"))),
    }
}

fn open(arguments: &Arguments) -> Result<Source<'static>, Error> {
    let chosen = |table: TableOptions, (role, title): &(String, String)| table.column(role, title);
    let table = arguments.column.iter().try_fold(TableOptions::default(), chosen)?;
    let table = arguments.conditions.iter().fold(table, |table, (it, text)| table.only(it, text));
    let opened = match arguments.file.to_str() {
        Some("-") => Source::from_reader_with("standard input", io::stdin(), &table),
        _ if is_url(&arguments.file) => Err(Error::new(
            ErrorKind::InvalidInput,
            "import reads a file; pipe `tallymark export --store URL` into `import -`",
        )),
        _ => Source::open_with(&arguments.file, &table),
    };
    opened.map_err(|error| match error.cause_as() {
        Some(TransferError::NoHeader(_)) => {
            advise(error, "; choose columns with --column name=TITLE --column available=TITLE")
        }
        _ => error,
    })
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, with an equals sign")?;
    Ok((name.into(), value.into()))
}

fn run_on_pool(
    arguments: &Arguments,
    source: &Source<'_>,
    store: &Store,
    output: &mut Output,
) -> Result<(), Failure> {
    if arguments.force || arguments.without_holds || arguments.skip_invalid || arguments.count {
        return Err(Failure::bad_input(
            "--force, --without-holds, --skip-invalid and --count do not apply to worker ids",
        ));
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
