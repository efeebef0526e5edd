use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tallymark::UnixMillis;

/// A whole second in 2027.
pub const START: UnixMillis = UnixMillis(1_800_000_000_000);

/// Stands still until it is moved. Clones show the same time.
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<AtomicU64>);

impl ManualClock {
    pub fn pass(&self, time: Duration) {
        self.0.fetch_add(time.as_micros() as u64, Relaxed);
    }

    pub fn elapsed_us(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn now(&self) -> UnixMillis {
        START.plus(self.elapsed_us() / 1000)
    }

    pub fn reader(&self) -> impl Fn() -> UnixMillis + use<> {
        let clock = self.clone();
        move || clock.now()
    }
}
