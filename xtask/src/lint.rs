//! Each language's formatter and linter. Those of the bindings and the firmware run with their builds.

use crate::{
    javascript,
    run::{Outcome, cargo, command, run},
    workspace::everything,
};

pub fn lint() -> Outcome {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut command(
        "luacheck --quiet --config adapters/redis/lua/.luacheckrc adapters/redis/lua",
    ))?;
    javascript::lint("adapters/server/page")?;
    javascript::check_types("adapters/server/page")?;
    javascript::lint("tests/bindings/clients")?;
    run(&mut command(
        "shellcheck .ci/run tests/release/rustdoc-json tests/samples/write-postgres-1.sh",
    ))?;
    run(&mut cargo(&format!("clippy {} --all-targets -- -D warnings", everything()?)))
}
