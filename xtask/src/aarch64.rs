//! The tests of the core and of the generators, built for 64-bit Arm and run under qemu-user.

use crate::{
    run::{Outcome, apart, command, run},
    targets::cargo_for,
    tools::{self, list::AARCH64},
};

const TARGET: &str = "aarch64-unknown-linux-gnu";
/// The other tests of the second crate start processes, which would need the kernel's help.
const TESTS: [&str; 2] = [
    "-p tallymark-core --features lending,serde --lib --tests",
    "-p tallymark-faults --test faults generators::",
];

pub fn test() -> Outcome {
    tools::ensure(&[AARCH64], true)?;
    run(command("rustup target add").arg(TARGET))?;
    for tests in TESTS {
        let mut cargo = cargo_for(TARGET, &format!("test --locked {tests}"))?;
        let variable = |name| format!("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_{name}");
        cargo.env(variable("LINKER"), "aarch64-linux-gnu-gcc");
        cargo.env(variable("RUNNER"), "qemu-aarch64 -L /usr/aarch64-linux-gnu");
        run(apart(&mut cargo, "cross"))?;
    }
    Ok(())
}
