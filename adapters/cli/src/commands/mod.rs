//! The command line's top level, and one module for each command.

mod backup;
mod counter;
mod decode;
mod device;
mod doctor;
mod export;
mod flash;
mod gateway;
mod hold;
mod id;
mod import;
mod journal;
mod move_store;
mod number;
mod pool;
mod pool_init;
mod postgres;
mod range;
mod redis;
mod restore;
mod resume;
mod retention;
mod serve;
mod stock;
mod transaction;
mod upgrade;
mod worker;

#[cfg(feature = "fuzzing")]
pub use self::serve::read_config;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind};
use clap_complete::Shell;

use crate::{args::Global, failure::Failure, output::Output, usage::usage_error};

/// Numbers that are never handed out twice: time-sorted ids, counters and escrow stock
#[derive(Debug, Parser)]
#[command(
    name = "tallymark",
    version,
    after_help = "Exit status: 0 done; 1 failure; 2 bad usage or input; 3 refused by the rules."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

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
    /// Reservations that have a key and end exactly once
    #[command(subcommand)]
    Hold(hold::Command),
    /// Print the next number of a pattern, such as an invoice's
    Number(number::Arguments),
    /// Apply up to 100 operations from a JSON file: all of them, or none
    Transaction(transaction::Arguments),
    /// Lend stock to devices that sell it offline
    #[command(subcommand)]
    Device(device::Command),
    /// Print the changes and expiries that the store has recorded, oldest first
    Journal(journal::Arguments),
    /// Say how long the store keeps ended holds and request keys, or print that setting
    Retention(retention::Arguments),
    /// Write the store, its journal and its pool of worker ids to a file, as of one moment, while it is in use
    Backup(backup::Arguments),
    /// Fill an empty store from a backup, and leave it suspended until it is brought up to date
    Restore(restore::Arguments),
    /// Suspend the store for good, copy it to an empty one, compare them, and open the new one
    Move(move_store::Arguments),
    /// Print the store's counters, stock, holds and request keys, in a form that import reads
    Export(export::Arguments),
    /// Add an export, a CSV of counters or stock, or an idworker server's folder to the store
    Import(import::Arguments),
    /// Open a suspended store again, once its counters and stock are up to date
    Resume(resume::Arguments),
    /// Bring the store to the newest format, once every process that uses it runs this release
    Upgrade,
    /// The worker ids in the worker folder, or in a server's pool
    Worker(worker::Arguments),
    /// Serve worker ids, ids, counters, stock and holds over HTTP
    Serve(Box<serve::Arguments>),
    /// Set up a PostgreSQL database as a store, and for leases
    #[command(subcommand)]
    Postgres(postgres::Command),
    /// Set up a Redis for leases and Icicle ids
    #[command(subcommand)]
    Redis(redis::Command),
    /// Borrow stock from a server, to sell it from this machine's store with no network
    #[command(subcommand)]
    Gateway(gateway::Command),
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

impl Cli {
    /// Reads the arguments and the environment. Help and the version end the program here.
    pub fn read() -> Result<Self, Failure> {
        let matches = without_empty_variables(Self::command()).try_get_matches();
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            let wants_help = error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
            if wants_help || !error.use_stderr() {
                error.exit();
            }
            Failure::BadInput(usage_error(&error))
        })
    }
}

impl Command {
    pub fn run(self, global: &Global, output: &mut Output) -> Result<(), Failure> {
        tallymark_std::on_long_wait(match self {
            Self::Serve(_) => |message| tracing::warn!("{message}"),
            _ => |message| crate::failure::warn(message),
        });
        match self {
            Self::Id(arguments) => id::run(&arguments, global, output),
            Self::Decode(arguments) => decode::run(&arguments, output),
            Self::Range(arguments) => range::run(&arguments, output),
            Self::Counter(command) => counter::run(command, global, output),
            Self::Stock(command) => stock::run(command, global, output),
            Self::Hold(command) => hold::run(&command, global, output),
            Self::Number(arguments) => number::run(&arguments, global, output),
            Self::Transaction(arguments) => transaction::run(&arguments, global, output),
            Self::Device(command) => device::run(&command, global, output),
            Self::Journal(arguments) => journal::run(&arguments, global, output),
            Self::Retention(arguments) => retention::run(&arguments, global, output),
            Self::Backup(arguments) => backup::run(&arguments, global, output),
            Self::Restore(arguments) => restore::run(&arguments, global, output),
            Self::Move(arguments) => move_store::run(&arguments, global, output),
            Self::Export(arguments) => export::run(&arguments, global),
            Self::Import(arguments) => import::run(&arguments, global, output),
            Self::Resume(arguments) => resume::run(&arguments, global, output),
            Self::Upgrade => upgrade::run(global, output),
            Self::Worker(arguments) => worker::run(&arguments, global, output),
            Self::Serve(arguments) => serve::run(&arguments, global, output),
            Self::Postgres(command) => postgres::run(&command, global, output),
            Self::Redis(command) => redis::run(&command, output),
            Self::Gateway(command) => gateway::run(&command, global, output),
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

/// An empty variable counts as unset, as it does in the library.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |name| std::env::var_os(name).is_some_and(|value| value.is_empty());
    command
        .mut_args(|arg| {
            let name = arg.get_env().map(ToOwned::to_owned);
            if name.is_some_and(is_empty) { arg.env(None) } else { arg }
        })
        .mut_subcommands(without_empty_variables)
}
