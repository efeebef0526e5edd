//! A counter's and a stock's file. One that cannot be read is left as it is, and is never zero.

use std::{fs, path::Path};

use tallymark::{CounterStore, FileStore};

use crate::support::record;

pub fn check(input: &[u8]) {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), record(input));
    let mut store = FileStore::open(&folder).unwrap().without_sync();
    let says_absent = String::from_utf8_lossy(input).contains(" absent ");
    let file = |kind| {
        let path = folder.path().join(format!("n-1b16b1df538ba12dc3f97edbb85caa70.{kind}"));
        fs::write(&path, &bytes).map(|()| path).unwrap()
    };
    let is_untouched = |path: &Path| fs::read(path).unwrap() == bytes;

    let path = file("counter");
    match (store.counter("n"), store.next("n")) {
        (Ok(before), Ok(after)) => {
            assert!(before.is_some() || says_absent);
            assert_eq!(after, before.unwrap_or(0) + 1);
            assert_eq!(store.counter("n").unwrap(), Some(after));
        }
        (Ok(Some(i64::MAX)) | Err(_), Err(_)) => assert!(is_untouched(&path)),
        outcomes => panic!("{outcomes:?}"),
    }

    let path = file("stock");
    match (store.stock("n"), store.reserve("n", 1)) {
        (Ok(Some(before)), Ok(moved)) => {
            assert_eq!(moved, before.available().min(1));
            assert_eq!(store.stock("n").unwrap().unwrap().available(), before.available() - moved);
        }
        (Ok(None), Err(_)) => assert!(says_absent),
        (Err(_), Err(_)) => assert!(is_untouched(&path)),
        outcomes => panic!("{outcomes:?}"),
    }
}
