//! The rules of leases in Lua and in Rust, on two pools of one Redis whose clock stands still.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::RangeInclusive,
    sync::Mutex,
    time::{Duration, Instant},
};

use fastrand::Rng;
use redis::{Commands, Connection};
use tallymark::{
    Error, ErrorKind, Layout, Request, Store, UnixMillis,
    backend::{
        Backend, HeldLease, LeaseProvider, LeaseRequest, PoolStep, PoolStorage, Span, Table, Visit,
    },
    redis::{Pool, PoolSettings},
};
use tallymark_pool::{LEAST_TOKEN, PoolConfigUpdate, WorkerPool};
use tallymark_redis_rig::Server;

use crate::assert_fails;

const START_MS: u64 = 1_800_000_000_000;
const LEASE_MS: u64 = 4000;

#[derive(Clone, Debug)]
enum Step {
    Acquire { token: u64, layout: Layout, clock: u64, next: u64 },
    Renew(Vec<HeldLease>),
    Release(HeldLease, u64),
    Configure(PoolConfigUpdate),
    LeaveOut(u32),
    Claim(u32),
    Retire(u32),
    Free(u32, u64),
    Repair,
}

/// One pool. On the Lua side it is used as a Redis client does, and on the other as a server on
/// SQLite does.
struct Side {
    is_lua: bool,
    key: String,
    direct: Pool,
    pool: WorkerPool,
    provider: Box<dyn LeaseProvider>,
}

impl Side {
    fn new(server: &Server, is_lua: bool) -> Self {
        let url = format!("{}?group={is_lua}", server.url());
        let pool = WorkerPool::of(&tallymark::open(&url).unwrap()).unwrap();
        let provider = if is_lua { pool.lease_provider() } else { Box::new(pool.clone()) };
        let key = format!("tallymark:{{{is_lua}}}:pool");
        Self { is_lua, key, direct: Pool::at(&url).unwrap(), pool, provider }
    }

    /// Returns a word for the kind of answer, and the answer.
    fn apply(&mut self, step: &Step) -> Result<(&'static str, String), Error> {
        let (mut settings, done) = (PoolSettings::default(), |word| (word, String::new()));
        Ok(match step.clone() {
            Step::Acquire { token, layout, clock, next } => {
                let wanted = request(token, layout, clock, next);
                ("granted", format!("{:?}", self.provider.acquire(&wanted)?))
            }
            Step::Renew(held) => {
                let ends = self.provider.renew(&held, None)?;
                (if ends.contains(&None) { "lost" } else { "renewed" }, format!("{ends:?}"))
            }
            Step::Release(held, used_until) => {
                self.provider.release(held, UnixMillis(used_until), None)?;
                done("released")
            }
            Step::Configure(update) => {
                (settings.layout, settings.lease_time) = (update.layout, update.lease_time);
                settings.workers.clone_from(&update.leases);
                let outcome = match self.is_lua && update.only_if_unused {
                    true => self.direct.init(&settings).map(drop),
                    false => self.pool.open(&update).map(drop),
                };
                match outcome.as_ref().map_err(Error::kind) {
                    Err(ErrorKind::InvalidInput | ErrorKind::Refused) => done("not configured"),
                    _ => outcome.map(|()| done("configured"))?,
                }
            }
            Step::LeaveOut(worker) => {
                settings.leave_out = vec![worker];
                self.direct.init(&settings).map(|_| done("left out"))?
            }
            Step::Claim(worker) => {
                self.pool.sync("host", None, &[worker], Some(99)).map(|_| done("claimed"))?
            }
            Step::Repair => match &self.pool.repair(None, None)?[..] {
                [] => done("sound"),
                rewound => ("repaired", format!("{rewound:?}")),
            },
            Step::Retire(worker) => self.pool.retire(worker, None).map(|_| done("retired"))?,
            Step::Free(worker, from) => {
                self.pool.retire(worker, None)?;
                self.pool.free(worker, UnixMillis(from)).map(|_| done("freed"))?
            }
        })
    }

    /// Without those that only detect lost or concurrent changes.
    fn fields(&self, redis: &mut Connection) -> BTreeMap<String, String> {
        let mut fields: BTreeMap<String, String> = redis.hgetall(&self.key).unwrap();
        fields.retain(|name, _| !["identity", "revision", "commit"].contains(&name.as_str()));
        fields
    }
}

