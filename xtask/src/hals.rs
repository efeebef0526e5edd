//! Compiles and links the examples for real chips, in `examples/hals`.
//!
//! Linking is what checks `memory.x`, and Tallymark's compile-time checks of each flash driver.

use crate::{
    run::{Outcome, cargo, root, run, target_dir},
    targets::cargo_for,
};

const CHIPS: [(&str, &str); 4] = [
    ("nrf52840", "thumbv7em-none-eabihf"),
    ("stm32l476", "thumbv7em-none-eabihf"),
    ("rp2040", "thumbv6m-none-eabi"),
    ("esp32c3", "riscv32imc-unknown-none-elf"),
];

pub fn build() -> Outcome {
    let examples = root().join("examples/hals");
    run(cargo("fmt --check").current_dir(&examples))?;
    for (chip, target) in CHIPS {
        let mut build =
            cargo_for(target, &format!("build --locked -p {chip}-example -p build-features"))?;
        // This lints during the build. `cargo clippy` would go through every HAL a second time.
        build.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
        build.arg(format!("--config=target.{target}.rustflags=['-Dwarnings']"));
        // RUSTFLAGS would replace the linker scripts in the example's own settings.
        build.env_remove("RUSTFLAGS").env("CARGO_TARGET_DIR", target_dir().join("hals"));
        run(build.current_dir(examples.join(chip)))?;
    }
    Ok(())
}
