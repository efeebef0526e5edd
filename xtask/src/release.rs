//! Has `tests/release` compare what the project offers with what its last release did.

use crate::{
    programs,
    python::{pytest, python},
    run::{Outcome, run},
};

/// `arguments` choose the kinds to check, or record them anew.
pub fn check(arguments: &[&str]) -> Outcome {
    run(&mut pytest("tests/release"))?;
    programs::build()?;
    run(python("tests/release/check.py").args(arguments))
}
