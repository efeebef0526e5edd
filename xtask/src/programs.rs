//! Our own programs, for the checks that run them.

use std::process::Command;

use crate::{
    released,
    run::{Outcome, cargo, root, run, target_dir},
    workspace::for_the_host,
};

/// The program, the soak, the PostgreSQL rig and the C library.
pub fn build() -> Outcome {
    // With an example, cargo chooses features as it does for the tests, and so shares their builds.
    let targets =
        "--lib --bin tallymark --bin tallymark-soak --bin tallymark-postgres-rig --example ids";
    run(&mut cargo(&format!("build --profile test {} {targets}", for_the_host()?)))
}

/// One that has been built, with none of the caller's settings.
pub fn command(name: &str) -> Command {
    let mut command = Command::new(target_dir().join("debug").join(name));
    let is_setting = |name: &std::ffi::OsString| name.to_string_lossy().starts_with("TALLYMARK_");
    for name in std::env::vars_os().map(|(name, _)| name).filter(is_setting) {
        command.env_remove(name);
    }
    command.current_dir(root());
    command
}

/// With debug assertions, and fast enough.
pub fn soak(options: &[&str]) -> Outcome {
    build()?;
    released::build()?;
    run(command("tallymark-soak").args(options))
}
