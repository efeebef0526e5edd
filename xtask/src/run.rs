//! Running other programs from the top of the project.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::one_off;

pub type Outcome<T = ()> = Result<T, String>;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the project")
}

pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Each tool that xtask installs for itself has a folder in here.
pub fn tools_dir() -> PathBuf {
    target_dir().join("tools")
}

/// `words` are split at spaces.
pub fn command(words: &str) -> Command {
    let mut words = words.split_whitespace();
    let mut command = program(words.next().expect("a program"));
    command.args(words);
    command
}

/// With the installed tools on its path.
pub fn program(name: impl AsRef<OsStr>) -> Command {
    let tools = fs::read_dir(tools_dir()).into_iter().flatten().flatten();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::split_paths(&inherited).chain(tools.map(|tool| tool.path().join("bin")));
    let mut command = Command::new(name);
    command.current_dir(root()).env("PATH", env::join_paths(path).unwrap_or(inherited));
    command.envs(one_off::variables());
    // `cargo run` sets these for xtask. Build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        let starts_with = |prefix| name.to_string_lossy().starts_with(prefix);
        if starts_with("CARGO_PKG_") || starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

pub fn cargo(arguments: &str) -> Command {
    command(&format!("cargo {arguments}"))
}

/// Has cargo share the builds of dependencies with the tests and the other checks, and leave its
/// results in `folder`, where they do not replace the programs that the tests run.
pub fn sharing_builds<'a>(command: &'a mut Command, folder: &str) -> &'a mut Command {
    apart(command, folder).env("CARGO_BUILD_BUILD_DIR", target_dir())
}

/// Has cargo build in `folder`, so that it waits for no other build's lock.
pub fn apart<'a>(command: &'a mut Command, folder: &str) -> &'a mut Command {
    command.env("CARGO_TARGET_DIR", target_dir().join(folder))
}

pub fn run(command: &mut Command) -> Outcome {
    let shown = show(command);
    eprintln!("\n==> {shown}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{shown}` failed: {status}")),
        Err(error) => Err(format!("cannot run `{shown}`: {error}")),
    }
}

/// What a command prints, if it succeeds.
pub fn output(command: &mut Command) -> Option<String> {
    read_output(command).ok()
}

/// The same, with the reason if it fails.
pub fn read_output(command: &mut Command) -> Outcome<String> {
    let shown = show(command);
    let ran = command.output().map_err(|error| format!("cannot run `{shown}`: {error}"))?;
    if !ran.status.success() {
        return Err(format!("`{shown}` failed: {}", String::from_utf8_lossy(&ran.stderr)));
    }
    Ok(String::from_utf8_lossy(&ran.stdout).trim().to_owned())
}

pub fn in_words(error: impl ToString) -> String {
    error.to_string()
}

pub fn show(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
