mod books;

use std::{
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use clap::Subcommand;
use serde_json::json;
use tallymark::{
    Error, ErrorKind, Refusal, StoreError,
    devices::{DeviceRegistry, Devices},
};
use tallymark_core::lending::Envelope;
use tallymark_wire::IncarnationId;

use self::books::Listing;
use crate::{
    args::Global,
    credential_file::NewFile,
    failure::Failure,
    output::{Output, continue_if_ok},
    values::item,
};

const REPLACE: &str = "run `tallymark device revoke` on it, and add it again";

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Record a device, and write its credential. A revoked device gets a new one, and keeps its books
    Add {
        /// The device's serial number
        serial: String,
        /// The file to write, which must not exist. It has the device's secret
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Set how many unsold units a device should have. They move when it next reports
    Allot {
        /// The device's serial number
        serial: String,
        /// A stock's name and its level; 0 takes all the units back
        #[arg(required = true, value_name = "NAME=N", value_parser = item)]
        levels: Vec<(String, u64)>,
    },
    /// Print what a device has and has sold, when it last reported, and whether the books differ
    Show {
        /// The device's serial number
        serial: String,
    },
    /// Print every device, one a line
    List,
    /// Refuse a device's credential from now on. Its units stay out until they are written off
    Revoke {
        /// The device's serial number
        serial: String,
    },
    /// End the loans of a lost or wiped device, and put what it had not sold on sale
    WriteOff {
        /// The device's serial number
        serial: String,
        /// Which of its incarnations, as `device show` prints it [default: its only one]
        #[arg(long, value_name = "I")]
        incarnation: Option<IncarnationId>,
        /// A stock's name and how many units it has sold in all, the reported ones included
        #[arg(required = true, value_name = "NAME=SOLD", value_parser = item)]
        sold: Vec<(String, u64)>,
    },
    /// Book the report on standard input, and write its answer to standard output
    Answer,
}

pub fn run(command: &Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let open = || Ok::<_, Failure>(global.open_existing_store()?.devices());
    let (serial, items, changed) = match command {
        Command::Add { serial, output: path } => return add(serial, path, global, output),
        Command::Answer => return answer(open, output),
        Command::List => return list(&open()?, output),
        Command::Show { serial } => {
            let device = open()?.get(serial).map_err(|error| Failure::about(serial, error))?;
            return books::show(&device, output);
        }
        Command::Allot { serial, levels } => {
            (serial, &levels[..], open()?.allot(serial, &pairs(levels)))
        }
        Command::Revoke { serial } => (serial, &[][..], open()?.revoke(serial)),
        Command::WriteOff { serial, incarnation, sold } => {
            let incarnation = incarnation.map(|id| id.0);
            (serial, &sold[..], open()?.write_off(serial, incarnation, &pairs(sold)))
        }
    };
    let device = changed.map_err(|error| {
        let item = match &error {
            StoreError::Refused(refusal) => refusal.item().and_then(|at| items.get(at)),
            StoreError::Store(_) => None,
        };
        Failure::about(item.map_or(serial, |(stock, _)| stock), error)
    })?;
    books::after_change(&device, output)
}

fn add(serial: &str, path: &Path, global: &Global, output: &mut Output) -> Result<(), Failure> {
    if path.as_os_str() == "-" {
        return Err(Failure::bad_input("a credential is never printed; name a file for it"));
    }
    // First, since the store gives the credential only once.
    let file = NewFile::create(path)?;
    let added = global.open_store()?.devices().add(serial).map_err(|error| match error {
        StoreError::Refused(Refusal::DeviceExists) => Failure::Refused(format!(
            "{serial:?}: the device exists; if its credential is lost, {REPLACE}"
        )),
        StoreError::Store(error) if error.kind() == ErrorKind::OutcomeUnknown => Failure::Failed(
            format!("{error}; if {serial:?} was added, its credential is lost, so {REPLACE}"),
        ),
        error => Failure::about(serial, error),
    })?;
    file.fill(&added).map_err(|why| {
        let path = path.display();
        Failure::Failed(format!(
            "cannot write {path}: {why}; {serial:?} was added, but its credential is lost, so {REPLACE}"
        ))
    })?;
    output.json_only(|| json!({ "serial": serial, "number": added.credential.device() }))
}

fn list(devices: &Devices, output: &mut Output) -> Result<(), Failure> {
    let (mut listing, mut printed) = (Listing::default(), Ok(()));
    let listed =
        devices.list("", &mut |device| continue_if_ok(&mut printed, listing.add(&device, output)));
    printed?;
    listed?;
    listing.finish(output)
}

fn answer(
    open: impl FnOnce() -> Result<Devices, Failure>,
    output: &mut Output,
) -> Result<(), Failure> {
    if io::stdin().is_terminal() || io::stdout().is_terminal() {
        return Err(Failure::bad_input(
            "a report and its answer are binary; use files or pipes, as in `< report > answer`",
        ));
    }
    let report = read_message("report")?;
    output.raw(&open()?.answer(&report).map_err(Error::from)?)
}

/// A report or an answer, from standard input.
pub fn read_message(what: &str) -> Result<Vec<u8>, Failure> {
    let mut message = Vec::new();
    // One byte too many is enough to have it refused.
    let read = io::stdin().take(Envelope::MAX_LEN as u64 + 1).read_to_end(&mut message);
    read.map(|_| message).map_err(|why| Failure::Failed(format!("cannot read the {what}: {why}")))
}

fn pairs(items: &[(String, u64)]) -> Vec<(&str, u64)> {
    items.iter().map(|(name, units)| (name.as_str(), *units)).collect()
}
