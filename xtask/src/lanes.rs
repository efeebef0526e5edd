//! Runs steps side by side, so that the cores compile while the tests wait.

use std::{
    env,
    fs::{self, File},
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Instant,
};

use crate::{
    run::{Outcome, command, in_words, target_dir},
    steps::Step,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// Before the foreground and the background.
    First,
    /// For the steps whose tests have deadlines.
    Foreground,
    /// With this niceness, beside the foreground and the other background lanes.
    Background(u8),
    /// At the lowest priority from the very start, as installing leaves the cores idle.
    Idle,
}

/// Each lane keeps the order of `steps`, and all but the idle one wait for `install`. After a failure,
/// no lane begins another step.
pub fn run(steps: &[Step], install: impl FnOnce() -> Outcome) -> Outcome {
    side_by_side(steps, install, run_here, run_in_background)
}

fn side_by_side(
    steps: &[Step],
    install: impl FnOnce() -> Outcome,
    here: impl Fn(&Step) -> Outcome + Sync,
    in_background: impl Fn(&Step, u8) -> Outcome + Sync,
) -> Outcome {
    let has_failed = AtomicBool::new(false);
    let fail = |name: &str| {
        has_failed.store(true, Relaxed);
        eprintln!("failed: {name}; the steps that are under way will finish");
    };
    let run_lane = |lane| {
        let steps = steps.iter().filter(|step| step.lane == lane);
        steps.take_while(|_| !has_failed.load(Relaxed)).try_for_each(|step| {
            let outcome = match lane {
                Lane::First | Lane::Foreground => here(step),
                Lane::Background(niceness) => in_background(step, niceness),
                Lane::Idle => in_background(step, 19),
            };
            outcome.inspect_err(|_| fail(step.name))
        })
    };
    let mut lanes = Vec::new();
    for Step { lane, .. } in steps {
        if ![Lane::First, Lane::Idle].contains(lane) && !lanes.contains(lane) {
            lanes.push(*lane);
        }
    }
    let failures: Vec<_> = thread::scope(|scope| {
        let spawn = |lane| scope.spawn(move || run_lane(lane));
        let idle = spawn(Lane::Idle);
        let first =
            install().inspect_err(|_| fail("installing")).and_then(|()| run_lane(Lane::First));
        let running = Vec::from_iter(lanes.into_iter().map(spawn).chain([idle]));
        let others = running.into_iter().map(|lane| lane.join().expect("a lane's end"));
        [first].into_iter().chain(others).filter_map(Result::err).collect()
    });
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n\n")) }
}

pub fn run_here(Step { name, run, .. }: &Step) -> Outcome {
    let started = Instant::now();
    run().map_err(|why| format!("{why}\n`cargo xtask {name}` runs this step alone"))?;
    println!("ok: {name}, in {} seconds", started.elapsed().as_secs());
    Ok(())
}

/// The step's output goes to a file, and becomes the error if it fails.
fn run_in_background(Step { name, .. }: &Step, niceness: u8) -> Outcome {
    let (started, folder) = (Instant::now(), target_dir().join("logs"));
    let path = folder.join(format!("{name}.log"));
    let log = fs::create_dir_all(folder).and_then(|()| File::create(&path)).map_err(in_words)?;
    let mut step = command(&format!("nice -n {niceness}"));
    step.arg(env::current_exe().map_err(in_words)?).arg(name).stdin(Stdio::null());
    step.stdout(log.try_clone().map_err(in_words)?).stderr(log);
    let status = step.status().map_err(|error| format!("cannot run nice: {error}"))?;
    if !status.success() {
        let printed = fs::read(path).map_err(in_words)?;
        return Err(format!("{name} ended with {status}\n{}", String::from_utf8_lossy(&printed)));
    }
    let seconds = started.elapsed().as_secs();
    println!("ok: {name}, in {seconds} seconds in the background; see {}", path.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, Mutex};

    use super::*;
    use crate::steps::ALL;

    /// The names of the steps that began, if `failing` fails.
    fn begun(failing: &str) -> (Vec<&'static str>, Outcome) {
        let names = Mutex::new(Vec::new());
        let run = |step: &Step| {
            names.lock().unwrap().push(step.name);
            if step.name == failing { Err(failing.into()) } else { Ok(()) }
        };
        let install = || if failing == "installing" { Err(failing.into()) } else { Ok(()) };
        let outcome = side_by_side(&ALL, install, run, |step, _| run(step));
        (names.into_inner().unwrap(), outcome)
    }

    #[test]
    fn every_step_runs_once() {
        let (mut names, outcome) = begun("");
        let mut all = ALL.map(|step| step.name);
        names.sort_unstable();
        all.sort_unstable();
        assert_eq!((names, outcome), (all.to_vec(), Ok(())));
    }

    #[test]
    fn a_failure_of_any_step_fails_the_run_and_ends_its_lane() {
        for (at, step) in ALL.iter().enumerate() {
            let (names, outcome) = begun(step.name);
            assert_eq!(outcome, Err(step.name.into()));
            let waits_for_it = |it: &&Step| {
                it.lane == step.lane || step.lane == Lane::First && it.lane != Lane::Idle
            };
            let mut later = ALL[at + 1..].iter().filter(waits_for_it);
            assert!(later.all(|it| !names.contains(&it.name)), "after {}: {names:?}", step.name);
        }
    }

    #[test]
    fn only_the_idle_lane_begins_before_the_tools_are_installed() {
        let (names, outcome) = begun("installing");
        assert_eq!(outcome, Err("installing".into()));
        assert!(
            ALL.iter().all(|it| it.lane == Lane::Idle || !names.contains(&it.name)),
            "{names:?}"
        );
    }

    #[test]
    fn the_lanes_run_at_once_and_every_failure_is_reported() {
        let all_have_begun = Barrier::new(5);
        let run = |step: &Step| match step.lane {
            Lane::First => Ok(()),
            _ => Err((all_have_begun.wait(), step.name.into()).1),
        };
        let outcome = side_by_side(&ALL, || Ok(()), run, |step, _| run(step));
        assert_eq!(outcome, Err("tests\n\npackages\n\ntargets\n\nhals\n\nloom".into()));
    }
}
