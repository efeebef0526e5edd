//! The project's own commands.

mod bindings;
mod boards;
mod c_firmware;
mod chart;
mod dist;
mod firmware;
mod fuzz;
mod headers;
mod lint;
mod oldest_rust;
mod programs;
mod release;
mod run;
mod size;
mod targets;
mod test_all;
mod tools;

use std::process::ExitCode;

use run::{Outcome, cargo, run};

const USAGE: &str = "usage: cargo xtask COMMAND

  test-all [--install]   every check; --install first installs the tools that are missing
  firmware               run the firmware examples in QEMU, and check what they log
  bindings               lint, build and test the C, Python and PHP bindings
  release [--record] [KIND...]
                         fail if something that was released is gone or changed
  dist                   make the packages in target/dist, and try installing them
  headers                generate the C headers
  size                   measure the firmware budgets
  sim [--faults N]       simulate 1,000,000 faults; --seed SEED replays one world
  soak [--kills N]       kill real processes 1,000 times while they make a billion ids
  fuzz [--seconds N] [TARGET...]
                         fuzz each parser and stored format, by default for a minute; installs cargo-fuzz
  bench [GROUP...]       measure beside the peers
  chart                  draw the table in docs/performance.md";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test-all"] => test_all::test_all(false),
        ["test-all", "--install"] => test_all::test_all(true),
        ["firmware"] => boards::ensure(false).and_then(|()| firmware::run_examples()),
        ["bindings"] => tools::ensure(tools::HOST_TOOLS, false).and_then(|()| bindings::test()),
        ["release", ref arguments @ ..] => release::check(arguments),
        ["dist"] => dist::release(),
        ["headers"] => headers::generate(false),
        ["size"] => boards::ensure(false).and_then(|()| size::measure()),
        ["sim", ref options @ ..] => {
            run(cargo("run --locked --release -p tallymark-sim --").args(options))
        }
        ["soak", ref options @ ..] => programs::soak(options),
        ["fuzz", ref arguments @ ..] => fuzz::fuzz(arguments),
        ["bench", ref groups @ ..] => bench(groups),
        ["chart"] => chart::draw(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(message) = outcome {
        eprintln!("xtask: {message}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn bench(groups: &[&str]) -> Outcome {
    run(&mut cargo("build --locked --release -p tallymark-cli"))?;
    if groups.is_empty() || groups.contains(&"python") {
        bindings::install_wheel("release")?;
    }
    run(cargo("run --locked --release -p tallymark-bench --").args(groups))
}
