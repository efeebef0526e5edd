//! The steps of `test-all`, the lane of each, and the tools that it needs.

use std::time::Instant;

use crate::{
    bindings, dependencies, dist, firmware, hals,
    lanes::{
        self,
        Lane::{self, *},
    },
    lint, orms, programs, release,
    run::Outcome,
    rust, size,
    tools::{self, Tool, list::*},
};

pub struct Step {
    pub lane: Lane,
    pub name: &'static str,
    pub about: &'static str,
    needs: &'static [&'static [Tool]],
    pub run: fn() -> Outcome,
}

const fn step(
    lane: Lane,
    name: &'static str,
    about: &'static str,
    needs: &'static [&'static [Tool]],
    run: fn() -> Outcome,
) -> Step {
    Step { lane, name, about, needs, run }
}

const ORDER: Step =
    step(First, "order", "which crate depends on which", &[], dependencies::check_order);
const LINT: Step =
    step(First, "lint", "formatters and linters", &[CLIPPY, LINTERS, JAVASCRIPT], lint::lint);
const FOR_TESTS: &[&[Tool]] = &[NEXTEST, REDIS, POSTGRES, FAULTS, PROGRAM_TESTS];

pub const CHECK: [Step; 3] =
    [ORDER, LINT, step(First, "tests", "", FOR_TESTS, rust::ordinary_tests)];

#[rustfmt::skip]
pub const ALL: [Step; 16] = [
    ORDER,
    step(First, "licences", "the licences and sources of dependencies", &[DENY], dependencies::check_licences),
    LINT,

    step(Foreground, "tests", "every Rust test, and the examples in rustdoc", FOR_TESTS, rust::all_tests),
    step(Foreground, "bindings", "the C, Python and PHP bindings, and generated clients", &[PYTHON, JAVASCRIPT, PHP, COMPOSER, REDIS, POSTGRES, BINDINGS], bindings::test),
    step(Foreground, "short-soak", "the soak, with 40 kills", &[REDIS, POSTGRES, FAULTS, GIT], || programs::soak(&["--kills", "40"])),

    step(Background(10), "packages", "installing from unoptimised packages", dist::NEEDS, dist::rehearse),
    step(Background(10), "release", "what was released is still offered", &[PYTHON, PHP], || release::check(&[])),
    step(Background(10), "features", "each feature of the library alone", &[CLIPPY], rust::features),
    step(Background(10), "docs", "rustdoc has no warning", &[], rust::docs),

    step(Background(11), "targets", "checks for boards, WebAssembly, Windows and macOS", &[CLIPPY, TARGETS], rust::targets),
    step(Background(11), "firmware", "the firmware examples, in QEMU", &[TARGETS, BOARDS], firmware::run_examples),
    step(Background(11), "size", "the firmware's budgets", &[TARGETS, BOARDS], size::measure),

    // These have no deadline and share no build folder, so they take the time that the others leave.
    step(Background(17), "hals", "the examples for real chips compile and link", &[CLIPPY, TARGETS], hals::build),

    step(Idle, "loom", "every interleaving of the shared generator", &[CLIPPY], rust::loom),
    step(Idle, "orms", "ids and the SQLite store beside sqlx, sea-orm and diesel", &[CLIPPY], orms::test),
];

/// Unless it may install them, it looks for every tool before the first step begins.
pub fn run(steps: &[Step], install: bool) -> Outcome {
    let started = Instant::now();
    let ensure_all = || {
        let has_tests = steps.iter().any(|step| step.name == "tests");
        let head_start = has_tests.then(rust::build_tests).transpose()?;
        tools::ensure_beside(head_start, &needs(steps.iter()), install)
    };
    if let [step] = steps {
        return ensure_all().and_then(|()| lanes::run_here(step));
    } else if install {
        tools::ensure(&needs(steps.iter().filter(|step| step.lane == Idle)), install)?;
        lanes::run(steps, ensure_all)?;
    } else {
        ensure_all()?;
        lanes::run(steps, || Ok(()))?;
    }
    println!("ok: every check passed, in {} minutes", started.elapsed().as_secs().div_ceil(60));
    Ok(())
}

fn needs<'a>(steps: impl Iterator<Item = &'a Step>) -> Vec<&'static [Tool]> {
    steps.flat_map(|step| step.needs).copied().collect()
}
