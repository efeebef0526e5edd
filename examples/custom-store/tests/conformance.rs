//! The conformance kit on the text store inside the wrapper, and the program from end to end.

use std::{
    fs,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use custom_store::{Counting, TextStore};
use tallymark::{CounterStore, Error, ErrorKind, Store, SystemClock, ledger::DEFAULT_RETENTION};
use tallymark_conformance::{DamageFixture, Fixture, TimedFixture, conformance};
use tempfile::TempDir;

struct InFolder {
    folder: TempDir,
    passed_ms: Arc<AtomicU64>,
}

impl Default for InFolder {
    fn default() -> Self {
        Self { folder: TempDir::new().unwrap(), passed_ms: Arc::default() }
    }
}

impl Fixture for InFolder {
    type Store = Store;

    fn open(&self) -> Store {
        let passed_ms = self.passed_ms.clone();
        let clock = move || SystemClock::read().plus(passed_ms.load(Relaxed));
        let store = TextStore::open(&self.folder, DEFAULT_RETENTION).unwrap().clock(clock);
        Store::new(Counting::new(Store::new(store), Arc::default()))
    }
}

impl TimedFixture for InFolder {
    fn pass_time(&self, _: &mut Store, time: Duration) {
        self.passed_ms.fetch_add(time.as_millis() as u64, Relaxed);
    }
}

impl DamageFixture for InFolder {
    fn damage_counter(&self, name: &str) {
        self.edit(&format!("counters\t{name}\t"), &format!("counters\t{name}\t?"));
    }

    fn damage_stock(&self, name: &str) {
        self.edit(&format!("stocks\t{name}\t"), &format!("stocks\t{name}\t?"));
    }
}

impl InFolder {
    fn edit(&self, old: &str, new: &str) {
        let path = self.folder.path().join("store.txt");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    }
}

conformance!(InFolder: basics, durable, shared, holds, batches, sales, damage, hold_damage, pool, suspension, hold_suspension);

#[test]
fn a_file_that_is_cut_short_is_damage() {
    let fixture = InFolder::default();
    fixture.open().next("invoice").unwrap();
    fixture.edit("end\n", "");
    assert_eq!(Error::from(fixture.open().next("invoice").unwrap_err()).kind(), ErrorKind::Damaged);
}

#[test]
fn each_run_of_the_program_gets_a_new_invoice_and_a_new_id() {
    let folder = TempDir::new().unwrap();
    let [first, second] = [(); 2].map(|()| {
        let run = Command::new(env!("CARGO_BIN_EXE_custom-store")).arg(folder.path()).output();
        let run = run.unwrap();
        assert!(run.status.success(), "{run:?}");
        let words = String::from_utf8(run.stdout).unwrap();
        let numbers = words.split_whitespace().filter_map(|word| word.parse::<u64>().ok());
        <[u64; 3]>::try_from(Vec::from_iter(numbers)).unwrap()
    });
    assert_eq!([first[0], second[0]], [1, 2]);
    assert_ne!(first[1], second[1]);
    assert!(first[2] >= 1, "the wrapper counted no request");
}
