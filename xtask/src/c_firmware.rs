//! The C library for firmware: its linters, its examples and tests in QEMU, and its budget.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    boards::{Board, MICROBIT, MPS2, build_dir},
    run::{Outcome, cargo, command, in_words, read_output, root, run},
    targets::{cargo_for, variables_for},
};

const MANUAL: &str = "docs/c-firmware.md";
const GCC: &str = "arm-none-eabi-gcc -mthumb -std=c11 -Os -Wall -Wextra -Werror -ffreestanding \
                   -ffunction-sections -Iadapters/c/firmware/include";
const LINK: &str = "-nostdlib -Wl,--gc-sections,-z,noexecstack -Texamples/c-firmware/microbit.ld \
                    examples/c-firmware/board.c";
const CORTEX_M0: &str = "-mcpu=cortex-m0";
const CORTEX_M4: &str = "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16";
/// In bytes of code and constants.
const IDS_BUDGET: u64 = 10 * 1024;

/// With nothing that is optional, and then with all of it.
pub fn lint() -> Outcome {
    run(in_workspace(&mut cargo("fmt --check")))?;
    // The smallest store has the least room in the size that the header promises.
    let least = [("TALLYMARK_NAMES", "1")];
    let everything =
        [("TALLYMARK_KEYS", "1"), ("TALLYMARK_LENT", "1"), ("TALLYMARK_FIXED_LAYOUT", "icicle")];
    for (features, settings) in [("", &least[..]), ("--all-features", &everything)] {
        let mut clippy =
            cargo_for(MICROBIT.target, &format!("clippy --locked --release {features}"))?;
        run(in_workspace(&mut clippy)
            .envs(settings.iter().copied())
            .args(["--", "-D", "warnings"]))?;
    }
    Ok(())
}

/// The example that is built without CMake. Returns the program's path.
pub fn build() -> Outcome<PathBuf> {
    let library = library(&MICROBIT, "--features=numbers,stocktakes", &[])?;
    link("c-firmware", &format!("{CORTEX_M0} examples/c-firmware/main.c"), &library)
}

/// Builds the other examples and the tests with CMake, and runs them.
pub fn test() -> Outcome {
    check_samples()?;
    let folder = build_with_cmake("tests/c-firmware", "cmake")?;

    // Only `first_id` asks for these: its worker id and its not-before time.
    let factory = "-semihosting-config arg=77,arg=1925035200000";
    let printed =
        |program| MICROBIT.run_plain_with(&folder.join(program), factory).map(|it| it.join(" "));
    let (first_id, till) = (printed("first_id")?, printed("till")?);
    let id = first_id.strip_prefix("id=").and_then(|id| id.parse::<u64>().ok());
    // The worker id is in the 10 bits above the lowest 11.
    if id.is_none_or(|id| id >> 11 & 0x3FF != 77) || till != "receipt=1 receipt=2 sold_out_at=3" {
        return Err(format!("the C examples printed `{first_id}` and `{till}`"));
    }
    for test in ["clocks", "cuts", "holds", "regions"] {
        println!("ok: from C: {test} {}", printed(test)?);
    }
    let lending = build_with_cmake("tests/c-firmware/lending", "cmake-lending")?.join("lending");
    println!("ok: from C: lending {}", MICROBIT.run_plain(&lending)?.join(" "));
    Ok(())
}

/// Returns the folder with the programs.
fn build_with_cmake(source: &str, name: &str) -> Outcome<PathBuf> {
    let folder = build_dir().join(name);
    let mut configure = command(&format!("cmake -S {source} --toolchain"));
    configure.arg(root().join("examples/c-firmware/cortex-m0.cmake")).arg("-B").arg(&folder);
    run(configure.arg(format!("-DTALLYMARK_CARGO_DIR={}", build_dir().display())))?;
    run(command("cmake --build").arg(&folder).envs(variables_for(MICROBIT.target)?))?;
    Ok(folder)
}

/// What ids add to a C program on a Cortex-M4, the compiler's routines included.
pub fn measure() -> Outcome {
    let fixed = size_of_ids(&[("TALLYMARK_FIXED_LAYOUT", "idworker")])?;
    let any = size_of_ids(&[])?;
    println!("\n| ids from C | code and constants, bytes | budget |\n|---|---|---|");
    println!("| with `TALLYMARK_FIXED_LAYOUT` | {fixed} | {IDS_BUDGET} |");
    println!("| with any layout | {any} | none |");
    if fixed > IDS_BUDGET { Err("over budget: ids from C".into()) } else { Ok(()) }
}

fn size_of_ids(settings: &[(&str, &str)]) -> Outcome<u64> {
    let library = library(&MPS2, "", settings)?;
    let size = |flags: &str| {
        let arguments = format!("{CORTEX_M4} {flags} examples/c-firmware/budget.c");
        let program = link("c-budget", &arguments, &library)?;
        let table = read_output(command("arm-none-eabi-size").arg(program))?;
        let text = table.lines().nth(1).and_then(|row| row.split_whitespace().next());
        text.unwrap_or_default().parse::<u64>().map_err(in_words)
    };
    Ok(size("")? - size("-DWITHOUT_IDS")?)
}

/// Each sample of the manual is part of an example, or else is C that compiles by itself.
fn check_samples() -> Outcome {
    let text = |path: PathBuf| fs::read_to_string(path).map_err(in_words);
    let examples = fs::read_dir(root().join("examples/c-firmware")).map_err(in_words)?;
    let examples: String = examples.flatten().filter_map(|file| text(file.path()).ok()).collect();
    let (manual, sample) = (text(root().join(MANUAL))?, build_dir().join("sample.c"));
    for block in manual.split("```").skip(1).step_by(2) {
        match block.split_once('\n').filter(|(_, code)| !examples.contains(code)) {
            Some(("c", code)) => {
                fs::write(&sample, code).map_err(in_words)?;
                let ports = "-Iadapters/c/firmware/zephyr/include -Iadapters/c/firmware/esp-idf/tallymark/include";
                run(command(&format!("{GCC} {CORTEX_M0} {ports} -fsyntax-only")).arg(&sample))?;
            }
            Some(("cmake", code)) => {
                return Err(format!("{MANUAL} has CMake that no example has:\n{code}"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn library(board: &Board, features: &str, settings: &[(&str, &str)]) -> Outcome<PathBuf> {
    let mut build = cargo_for(board.target, &format!("build --locked --release {features}"))?;
    run(in_workspace(&mut build).envs(settings.iter().copied()))?;
    Ok(build_dir().join(board.target).join("release/libtallymark_firmware.a"))
}

fn link(name: &str, arguments: &str, library: &Path) -> Outcome<PathBuf> {
    let program = build_dir().join(name);
    run(command(&format!("{GCC} {LINK} {arguments}")).arg(library).arg("-o").arg(&program))?;
    Ok(program)
}

fn in_workspace(cargo: &mut Command) -> &mut Command {
    cargo.env("CARGO_TARGET_DIR", build_dir()).env("TALLYMARK_PAGE_SIZE", "1024");
    cargo.current_dir(root().join("adapters/c/firmware"))
}
