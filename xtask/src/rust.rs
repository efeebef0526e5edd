//! The steps that build and test the Rust crates.

use std::process::Command;

use crate::{
    boards, c_firmware, orms,
    run::{Outcome, apart, cargo, command, run},
    targets::{BARE_TARGETS, OTHER_SYSTEMS, cargo_for},
    workspace::{self, everything, for_the_host},
};

/// The crates that call the operating system and need no C compiler for it.
const PORTABLE: [&str; 4] = ["tallymark-core", "tallymark-std", "tallymark-file", "tallymark-pool"];

pub fn all_tests() -> Outcome {
    run(&mut cargo(&format!("nextest run {}", for_the_host()?)))?;
    run(&mut cargo(&format!("test {} --doc", for_the_host()?)))
}

/// Builds the tests at a low priority. It needs none of the tools that xtask installs.
pub fn build_tests() -> Outcome<Command> {
    Ok(command(&format!("nice cargo test --quiet --no-run {}", for_the_host()?)))
}

/// Without the long ones, which `.config/nextest.toml` names.
pub fn ordinary_tests() -> Outcome {
    run(&mut cargo(&format!("nextest run {} --profile ordinary", for_the_host()?)))
}

pub fn docs() -> Outcome {
    for selection in [&everything()?, "--locked -p tallymark"] {
        run(cargo(&format!("doc {selection} --no-deps")).env("RUSTDOCFLAGS", "-D warnings"))?;
    }
    Ok(())
}

/// No feature, then each alone. The other steps cover all of them together.
pub fn features() -> Outcome {
    let facade = workspace::packages()?.into_iter().find(|it| it.name == "tallymark");
    let features = facade.ok_or("the workspace has no `tallymark`")?.features.into_keys();
    let features = features.filter(|it| !orms::FEATURES.contains(&it.as_str()));
    // Alone, `tls` adds nothing.
    for feature in ["", "redis,tls", "http,tls"].map(String::from).into_iter().chain(features) {
        let clippy = format!("clippy --locked -p tallymark --features={feature} -- -D warnings");
        run(&mut cargo(&clippy))?;
    }
    Ok(())
}

pub fn targets() -> Outcome {
    boards::lint()?;
    c_firmware::lint()?;
    bare_targets()?;
    other_systems()
}

fn bare_targets() -> Outcome {
    // The second adds the shared generator on chips that have no compare-and-swap.
    let builds = [
        "-p tallymark --features rtc,flash",
        "-p tallymark-core --features lending,serde,defmt,portable-atomic/critical-section",
    ];
    for target in BARE_TARGETS {
        for build in builds {
            run_for(target, &format!("check --locked {build}"))?;
        }
    }
    Ok(())
}

fn other_systems() -> Outcome {
    let mut packages = workspace::packages()?;
    packages.retain(|it| PORTABLE.contains(&it.name.as_str()));
    let check = format!("check {}", workspace::with_features(&packages, &[]));
    OTHER_SYSTEMS.into_iter().try_for_each(|target| run_for(target, &check))
}

/// In a folder of its own: the variables for building the standard library make build scripts run again.
fn run_for(target: &str, arguments: &str) -> Outcome {
    run(apart(&mut cargo_for(target, arguments)?, "cross"))
}

pub fn loom() -> Outcome {
    // Loom maps a stack for each thread that it plays, which is slower beside another real thread.
    let mut test =
        cargo("test --locked --profile loom -p tallymark-core --test loom -- --test-threads=1");
    // This lints during the build. `cargo clippy` would go through every library a second time.
    test.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
    run(apart(&mut test, "loom").env("RUSTFLAGS", "--cfg tallymark_loom -Dwarnings"))
}
