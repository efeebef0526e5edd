//! Checks every crate that users get with the oldest Rust that is promised.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    run::{Outcome, command, in_words, output, root, run, target_dir},
    targets::host,
    tools::from_conda_forge,
    workspace::{self, Package},
};

/// `rustc` is what [`install`] gave.
pub fn check(rustc: &Path) -> Outcome {
    let mut packages = workspace::packages()?;
    packages.retain(Package::is_product);
    let selection = workspace::with_features(&packages, &[]);
    let mut cargo = command(&format!("cargo check {selection}"));
    run(cargo.env("RUSTC", rustc).env("CARGO_TARGET_DIR", target_dir().join("oldest")))
}

/// Gives the path of its compiler.
pub fn install() -> Outcome<PathBuf> {
    let manifest = fs::read_to_string(root().join("Cargo.toml")).map_err(in_words)?;
    let version = manifest.lines().find_map(|line| line.strip_prefix("rust-version = "));
    let version = version.ok_or("Cargo.toml has no rust-version")?.trim_matches('"');
    Ok(toolchain(version)?.join("rustc"))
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
