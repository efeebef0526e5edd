//! Runs the fuzz targets under cargo-fuzz, each on its seeds and on what earlier runs found.

use std::fs;

use crate::{
    run::{Outcome, cargo, in_words, output, root, run, target_dir},
    tools,
};

/// The parsers have no `unsafe`, and without a sanitizer no nightly toolchain is needed.
const BUILD: &str = "--fuzz-dir tests/fuzz --sanitizer none --codegen-units 16 \
                     --features targets,libfuzzer-sys/link_libfuzzer";
const LIMITS: &str = "-timeout=10 -max_len=2048 -len_control=0 -print_final_stats=1";

pub fn fuzz(arguments: &[&str]) -> Outcome {
    let (seconds, chosen) = match arguments {
        ["--seconds", seconds, chosen @ ..] => (seconds.parse().ok(), chosen),
        chosen => (Some(60u32), chosen),
    };
    let seconds = seconds.filter(|&it| it > 0).ok_or("--seconds takes a whole number above 0")?;
    tools::ensure(&[tools::list::FUZZ], true)?;
    let all = output(&mut cargo("fuzz list --fuzz-dir tests/fuzz")).ok_or("cannot list targets")?;
    let all: Vec<&str> = all.lines().collect();
    if let Some(unknown) = chosen.iter().find(|name| !all.contains(name)) {
        return Err(format!("no target is named {unknown:?}; choose from {}", all.join(", ")));
    }
    let targets = if chosen.is_empty() { &all } else { chosen };
    let fails = |name: &&&str| one(name, seconds).inspect_err(|why| eprintln!("{why}")).is_err();
    match targets.iter().filter(fails).copied().collect::<Vec<_>>()[..] {
        [] => Ok(()),
        ref failed => Err(format!("{} failed; see tests/fuzz/artifacts", failed.join(", "))),
    }
}

fn one(name: &str, seconds: u32) -> Outcome {
    let (home, scratch) = (target_dir().join("fuzz"), scratch()?);
    let corpus = home.join("corpus").join(name);
    let seeds = fs::read_to_string(root().join(format!("tests/fuzz/seeds/{name}.txt")));
    fs::create_dir_all(&corpus).map_err(in_words)?;
    for (number, seed) in seeds.map_err(in_words)?.trim_end().split("\n---\n").enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).map_err(in_words)?;
    }
    let mut fuzz = cargo(&format!("fuzz run {BUILD} {name}"));
    fuzz.arg(corpus).arg("--").args(LIMITS.split(' ')).arg(format!("-max_total_time={seconds}"));
    // Its warnings would drown the report.
    fuzz.args((name == "import_file").then_some("-close_fd_mask=2"));
    fuzz.env("CARGO_TARGET_DIR", home).env("CARGO_PROFILE_RELEASE_LTO", "off");
    run(fuzz.env("TMPDIR", scratch.path()))
}

/// In RAM if it can be, as many targets write and sync files for each input.
fn scratch() -> Outcome<tempfile::TempDir> {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).map_err(in_words)
}