/// From a client whose clock stands still at `clock`.
pub fn request(token: u64, layout: Layout, clock: u64, next: u64) -> LeaseRequest {
    let reading = (UnixMillis(clock), Instant::now() + Duration::from_secs(3600));
    LeaseRequest::new(token, layout, UnixMillis(next), reading)
}

fn update(workers: RangeInclusive<u32>, lease_ms: u64) -> PoolConfigUpdate {
    let lease_time = Some(Duration::from_millis(lease_ms));
    PoolConfigUpdate {
        leases: Some(workers),
        lease_time,
        only_if_unused: true,
        ..PoolConfigUpdate::default()
    }
}

/// On a grid, give or take a millisecond, so that times often meet the ends of leases.
fn near(random: &mut Rng, time: u64, seconds: RangeInclusive<i64>) -> u64 {
    time.saturating_add_signed(random.i64(seconds) * 1000 + [0, 0, 0, -1, 1][random.usize(..5)])
}

fn random_update(random: &mut Rng) -> PoolConfigUpdate {
    let first = random.u32(1..=5);
    let all = update(first..=first + random.u32(..4), random.u64(1..=6) * 1000);
    PoolConfigUpdate {
        layout: [None, None, Some(Layout::IDWORKER), Some(Layout::TWITTER)][random.usize(..4)],
        leases: all.leases.filter(|_| random.bool()),
        lease_time: all.lease_time.filter(|_| random.bool()),
        only_if_unused: random.u32(..3) == 0,
        ..all
    }
}

fn random_step(random: &mut Rng, now: u64, fields: &BTreeMap<String, String>) -> Step {
    let (worker, token) = (random.u32(1..=8), LEAST_TOKEN + random.u64(..6));
    let lease = |(name, value): (&String, &String)| {
        Some((name.strip_prefix('w')?.parse().ok()?, value.split(' ').next()?.parse().ok()?))
    };
    let mut leases = Vec::from_iter(fields.iter().filter_map(lease));
    leases.push((worker, token));
    random.shuffle(&mut leases);
    match random.u32(..100) {
        0..4 => Step::Repair,
        4..40 => Step::Acquire {
            token,
            layout: if random.u32(..20) == 0 {
                Layout::JS53
            } else {
                fields["layout"].parse().unwrap()
            },
            clock: if random.u32(..5) == 0 { near(random, now, -2..=2) } else { now },
            next: near(random, now, -6..=6),
        },
        40..60 => Step::Renew(leases[..random.usize(1..=leases.len())].into()),
        60..76 => Step::Release(leases[0], near(random, now, -6..=9)),
        76..80 => Step::Release(leases[0], if random.bool() { 0 } else { u64::MAX }),
        80..92 => Step::Configure(random_update(random)),
        92 => Step::LeaveOut(worker),
        93..95 => Step::Claim(worker),
        95 => Step::Retire(worker),
        _ => Step::Free(worker, near(random, now, -3..=6)),
    }
}

#[test]
fn lua_and_rust_agree_on_seeded_histories() {
    let server = Server::with_clock();
    let (mut redis, mut seen) = (server.connection().unwrap(), BTreeSet::new());
    for seed in 0..30 {
        let (mut random, mut now) = (Rng::with_seed(seed), START_MS);
        server.run::<()>("FLUSHALL");
        server.set_clock(0, now.cast_signed());
        let mut sides = [true, false].map(|is_lua| Side::new(&server, is_lua));
        for side in &mut sides {
            side.apply(&Step::Configure(update(2..=5, LEASE_MS))).unwrap();
        }
        for side in &sides {
            let () = redis.hset(&side.key, "format", if seed % 5 == 0 { 1 } else { 2 }).unwrap();
            let () = redis.hset(&side.key, "cursor", 0).unwrap();
        }
        let mut fields = sides[0].fields(&mut redis);
        for at in 0..100 {
            if random.u32(..4) == 0 {
                let seconds = if random.u32(..6) == 0 { -40..=30 } else { -3..=5 };
                now = near(&mut random, now, seconds);
                server.set_clock(0, now.cast_signed());
            }
            let step = match at < seed % 3 {
                true => Step::Configure(random_update(&mut random)),
                false => random_step(&mut random, now, &fields),
            };
            let [lua, rust] = sides.each_mut().map(|side| {
                let answer = side.apply(&step).map_err(|error| error.kind());
                // An unused pool's is random.
                if !fields.contains_key("used") && !matches!(answer, Ok(("granted", _))) {
                    let () = redis.hset(&side.key, "cursor", seed % 8).unwrap();
                }
                (answer, side.fields(&mut redis))
            });
            assert_eq!(lua, rust, "seed {seed}, step {at}, at {now}: {step:?} on {fields:?}");
            seen.insert(lua.0.map_or_else(|kind| format!("{kind:?}"), |(word, _)| word.into()));
            fields = lua.1;
        }
    }
    let expected = "Clock, InvalidInput, NoWorkerId, Refused, claimed, configured, freed, granted, \
                    left out, lost, not configured, released, renewed, repaired, retired, sound";
    assert_eq!(Vec::from_iter(seen).join(", "), expected);
}

