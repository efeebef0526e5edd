//! A user's tests, on the crates and features that installing the program does not try as libraries.

use tallymark::{CounterStore, Id, InMemory, Store, devices::DeviceRegistry};
use tallymark_conformance::{Fixture, conformance};
use tallymark_transfer::{ExportFormat, export};

struct Empty(Store);

impl Default for Empty {
    fn default() -> Self {
        Self(InMemory::new().open().unwrap())
    }
}

impl Fixture for Empty {
    type Store = Store;

    fn open(&self) -> Store {
        self.0.clone()
    }
}

conformance!(Empty: shared);

#[test]
fn a_store_is_exported() {
    let mut store = Empty::default().open();
    store.set_counter("invoice", 1041).unwrap();
    assert_eq!(export(&store, ExportFormat::Json, &mut Vec::new(), |_| {}).unwrap().entries, 1);
}

#[test]
fn a_device_is_added() {
    let devices = Empty::default().open().devices();
    devices.add("ferry-1").unwrap();
    assert_eq!(devices.get("ferry-1").unwrap().serial, "ferry-1");
}

#[test]
fn an_id_is_read_from_json() {
    assert_eq!(u64::from(serde_json::from_str::<Id>("\"42\"").unwrap()), 42);
}
