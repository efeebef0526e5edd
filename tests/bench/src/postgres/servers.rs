//! Counters through `tallymark serve` on PostgreSQL.

use std::{path::Path, thread, time::Instant};

use super::{
    CALLERS, database,
    plain::{Plain, best_count},
};
use crate::{
    callers::{in_turns, on_threads},
    load::Load,
    report::{Target::AtLeast, row},
    server::{Running, count_on},
};

pub fn one(_: &Path) {
    let database = database();
    let server = Running::serve(&database.url(), &["--first"]);
    let (mut load, mut plain) = (server.load(), Plain::callers(&database, CALLERS));
    let (count, best) = best_count(&mut plain, Plain::next);
    let [ours, peer] = in_turns([&mut || count_on(&mut load, "bench"), &mut || {
        on_threads(&mut plain[..count], Plain::next)
    }]);
    row("PostgreSQL counter over HTTP, 64 connections", "k/s", ours, (&best, peer), AtLeast(4.0));
}

/// The same three loads go to three servers, or all to the first.
pub fn three(_: &Path) {
    let database = database();
    let servers = [&["--first"][..], &[], &[]].map(|flags| Running::serve(&database.url(), flags));
    let mut spread = servers.each_ref().map(Running::load);
    let mut together = [(); 3].map(|()| servers[0].load());
    let [ours, peer] = in_turns([&mut || at_once(&mut spread), &mut || at_once(&mut together)]);
    let work = "three servers on PostgreSQL, a name and 64 connections each";
    row(work, "k/s", ours, ("one server", peer), AtLeast(1.0));
}

/// Thousands of calls a second, over all the loads.
fn at_once(loads: &mut [Load; 3]) -> f64 {
    let calls = |loads: &[Load]| loads.iter().map(|load| load.latencies.len()).sum::<usize>();
    let (before, started) = (calls(loads), Instant::now());
    thread::scope(|scope| {
        for (load, name) in loads.iter_mut().zip(["a", "b", "c"]) {
            scope.spawn(move || count_on(load, name));
        }
    });
    (calls(loads) - before) as f64 / started.elapsed().as_secs_f64() / 1e3
}
