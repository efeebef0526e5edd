//! A pool whose clock was wrong, under the rules in Lua and in Rust.

use std::{
    collections::HashMap,
    ops::RangeInclusive,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use fastrand::Rng;
use tallymark::{
    Error,
    ErrorKind::*,
    InMemory, Layout, Severity, Store, UnixMillis, Window,
    backend::{HeldLease, LeaseProvider},
};
use tallymark_pool::{LEAST_TOKEN, PoolConfigUpdate, WorkerPool};
use tallymark_redis_rig::Server;

use crate::{assert_fails, lease_rules::request};

const START: u64 = 1_800_000_000_000;
const YEAR: u64 = 365 * 86_400_000;
const LEASE_MS: u64 = 30_000;

/// Fails the test if two leases of one worker id ever cover the same time.
struct Checked {
    pool: WorkerPool,
    provider: Box<dyn LeaseProvider>,
    set_clock: Box<dyn Fn(u64)>,
    now: u64,
    windows: HashMap<HeldLease, Window>,
}

impl Checked {
    fn in_memory() -> Self {
        let clock = Arc::new(AtomicU64::new(0));
        let reader = clock.clone();
        let store = InMemory::new().clock(move || UnixMillis(reader.load(Relaxed))).open().unwrap();
        Self::new(&store, Box::new(move |now| clock.store(now, Relaxed)))
    }

    fn on_redis() -> Self {
        let server = Server::with_clock();
        let store = tallymark::open(&server.url()).unwrap();
        Self::new(&store, Box::new(move |now| server.set_clock(0, now.cast_signed())))
    }

    fn new(store: &Store, set_clock: Box<dyn Fn(u64)>) -> Self {
        let pool = WorkerPool::of(store).unwrap();
        Self { provider: pool.lease_provider(), pool, set_clock, now: 0, windows: HashMap::new() }
    }

    fn create(&mut self, now: u64, workers: RangeInclusive<u32>) {
        self.go_to(now);
        let update = PoolConfigUpdate { leases: Some(workers), ..PoolConfigUpdate::default() };
        self.pool.open(&update).unwrap();
        assert_eq!(
            self.pool.snapshot().unwrap().config.lease_time,
            Duration::from_millis(LEASE_MS)
        );
    }

    fn go_to(&mut self, now: u64) {
        (self.set_clock)(now);
        self.now = now;
    }

    fn note(&mut self, held: HeldLease, window: Window) {
        self.windows.insert(held, window);
        for (_, other) in self.windows.iter().filter(|(it, _)| it.0 == held.0 && **it != held) {
            let is_apart = other.from.max(window.from) >= other.until.min(window.until);
            assert!(is_apart, "{held:?} has {window:?}, which meets {other:?}");
        }
    }

    fn acquire(&mut self) -> Result<(HeldLease, Window), Error> {
        let token = LEAST_TOKEN + self.windows.len() as u64;
        let grant = self.provider.acquire(&request(token, Layout::IDWORKER, self.now, self.now))?;
        self.note((grant.worker, token), grant.window);
        Ok(((grant.worker, token), grant.window))
    }

    fn renew(&mut self, held: HeldLease) -> bool {
        let end = self.provider.renew(&[held], None).unwrap()[0];
        end.map(|until| self.note(held, Window { until, ..self.windows[&held] })).is_some()
    }

    fn release(&mut self, held: HeldLease, used_ms: u64) {
        let Window { from, until } = self.windows[&held];
        let until = until.min(from.plus(used_ms));
        self.provider.release(held, until, None).unwrap();
        self.note(held, Window { from, until });
    }

    /// Returns where the lease began.
    fn use_briefly(&mut self) -> Result<u64, Error> {
        let (held, window) = self.acquire()?;
        self.release(held, 5);
        Ok(window.from.0)
    }

    fn severity(&self) -> Option<Severity> {
        self.pool.snapshot().unwrap().clock_finding().map(|found| found.severity)
    }
}

#[test]
fn a_year_ahead_for_515_leases_is_repaired_and_nothing_repeats_when_that_time_comes() {
    for mut it in [Checked::in_memory(), Checked::on_redis()] {
        it.create(START - 2 * LEASE_MS, 512..=1023);
        it.go_to(START + YEAR);
        // One holder is killed, and does not release.
        it.acquire().unwrap();
        (1..515).for_each(|_| _ = it.use_briefly().unwrap());

        it.go_to(START + 1000);
        assert_fails(it.acquire(), Clock, "far ahead");
        assert_eq!(it.severity(), Some(Severity::Fail));
        let done = it.pool.repair(None, None).unwrap();
        assert!(
            done.len() == 512 && done.iter().all(|one| one.new_end == Some(UnixMillis(it.now)))
        );
        assert!(it.severity().is_none() && it.pool.repair(None, None).unwrap().is_empty());
        assert!((0..600).all(|_| it.use_briefly().unwrap() <= it.now + 5));

        it.go_to(START + YEAR - LEASE_MS - 5000);
        let (held, _) = it.acquire().unwrap();
        it.go_to(START + YEAR - 10_000);
        assert!(!it.renew(held), "a renewal would reach the times that were used");
        assert_eq!(it.acquire().unwrap().1.until.0, START + YEAR);
        it.go_to(START + YEAR);
        assert!((0..600).all(|_| it.use_briefly().unwrap() > START + YEAR));
    }
}

#[test]
fn a_worker_id_that_is_spoiled_is_passed_over() {
    for mut it in [Checked::in_memory(), Checked::on_redis()] {
        it.create(START - 2 * LEASE_MS, 1..=2);
        it.go_to(START + YEAR);
        it.use_briefly().unwrap();
        it.go_to(START);
        assert!((0..4).all(|_| it.use_briefly().unwrap() < START + 100));
        assert_eq!(it.severity(), Some(Severity::Warn));
        it.acquire().unwrap();
        assert_fails(it.acquire(), NoWorkerId, "no worker id is free");
    }
}

#[test]
fn a_pool_that_was_created_a_year_ahead_skips_what_a_lost_one_may_have_leased_then() {
    for mut it in [Checked::in_memory(), Checked::on_redis()] {
        it.create(START + YEAR, 1..=2);
        it.note((1, 0), Window { from: UnixMillis(it.now), until: UnixMillis(it.now + LEASE_MS) });
        it.go_to(START);
        assert_fails(it.acquire(), Clock, "far ahead");
        assert_eq!(it.severity(), Some(Severity::Fail));
        assert_eq!(it.pool.repair(None, None).unwrap()[0].worker, None);
        assert_eq!(it.use_briefly().unwrap(), START + LEASE_MS);
        for second in (0..80).step_by(3) {
            it.go_to(START + YEAR - 40_000 + second * 1000);
            it.use_briefly().unwrap();
        }
    }
}

#[test]
fn an_owner_never_gets_a_repaired_worker_id_below_the_times_that_it_has_used() {
    let mut it = Checked::in_memory();
    it.create(START - 2 * LEASE_MS, 1..=1);
    it.go_to(START + YEAR);
    it.use_briefly().unwrap();
    it.go_to(START);
    it.pool.repair(None, None).unwrap();
    assert_eq!(it.pool.sync("host", None, &[1], None).unwrap().not_before.0, START + YEAR + 5);
}

#[test]
fn no_history_of_wrong_clocks_repairs_and_restores_lets_two_leases_meet() {
    let (mut leases, mut repairs) = (0, 0);
    for seed in 0..100 {
        let (mut it, mut random) = (Checked::in_memory(), Rng::with_seed(seed));
        it.create(START, 1..=3);
        let mut held = Vec::new();
        for _ in 0..200 {
            match random.u32(..40) {
                0..4 => it.go_to(START + random.u64(..1200) * 1000),
                4..12 => it.go_to(it.now + random.u64(..20_000)),
                12..16 => repairs += it.pool.repair(None, None).unwrap().len(),
                16 => {
                    let (backup, mut new) =
                        (it.pool.backup().unwrap().unwrap(), Checked::in_memory());
                    new.go_to(it.now);
                    new.pool.restore(&backup.to_string().parse().unwrap()).unwrap();
                    assert!(new.pool.covers(&backup).unwrap(), "seed {seed}");
                    it = Checked { windows: it.windows, ..new };
                }
                17..28 => held.extend(it.acquire().map(|(lease, _)| lease)),
                _ if held.is_empty() => {}
                28..33 => _ = it.renew(held[random.usize(..held.len())]),
                _ => it.release(held.swap_remove(random.usize(..held.len())), random.u64(..9000)),
            }
        }
        leases += it.windows.len();
    }
    assert!(leases > 1000 && repairs > 500, "{leases} leases and {repairs} repairs");
}
