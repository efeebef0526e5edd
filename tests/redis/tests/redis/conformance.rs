use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use tallymark::Store;
use tallymark_conformance::{DamageFixture, Fixture, TimedFixture, conformance};
use tallymark_redis_rig::Server;

use crate::DATA;

/// Handles have a connection each, or are clones that combine their calls.
struct OnRedis<const CLONES: bool> {
    server: Server,
    first: Store,
    passed_ms: AtomicI64,
}

impl<const CLONES: bool> Default for OnRedis<CLONES> {
    fn default() -> Self {
        let server = Server::with_clock();
        Self { first: tallymark::open(&server.url()).unwrap(), server, passed_ms: 0.into() }
    }
}

impl<const CLONES: bool> Fixture for OnRedis<CLONES> {
    type Store = Store;

    fn open(&self) -> Store {
        if CLONES { self.first.clone() } else { tallymark::open(&self.server.url()).unwrap() }
    }
}

impl<const CLONES: bool> TimedFixture for OnRedis<CLONES> {
    fn pass_time(&self, _: &mut Store, time: Duration) {
        let ms = time.as_millis() as i64;
        self.server.set_clock(self.passed_ms.fetch_add(ms, Relaxed) + ms, 0);
    }
}

impl OnRedis<false> {
    fn overwrite(&self, field: &str) {
        let added: u32 = self.server.run(&format!("HSET {DATA} {field} x"));
        assert_eq!(added, 0, "there is no field {field}");
    }
}

impl DamageFixture for OnRedis<false> {
    fn damage_counter(&self, name: &str) {
        self.overwrite(&format!("c{name}"));
    }

    fn damage_stock(&self, name: &str) {
        self.overwrite(&format!("s{name}"));
    }
}

conformance!(OnRedis<false>: basics, durable, shared, holds, batches, damage, hold_damage, pool, suspension, hold_suspension, sales, journal, devices);

mod clones {
    use super::*;

    conformance!(OnRedis<true>: shared, devices);
}
