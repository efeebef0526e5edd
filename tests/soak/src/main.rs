//! Kills, stops and starves real processes, then checks everything that they acknowledged.

mod actor;
mod books;
mod fleet;
mod operator;
mod process;

use std::{
    env,
    fs::{self, File},
    io,
    path::Path,
    process::{Command, ExitCode},
    thread,
    time::Duration,
};

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};
use tallymark::CounterStore;
use tallymark_redis_rig::wait_until;

use crate::{books::count_distinct, fleet::Fleet};

const ACTOR: &str = "--actor";
const SCENES: &str = "--scenes";
const FLEET: &str = "--fleet";
const IDS_A_KILL: u64 = 1_000_000;
/// A longer soak plays the operator's scenes more often, up to a limit.
const KILLS_A_ROUND: u64 = 100;
const MOST_ROUNDS: u64 = 10;
/// A longer soak begins again with new stores, as their holds and logs would fill the small disk.
const KILLS_A_FLEET: u64 = 1000;

#[derive(Debug, Default)]
struct Faults {
    kills: u64,
    /// Those of the kills that hit PostgreSQL itself.
    postgres_kills: u64,
    stops: u64,
    clock_steps: u64,
    full_disks: u64,
}

#[derive(Clone, Copy)]
struct Options {
    kills: u64,
    only_postgres: bool,
}

