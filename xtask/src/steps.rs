//! The steps of `test-all`, the quick ones first, and the tools that each needs.

use std::time::Instant;

use crate::{
    bindings, dependencies, dist, firmware, lint, programs, release,
    run::Outcome,
    rust, size,
    tools::{self, Tool, list::*},
};

pub struct Step {
    pub name: &'static str,
    pub about: &'static str,
    needs: &'static [&'static [Tool]],
    run: fn() -> Outcome,
}

const fn step(
    name: &'static str,
    about: &'static str,
    needs: &'static [&'static [Tool]],
    run: fn() -> Outcome,
) -> Step {
    Step { name, about, needs, run }
}

const ORDER: Step = step("order", "which crate depends on which", &[], dependencies::check_order);
const LINT: Step = step("lint", "formatters and linters", &[CLIPPY, LINTERS], lint::lint);
const FOR_TESTS: &[&[Tool]] = &[NEXTEST, REDIS, POSTGRES, FAULTS, PROGRAM_TESTS];

pub const CHECK: [Step; 3] = [ORDER, LINT, step("tests", "", FOR_TESTS, rust::ordinary_tests)];

#[rustfmt::skip]
pub const ALL: [Step; 14] = [
    ORDER,
    step("licences", "the licences and sources of dependencies", &[DENY], dependencies::check_licences),
    LINT,
    step("features", "each feature of the library alone", &[CLIPPY], rust::features),
    step("targets", "builds for boards, WebAssembly, Windows and macOS", &[CLIPPY, TARGETS], rust::targets),
    step("docs", "rustdoc, and the examples in it", &[], rust::docs),
    step("release", "what was released is still offered", &[PYTHON, PHP], || release::check(&[])),
    step("firmware", "the firmware examples, in QEMU", &[TARGETS, BOARDS], firmware::run_examples),
    step("size", "the firmware's budgets", &[TARGETS, BOARDS], size::measure),
    step("loom", "every interleaving of the shared generator", &[CLIPPY, NEXTEST], rust::loom),
    step("tests", "every Rust test", FOR_TESTS, rust::all_tests),
    step("bindings", "the C, Python and PHP bindings", &[PYTHON, PHP, COMPOSER, REDIS, POSTGRES, BINDINGS], bindings::test),
    step("short-soak", "the soak, with 40 kills", &[REDIS, POSTGRES, FAULTS, GIT], || programs::soak(&["--kills", "40"])),
    step("packages", "installing from unoptimised packages", dist::NEEDS, dist::rehearse),
];

/// Every tool is looked for before the first step begins.
pub fn run(steps: &[Step], install: bool) -> Outcome {
    let started = Instant::now();
    let needs: Vec<_> = steps.iter().flat_map(|step| step.needs).copied().collect();
    tools::ensure(&needs, install)?;
    for Step { name, run, .. } in steps {
        let started = Instant::now();
        run().map_err(|why| format!("{why}\n`cargo xtask {name}` runs this step alone"))?;
        println!("ok: {name}, in {} seconds", started.elapsed().as_secs());
    }
    if steps.len() > 1 {
        println!("ok: every check passed, in {} minutes", started.elapsed().as_secs().div_ceil(60));
    }
    Ok(())
}
