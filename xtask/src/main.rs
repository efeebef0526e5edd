//! The project's own commands.

mod aarch64;
mod bindings;
mod boards;
mod c_firmware;
mod chart;
mod dependencies;
mod dist;
mod firmware;
mod fuzz;
mod hals;
mod headers;
mod javascript;
mod lanes;
mod lint;
mod oldest_rust;
mod one_off;
mod orms;
mod programs;
mod python;
mod release;
mod released;
mod run;
mod rust;
mod samples;
mod sell_out;
mod size;
mod steps;
mod targets;
mod till;
mod till_size;
mod tools;
mod workspace;

use std::{process::ExitCode, slice};

use run::{Outcome, cargo, run};
use tools::list::{PHP, POSTGRES, PYTHON};

const USAGE: &str = "usage: cargo xtask COMMAND

  check [--install]      dependency order, lint and the ordinary tests
  test-all [--install]   every step below; --install first installs the tools that are missing
  STEP [--install]       one of them
  release [--record] [KIND...]
                         that step for rust, c, python, php, program or http; or record a new release
  dist [--install]       make the packages in target/dist, and try installing them
  headers                generate the C headers
  sim [--faults N]       simulate 1,000,000 faults; --seed SEED replays one world
  soak [--postgres] [--kills N]
                         kill real processes 1,000 times while they make a billion ids
  fuzz [--seconds N] [TARGET...]
                         fuzz each parser and stored format, by default for a minute; installs cargo-fuzz
  aarch64                run the core's and the generators' tests under qemu-user; installs it
  bench [GROUP[/PART]...]
                         measure beside the peers
  chart                  draw the table in docs/performance.md

steps:";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match dispatch(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Some(Ok(())) => ExitCode::SUCCESS,
        Some(Err(message)) => {
            eprintln!("xtask: {message}");
            ExitCode::FAILURE
        }
        None => {
            eprintln!("{USAGE}");
            steps::ALL.iter().for_each(|step| eprintln!("  {:23}{}", step.name, step.about));
            ExitCode::from(2)
        }
    }
}

/// None for bad usage.
fn dispatch(arguments: &[&str]) -> Option<Outcome> {
    if let [name] | [name, "--install"] = arguments
        && let Some(steps) = steps_named(name)
    {
        if *name == "test-all" {
            one_off::turn_on();
        }
        return Some(steps::run(steps, arguments.len() == 2));
    }
    Some(match arguments {
        ["release", arguments @ ..] => {
            tools::ensure(&[PYTHON, PHP], false).and_then(|()| release::check(arguments))
        }
        ["dist"] | ["dist", "--install"] => dist::release(arguments.len() == 2),
        ["headers"] => headers::generate(false),
        ["sim", options @ ..] => {
            run(cargo("run --locked --release -p tallymark-sim --").args(options))
        }
        ["soak", options @ ..] => programs::soak(options),
        ["fuzz", arguments @ ..] => fuzz::fuzz(arguments),
        ["bench", groups @ ..] => bench(groups),
        ["aarch64"] => aarch64::test(),
        ["chart"] => chart::draw(),
        _ => return None,
    })
}

fn steps_named(name: &str) -> Option<&'static [steps::Step]> {
    match name {
        "check" => Some(&steps::CHECK),
        "test-all" => Some(&steps::ALL),
        _ => steps::ALL.iter().find(|step| step.name == name).map(slice::from_ref),
    }
}

fn bench(groups: &[&str]) -> Outcome {
    if groups.is_empty() || groups.contains(&"python") {
        tools::ensure(&[PYTHON], false)?;
        bindings::install_wheel("release")?;
    }
    if groups.is_empty() || groups.iter().any(|group| group.starts_with("postgres")) {
        tools::ensure(&[POSTGRES], false)?;
    }
    run(&mut cargo("build --locked --release -p tallymark-cli"))?;
    run(cargo("run --locked --release -p tallymark-bench --").args(groups))
}
