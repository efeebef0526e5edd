use clap::{Args, Subcommand};
use serde_json::json;
use tallymark::{Repair, SystemClock, UnixMillis, UtcOffset, WorkerFolder, WorkerInfo};

use super::pool::{self, PoolLocation};
use crate::{
    args::{Global, LayoutOption},
    failure::{Failure, escape_controls, tell, warn},
    output::Output,
    times::{TimeArgument, roughly},
    values::worker_id,
};

/// A window that ends this far ahead cannot be explained by a crash.
pub const FAR_AHEAD_MS: u64 = 10_000;

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    ids: LayoutOption,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Print each worker id with its state, scope, origin and the end of its window
    List {
        /// List the store's pool, with owners, instead of the worker folder
        #[arg(long)]
        pool: bool,
        #[command(flatten)]
        location: PoolLocation,
    },
    /// Take a worker id of the pool out of use, or settle a conflict
    Retire {
        #[arg(value_parser = worker_id, allow_negative_numbers = true)]
        worker: u32,
        /// Drop only this owner's claim, unless it is the last
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
        #[command(flatten)]
        location: PoolLocation,
    },
    /// Let a retired worker id be given out again. Its last owner must have stopped permanently
    Free {
        #[arg(value_parser = worker_id, allow_negative_numbers = true)]
        worker: u32,
        /// You guarantee that all of its ids are from before this time (UTC, or now)
        #[arg(long, value_name = "TIME")]
        not_before: TimeArgument,
        #[command(flatten)]
        location: PoolLocation,
    },
    /// Move back windows that a wrong clock left in the future
    ///
    /// Set the clock right first. No id can repeat: the times already used stay on record, and
    /// later windows skip them.
    Repair {
        /// The worker id [default: every one that needs it]
        #[arg(value_parser = worker_id, allow_negative_numbers = true)]
        worker: Option<u32>,
        /// Rewrite the worker's file, even a damaged one. You guarantee that all of its ids are
        /// from before this time (UTC, or now). If that is untrue, ids can repeat
        #[arg(long, requires = "worker", value_name = "TIME")]
        #[arg(conflicts_with_all = ["pool", "server", "wrong_from"])]
        not_before: Option<TimeArgument>,
        /// Repair the store's pool instead of the worker folder
        #[arg(long)]
        pool: bool,
        /// For a pool that was spoiled before it was upgraded: you guarantee that the wrong clock
        /// never showed an earlier time (UTC). If that is untrue, ids can repeat
        #[arg(long, requires = "pool", value_name = "TIME")]
        wrong_from: Option<TimeArgument>,
        #[command(flatten)]
        location: PoolLocation,
    },
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let folder = || {
        let folder = global.builder(arguments.ids.given()).worker_folder()?;
        for layout in folder.other_layouts()? {
            tell(format_args!("the folder also has worker ids for --layout {layout}"));
        }
        Ok::<_, Failure>(folder)
    };
    match &arguments.command {
        Command::List { pool, location } if *pool || location.is_given() => location
            .open(global)?
            .snapshot()?
            .workers
            .iter()
            .try_for_each(|it| pool::print(it, output)),
        Command::List { .. } => {
            folder()?.list()?.iter().try_for_each(|info| print_info(info, output))
        }
        Command::Retire { worker, owner, location } => {
            pool::print(&location.open(global)?.retire(*worker, owner.as_deref())?, output)
        }
        Command::Free { worker, not_before, location } => pool::print(
            &location.open(global)?.free(*worker, not_before.start(UtcOffset::UTC))?,
            output,
        ),
        Command::Repair { worker, pool, wrong_from, location, .. }
            if *pool || location.is_given() =>
        {
            let wrong_from = wrong_from.map(|time| time.start(UtcOffset::UTC));
            pool::print_repair(&location.open(global)?.repair(*worker, wrong_from)?, output)
        }
        &Command::Repair { worker: Some(worker), not_before: Some(time), .. } => {
            let (folder, time) = (folder()?, time.start(UtcOffset::UTC));
            folder.layout().check_time(time).map_err(Failure::bad_input)?;
            print_repair(worker, folder.reset(worker, time)?, output)
        }
        &Command::Repair { worker: Some(worker), .. } => repair(&folder()?, worker, output),
        Command::Repair { worker: None, .. } => repair_all(&folder()?, output),
    }
}

fn print_info(info: &WorkerInfo, output: &mut Output) -> Result<(), Failure> {
    let (worker, state) = (info.worker, if info.held { "held" } else { "free" });
    match &info.state {
        Ok(stored) => {
            let (scope, origin) = (stored.scope().name(), stored.origin().to_string());
            let end = Some(stored.window_end()).filter(|end| end.0 > 0).map(|end| end.to_string());
            let shown = end.as_deref().unwrap_or("none");
            output.result(
                format_args!("{worker} {state} scope={scope} origin={origin} window_end={shown}"),
                || json!({ "worker": worker, "state": state, "scope": scope, "origin": origin, "window_end": end }),
            )
        }
        Err(error) => output.result(
            format_args!("{worker} unreadable {}", escape_controls(error)),
            || json!({ "worker": worker, "state": "unreadable", "error": error.to_string() }),
        ),
    }
}

fn repair_all(folder: &WorkerFolder, output: &mut Output) -> Result<(), Failure> {
    let limit = SystemClock::read().plus(FAR_AHEAD_MS);
    let mut workers = folder.list()?;
    workers.retain(|info| !info.state.as_ref().is_ok_and(|state| state.window_end() <= limit));
    if workers.is_empty() {
        tell("no worker id needs repair");
    }
    let mut left = 0;
    for info in &workers {
        match repair(folder, info.worker, output) {
            Err(Failure::Refused(why) | Failure::Failed(why)) => {
                warn(why);
                left += 1;
            }
            other => other?,
        }
    }
    match left {
        0 => Ok(()),
        _ => Err(Failure::Refused(format!("{left} of {} worker ids not repaired", workers.len()))),
    }
}

fn repair(folder: &WorkerFolder, worker: u32, output: &mut Output) -> Result<(), Failure> {
    let now = SystemClock::read();
    let repair = folder.repair(worker, now)?;
    print_repair(worker, repair, output)?;
    match repair.new_end.since(now) {
        0..=FAR_AHEAD_MS => Ok(()),
        lead_ms => Err(Failure::Refused(format!(
            "worker id {worker} may have used every time up to {}, so its ids still lead by {}; \
             check the clock, and let it catch up",
            repair.new_end,
            roughly(lead_ms)
        ))),
    }
}

fn print_repair(worker: u32, repair: Repair, output: &mut Output) -> Result<(), Failure> {
    let (new, old) =
        (repair.new_end.to_string(), repair.old_end.as_ref().map(UnixMillis::to_string));
    let was = old.as_deref().unwrap_or("damaged");
    output.result(
        format_args!("{worker} window_end={new} was={was}"),
        || json!({ "worker": worker, "window_end": new, "was": old }),
    )
}
