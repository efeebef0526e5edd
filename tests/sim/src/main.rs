//! Runs worlds until they have had enough faults, or replays those of one seed.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use tallymark_sim::{StoreKind, Tally, run, run_files, run_lending, run_operated, run_sales};

type Run = fn(u64) -> Result<Tally, String>;

/// Each kind of world, and its percentage of the time. A fault costs microseconds in one kind, and
/// milliseconds in another.
const KINDS: [(&str, u32, Run); 8] = [
    ("nodes", 30, |seed| run(seed, None)),
    ("operator", 12, |seed| run_operated(seed, None)),
    ("files", 4, |seed| run_files(seed, None)),
    ("sales in memory", 4, |seed| run_sales(StoreKind::Memory, seed, None)),
    ("sales on SQLite", 8, |seed| run_sales(StoreKind::Sqlite, seed, None)),
    ("sales on Redis", 6, |seed| run_sales(StoreKind::Redis, seed, None)),
    ("sales on PostgreSQL", 8, |seed| run_sales(StoreKind::Postgres, seed, None)),
    ("lending", 28, |seed| run_lending(seed, None)),
];

#[derive(Clone, Copy, Default)]
struct Progress {
    worlds: u64,
    time: Duration,
    tally: Tally,
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (first_seed, faults) =
        match (arguments.first().map(String::as_str), arguments.get(1).map(|it| it.parse())) {
            (None, _) => (fastrand::u64(..1 << 48), 1_000_000),
            (Some("--faults"), Some(Ok(faults))) => (fastrand::u64(..1 << 48), faults),
            (Some("--seed"), Some(Ok(seed))) => (seed, 0),
            _ => {
                eprintln!("usage: cargo xtask sim [--faults N | --seed SEED]");
                return ExitCode::from(2);
            }
        };
    let (mut all, mut total) = ([Progress::default(); KINDS.len()], Tally::default());
    while total.faults < faults || all.iter().any(|progress| progress.worlds == 0) {
        let kinds = KINDS.into_iter().zip(&mut all);
        let ((_, _, run), progress) =
            kinds.min_by_key(|((_, share, _), progress)| progress.time / *share).unwrap();
        let (seed, started) = (first_seed + progress.worlds, Instant::now());
        match std::panic::catch_unwind(|| run(seed)).unwrap_or(Err("it panicked".into())) {
            Ok(tally) => {
                total += tally;
                progress.tally += tally;
            }
            Err(why) => {
                eprintln!("{why}\nreplay it with: cargo xtask sim --seed {seed}");
                return ExitCode::FAILURE;
            }
        }
        progress.worlds += 1;
        progress.time += started.elapsed();
    }
    for ((name, ..), Progress { worlds, time, tally }) in KINDS.into_iter().zip(all) {
        println!("{name}: {} faults in {worlds} worlds, in {time:.1?}", tally.faults);
    }
    println!("ok: from seed {first_seed}: {total:?}");
    ExitCode::SUCCESS
}
