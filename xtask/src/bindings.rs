//! Lints, builds and tests the bindings for C, Python and PHP, and the clients that OpenAPI gives.

use std::{
    fs::{self, File},
    path::Path,
};

use crate::{
    headers, javascript, programs,
    python::{pytest, python},
    run::{Outcome, command, in_words, output, run, sharing_builds, target_dir},
};

const RUFF: &str = "--config adapters/python/pyproject.toml --no-cache adapters/python tests";

pub fn test() -> Outcome {
    headers::generate(true)?;
    let php_files = output(&mut command("find adapters/php tests/bindings -name *.php"))
        .ok_or("cannot list PHP files")?;
    php_files.lines().try_for_each(|file| run(command("php -l").arg(file)))?;
    run(&mut command(
        "composer validate --no-check-lock --no-interaction --no-plugins adapters/php/composer.json",
    ))?;
    programs::build()?;
    install_wheel("dev")?;
    for arguments in [
        format!("ruff format --check {RUFF}"),
        format!("ruff check {RUFF}"),
        "mypy --config-file adapters/python/pyproject.toml adapters/python/python".into(),
        "mypy.stubtest tallymark._native".into(),
    ] {
        run(&mut python(&format!("-m {arguments}")))?;
    }
    run(pytest("tests/bindings --timeout 180")
        .env("TALLYMARK_TEST_BUILD", target_dir().join("debug"))
        .env("TALLYMARK_TEST_NODE_MODULES", javascript::modules()))
}

/// Builds the wheel, and installs it in a virtual environment under the target folder.
pub fn install_wheel(profile: &str) -> Outcome {
    let wheels = target_dir().join("wheels").join(profile);
    let _ = fs::remove_dir_all(&wheels);
    build_wheel(profile, &wheels)?;
    run(python("-m pip install --quiet --no-index --force-reinstall tallymark --find-links")
        .arg(wheels))
}

pub fn build_wheel(profile: &str, folder: &Path) -> Outcome {
    // Two lanes build it, and maturin moves the library about after cargo has let go of its lock.
    let lock = File::create(target_dir().join("wheel.lock")).map_err(in_words)?;
    lock.lock().map_err(in_words)?;
    let mut build = python(&format!(
        "-m maturin build --locked --profile {profile} -m adapters/python/Cargo.toml --out"
    ));
    if profile == "dev" {
        sharing_builds(&mut build, "wheel");
    }
    run(build.arg(folder))
}
