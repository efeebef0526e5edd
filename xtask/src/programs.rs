//! Our own programs, for the checks that run them.

use std::process::Command;

use crate::run::{Outcome, cargo, root, run, target_dir};

/// In one go, as each choice of packages compiles their dependencies anew.
pub fn build() -> Outcome {
    run(&mut cargo("build --locked -p tallymark-cli -p tallymark-c -p tallymark-soak"))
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
    run(command("tallymark-soak").args(options))
}
