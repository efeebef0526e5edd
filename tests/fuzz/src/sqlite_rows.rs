//! Rows with right checksums, put into the sample store: a table and its columns, parted by tabs.
//! In the last column, `|` is a line feed.

use rusqlite::{Connection, params_from_iter, types::Value};

use crate::support::store::{exercise, open_sample, write_sample};

/// Each table's name, how many integers follow a row's name, and whether a text follows those.
const TABLES: [(&str, usize, bool); 4] =
    [("counters", 2, false), ("stocks", 5, false), ("holds", 2, true), ("request_keys", 2, true)];

pub fn check(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    write_sample(&path);
    let db = Connection::open(&path).unwrap();
    String::from_utf8_lossy(input).lines().take(16).for_each(|row| _ = put(&db, row));
    drop(db);
    exercise(&open_sample(&path).unwrap());
}

fn put(db: &Connection, row: &str) -> Option<usize> {
    let mut columns = row.split('\t');
    let (table, name) = (columns.next()?, columns.next()?);
    let (table, integers, has_text) = TABLES.into_iter().find(|(known, ..)| *known == table)?;
    let (mut values, mut signed) = (vec![Value::Text(name.into())], Vec::from(name));
    for _ in 0..integers {
        let integer: i64 = columns.next()?.parse().ok()?;
        values.push(integer.into());
        signed.extend(integer.to_le_bytes());
    }
    if has_text {
        let text = columns.next()?.replace('|', "\n");
        signed.extend(text.bytes());
        values.push(text.into());
    }
    values.push(crc32fast::hash(&signed).cast_signed().into());
    let places = vec!["?"; values.len()].join(",");
    db.execute(&format!("REPLACE INTO {table} VALUES ({places})"), params_from_iter(values)).ok()
}
