//! The file store, and folders of worker ids.

use std::{fs, path::PathBuf};

use tallymark::{
    Error, Extension, FileStore, Grant, Layout, Store, UnixMillis, WindowRequest, WorkerFolder,
    WorkerIdSource,
};
use tallymark_conformance::{DamageFixture, Fixture, SourceFixture, conformance};
use tallymark_file::WorkerFiles;
use tallymark_std::Warner;

/// Each handle is opened anew, so they meet only at the file locks, as processes do.
struct InFolder(tempfile::TempDir);

impl Default for InFolder {
    fn default() -> Self {
        Self(tempfile::tempdir().unwrap())
    }
}

impl InFolder {
    fn path(&self) -> PathBuf {
        self.0.path().join("new/store")
    }

    fn overwrite(&self, name: &str, extension: &str) {
        let mut files = fs::read_dir(self.path()).unwrap().map(|entry| entry.unwrap());
        let file = files.find(|file| {
            let file_name = file.file_name().into_string().unwrap();
            file_name.starts_with(&format!("{name}-")) && file_name.ends_with(extension)
        });
        fs::write(file.unwrap().path(), "0\n").unwrap();
    }
}

impl Fixture for InFolder {
    type Store = Store;

    fn open(&self) -> Store {
        tallymark::open(&format!("file:{}", self.path().display())).unwrap()
    }
}

impl DamageFixture for InFolder {
    fn damage_counter(&self, name: &str) {
        self.overwrite(name, ".counter");
    }

    fn damage_stock(&self, name: &str) {
        self.overwrite(name, ".stock");
    }
}

/// The first and the last of the steps by which a generator picks a worker id.
struct StoredOrRandom(WorkerFiles);

impl WorkerIdSource for StoredOrRandom {
    type Error = Error;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Error> {
        match self.0.acquire_stored(request)? {
            Some(grant) => Ok(grant),
            None => Ok(self.0.acquire_random(request)?.expect("a free worker id")),
        }
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Error> {
        self.0.extend(grant, request)
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Error> {
        self.0.release(grant, used_until)
    }
}

impl SourceFixture for InFolder {
    type Source = StoredOrRandom;

    fn open(&self) -> StoredOrRandom {
        let claims = self.0.path().join("claims");
        let folder = WorkerFolder::new(Some(&self.path()), Some(&claims), Layout::IDWORKER);
        StoredOrRandom(WorkerFiles::new(folder.unwrap(), Warner::default()))
    }
}

conformance!(InFolder: basics, durable, shared, damage, source, shared_source, suspension);

/// The handles are clones, so their changes are committed in groups.
mod clones {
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

    conformance!(Cloned: shared);
}
