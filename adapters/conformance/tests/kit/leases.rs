//! Tallymark's own rules of leases, at the limits of what a `LeaseFixture` may have.

use std::time::Duration;

use tallymark::{InMemory, UnixMillis, backend::LeaseProvider};
use tallymark_conformance::{LeaseFixture, conformance};
use tallymark_pool::{PoolConfigUpdate, WorkerPool};

use crate::support::ManualClock;

struct Pool<const WORKERS: u32, const LEASE_MINUTES: u64>(WorkerPool, ManualClock);

impl<const WORKERS: u32, const LEASE_MINUTES: u64> Default for Pool<WORKERS, LEASE_MINUTES> {
    fn default() -> Self {
        let clock = ManualClock::default();
        let pool = WorkerPool::of(&InMemory::new().clock(clock.reader()).open().unwrap()).unwrap();
        let settings = PoolConfigUpdate {
            leases: Some(1..=WORKERS),
            lease_time: Some(Duration::from_mins(LEASE_MINUTES)),
            is_first: true,
            ..PoolConfigUpdate::default()
        };
        pool.open(&settings).unwrap();
        Self(pool, clock)
    }
}

impl<const WORKERS: u32, const LEASE_MINUTES: u64> LeaseFixture for Pool<WORKERS, LEASE_MINUTES> {
    fn open(&self) -> Box<dyn LeaseProvider> {
        self.0.lease_provider()
    }

    fn now(&self) -> UnixMillis {
        self.1.now()
    }

    fn pass_time(&self, time: Duration) {
        self.1.pass(time);
    }
}

mod few_and_long {
    use super::*;

    conformance!(Pool<2, 60>: leases);
}

mod many_and_short {
    use super::*;

    conformance!(Pool<16, 1>: leases);
}