#[test]
fn a_release_after_a_lost_renewal_records_the_ids_that_were_used() {
    let server = Server::with_clock();
    for is_lua in [true, false] {
        server.set_clock(0, START_MS.cast_signed());
        let mut side = Side::new(&server, is_lua);
        side.apply(&Step::Configure(update(1..=1, LEASE_MS))).unwrap();
        let wanted = request(LEAST_TOKEN, Layout::IDWORKER, START_MS, START_MS);
        let stored_end = side.provider.acquire(&wanted).unwrap().window.until;

        let (now, used_until) = (START_MS + 3000, stored_end.plus(2000));
        server.set_clock(0, now.cast_signed());
        side.provider.release((1, LEAST_TOKEN), used_until, None).unwrap();
        let wanted = request(LEAST_TOKEN + 1, Layout::IDWORKER, now, now);
        assert_eq!(side.provider.acquire(&wanted).unwrap().window.from, used_until);
    }
}

#[test]
fn an_unused_pool_that_takes_a_longer_lease_time_starts_that_far_ahead() {
    let server = Server::with_clock();
    server.set_clock(0, START_MS.cast_signed());
    for is_lua in [true, false] {
        let (mut side, mut first) = (Side::new(&server, is_lua), PoolSettings::default());
        first.is_first = true;
        assert_eq!(side.direct.init(&first).unwrap().not_before.0, START_MS);
        side.apply(&Step::Configure(update(1..=1, 60_000))).unwrap();
        assert_eq!(side.direct.info().unwrap().not_before.0, START_MS + 60_000);
    }
}

/// A pool's storage that lets a client acquire a lease between the first read and its commit.
#[derive(Debug)]
struct Interrupted(Store, Mutex<Option<Box<dyn LeaseProvider>>>);

impl Backend for Interrupted {
    fn run(&self, requests: &[Request<'_>]) -> Vec<tallymark::Answer> {
        self.0.run(requests)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        Backend::list(&self.0, table, span, visit)
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(self)
    }
}

impl PoolStorage for Interrupted {
    fn location(&self) -> String {
        "an interrupted pool".into()
    }

    fn update(&self, may_write: bool, step: PoolStep<'_>) -> Result<(), Error> {
        self.0.pool().unwrap().update(may_write, &mut |fields: &HashMap<_, _>, now| {
            if let Some(mut client) = self.1.lock().unwrap().take() {
                client.acquire(&request(LEAST_TOKEN + 1, Layout::IDWORKER, now.0, now.0))?;
            }
            step(fields, now)
        })
    }
}

#[test]
fn the_lease_time_is_not_shortened_under_a_lease_that_is_acquired_meanwhile() {
    // The lease is on the worker id that was used before, or on one that has no record yet.
    for last in [1, 2] {
        let server = Server::with_clock();
        server.set_clock(0, START_MS.cast_signed());
        let mut side = Side::new(&server, true);
        side.apply(&Step::Configure(update(1..=last, LEASE_MS))).unwrap();
        side.provider.acquire(&request(LEAST_TOKEN, Layout::IDWORKER, START_MS, 0)).unwrap();
        side.provider.release((1, LEAST_TOKEN), UnixMillis(0), None).unwrap();

        let store = tallymark::open(&format!("{}?group=true", server.url())).unwrap();
        let store = Store::new(Interrupted(store, Mutex::new(Some(side.provider))));
        let shorter = PoolConfigUpdate { only_if_unused: false, ..update(1..=last, 1000) };
        let shortened = WorkerPool::of(&store).unwrap().open(&shorter);
        assert_fails(shortened, ErrorKind::Refused, "longer lease");
    }
}
