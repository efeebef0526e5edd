use std::io;

use clap::{Args, ValueEnum};
use tallymark::Error;
use tallymark_transfer::{ExportFormat, TransferError, export, export_pool_snapshot};

use super::pool::Pool;
use crate::{
    args::Global,
    failure::{Failure, warn},
    progress::{Progress, show_events},
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// JSON shows if it was cut off; CSV suits spreadsheets
    #[arg(long, value_enum, ignore_case = true, default_value = "json")]
    format: Format,
    /// Print a server's pool of worker ids, in place of counters, stock and holds
    #[arg(long, conflicts_with = "format")]
    pool: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Json,
    Csv,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<(), Failure> {
    let store = global.open_store()?;
    let pool = Pool::of(&store, global);
    if arguments.pool {
        return export_pool_snapshot(pool?.snapshot()?, io::stdout()).map_err(failure);
    }
    let format = match arguments.format {
        Format::Json => ExportFormat::Json,
        Format::Csv => ExportFormat::Csv,
    };
    let exported = export(&store, format, io::stdout(), show_events(Progress::of_output));
    if exported.map_err(failure)?.entries == 0 {
        warn("the store is empty");
    }
    if pool.is_ok_and(|pool| pool.has_permanent_workers()) {
        warn("the store also has permanent worker ids; `tallymark export --pool` prints those");
    }
    Ok(())
}

fn failure(error: Error) -> Failure {
    match error.cause_as() {
        Some(TransferError::Output(why)) if why.kind() == io::ErrorKind::BrokenPipe => {
            Failure::PipeClosed
        }
        _ => error.into(),
    }
}
