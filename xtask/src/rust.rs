//! The steps that build and test the Rust crates.

use crate::{
    boards, c_firmware,
    run::{Outcome, cargo, run, target_dir},
    targets::{BARE_TARGETS, OTHER_SYSTEMS, cargo_for},
    workspace::{self, EVERYTHING, for_the_host},
};

/// The crates that call the operating system and need no C compiler for it.
const PORTABLE: [&str; 4] = ["tallymark-core", "tallymark-std", "tallymark-file", "tallymark-pool"];

pub fn all_tests() -> Outcome {
    run(&mut cargo(&format!("nextest run {}", for_the_host()?)))
}

/// Without the long ones, which `.config/nextest.toml` names.
pub fn ordinary_tests() -> Outcome {
    run(&mut cargo(&format!("nextest run {} --profile ordinary", for_the_host()?)))
}

pub fn docs() -> Outcome {
    for selection in [EVERYTHING, "--locked -p tallymark"] {
        run(cargo(&format!("doc {selection} --no-deps")).env("RUSTDOCFLAGS", "-D warnings"))?;
    }
    run(&mut cargo(&format!("test {} --doc", for_the_host()?)))
}

/// No feature, then each alone. The other steps cover all of them together.
pub fn features() -> Outcome {
    let facade = workspace::packages()?.into_iter().find(|it| it.name == "tallymark");
    let features = facade.ok_or("the workspace has no `tallymark`")?.features.into_keys();
    // Alone, `tls` adds nothing.
    for feature in ["", "redis,tls", "http,tls"].map(String::from).into_iter().chain(features) {
        run(&mut cargo(&format!(
            "clippy --locked -p tallymark --features={feature} -- -D warnings"
        )))?;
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
            run(&mut cargo_for(target, &format!("build --locked {build}"))?)?;
        }
    }
    Ok(())
}

fn other_systems() -> Outcome {
    let mut packages = workspace::packages()?;
    packages.retain(|it| PORTABLE.contains(&it.name.as_str()));
    let check = format!("check --locked --all-features {}", workspace::selection(&packages));
    OTHER_SYSTEMS.into_iter().try_for_each(|target| run(&mut cargo_for(target, &check)?))
}

pub fn loom() -> Outcome {
    let selection = "--locked -p tallymark-core --test loom";
    for arguments in
        [format!("clippy {selection} -- -D warnings"), format!("nextest run {selection}")]
    {
        let mut cargo = cargo(&arguments);
        cargo.env("RUSTFLAGS", "--cfg tallymark_loom");
        run(cargo.env("CARGO_TARGET_DIR", target_dir().join("loom")))?;
    }
    Ok(())
}
