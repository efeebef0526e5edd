use std::{io, path::PathBuf};

use clap::Args;
use tallymark_transfer::{Backup, restore};

use super::backup::print;
use crate::{
    args::Global,
    failure::{Failure, warn},
    output::Output,
    progress::{Progress, show_events},
    values::is_url,
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// What `tallymark backup` wrote; - is standard input
    file: PathBuf,
    /// Only check that the backup is whole; no store is opened
    #[arg(long)]
    check: bool,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    if is_url(&arguments.file) {
        return Err(Failure::bad_input("restore reads a file; name the store with --store"));
    }
    let events = || show_events(Progress::of_work);
    let mut backup = match arguments.file.as_os_str() == "-" {
        true => Backup::from_reader("standard input", io::stdin(), events())?,
        false => Backup::open(&arguments.file, events())?,
    };
    if !arguments.check {
        let store = global.open_store()?;
        restore(&mut backup, &store, events())?;
        store.status()?.check_open().unwrap_or_else(warn);
    }
    print(&backup.report(), output)
}
