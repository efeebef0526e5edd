//! The emulated machines, and building and running `examples/firmware` on them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{
    run::{Outcome, cargo, command, in_words, read_output, root, run, target_dir},
    targets::cargo_for,
};

pub struct Board {
    package: &'static str,
    pub target: &'static str,
    machine: &'static str,
}

pub const MICROBIT: Board =
    Board { package: "microbit", target: "thumbv6m-none-eabi", machine: "arm -M microbit" };
pub const MPS2: Board =
    Board { package: "mps2", target: "thumbv7em-none-eabihf", machine: "arm -M mps2-an386" };
/// The core lacks the atomic extension, so one atomic instruction would trap.
pub const RISCV: Board = Board {
    package: "riscv-virt",
    target: "riscv32imc-unknown-none-elf",
    machine: "riscv32 -M virt -bios none -cpu rv32,a=false",
};

/// Time goes by instructions, at about 16 MHz, so a run does not depend on the host's speed.
const QEMU_FLAGS: &str = "-nographic -monitor none -serial none -icount shift=6,sleep=off \
                          -semihosting-config enable=on,target=native";

pub fn lint() -> Outcome {
    run(in_workspace(&mut cargo("fmt --all --check")))?;
    for Board { package, target, .. } in [MICROBIT, MPS2, RISCV] {
        let mut clippy = cargo_for(
            target,
            &format!("clippy --locked --release --all-features -p {package} -p support"),
        )?;
        run(in_workspace(&mut clippy).args(["--", "-D", "warnings"]))?;
    }
    Ok(())
}

pub fn build_dir() -> PathBuf {
    target_dir().join("firmware")
}

fn in_workspace(cargo: &mut Command) -> &mut Command {
    // RUSTFLAGS would replace the linker scripts in the workspace's own settings.
    cargo.env_remove("RUSTFLAGS").env_remove("DEFMT_LOG").env("CARGO_TARGET_DIR", build_dir());
    cargo.current_dir(root().join("examples/firmware"))
}

impl Board {
    /// Builds one program, and returns its path.
    pub fn build(&self, program: &str) -> Outcome<PathBuf> {
        self.build_with(program, "")
    }

    pub fn build_with(&self, program: &str, flags: &str) -> Outcome<PathBuf> {
        let build = format!("build --locked --release -p {} --bin {program} {flags}", self.package);
        run(in_workspace(&mut cargo_for(self.target, &build)?))?;
        Ok(build_dir().join(self.target).join("release").join(program))
    }

    /// Runs a program in [`build_dir`] until it exits well, and returns what it logged.
    pub fn run(&self, program: &Path, flags: &str) -> Outcome<Vec<String>> {
        let ran = self.qemu(program, flags).output();
        let ran = ran.map_err(|error| format!("cannot run QEMU: {error}"))?;
        let log = if ran.stdout.is_empty() { Vec::new() } else { decode(program, &ran.stdout)? };
        if !ran.status.success() {
            let last = log.last().map_or("nothing", String::as_str);
            return Err(format!(
                "{} ended with {}, having last logged {last}",
                program.display(),
                ran.status
            ));
        }
        Ok(log)
    }

    /// The same for a program that prints plain text.
    pub fn run_plain(&self, program: &Path) -> Outcome<Vec<String>> {
        self.run_plain_with(program, "")
    }

    pub fn run_plain_with(&self, program: &Path, flags: &str) -> Outcome<Vec<String>> {
        let flags = format!("-chardev stdio,id=out -semihosting-config chardev=out {flags}");
        let mut qemu = self.qemu(program, &flags);
        let ran = qemu.output().map_err(|error| format!("cannot run QEMU: {error}"))?;
        let log = String::from_utf8_lossy(&ran.stdout);
        match ran.status.success() {
            true => Ok(log.lines().map(String::from).collect()),
            false => Err(format!(
                "{} ended with {}, having printed:\n{log}",
                program.display(),
                ran.status
            )),
        }
    }

    pub fn qemu(&self, program: &Path, flags: &str) -> Command {
        let mut qemu =
            command(&format!("timeout 600 qemu-system-{} {QEMU_FLAGS} {flags}", self.machine));
        qemu.arg("-kernel").arg(program).current_dir(build_dir());
        qemu.stdin(Stdio::null()).stderr(Stdio::inherit());
        qemu
    }
}

pub fn read(path: &Path) -> Outcome<Vec<u8>> {
    fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn decode(program: &Path, frames: &[u8]) -> Outcome<Vec<String>> {
    let file = build_dir().join("frames.defmt");
    let input = fs::write(&file, frames).and_then(|()| fs::File::open(file)).map_err(in_words)?;
    let mut print = command("defmt-print --show-skipped-frames --log-format {s} -e");
    let log = read_output(print.arg(program).stdin(input))?;
    if log.contains("malformed frame") {
        return Err("a log frame is malformed".into());
    }
    Ok(log.lines().map(String::from).collect())
}
