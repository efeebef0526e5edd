//! Runs the conformance suite on each store.

use tallymark_conformance::{Fixture, conformance, durable_conformance, shared_conformance};

mod memory {
    use tallymark::{CounterStore, MemoryFull, MemoryStore, StoreError};

    use super::*;

    #[derive(Default)]
    struct InMemory;

    impl Fixture for InMemory {
        type Store = MemoryStore<32>;

        fn open(&self) -> Self::Store {
            MemoryStore::new()
        }
    }

    conformance!(InMemory);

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
