//! The journal's index by name.
//!
//! Every hold's key is a name, so a row for each name would cost as much as the hold itself. Instead
//! the names are hashed into 256 buckets, and each bucket gets one row for thousands of entries. That
//! row has a mark for each of its names and each group of 64 positions in which the name occurs. A
//! reader goes through the rows of one bucket, and reads only the groups that are marked.

use std::ops::{
    ControlFlow::{Break, Continue},
    Range,
};

use rusqlite::Connection;
use tallymark_std::backend::text::names_in_line;

use super::{
    GROUP_LEN,
    blocks::{Block, Blocks, Flow},
    read_lines,
};
use crate::error::SqlError;

/// A mark has the group's place in its row in these low bits, and the name's hash in the others.
const PLACE_MASK: u32 = (1 << 10) - 1;
/// In place of a hash: the group could not be read, so it may have any name.
const ANY_NAME: u32 = 0;

/// Indexes `positions`, and drops the rows that are wholly before `oldest`.
pub(super) fn add(db: &Connection, mut positions: Range<u64>, oldest: u64) -> Result<(), SqlError> {
    while !positions.is_empty() {
        let first_group = positions.start / GROUP_LEN;
        let end = positions.end.min((first_group + u64::from(PLACE_MASK) + 1) * GROUP_LEN);
        for (bucket, marks) in (0..=u8::MAX).zip(marks_of(db, positions.start..end)?) {
            let rows = Blocks::names(db, bucket);
            rows.put(Block {
                positions: positions.start..end,
                tag: 0,
                body: marks.as_flattened(),
            })?;
            rows.drop_before(oldest)?;
        }
        positions.start = end;
    }
    Ok(())
}

/// Visits those stretches of `positions` that may have entries of `name`.
pub(super) fn find(
    db: &Connection,
    name: &str,
    positions: Range<u64>,
    backwards: bool,
    mut visit: impl FnMut(Range<u64>) -> Flow,
) -> Flow {
    let (bucket, hash) = hash_of(name);
    Blocks::names(db, bucket).walk(positions.clone(), backwards, |row| {
        let marks = row.body.as_chunks().0.iter().map(|&mark| u32::from_le_bytes(mark));
        let marks = marks.filter(|mark| [hash, ANY_NAME].contains(&(mark & !PLACE_MASK)));
        let mut places: Vec<_> = marks.map(|mark| u64::from(mark & PLACE_MASK)).collect();
        places.dedup();
        if backwards {
            places.reverse();
        }
        let (start, end) =
            (row.positions.start.max(positions.start), row.positions.end.min(positions.end));
        for place in places {
            let first = (row.positions.start / GROUP_LEN + place) * GROUP_LEN;
            if visit(first.max(start)..end.min(first + GROUP_LEN))?.is_break() {
                return Ok(Break(()));
            }
        }
        Ok(Continue(()))
    })
}

/// The marks of each bucket, in the order of their groups.
fn marks_of(db: &Connection, positions: Range<u64>) -> Result<Vec<Vec<[u8; 4]>>, SqlError> {
    let place_of = |position: u64| (position / GROUP_LEN - positions.start / GROUP_LEN) as u32;
    let (mut buckets, mut unread) = (vec![Vec::<[u8; 4]>::new(); 256], positions.start);
    let read = read_lines(db, positions.clone(), false, None, &mut |cursor, line| {
        let place = place_of(cursor.position());
        for (bucket, hash) in names_in_line(line).map(hash_of) {
            let (marks, mark) = (&mut buckets[usize::from(bucket)], (hash | place).to_le_bytes());
            let is_of_group = |it: &&[u8; 4]| u32::from_le_bytes(**it) & PLACE_MASK == place;
            if !marks.iter().rev().take_while(is_of_group).any(|it| *it == mark) {
                marks.push(mark);
            }
        }
        unread = cursor.position() + 1;
        Continue(())
    });
    match read {
        // Changes go on, and a reader of any name comes upon the damage.
        Err(SqlError::Journal(_)) => {
            let places = place_of(unread)..=place_of(positions.end - 1);
            let marks = places.map(|place| (ANY_NAME | place).to_le_bytes());
            buckets.iter_mut().for_each(|bucket| bucket.extend(marks.clone()));
        }
        read => _ = read?,
    }
    Ok(buckets)
}

fn hash_of(name: &str) -> (u8, u32) {
    let crc = crc32fast::hash(name.as_bytes());
    (crc as u8, crc & !PLACE_MASK)
}
