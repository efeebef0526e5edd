//! The steps that build and test the Rust crates.

use crate::{
    boards, c_firmware,
    run::{Outcome, QUICK, cargo, run, unoptimised},
    targets::{BARE_TARGETS, OTHER_SYSTEMS, cargo_for},
    workspace::{self, EVERYTHING, for_the_host},
};

/// The crates that call the operating system and need no C compiler for it.
const PORTABLE: [&str; 4] = ["tallymark-core", "tallymark-std", "tallymark-file", "tallymark-pool"];

pub fn all_tests() -> Outcome {
    run(&mut cargo(&format!("nextest run {}", for_the_host()?)))?;
    run(&mut cargo(&format!("test {} --doc", for_the_host()?)))
}

/// Without the long ones, which `.config/nextest.toml` names.
pub fn ordinary_tests() -> Outcome {
    run(&mut cargo(&format!("nextest run {} --profile ordinary", for_the_host()?)))
}

pub fn docs() -> Outcome {
    for selection in [EVERYTHING, "--locked -p tallymark"] {
        let mut doc = cargo(&format!("doc {selection} --no-deps"));
        run(unoptimised(&mut doc, QUICK).env("RUSTDOCFLAGS", "-D warnings"))?;
    }
    Ok(())
}

/// No feature, then each alone. The other steps cover all of them together.
pub fn features() -> Outcome {
    let facade = workspace::packages()?.into_iter().find(|it| it.name == "tallymark");
    let features = facade.ok_or("the workspace has no `tallymark`")?.features.into_keys();
    // Alone, `tls` adds nothing.
    for feature in ["", "redis,tls", "http,tls"].map(String::from).into_iter().chain(features) {
        let clippy = format!("clippy --locked -p tallymark --features={feature} -- -D warnings");
        run(unoptimised(&mut cargo(&clippy), QUICK))?;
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
        "-p tallymark-core --features serde,defmt,portable-atomic/critical-section",
    ];
    for target in BARE_TARGETS {
        for build in builds {
            run_for(target, &format!("build --locked {build}"))?;
        }
    }
    Ok(())
}

fn other_systems() -> Outcome {
    let mut packages = workspace::packages()?;
    packages.retain(|it| PORTABLE.contains(&it.name.as_str()));
    let check = format!("check --locked --all-features {}", workspace::selection(&packages));
    OTHER_SYSTEMS.into_iter().try_for_each(|target| run_for(target, &check))
}

/// In a folder of its own: the variables for building the standard library make build scripts run again.
fn run_for(target: &str, arguments: &str) -> Outcome {
    run(unoptimised(&mut cargo_for(target, arguments)?, "cross"))
}

pub fn loom() -> Outcome {
    // The test spends its time in these.
    let optimised = ["tallymark-core", "loom", "generator"]
        .map(|name| format!("--config=profile.dev.package.{name}.opt-level=1"));
    let selection = format!("--locked -p tallymark-core --test loom {}", optimised.join(" "));
    for arguments in
        [format!("clippy {selection} -- -D warnings"), format!("nextest run {selection}")]
    {
        run(unoptimised(&mut cargo(&arguments), "loom").env("RUSTFLAGS", "--cfg tallymark_loom"))?;
    }
    Ok(())
}
