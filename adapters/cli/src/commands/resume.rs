use clap::Args;
use serde_json::json;
use tallymark::{ErrorKind, SuspendReason};

use crate::{args::Global, failure::Failure, output::Output};

#[derive(Debug, Args)]
pub struct Arguments {
    /// Resume a store that has moved, that a move has not filled, or a gateway that a restore has not filled; values or units can repeat
    #[arg(long)]
    force: bool,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let before =
        global.open_existing_store()?.resume(arguments.force).map_err(|error| {
            match error.kind() {
                ErrorKind::Refused => Failure::Refused(format!("{error} (--force)")),
                _ => error.into(),
            }
        })?;
    let lifted: Vec<_> = before.reasons().map(SuspendReason::name).collect();
    let plain = match &lifted[..] {
        [] => "the store was not suspended; processes that saw it lose data now go on".into(),
        _ => format!("resumed; it was suspended as {}", lifted.join(", ")),
    };
    output.result(plain, || json!({ "lifted": lifted }))
}
