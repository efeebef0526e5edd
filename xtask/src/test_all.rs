//! Every check, the quick ones first.

use std::time::Instant;

use crate::{
    bindings, boards, dist, firmware,
    lint::lint,
    programs, release,
    run::{Outcome, cargo, run, target_dir},
    size,
    targets::{BARE_TARGETS, OTHER_SYSTEMS, cargo_for},
    tools,
};

const FEATURES: [&str; 11] = [
    "std",
    "redis",
    "redis,tls",
    "http",
    "http,tls",
    "sqlite",
    "tokio",
    "rtc",
    "flash",
    "serde",
    "defmt",
];
const EVERYTHING: &str = "--locked --workspace --all-features";

pub fn test_all(install: bool) -> Outcome {
    let started = Instant::now();
    tools::ensure(tools::HOST_TOOLS, install)?;
    boards::ensure(install)?;
    lint()?;
    feature_matrix()?;
    bare_targets()?;
    other_systems()?;
    run(cargo(&format!("doc {EVERYTHING} --no-deps")).env("RUSTDOCFLAGS", "-D warnings"))?;
    run(&mut cargo(&format!("test {EVERYTHING} --doc")))?;
    firmware::run_examples()?;
    size::measure()?;
    loom()?;
    run(&mut cargo(&format!("nextest run {EVERYTHING}")))?;
    bindings::test()?;
    release::check(&[])?;
    programs::soak(&["--kills", "40"])?;
    dist::rehearse()?;
    println!("ok: every check passed, in {} minutes", started.elapsed().as_secs().div_ceil(60));
    Ok(())
}

/// No feature, then each alone. The other checks cover all of them together.
fn feature_matrix() -> Outcome {
    for feature in [""].into_iter().chain(FEATURES) {
        run(&mut cargo(&format!(
            "clippy --locked -p tallymark --features={feature} -- -D warnings"
        )))?;
    }
    run(cargo("doc --locked -p tallymark --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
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
    let check = "check --locked -p tallymark-core -p tallymark-std --all-features";
    OTHER_SYSTEMS.into_iter().try_for_each(|target| run(&mut cargo_for(target, check)?))
}

fn loom() -> Outcome {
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
