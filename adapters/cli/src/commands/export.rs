use clap::{Args, ValueEnum};

use super::pool::Pool;
use crate::{
    args::Global,
    failure::{Failure, warn},
    output::{Output, go_on_while_ok},
    progress::Progress,
    transfer::{csv, json, pool_file},
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// JSON shows if it was cut off, so it suits backups; CSV suits spreadsheets
    #[arg(long, value_enum, ignore_case = true, default_value = "json")]
    format: Format,
    /// Print a server's pool of worker ids, in place of counters, stock and holds
    #[arg(long, conflicts_with = "format")]
    pool: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Format {
    Json,
    Csv,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let store = global.open_store()?;
    let pool = Pool::of(&store, global);
    if arguments.pool {
        return output.line(pool_file::write(pool?.snapshot()?).as_bytes());
    }
    let (first_line, write): (_, fn(_) -> _) = match arguments.format {
        Format::Json => (json::first_line(), json::write),
        Format::Csv => (csv::first_line(), csv::write),
    };
    output.line(first_line.as_bytes())?;
    let (mut progress, mut entries, mut printed) =
        (Progress::of_output("entries", None), 0, Ok(()));
    let listed = store.snapshot(|entry| {
        entries += 1;
        progress.add(1);
        go_on_while_ok(&mut printed, output.line(write(entry).as_bytes()))
    });
    printed?;
    listed?;
    if entries == 0 {
        warn("the store is empty");
    }
    if pool.is_ok_and(|pool| pool.has_permanent_workers()) {
        warn("the store also has permanent worker ids; `tallymark export --pool` prints those");
    }
    match arguments.format {
        Format::Json => output.line(json::last_line(entries).as_bytes()),
        Format::Csv => Ok(()),
    }
}
