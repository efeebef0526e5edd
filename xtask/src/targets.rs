//! Building for other targets than this machine.
//!
//! rustup normally supplies their standard library. Where it cannot download, that is built from the
//! toolchain's source, which conda-forge carries. That takes an unstable flag, so it stays here.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    run::{Outcome, cargo, command, output, run, target_dir},
    tools::from_conda_forge,
};

pub const BARE_TARGETS: [&str; 4] =
    ["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "riscv32imc-unknown-none-elf", "wasm32v1-none"];
pub const OTHER_SYSTEMS: [&str; 2] = ["x86_64-pc-windows-gnu", "aarch64-apple-darwin"];

pub fn are_present() -> bool {
    missing().is_empty() || library_source().is_ok_and(|folder| folder.exists())
}

pub fn install() -> Outcome {
    // It hangs where it cannot reach its server.
    run(command("timeout 180 rustup target add").args(missing())).or_else(|why| {
        eprintln!("{why}; fetching the toolchain's source instead");
        from_conda_forge(&source_prefix()?, &[format!("rust-src={}", rustc_version()?)])
    })
}

pub fn cargo_for(target: &str, arguments: &str) -> Outcome<Command> {
    let mut cargo = cargo(&format!("{arguments} --target {target}"));
    cargo.envs(variables_for(target)?);
    Ok(cargo)
}

/// What cargo needs in its environment to build for `target`.
pub fn variables_for(target: &str) -> Outcome<Vec<(&'static str, OsString)>> {
    let library = if BARE_TARGETS.contains(&target) { "core" } else { "std" };
    let from_source = [
        ("CARGO_UNSTABLE_BUILD_STD", library.into()),
        ("RUSTC_BOOTSTRAP", "1".into()),
        ("__CARGO_TESTS_ONLY_SRC_ROOT", library_source()?.into()),
    ];
    Ok(if is_installed(target) { Vec::new() } else { from_source.into() })
}

pub fn host() -> Outcome<String> {
    output(&mut command("rustc --print host-tuple")).ok_or("cannot run rustc".into())
}

fn missing() -> Vec<&'static str> {
    BARE_TARGETS.into_iter().chain(OTHER_SYSTEMS).filter(|target| !is_installed(target)).collect()
}

fn is_installed(target: &str) -> bool {
    let folder = output(command("rustc --print target-libdir --target").arg(target));
    folder.and_then(|folder| Path::new(&folder).read_dir().ok()?.next()).is_some()
}

fn rustc_version() -> Outcome<String> {
    let line = output(&mut command("rustc --version")).unwrap_or_default();
    line.split(' ').nth(1).map(str::to_owned).ok_or("cannot run rustc".into())
}

fn source_prefix() -> Outcome<PathBuf> {
    Ok(target_dir().join(format!("rust-src-{}", rustc_version()?)))
}

fn library_source() -> Outcome<PathBuf> {
    Ok(source_prefix()?.join("lib/rustlib/src/rust/library"))
}
