//! The `tallymark` program. It is a library only so that its parsers can be fuzzed, and has no
//! public API.

#![cfg_attr(feature = "fuzzing", expect(missing_docs))]

mod args;
mod commands;
mod credential_file;
mod failure;
mod intel_hex;
mod lines;
mod output;
mod progress;
mod segments;
mod times;
mod uf2;
mod usage;
mod values;

use std::process::ExitCode;

use crate::{commands::Cli, output::Output};

#[cfg(feature = "fuzzing")]
pub mod parsers {
    pub use crate::{
        commands::{Cli, read_config},
        intel_hex::{read as read_hex, write as write_hex},
        lines::Lines,
        segments::join as join_segments,
        times::TimeArgument,
        usage::usage_error,
    };
}

#[doc(hidden)]
pub fn main() -> ExitCode {
    let outcome = Cli::read().and_then(|cli| {
        let mut output = Output::new(cli.global.json);
        let ran = cli.command.run(&cli.global, &mut output);
        // Also after a failure: what was issued must not be lost in a buffer.
        output.flush().and(ran)
    });
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
