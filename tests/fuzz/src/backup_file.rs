//! A backup without its last line. If it passes the check, restoring it must never open the store,
//! and a store that it has filled must give a backup with nothing more in it.

use sha2::{Digest, Sha256};
use tallymark::InMemory;
use tallymark_transfer::{Backup, backup, restore};

pub fn check(input: &[u8]) {
    let text = format!("{}\n", String::from_utf8_lossy(input));
    let entries = ["counter", "stock", "hold", "key"]
        .map(|kind| text.matches(&format!("{{\"kind\":\"{kind}\"")).count());
    let sum = String::from_iter(Sha256::digest(&text).iter().map(|byte| format!("{byte:02x}")));
    let entries: usize = entries.iter().sum();
    let file = format!(r#"{text}{{"kind":"end","entries":{entries},"sha256":"{sum}"}}"#);
    let Ok(mut checked) = Backup::from_reader("input", file.as_bytes(), |_| {}) else { return };

    let store = InMemory::new().open().unwrap();
    if restore(&mut checked, &store, |_| {}).is_ok() {
        assert!(store.status().unwrap().is_suspended());
        let (again, first) = (backup(&store, Vec::new(), |_| {}).unwrap(), checked.report());
        assert!(again.entries <= first.entries && again.has_pool == first.has_pool);
        if let Some(first) = first.journal {
            assert!(
                again
                    .journal
                    .is_some_and(|it| it.cursor == first.cursor && it.entries <= first.entries)
            );
        }
    }
}
