//! Checks every crate that users get with the oldest Rust that is promised.

use std::{fs, path::PathBuf};

use crate::{
    run::{Outcome, command, in_words, output, root, run, target_dir},
    targets::host,
    tools::from_conda_forge,
};

const CHECK: &str = "check --locked --all-features -p tallymark -p tallymark-c -p tallymark-cli -p tallymark-python";

pub fn check() -> Outcome {
    let manifest = fs::read_to_string(root().join("Cargo.toml")).map_err(in_words)?;
    let version = manifest.lines().find_map(|line| line.strip_prefix("rust-version = "));
    let version = version.ok_or("Cargo.toml has no rust-version")?.trim_matches('"');
    let programs = toolchain(version)?;
    let mut cargo = command(&format!("cargo {CHECK}"));
    cargo.env("RUSTC", programs.join("rustc")).env("CARGO_TARGET_DIR", target_dir().join("oldest"));
    run(&mut cargo)
}

/// The folder of its programs.
fn toolchain(version: &str) -> Outcome<PathBuf> {
    let prefix = target_dir().join(format!("rust-{version}"));
    if prefix.join("bin/rustc").exists() {
        return Ok(prefix.join("bin"));
    }
    // It hangs where it cannot reach its server.
    let install = format!(
        "timeout 180 rustup toolchain install --no-self-update --profile minimal {version}"
    );
    if run(&mut command(&install)).is_ok() {
        let found = output(&mut command(&format!("rustc +{version} --print sysroot")));
        return Ok(PathBuf::from(found.ok_or("cannot run that rustc")?).join("bin"));
    }
    let packages = ["rust".into(), format!("rust-std-{}", host()?)]
        .map(|it: String| format!("{it}={version}"));
    from_conda_forge(&prefix, &packages).map(|()| prefix.join("bin"))
}
