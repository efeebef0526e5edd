//! The `tallymark` program.

mod args;
mod commands;
mod failure;
mod intel_hex;
mod lines;
mod output;
mod progress;
mod times;
mod transfer;

use std::process::ExitCode;

use crate::{args::Cli, output::Output};

fn main() -> ExitCode {
    let outcome = Cli::read().and_then(|cli| {
        let mut output = Output::new(cli.global.json);
        let ran = cli.command.run(&cli.global, &mut output);
        // Also after a failure: what was issued must not be lost in a buffer.
        output.flush().and(ran)
    });
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