impl Options {
    fn parse(words: &[&str]) -> Result<Self, String> {
        let rest = words.strip_prefix(&["--postgres"]);
        let kills = match rest.unwrap_or(words) {
            [] => Some(1000),
            ["--kills", kills] => kills.parse().ok().filter(|&kills| kills > 0),
            _ => None,
        };
        let kills = kills.ok_or("usage: cargo xtask soak [--postgres] [--kills N]")?;
        Ok(Self { kills, only_postgres: rest.is_some() })
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [ACTOR] => actor::run(),
        [SCENES, _, ref options @ ..] => Options::parse(options)
            .and_then(|it| operator::run(it.kills.div_ceil(KILLS_A_ROUND).min(MOST_ROUNDS))),
        [FLEET, aside, ref options @ ..] => {
            Options::parse(options).and_then(|options| soak(options, aside.as_ref()))
        }
        ref options => Options::parse(options).and_then(run_all),
    };
    outcome.inspect_err(|why| eprintln!("{why}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run_all(options: Options) -> Result<(), String> {
    if !options.only_postgres {
        on_a_small_disk(SCENES, options)?;
    }
    (0..options.kills).step_by(KILLS_A_FLEET as usize).try_for_each(|done| {
        on_a_small_disk(
            FLEET,
            Options { kills: KILLS_A_FLEET.min(options.kills - done), ..options },
        )
    })
}

/// In namespaces of its own, where it can mount a disk to fill, and its processes end with it.
fn on_a_small_disk(part: &str, Options { kills, only_postgres }: Options) -> Result<(), String> {
    let (disk, aside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let script = r#"ip link set lo up && mount -t tmpfs -o size=384m soak "$TMPDIR" && "$@""#;
    let mut inside = Command::new("unshare");
    inside
        .args(["-Urmnp", "--kill-child", "--mount-proc", "sh", "-c", script, "sh"])
        .env("TMPDIR", disk.path());
    let status = inside
        .arg(env::current_exe().unwrap())
        .arg(part)
        .arg(aside.path())
        .args(only_postgres.then_some("--postgres"))
        .args(["--kills", &kills.to_string()])
        .status();
    status.is_ok_and(|status| status.success()).then_some(()).ok_or("the soak failed".into())
}

fn soak(Options { kills, only_postgres }: Options, aside: &Path) -> Result<(), String> {
    let (mut fleet, mut faults) = (Fleet::start(aside, only_postgres), Faults::default());
    let issued = |fleet: &Fleet| -> u64 {
        let of_one = |kind: &fleet::Kind| {
            kind.books.lock().unwrap().ids.iter().map(|it| it.end - it.start).sum::<u64>()
        };
        fleet.kinds.iter().map(of_one).sum()
    };
    for round in 1.. {
        pause(20..150);
        inflict(&mut fleet, &mut faults, round, only_postgres);
        if faults.kills >= kills && issued(&fleet) >= kills * IDS_A_KILL {
            break;
        } else if round > 1000 + 10 * kills {
            return Err(format!("only {} ids in {round} rounds", issued(&fleet)));
        }
    }
    fleet.set_clock_behind(0);
    for kind in &fleet.kinds {
        let sold = || kind.books.lock().unwrap().sold.len();
        let before = sold();
        wait_until(&format!("sales on {} to go on", kind.name), || sold() > before);
    }
    for (number, client) in fleet.clients.iter().enumerate() {
        let before = client.ranges();
        wait_until(&format!("the ids of client {number} to go on"), || client.ranges() > before);
    }
    fleet.clients.iter_mut().for_each(process::Process::kill);
    let ids = audit(&fleet)?;
    fleet.server.kill();
    if let Some(status) = fleet.clients.iter().chain([&fleet.server]).find_map(|it| it.crash) {
        return Err(format!("a process ended by itself: {status}"));
    }
    let files = fleet.kinds.iter().find(|kind| kind.name == "files");
    if faults.full_disks > 0
        && files.is_some_and(|it| it.books.lock().unwrap().full_disk_errors == 0)
    {
        return Err("the full disk never reached the file store".into());
    }
    println!("ok: {ids} ids, none repeated; {faults:?}");
    Ok(())
}

/// The rarer faults come in turn, so that a short run has each.
fn inflict(fleet: &mut Fleet, faults: &mut Faults, round: u64, only_postgres: bool) {
    let client = fastrand::usize(..fleet.clients.len());
    match round % 40 {
        5 | 25 => {
            let stopped = if !only_postgres && fastrand::u8(..4) == 0 {
                &fleet.server
            } else {
                &fleet.clients[client]
            };
            stopped.signal(SIGSTOP);
            // Often for longer than a lease.
            pause(100..1500);
            stopped.signal(SIGCONT);
            faults.stops += 1;
        }
        10 | 30 => {
            fleet.set_clock_behind(fastrand::u64(500..4000));
            faults.clock_steps += 1;
        }
        15 | 35 => fleet.set_clock_behind(0),
        20 => {
            let ballast = env::temp_dir().join("ballast");
            let full =
                io::copy(&mut io::repeat(1), &mut File::create(&ballast).unwrap()).unwrap_err();
            assert_eq!(full.kind(), io::ErrorKind::StorageFull);
            pause(100..300);
            fleet.clients[client].restart();
            pause(100..300);
            fs::remove_file(ballast).unwrap();
            // Either database exits when it cannot write its log.
            fleet.postgres.restart();
            fleet.redis.restart();
            (faults.full_disks, faults.kills) = (faults.full_disks + 1, faults.kills + 1);
        }
        step => {
            match (step, only_postgres) {
                (12 | 32, _) | (0 | 8 | 18 | 23 | 28 | 37, true) => {
                    fleet.postgres.restart();
                    faults.postgres_kills += 1;
                }
                (0, _) => fleet.redis.restart(),
                (8 | 28, _) => fleet.server.restart(),
                _ => fleet.clients[client].restart(),
            }
            faults.kills += 1;
        }
    }
}

/// Gives the number of ids.
fn audit(fleet: &Fleet) -> Result<u64, String> {
    let mut spaces = vec![Vec::new(); fleet.kinds.len()];
    for kind in &fleet.kinds {
        let (mut books, mut store) =
            (kind.books.lock().unwrap(), tallymark::open(&kind.url).unwrap());
        wait_until(kind.name, || store.counter("n").is_ok());
        books.audit(&mut store).map_err(|why| format!("{}: {why}", kind.name))?;
        let (ranges, values, sold) = (books.ids.len(), books.values.len(), books.sold.len());
        println!(
            "{}: {ranges} ranges of ids, {values} values, {sold} sales, {} errors, {} of a full disk",
            kind.name, books.errors, books.full_disk_errors
        );
        spaces[kind.id_space].append(&mut books.ids);
    }
    spaces.into_iter().map(count_distinct).sum()
}

fn pause(ms: std::ops::Range<u64>) {
    thread::sleep(Duration::from_millis(fastrand::u64(ms)));
}
