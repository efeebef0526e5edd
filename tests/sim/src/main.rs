//! Runs worlds until they have had enough faults, or replays one.

use std::process::ExitCode;

use tallymark_sim::{Tally, run, run_lending, run_operated, run_sales};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (first_seed, faults) =
        match (arguments.first().map(String::as_str), arguments.get(1).map(|it| it.parse())) {
            (None, _) => (fastrand::u64(..1 << 48), 1_000_000),
            (Some("--faults"), Some(Ok(faults))) => (fastrand::u64(..1 << 48), faults),
            (Some("--seed"), Some(Ok(seed))) => (seed, 1),
            _ => {
                eprintln!("usage: cargo xtask sim [--faults N | --seed SEED]");
                return ExitCode::from(2);
            }
        };
    let (mut tally, mut seed) = (Tally::default(), first_seed);
    while tally.faults < faults {
        let all = || {
            let mut tally = run(seed, None)?;
            tally += run_operated(seed, None)?;
            tally += run_sales(seed, None)?;
            tally += run_lending(seed, None)?;
            Ok::<_, String>(tally)
        };
        match std::panic::catch_unwind(all).unwrap_or(Err("it panicked".into())) {
            Ok(more) => tally += more,
            Err(why) => {
                eprintln!("{why}\nreplay it with: cargo xtask sim --seed {seed}");
                return ExitCode::FAILURE;
            }
        }
        seed += 1;
    }
    println!("ok: {} worlds from seed {first_seed}: {tally:?}", 4 * (seed - first_seed));
    ExitCode::SUCCESS
}
