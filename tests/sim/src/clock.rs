use std::{
    cell::Cell,
    convert::Infallible,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tallymark_core::{Clock, UnixMillis};
use tallymark_std::{InMemory, Store};

/// One machine's clock. Clones are handles to it.
#[derive(Clone)]
pub struct WrongClock(Rc<State>);

struct State {
    micros: Cell<u64>,
    /// Microseconds to the true millisecond: 1,000 is right, and 0 is frozen.
    rate: Cell<u64>,
}

impl WrongClock {
    pub fn at(now: UnixMillis) -> Self {
        Self(Rc::new(State { micros: (now.0 * 1000).into(), rate: 1000.into() }))
    }

    pub fn read(&self) -> UnixMillis {
        UnixMillis(self.0.micros.get() / 1000)
    }

    pub fn pass(&self, ms: u64) {
        self.0.micros.update(|micros| micros + ms * self.0.rate.get());
    }

    pub fn set_right(&self, now: UnixMillis) {
        self.0.micros.set(now.0 * 1000);
        self.0.rate.set(1000);
    }

    /// Makes it drift, freeze, or jump by up to `most_ms` either way.
    pub fn spoil(&self, random: &mut fastrand::Rng, most_ms: i64) {
        match random.u8(..4) {
            0 => self.0.rate.set(random.u64(500..2000)),
            1 => self.0.rate.set(0),
            _ => {
                let jump_ms = random.i64(-most_ms..most_ms) >> random.u8(..12);
                self.0.micros.update(|micros| micros.saturating_add_signed(jump_ms * 1000));
            }
        }
    }
}

impl Clock for WrongClock {
    type Error = Infallible;

    fn now(&mut self) -> Result<UnixMillis, Infallible> {
        Ok(self.read())
    }
}

/// A store in memory, on a clock that the world sets.
pub fn empty_store(clock: &Arc<AtomicU64>) -> Store {
    let clock = clock.clone();
    InMemory::new().clock(move || UnixMillis(clock.load(Relaxed))).open().unwrap()
}
