//! Building for targets without an operating system.
//!
//! rustup normally supplies their `core`. Where it cannot download, `core` is built from the
//! toolchain's source, which conda-forge carries. That takes an unstable flag, so it stays here.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crate::run::{Outcome, cargo, command, output, run, target_dir};

pub const BARE_TARGETS: [&str; 4] =
    ["thumbv6m-none-eabi", "thumbv7em-none-eabihf", "riscv32imc-unknown-none-elf", "wasm32v1-none"];

pub fn ensure(install: bool) -> Outcome {
    let missing =
        || BARE_TARGETS.into_iter().filter(|target| !is_installed(target)).collect::<Vec<_>>();
    if missing().is_empty() || library_source()?.exists() {
        return Ok(());
    }
    if !install {
        let names = missing().join(", ");
        return Err(format!(
            "missing Rust targets: {names}; `cargo xtask test-all --install` installs them"
        ));
    }
    // It hangs where it cannot reach its server.
    run(command("timeout 180 rustup target add").args(missing())).or_else(|why| {
        eprintln!("{why}; fetching the toolchain's source instead");
        let package = format!("rust-src={}", rustc_version()?);
        let create = "micromamba create --yes --channel conda-forge --no-deps --prefix";
        run(command(create).arg(source_prefix()?).arg(package))
    })
}

/// A cargo command for one of the [`BARE_TARGETS`].
pub fn cargo_for(target: &str, arguments: &str) -> Outcome<Command> {
    let mut cargo = cargo(&format!("{arguments} --target {target}"));
    if !is_installed(target) {
        cargo.arg("-Zbuild-std=core").env("RUSTC_BOOTSTRAP", "1");
        cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", library_source()?);
    }
    Ok(cargo)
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
