//! What a test file implements. A fixture panics if it cannot do what is asked.

use std::{fmt::Debug, time::Duration};

use tallymark::{
    Clock, CounterStore, HoldStore, Layout, Name, Store, SystemClock, UnixMillis, WorkerIdSource,
    backend::LeaseProvider,
};

/// An empty store, with room for at least 32 names.
pub trait Fixture: Default {
    /// The store under test.
    type Store: CounterStore<Error: Debug>;

    /// The longest name that the store takes, from 16 to 200 bytes. A longer one must be an error.
    const MAX_NAME_LEN: usize = Name::MAX_LEN;

    /// How many steps each history in `holds` has. A slow store may have fewer, down to 1,200.
    const HISTORY_LEN: usize = 3000;

    /// Opens the store. In all groups but `basics` and `holds`, which call it once, each call must give
    /// a new handle to the same state.
    fn open(&self) -> Self::Store;
}

/// A store whose clock the checks move. For the group `holds` it has the default retention, and room
/// for at least 32 holds and 32 request keys.
pub trait TimedFixture: Fixture<Store: HoldStore> {
    /// Moves the store's clock forward, for every handle. The clock may also run by itself.
    fn pass_time(&self, store: &mut Self::Store, time: Duration);
}

/// A store that the checks can damage without its knowledge, as a bad disk or a careless operator would.
pub trait DamageFixture: Fixture<Store = Store> {
    /// Makes this counter's stored form unreadable, and nothing else.
    fn damage_counter(&self, name: &str);

    /// Makes this stock's stored form unreadable, and nothing else.
    fn damage_stock(&self, name: &str);
}

/// A provider with 2 to 16 free worker ids, whose leases last from 1 to 60 minutes.
pub trait LeaseFixture: Default + Sync {
    /// Gives a new handle to the same leases.
    fn open(&self) -> Box<dyn LeaseProvider>;

    /// The time on the provider's clock. It must lie within the layout.
    fn now(&self) -> UnixMillis;

    /// Moves the provider's clock forward. The clock may also run by itself.
    fn pass_time(&self, time: Duration);
}

/// A source with at most 16 worker ids, or one that prefers those that it has granted before. The checks
/// fail unless they see a worker id come round again.
///
/// A worker id that is not released must be free within an hour after its source is dropped.
pub trait SourceFixture: Default {
    /// The source under test.
    type Source: WorkerIdSource<Error: Debug>;

    /// Gives a new source on the same stored state, as after a restart. In the group `source`, the
    /// last one is dropped first.
    fn open(&self) -> Self::Source;

    /// The layout that the checks ask for.
    fn layout(&self) -> Layout {
        Layout::IDWORKER
    }

    /// The time at which the checks begin. A source with a clock of its own gives that clock's time.
    fn start_time(&self) -> UnixMillis {
        SystemClock::read()
    }

    /// Moves the source's own clock forward, if it has one.
    fn pass_time(&self, _time: Duration) {}
}

/// A clock whose hardware works, and the true time to compare it with.
pub trait ClockFixture: Default {
    /// The clock under test.
    type Clock: Clock<Error: Debug>;

    /// Gives the clock, ready to be read.
    fn open(&self) -> Self::Clock;

    /// The true time, real or simulated.
    fn true_time(&self) -> UnixMillis;

    /// Lets time pass: sleeps, or moves a simulation on. A check asks for under a second in all.
    fn pass_time(&self, time: Duration);
}
