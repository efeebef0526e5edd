//! The stores that a shop runs on, each with the mishap that is its own.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tallymark_core::UnixMillis;
use tallymark_postgres_rig as postgres;
use tallymark_redis_rig as redis;
use tallymark_std::{JournalKeep, Store};

use crate::{clock::empty_store, machine::Machine, world::START};

const RETENTION: Duration = Duration::from_secs(86_400);
/// Setting a server's clock is slow, so it moves in steps of at least this.
const SERVER_TICK_MS: u64 = 400;

/// The store of a world of sales.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "named for the stores")]
pub enum StoreKind {
    Memory,
    Sqlite,
    Redis,
    Postgres,
}

pub trait Host {
    fn store(&self) -> Store;
    fn set_time(&mut self, now: UnixMillis);
    /// Runs `call` while a commit or its reply goes wrong. False if nothing came of that.
    fn fail_during(&mut self, random: &mut fastrand::Rng, call: &dyn Fn(&Store)) -> bool;
}

impl StoreKind {
    pub(super) fn start(self) -> Box<dyn Host> {
        match self {
            Self::Memory => Box::new(OnMemory::new()),
            Self::Sqlite => Box::new(Machine::new(START)),
            Self::Redis => Box::new(OnRedis::new()),
            Self::Postgres => Box::new(OnPostgres::new()),
        }
    }
}

struct OnMemory(Store, Arc<AtomicU64>);

impl OnMemory {
    fn new() -> Self {
        let clock = Arc::new(AtomicU64::new(START.0));
        Self(empty_store(&clock), clock)
    }
}

impl Host for OnMemory {
    fn store(&self) -> Store {
        self.0.clone()
    }

    fn set_time(&mut self, now: UnixMillis) {
        self.1.store(now.0, Relaxed);
    }

    fn fail_during(&mut self, _: &mut fastrand::Rng, _: &dyn Fn(&Store)) -> bool {
        false
    }
}

impl Host for Machine {
    fn store(&self) -> Store {
        self.store.clone()
    }

    fn set_time(&mut self, now: UnixMillis) {
        self.clock.store(now.0, Relaxed);
    }

    fn fail_during(&mut self, random: &mut fastrand::Rng, call: &dyn Fn(&Store)) -> bool {
        self.crash_during(random.usize(..150).min(100), call);
        true
    }
}

struct OnRedis {
    store: Store,
    proxy: redis::Proxy,
    server: redis::Server,
    shown: UnixMillis,
}

impl OnRedis {
    fn new() -> Self {
        let server = redis::Server::with_clock();
        server.set_clock(0, START.0.cast_signed());
        let proxy = redis::Proxy::to(server.port);
        let store = tallymark_redis::open_store(&proxy.url(), RETENTION).unwrap();
        store.keep_journal(JournalKeep::Default).unwrap();
        Self { store, proxy, server, shown: START }
    }
}

impl Host for OnRedis {
    fn store(&self) -> Store {
        self.store.clone()
    }

    fn set_time(&mut self, now: UnixMillis) {
        if now >= self.shown.plus(SERVER_TICK_MS) {
            self.server.set_clock(0, now.0.cast_signed());
            self.shown = now;
        }
    }

    fn fail_during(&mut self, random: &mut fastrand::Rng, call: &dyn Fn(&Store)) -> bool {
        use redis::Mischief::{self, CutReplies, DelayRequest};
        let mischief = random.choice([CutReplies(1), DelayRequest]).unwrap();
        self.proxy.set(mischief);
        call(&self.store);
        let has_happened = self.proxy.is_calm();
        self.proxy.set(Mischief::None);
        if has_happened && mischief == DelayRequest {
            self.proxy.deliver_late();
        }
        has_happened
    }
}

struct OnPostgres {
    store: Store,
    proxy: postgres::Proxy,
    server: postgres::Server,
    shown: UnixMillis,
}

impl OnPostgres {
    fn new() -> Self {
        let server = postgres::Server::start("");
        let proxy = postgres::Proxy::to(server.port);
        let store = tallymark_postgres::open_store(&proxy.url(), RETENTION).unwrap();
        store.keep_journal(JournalKeep::Default).unwrap();
        let mut host = Self { store, proxy, server, shown: UnixMillis(0) };
        host.set_time(START);
        host
    }
}

impl Host for OnPostgres {
    fn store(&self) -> Store {
        self.store.clone()
    }

    fn set_time(&mut self, now: UnixMillis) {
        if now >= self.shown.plus(SERVER_TICK_MS) {
            self.server.set_clock("tallymark", 0, now.0.cast_signed());
            self.shown = now;
        }
    }

    fn fail_during(&mut self, random: &mut fastrand::Rng, call: &dyn Fn(&Store)) -> bool {
        use postgres::Mischief::{self, CutReply, CutRequest};
        self.proxy.set(random.choice([CutReply, CutRequest]).unwrap());
        call(&self.store);
        let has_happened = self.proxy.mischief() == Mischief::None;
        self.proxy.set(Mischief::None);
        has_happened
    }
}
