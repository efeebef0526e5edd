//! The two stores in memory.

use std::time::Duration;

use tallymark::{CounterStore, HoldStore, InMemory, MemoryFull, MemoryStore, Store, StoreError};
use tallymark_conformance::{Fixture, TimedFixture, conformance};

use crate::support::ManualClock;

pub struct OnHeap {
    store: Store,
    clock: ManualClock,
}

impl Default for OnHeap {
    fn default() -> Self {
        let clock = ManualClock::default();
        Self { store: InMemory::new().clock(clock.reader()).open().unwrap(), clock }
    }
}

impl Fixture for OnHeap {
    type Store = Store;

    fn open(&self) -> Store {
        self.store.clone()
    }
}

impl TimedFixture for OnHeap {
    fn pass_time(&self, _: &mut Store, time: Duration) {
        self.clock.pass(time);
    }
}

conformance!(OnHeap: basics, durable, shared, holds, batches, sales, journal, pool, suspension, hold_suspension, devices);

mod without_heap {
    use super::*;

    #[derive(Default)]
    struct Fixed<const NAME_LEN: usize>(ManualClock);

    impl<const NAME_LEN: usize> Fixture for Fixed<NAME_LEN> {
        type Store = MemoryStore<32, NAME_LEN, 32>;

        const MAX_NAME_LEN: usize = NAME_LEN;

        fn open(&self) -> Self::Store {
            let mut store = MemoryStore::new();
            store.set_time(self.0.now());
            store
        }
    }

    impl<const NAME_LEN: usize> TimedFixture for Fixed<NAME_LEN> {
        fn pass_time(&self, store: &mut Self::Store, time: Duration) {
            self.0.pass(time);
            store.set_time(self.0.now());
        }
    }

    conformance!(Fixed<200>: basics, holds);

    mod short_names {
        use super::*;

        conformance!(Fixed<16>: basics, holds);
    }

    #[test]
    fn with_no_room_for_a_hold_or_key_nothing_moves() {
        let mut store = MemoryStore::<2, 4, 1, 1>::new();
        let full = |why| Some(StoreError::Store(why));
        store.with_key("k").init("s", 5, false).unwrap();
        assert_eq!(store.with_key("new").reserve("s", 1).err(), full(MemoryFull::Holds { max: 1 }));
        assert_eq!(
            store.create_hold("h", &[("s", 1), ("t", 1)], None).err(),
            full(MemoryFull::Items { max: 1 })
        );
        store.create_hold("h", &[("s", 1)], None).unwrap();
        assert_eq!(
            store.create_hold("new", &[("s", 1)], None).err(),
            full(MemoryFull::Holds { max: 1 })
        );
        assert_eq!(store.with_key("k").init("s", 5, false).unwrap().available(), 5);
        assert_eq!(store.stock("s").unwrap().unwrap().available(), 4);
    }

    #[test]
    fn a_full_store_refuses_new_names_and_loses_nothing() {
        let mut store = MemoryStore::<1, 4>::new();
        assert_eq!(store.next("fives"), Err(StoreError::Store(MemoryFull::NameLength { max: 4 })));
        store.next("b").unwrap();
        assert_eq!(store.next("a"), Err(StoreError::Store(MemoryFull::Names { max: 1 })));
        assert_eq!(store.next("b"), Ok(2));
    }
}
