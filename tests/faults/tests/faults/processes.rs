//! Real processes that are forked and killed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, thread,
    time::Duration,
};

use tallymark::{Codec, CounterStore, FileStore, Format, SystemClock};

use crate::support::*;

#[test]
fn after_kill_9_and_a_clock_step_back_every_id_is_above_the_old_ones() {
    let (host, mut last) = (Host::new(), 0);
    for clock_error_ms in ["0", "-1000", "-86400000", "0"] {
        let mut actor = host.start(&["ids", clock_error_ms]);
        let mut ids: Vec<u64> = (0..10_000).map(|_| actor.number()).collect();
        ids.extend(actor.kill());
        assert!(ids[0] > last && ids.is_sorted_by(|a, b| a < b));
        last = ids[ids.len() - 1];
    }
}

#[test]
fn a_thousand_and_25_kills_use_one_worker_id_and_gain_little_lead() {
    let host = Host::new();
    let ids: Vec<u64> = (0..1025).map(|_| host.start(&["ids", "0"]).number()).collect();
    assert!(ids.is_sorted_by(|a, b| a < b));
    assert_eq!(BTreeSet::from_iter(ids.iter().map(|&id| parts(id).worker)).len(), 1);
    // Each run can fill a pipe, which is three ticks and so two doublings.
    assert!(parts(ids[1024]).time.since(SystemClock::read()) <= 2000 + 1025 * 8);
}

#[test]
fn processes_killed_while_starting_and_issuing_repeat_nothing() {
    let (host, mut all) = (Host::new(), Vec::new());
    for round in 0..60 {
        let actors = [(); 4].map(|()| host.start(&["ids", "0"]));
        thread::sleep(Duration::from_micros(round * 400));
        all.extend(actors.into_iter().flat_map(Actor::kill));
    }
    all.push(host.start(&["ids", "0"]).number());
    assert_distinct(all);
    let workers = host.builder().worker_folder().unwrap().list().unwrap();
    assert!(workers.iter().all(|info| info.state.is_ok() && !info.held));
}

#[test]
fn forked_children_get_their_own_worker_ids_and_leave_the_parents_alone() {
    for form in ["own", "shared", "no-setup"] {
        let host = Host::new();
        let actor = host.start(&["fork", form]);
        let (parent, mut by_process) = (actor.child.id(), BTreeMap::<u32, Vec<u64>>::new());
        for line in actor.finish() {
            let (pid, id) = line.split_once(' ').unwrap();
            by_process.entry(pid.parse().unwrap()).or_default().push(id.parse().unwrap());
        }
        assert_eq!(by_process.len(), 3);
        let parents = parts(by_process[&parent][0]).worker;
        for (&pid, ids) in &by_process {
            assert!(ids.iter().all(|&id| (parts(id).worker == parents) == (pid == parent)));
        }
        for info in host.builder().worker_folder().unwrap().list().unwrap() {
            let last = by_process
                .values()
                .flatten()
                .map(|&id| parts(id))
                .filter(|id| id.worker == info.worker);
            let released_at = last.map(|id| id.time.plus(1)).max();
            assert_eq!(Some(info.state.unwrap().window_end()), released_at, "{form}");
        }
        assert_distinct(by_process.into_values().flatten().collect());
    }
}

#[test]
fn a_fork_among_busy_threads_neither_hangs_nor_repeats() {
    let host = Host::new();
    let lines = host.start(&["fork", "busy", host.path("store").to_str().unwrap()]).finish();
    assert!(lines.len() >= 200);
    assert_distinct(lines);
}

#[test]
fn a_lingering_child_does_not_keep_its_dead_parents_worker_id() {
    let host = Host::new();
    let mut actor = host.start(&["fork", "lingering"]);
    let worker = parts(actor.number()).worker;
    let _keeps_the_child_alive = actor.child.stdin.take();
    drop(actor);
    assert_eq!(host.builder().build().unwrap().grants()[0].worker, worker);
}

#[test]
fn the_no_setup_functions_follow_the_environment_and_release_at_exit() {
    let host = Host::new();
    let mut command = host.command(&["no-setup"]);
    command.env("TALLYMARK_WORKER", "77").env("TALLYMARK_UTC_OFFSET", "+08:00");
    let lines = Actor::start(command.env("TALLYMARK_LAYOUT", "")).finish();
    let codec = Codec::new(tallymark::Layout::IDWORKER, "+08:00".parse().unwrap());
    let formats = [Format::Sid, Format::ShortSid, Format::Decimal].repeat(2);
    let ids: Vec<_> =
        lines.iter().zip(formats).map(|(text, form)| codec.parse(text, form).unwrap()).collect();
    assert!(ids.is_sorted_by(|a, b| a < b) && ids.iter().all(|&id| parts(id).worker == 77));

    let listed = host.builder().worker_folder().unwrap().list().unwrap();
    assert_eq!(listed[0].state.as_ref().unwrap().window_end(), parts(ids[5]).time.plus(1));
}

#[test]
fn an_idle_process_never_wakes() {
    let host = Host::new();
    let mut actor = host.start(&["hold"]);
    actor.line();
    let switches = || {
        let threads = fs::read_dir(format!("/proc/{}/task", actor.child.id())).unwrap();
        let status =
            threads.map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
        status
            .map(|text| text.split_once("voluntary_ctxt").unwrap().1.to_owned())
            .collect::<Vec<_>>()
    };
    thread::sleep(Duration::from_millis(500));
    let before = switches();
    assert_eq!(before.len(), 2, "the burst should have started the coarse clock");
    // Longer than a window.
    thread::sleep(Duration::from_millis(2500));
    assert_eq!(switches(), before);
}

/// Runs three writers at a time and kills them at varying moments.
fn acknowledged_under_kills(host: &Host, role: &str) -> Vec<u64> {
    let mut acknowledged = Vec::new();
    for round in 0..50 {
        let mut actors =
            [(); 3].map(|()| host.start(&[role, host.path("store").to_str().unwrap()]));
        if round % 2 == 1 {
            acknowledged.push(actors[0].number());
        }
        thread::sleep(Duration::from_micros(round * 170));
        acknowledged.extend(actors.into_iter().flat_map(Actor::kill));
    }
    acknowledged
}

#[test]
fn killed_writers_lose_no_acknowledged_count() {
    let host = Host::new();
    let values = acknowledged_under_kills(&host, "count");
    let stored = FileStore::open(host.path("store")).unwrap().counter("n").unwrap().unwrap() as u64;
    assert!(stored >= *values.iter().max().unwrap());
    // A kill can only leave unreported the one call that each thread had under way.
    assert!(stored - values.len() as u64 <= 50 * 3 * 4);
    assert_distinct(values);
}

#[test]
fn killed_sellers_conserve_the_stock() {
    let host = Host::new();
    let mut store = FileStore::open(host.path("store")).unwrap();
    store.init("s", 1_000_000, false).unwrap();
    let sales = acknowledged_under_kills(&host, "sell");
    let stock = store.stock("s").unwrap().unwrap();
    assert_eq!(stock.available() + stock.reserved() + stock.completed(), 1_000_000);
    assert!(stock.completed() >= *sales.iter().max().unwrap());
    assert_distinct(sales);
}
