//! A CSV, an export or a pool's export. What is read must export and read back the same, in both forms.

use std::fs;

use tallymark::{Entry, Name};
use tallymark_cli::parsers::{Source, csv, json};

use crate::support::pool;

pub fn check(input: &[u8]) {
    let Some(source) = source(input) else { return };
    if let Ok(Some(contents)) = source.pool() {
        let pool = pool::with_fields([].into());
        if pool.import(&contents, true, false).is_ok() {
            assert_eq!(pool.import(&contents, true, false).unwrap().added, 0);
            pool.snapshot().unwrap();
        }
    }
    let mut entries = read(&source);
    entries.retain(|entry| Name::new(entry.name()).is_ok());
    let lines = |write: fn(Entry) -> String| {
        entries.iter().map(|entry| write(entry.clone()) + "\n").collect::<String>()
    };
    let end = json::last_line(entries.len() as u64);
    for export in [
        format!("{}\n{}{end}\n", json::first_line(), lines(json::write)),
        format!("{}\n{}", csv::first_line(), lines(csv::write)),
    ] {
        assert_eq!(read(&self::source(export.as_bytes()).unwrap()), entries, "{export}");
    }
}

fn source(bytes: &[u8]) -> Option<Source> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Source::open(file.path()).ok()
}

/// Up to the first fault.
fn read(source: &Source) -> Vec<Entry> {
    let mut entries = Vec::new();
    let _ = source.read(&mut |_, entry| {
        entries.push(entry);
        Ok(())
    });
    entries
}
