//! Bytes changed anywhere in the sample store: two of offset, then one to flip by. A counter or a
//! stock must read as it was, or fail.

use std::fs;

use tallymark::CounterStore;

use crate::support::store::{STOCK, exercise, open_sample, write_sample};

pub fn check(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    write_sample(&path);
    let mut bytes = fs::read(&path).unwrap();
    for &[high, low, flips] in input.as_chunks().0.iter().take(8) {
        let at = usize::from(u16::from_be_bytes([high, low])) % bytes.len();
        bytes[at] ^= flips;
    }
    fs::write(&path, bytes).unwrap();

    let Some(mut store) = open_sample(&path) else { return };
    for (name, value) in [("invoice", Some(-7)), ("=a;b", Some((1 << 53) + 1)), ("other", None)] {
        assert_eq!(store.counter(name).unwrap_or(value), value);
    }
    if let Ok(stock) = store.stock(STOCK) {
        assert_eq!(
            stock.map(|it| [it.available(), it.reserved(), it.completed()]),
            Some([10, 2, 1])
        );
    }
    exercise(&store);
}
