mod image;
mod inspect;

use clap::Subcommand;

use crate::{args::Global, failure::Failure, output::Output};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Write the flash region that gives one device its worker id
    ///
    /// The sizes must be those of the firmware's flash driver and region, or the device refuses
    /// the image. Never put one image on two devices, or twice on one.
    Image(Box<image::Arguments>),
    /// Show the worker id, counters, stock, loans, holds and request keys in a dump of a device's flash
    Inspect(inspect::Arguments),
}

pub fn run(command: &Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    match command {
        Command::Image(arguments) => image::run(arguments, global, output),
        Command::Inspect(arguments) => inspect::run(arguments, output),
    }
}
