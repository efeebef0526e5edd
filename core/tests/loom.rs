//! Every interleaving of the shared generator's atomics. `cargo xtask test-all` runs it.
#![cfg(tallymark_loom)]

mod support;

use std::{convert::Infallible, sync::Arc};

use loom::{
    sync::atomic::{AtomicU64, Ordering},
    thread,
};
use support::{Pool, T0, assert_rising};
use tallymark_core::*;

type Shared = Arc<SharedGenerator<2>>;

/// Two ids a tick and lane, so that every race meets the end of a run.
const LAYOUTS: [&str; 2] =
    ["time=42,worker=2,sequence=1,epoch=0", "time=42,sequence=1,worker=2,epoch=0"];

fn model(check: fn(Layout)) {
    for layout in LAYOUTS {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = Some(3);
        builder.check(move || check(layout.parse().unwrap()));
    }
}

/// A generator that has issued one id, so that its fast path is open.
fn started(config: Config, pool: &Pool) -> (Shared, Keeper<Shared, Pool, 2>, Id) {
    let shared = Arc::new(SharedGenerator::new(config).unwrap());
    let mut keeper = Keeper::new(shared.clone(), pool.clone()).unwrap();
    keeper.prepare(UnixMillis(T0)).unwrap();
    let first = shared.next_id(UnixMillis(T0)).unwrap();
    (shared, keeper, first)
}

fn caller<C: Clock + Send + 'static>(shared: &Shared, clock: C) -> thread::JoinHandle<Vec<Id>> {
    let shared = shared.clone();
    thread::spawn(move || {
        let ids = [shared.next_in_tick(), shared.next_id(clock).ok(), shared.next_in_tick()];
        let ids: Vec<Id> = ids.into_iter().flatten().collect();
        assert!(ids.is_sorted());
        ids
    })
}

/// One clock for all callers, which this one moves on by `.1` as it reads.
struct Ticking(Arc<AtomicU64>, u64);

impl Clock for Ticking {
    type Error = Infallible;

    fn now(&mut self) -> Result<UnixMillis, Infallible> {
        let step = std::mem::take(&mut self.1);
        Ok(UnixMillis(self.0.fetch_add(step, Ordering::Relaxed) + step))
    }
}

fn assert_distinct_and_ours(layout: Layout, mut ids: Vec<Id>, workers: &[u32]) {
    ids.sort();
    assert_rising(&ids);
    assert!(ids.iter().all(|&id| workers.contains(&layout.decode(id).unwrap().worker)));
}

#[test]
fn callers_across_a_tick_get_distinct_ids_and_never_lead() {
    model(|layout| {
        let (shared, _keeper, first) = started(Config::new(layout), &Pool::of(&[3]));
        let time = Arc::new(AtomicU64::new(T0));
        let callers = [0, 1].map(|step| caller(&shared, Ticking(time.clone(), step)));
        let ids: Vec<Id> = callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect();
        assert!(ids.iter().all(|&id| layout.decode(id).unwrap().time.0 <= T0 + 1));
        assert_distinct_and_ours(layout, [ids, vec![first]].concat(), &[3]);
    });
}

#[test]
fn a_batch_racing_across_lanes_overlaps_nothing() {
    loom::model(|| {
        let layout = LAYOUTS[0].parse().unwrap();
        let (shared, _keeper, first) =
            started(Config::new(layout).with_lanes(2), &Pool::of(&[0, 2]));
        let racer = caller(&shared, UnixMillis(T0));
        let batch = shared.next_batch(UnixMillis(T0), 2).into_iter().flatten();
        let ids = batch.chain(racer.join().unwrap()).chain([first]).collect();
        assert_distinct_and_ours(layout, ids, &[0, 2]);
    });
}

#[test]
fn a_release_covers_every_id_that_races_with_it() {
    model(|layout| {
        let pool = Pool::of(&[1]);
        let (shared, mut keeper, _) = started(Config::new(layout), &pool);
        let racer = caller(&shared, UnixMillis(T0 + 5));
        keeper.release().unwrap();
        for id in racer.join().unwrap() {
            assert!(layout.decode(id).unwrap().time.0 < pool.end());
        }
        assert_eq!(shared.next_in_tick(), None);
    });
}

#[test]
fn a_change_of_worker_id_keeps_each_id_in_its_own_window() {
    model(|layout| {
        let pool = Pool::of(&[1]);
        let (shared, mut keeper, first) = started(Config::new(layout).with_window_ms(4), &pool);
        pool.evict_holders();
        pool.state().slots[0].worker = 2;
        let racer = caller(&shared, UnixMillis(T0 + 3));
        keeper.prepare(UnixMillis(T0 + 4)).unwrap();
        let ids = [racer.join().unwrap(), vec![first]].concat();
        for &id in &ids {
            let parts = layout.decode(id).unwrap();
            assert_eq!(parts.worker, if parts.time.0 < T0 + 4 { 1 } else { 2 });
        }
        assert_distinct_and_ours(layout, ids, &[1, 2]);
    });
}
