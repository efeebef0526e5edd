//! Finds the programs. xtask includes this file, so that it installs only what tests would miss.

use std::{env, fs, path::PathBuf, process::Command};

const OLDEST_MAJOR: u32 = 14;

/// The folder of a PostgreSQL server that is new enough, and the version that it reports.
pub fn postgres() -> Option<(PathBuf, String)> {
    if let Some(folder) = env::var_os("TALLYMARK_TEST_POSTGRES") {
        return with_version(folder.into());
    }
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = debian.filter_map(|entry| with_version(entry.path().join("bin")));
    let newest = debian.max_by_key(|(_, version)| major(version));
    newest.or_else(|| path().into_iter().find_map(with_version))
}

pub fn pgbouncer() -> Option<PathBuf> {
    let folders = path().into_iter().chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join("pgbouncer")).find(|program| program.is_file())
}

fn path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn with_version(folder: PathBuf) -> Option<(PathBuf, String)> {
    let output = Command::new(folder.join("postgres")).arg("--version").output().ok()?;
    // "postgres (PostgreSQL) 15.4 (Debian 15.4-1)"
    let version = String::from_utf8(output.stdout).ok()?.split_whitespace().nth(2)?.to_owned();
    (major(&version)? >= OLDEST_MAJOR).then_some((folder, version))
}

fn major(version: &str) -> Option<u32> {
    version.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}
