//! Makes the packages, and has `tests/install` follow the manual's steps with them.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    bindings::build_wheel,
    boards::MICROBIT,
    oldest_rust, programs,
    python::{pytest, python},
    run::{Outcome, cargo, command, in_words, output, root, run, sharing_builds, target_dir},
    targets::{host, variables_for},
    tools::{self, Tool, list::*},
    workspace::{self, C_FIRMWARE, Package},
};

pub const NEEDS: &[&[Tool]] = &[PYTHON, PHP, COMPOSER, REDIS, TARGETS, BOARDS, GIT];
const VERSION: &str = env!("CARGO_PKG_VERSION");
const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

pub fn release(install: bool) -> Outcome {
    tools::ensure(NEEDS, install)?;
    let oldest_rustc = oldest_rust::install()?;
    let dist = target_dir().join("dist");
    run(&mut cargo("build --locked --release -p tallymark-c"))?;
    package(&dist, "release", &target_dir().join("release"))?;
    run(sharing_builds(installing(&dist)?.arg("--timeout=3600"), "install-release"))?;
    oldest_rust::check(&oldest_rustc)?;
    println!("ok: the packages are in {}", dist.display());
    Ok(())
}

/// The same on the libraries that the other steps use, and with nothing optimised.
pub fn rehearse() -> Outcome {
    programs::build()?;
    let dist = target_dir().join("dist-rehearsal");
    package(&dist, "dev", &target_dir().join("debug"))?;
    let mut tests = installing(&dist)?;
    tests.arg("--timeout=1200");
    run(sharing_builds(&mut tests, "install-rehearsal").env("TALLYMARK_TEST_REHEARSAL", "1"))
}

fn package(dist: &Path, profile: &str, built: &Path) -> Outcome {
    let _ = fs::remove_dir_all(dist);
    crates(&dist.join("crates"))?;
    build_wheel(profile, dist)?;
    // Unoptimised libraries are large, and nobody keeps their archive.
    c_archive(dist, built, if profile == "dev" { "gzip -1" } else { "gzip -9" })?;
    php_archive(dist)?;
    let sum = "sha256sum crates/* tallymark-* > SHA256SUMS";
    run(command("sh -c").arg(sum).current_dir(dist))
}

fn crates(folder: &Path) -> Outcome {
    // The tests of installing build them, which is all that verifying would do.
    let package = "package --no-verify --allow-dirty --quiet";
    let all = workspace::packages()?.into_iter().chain(workspace::packages_of(C_FIRMWARE)?);
    let (published, bindings): (Vec<_>, Vec<_>) =
        all.filter(Package::is_product).partition(Package::is_published);
    run(&mut cargo(&format!("{package} --locked {}", workspace::selection(&published))))?;
    // These go to no registry, as maturin builds one and the other is built for a board.
    for binding in &bindings {
        let mut alone = cargo(&format!("{package} --exclude-lockfile --manifest-path"));
        run(alone.arg(&binding.manifest_path).env("CARGO_TARGET_DIR", target_dir()))?;
    }
    for Package { name, .. } in published.iter().chain(&bindings) {
        copy(target_dir().join(format!("package/{name}-{VERSION}.crate")), folder)?;
    }
    let mut patch =
        String::from("# Paths count from the folder above this file's.\n[patch.crates-io]\n");
    for Package { name, .. } in published {
        writeln!(patch, r#"{name} = {{ path = "crates/{name}-{VERSION}" }}"#).map_err(in_words)?;
    }
    fs::write(folder.join("patch.toml"), patch).map_err(in_words)
}

fn c_archive(dist: &Path, built: &Path, gzip: &str) -> Outcome {
    let (name, stage) = (format!("tallymark-c-{VERSION}-{}", host()?), stage()?);
    let top = stage.path().join(&name);
    LICENCES.iter().try_for_each(|licence| copy(root().join(licence), &top))?;
    copy(root().join("adapters/c/include/tallymark.h"), &top.join("include"))?;
    for library in ["libtallymark_c.so", "libtallymark_c.a"] {
        copy(built.join(library), &top.join("lib"))?;
    }
    let mut tar = command("tar --owner=0 --group=0 --sort=name");
    tar.args(["--use-compress-program", gzip, "-cf"]);
    run(tar.arg(dist.join(format!("{name}.tar.gz"))).arg(name).current_dir(&stage))
}

fn php_archive(dist: &Path) -> Outcome {
    let stage = stage()?;
    let top = stage.path().join("tallymark");
    run(command("cp -r adapters/php").arg(&top))?;
    LICENCES.iter().try_for_each(|licence| copy(root().join(licence), &top))?;
    // Composer takes an archive's version from inside it.
    let mut version = command("composer config --no-interaction --no-plugins version");
    output(version.arg(VERSION).current_dir(&top)).ok_or("cannot set the package's version")?;
    run(python("-m zipfile --create")
        .arg(dist.join(format!("tallymark-php-{VERSION}.zip")))
        .arg(top))
}

/// The tests of installing.
fn installing(dist: &Path) -> Outcome<Command> {
    let mut tests = pytest("tests/install --durations 8");
    tests.env("TALLYMARK_TEST_DIST", dist);
    let for_boards = variables_for(MICROBIT.target)?.into_iter();
    tests.envs(for_boards.map(|(name, value)| (format!("FOR_BOARDS_{name}"), value)));
    Ok(tests)
}

fn stage() -> Outcome<tempfile::TempDir> {
    tempfile::tempdir().map_err(in_words)
}

fn copy(file: PathBuf, folder: &Path) -> Outcome {
    let to = folder.join(file.file_name().unwrap_or_default());
    let copied = fs::create_dir_all(folder).and_then(|()| fs::copy(&file, to));
    copied.map(drop).map_err(|error| format!("cannot copy {}: {error}", file.display()))
}
