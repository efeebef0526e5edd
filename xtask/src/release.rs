//! Has `tests/release` compare what the project offers with what its last release did.

use crate::{
    programs,
    python::{pytest, python},
    run::{Outcome, run, sharing_builds, target_dir},
};

/// `arguments` choose the kinds to check, or record them anew.
pub fn check(arguments: &[&str]) -> Outcome {
    run(&mut pytest("tests/release"))?;
    programs::build()?;
    let mut check = python("tests/release/check.py");
    check.args(arguments).env("TALLYMARK_TEST_BUILD", target_dir().join("debug"));
    run(sharing_builds(&mut check, "listings"))
}
