//! Builds and tests `examples/orms`, a project that has the `sqlite` feature beside sqlx, sea-orm and
//! diesel. No other step compiles those libraries for `Id`'s sake.

use crate::run::{Outcome, apart, cargo, run};

pub const MANIFEST: &str = "examples/orms/Cargo.toml";
/// The features of `tallymark` and its core that only this step turns on.
pub const FEATURES: [&str; 3] = ["diesel", "sea-orm", "sqlx"];

pub fn test() -> Outcome {
    run(&mut cargo(&format!("fmt --check --manifest-path {MANIFEST}")))?;
    let mut test = cargo(&format!("test --locked --manifest-path {MANIFEST}"));
    // This lints during the build. `cargo clippy` would go through every library a second time.
    test.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver").env("RUSTFLAGS", "-Dwarnings");
    run(apart(&mut test, "orms"))
}
