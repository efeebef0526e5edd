mod counter;
mod decode;
mod doctor;
mod export;
mod flash;
mod hold;
mod id;
mod import;
mod pool;
mod range;
mod redis;
mod serve;
mod stock;
mod worker;

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use crate::{
    args::{Cli, Global},
    failure::Failure,
    output::Output,
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print new, unique, time-sorted ids
    Id(id::Arguments),
    /// Show the time, worker id and sequence number inside ids
    Decode(decode::Arguments),
    /// Print the lowest and the highest id of a period
    Range(range::Arguments),
    /// Named counters
    #[command(subcommand)]
    Counter(counter::Command),
    /// Limited stock, held in escrow
    #[command(subcommand)]
    Stock(stock::Command),
    /// Reservations with a key, that end exactly once
    #[command(subcommand)]
    Hold(hold::Command),
    /// Print everything in the store, in a form that import reads
    Export(export::Arguments),
    /// Add an export, a CSV of counters or stock, or an idworker server's folder to the store
    Import(import::Arguments),
    /// The worker ids in the worker folder, or in a server's pool
    Worker(worker::Arguments),
    /// Serve worker ids, ids, counters, stock and holds over HTTP
    Serve(Box<serve::Arguments>),
    /// Set up a Redis for leases and Icicle ids
    #[command(subcommand)]
    Redis(redis::Command),
    /// Flash images for firmware
    #[command(subcommand)]
    Flash(flash::Command),
    /// Check the folders, locking, clock, layout and store, and say what to do
    Doctor(doctor::Arguments),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: Shell,
    },
}

impl Command {
    pub fn run(self, global: &Global, output: &mut Output) -> Result<(), Failure> {
        match self {
            Self::Id(arguments) => id::run(&arguments, global, output),
            Self::Decode(arguments) => decode::run(&arguments, output),
            Self::Range(arguments) => range::run(&arguments, output),
            Self::Counter(command) => counter::run(command, global, output),
            Self::Stock(command) => stock::run(command, global, output),
            Self::Hold(command) => hold::run(&command, global, output),
            Self::Export(arguments) => export::run(&arguments, global, output),
            Self::Import(arguments) => import::run(&arguments, global, output),
            Self::Worker(arguments) => worker::run(&arguments, global, output),
            Self::Serve(arguments) => serve::run(&arguments, global, output),
            Self::Redis(command) => redis::run(&command, output),
            Self::Flash(command) => flash::run(&command, global, output),
            Self::Doctor(arguments) => doctor::run(&arguments, global, output),
            Self::Completions { shell } => {
                // Into memory first, as the generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "tallymark", &mut script);
                output.raw(&script)
            }
        }
    }
}
