use clap::Args;
use serde_json::json;
use tallymark_transfer::{MoveReport, move_store};

use super::backup::print_with_journal;
use crate::{
    args::Global,
    failure::{Failure, warn},
    output::Output,
    progress::{Progress, show_events},
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// The new store, which must be empty. Other users can see a command line, so put a URL with a
    /// password in TALLYMARK_TO
    #[arg(long, env = "TALLYMARK_TO", hide_env_values = true, value_name = "URL")]
    to: String,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let (source, target) = (global.open_store()?, global.open_store_at(Some(&arguments.to))?);
    let MoveReport { entries, has_pool, journal, was_finished, .. } =
        move_store(&source, &target, show_events(Progress::of_work))?;
    if was_finished {
        warn("this move had finished already");
    }
    let json = json!({ "entries": entries, "pool": has_pool });
    print_with_journal(format!("entries={entries} pool={has_pool}"), json, journal, output)
}
