use std::{io, path::PathBuf};

use clap::Args;
use serde_json::{Value, json};
use tallymark_transfer::{BackupReport, JournalReport, backup, backup_to_file};

use crate::{
    args::Global,
    failure::{Failure, warn},
    output::Output,
    progress::{Progress, show_events},
    values::is_url,
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// The file to write, which may be an earlier backup; - is standard output
    file: PathBuf,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    if is_url(&arguments.file) {
        return Err(Failure::bad_input("backup writes a file; name the store with --store"));
    }
    let (store, is_piped) = (global.open_store()?, arguments.file.as_os_str() == "-");
    // A closed pipe is a failure here, as it leaves the backup cut short.
    let report = match is_piped {
        true => backup(&store, io::stdout(), show_events(Progress::of_output))?,
        false => backup_to_file(&store, &arguments.file, show_events(Progress::of_work))?,
    };
    if report.entries == 0 && !report.has_pool {
        warn("the store is empty");
    }
    if is_piped && report.devices > 0 && others_can_read_stdout() {
        warn(
            "the backup has the devices' secrets, and other users can read its file; run chmod 600",
        );
    }
    if is_piped { Ok(()) } else { print(&report, output) }
}

#[cfg(unix)]
fn others_can_read_stdout() -> bool {
    use std::{
        fs::File,
        os::{fd::AsFd, unix::fs::MetadataExt},
    };

    let found = io::stdout().as_fd().try_clone_to_owned().and_then(|it| File::from(it).metadata());
    found.is_ok_and(|it| it.is_file() && it.mode() & 0o044 != 0)
}

#[cfg(not(unix))]
fn others_can_read_stdout() -> bool {
    false
}

pub fn print(report: &BackupReport, output: &mut Output) -> Result<(), Failure> {
    let BackupReport { taken, entries, devices, has_pool, journal, .. } = report;
    let mut plain = format!("entries={entries} pool={has_pool} taken={taken}");
    let mut json = json!({ "entries": entries, "pool": has_pool, "taken": taken.to_string() });
    if *devices > 0 {
        plain += &format!(" devices={devices}");
        json["devices"] = (*devices).into();
    }
    print_with_journal(plain, json, *journal, output)
}

/// Adds the fields of a journal, if there is one.
pub fn print_with_journal(
    mut plain: String,
    mut json: Value,
    journal: Option<JournalReport>,
    output: &mut Output,
) -> Result<(), Failure> {
    if let Some(JournalReport { entries, cursor, .. }) = journal {
        plain += &format!(" journal={entries} cursor={cursor}");
        (json["journal"], json["cursor"]) = (entries.into(), cursor.to_string().into());
    }
    output.result(plain, || json)
}
