//! Builds the C library for firmware, and links the C example with it.

use std::{path::PathBuf, process::Command};

use crate::{
    boards::{MICROBIT, build_dir},
    run::{Outcome, cargo, command, root, run},
    targets::cargo_for,
};

const GCC: &str = "arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb -std=c11 -Os -Wall -Wextra -Werror -ffreestanding \
                   -nostdlib -Wl,--gc-sections,-z,noexecstack -Iadapters/c/firmware/include \
                   -Texamples/c-firmware/microbit.ld examples/c-firmware/main.c examples/c-firmware/board.c";

pub fn lint() -> Outcome {
    run(in_workspace(&mut cargo("fmt --check")))?;
    let mut clippy = cargo_for(MICROBIT.target, "clippy --locked --release --all-features")?;
    run(in_workspace(&mut clippy).args(["--", "-D", "warnings"]))
}

/// Returns the program's path.
pub fn build() -> Outcome<PathBuf> {
    run(in_workspace(&mut cargo_for(MICROBIT.target, "build --locked --release --all-features")?))?;
    let folder = build_dir().join(MICROBIT.target).join("release");
    let program = folder.join("c-firmware");
    run(command(GCC).arg(folder.join("libtallymark_firmware.a")).arg("-o").arg(&program))?;
    Ok(program)
}

fn in_workspace(cargo: &mut Command) -> &mut Command {
    cargo.env("CARGO_TARGET_DIR", build_dir()).env("TALLYMARK_PAGE_SIZE", "1024");
    cargo.current_dir(root().join("adapters/c/firmware"))
}
