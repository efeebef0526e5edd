//! Runs the conformance suite on each store.

use std::time::Duration;

use tallymark_conformance::{
    Fixture, HoldFixture, conformance, durable_conformance, hold_conformance, shared_conformance,
    store_conformance,
};

mod memory {
    use std::cell::Cell;

    use tallymark::{CounterStore, HoldStore, MemoryFull, MemoryStore, StoreError, UnixMillis};

    use super::*;

    #[derive(Default)]
    struct InMemory(Cell<UnixMillis>);

    impl Fixture for InMemory {
        type Store = MemoryStore<32, 200, 32>;

        fn open(&self) -> Self::Store {
            MemoryStore::new()
        }
    }

    impl HoldFixture for InMemory {
        fn pass_time(&self, store: &mut Self::Store, time: Duration) {
            self.0.update(|now| now.plus(time.as_millis() as u64));
            store.set_time(self.0.get());
        }
    }

    conformance!(InMemory);
    hold_conformance!(InMemory);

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

/// Each handle is opened by URL, so they meet only at the file locks, as processes do.
mod file {
    use super::*;

    struct InFolder(tempfile::TempDir);

    impl Default for InFolder {
        fn default() -> Self {
            Self(tempfile::tempdir().unwrap())
        }
    }

    impl Fixture for InFolder {
        type Store = tallymark::Store;

        fn open(&self) -> Self::Store {
            tallymark::open(&format!("file:{}/new/store", self.0.path().display())).unwrap()
        }
    }

    conformance!(InFolder);
    durable_conformance!(InFolder);
    shared_conformance!(InFolder);
}

/// The handles are clones, so their changes are committed in groups.
mod file_clones {
    use tallymark::FileStore;

    use super::*;

    struct Cloned(FileStore, #[expect(dead_code, reason = "removed on drop")] tempfile::TempDir);

    impl Default for Cloned {
        fn default() -> Self {
            let folder = tempfile::tempdir().unwrap();
            Self(FileStore::open(&folder).unwrap(), folder)
        }
    }

    impl Fixture for Cloned {
        type Store = FileStore;

        fn open(&self) -> FileStore {
            self.0.clone()
        }
    }

    shared_conformance!(Cloned);
}

mod sqlite {
    use std::sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    };

    use tallymark::{Sqlite, Store, UnixMillis};

    use super::*;

    /// Handles meet at the file's locks, as processes do, or are clones that share commits.
    struct InFile<const CLONES: bool> {
        settings: Sqlite,
        first: Store,
        now: Arc<AtomicU64>,
        _folder: tempfile::TempDir,
    }

    impl<const CLONES: bool> Default for InFile<CLONES> {
        fn default() -> Self {
            let (_folder, now) = (tempfile::tempdir().unwrap(), Arc::new(AtomicU64::new(1 << 40)));
            let (path, clock) = (_folder.path().join("new/store.db"), now.clone());
            let settings = Sqlite::new(path).clock(move || UnixMillis(clock.load(Relaxed)));
            Self { first: settings.clone().open().unwrap(), settings, now, _folder }
        }
    }

    impl<const CLONES: bool> Fixture for InFile<CLONES> {
        type Store = Store;

        fn open(&self) -> Store {
            if CLONES { self.first.clone() } else { self.settings.clone().open().unwrap() }
        }
    }

    impl<const CLONES: bool> HoldFixture for InFile<CLONES> {
        fn pass_time(&self, _: &mut Store, time: Duration) {
            self.now.fetch_add(time.as_millis() as u64, Relaxed);
        }
    }

    conformance!(InFile<false>);
    durable_conformance!(InFile<false>);
    shared_conformance!(InFile<false>);
    hold_conformance!(InFile<false>);
    store_conformance!(InFile<false>);

    mod clones {
        use super::*;

        shared_conformance!(InFile<true>);
        store_conformance!(InFile<true>);
    }
}
