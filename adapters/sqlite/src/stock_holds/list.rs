//! A row of `stock_holds`: some of one stock's open holds, in the order of their times and keys.

use rusqlite::{Connection, Row};
use tallymark_core::Hold;

use crate::{error::SqlError, rows::checksum};

/// With the columns before it, a list of this size needs one page beside its cell.
const MOST_BYTES: usize = 4000;

/// What one hold has of the stock.
#[derive(Clone, Copy)]
pub(super) struct Held<'a> {
    pub due: i64,
    pub key: &'a str,
    pub units: u64,
}

impl<'a> Held<'a> {
    pub fn order(&self) -> (i64, &'a str) {
        (self.due, self.key)
    }
}

/// An open hold without a time to live comes last.
pub(super) fn due_of(hold: Hold) -> i64 {
    hold.due().map_or(i64::MAX, |due| due.0.cast_signed())
}

/// A row whose head has been found sound. Its holds are read only on demand.
pub(super) struct List<'a> {
    row: &'a Row<'a>,
    stock: &'a str,
    pub first: (i64, &'a str),
    pub last_due: i64,
    pub units: u64,
    holds_crc: i64,
}

impl<'a> List<'a> {
    pub fn read(stock: &'a str, row: &'a Row<'a>) -> Result<Self, SqlError> {
        let sound = || {
            let number = |at: usize| row.get_ref(at).ok()?.as_i64().ok();
            let numbers @ [due, last_due, units, holds_crc] =
                [number(1)?, number(3)?, number(4)?, number(5)?];
            let (key, units) = (row.get_ref(2).ok()?.as_str().ok()?, units.cast_unsigned());
            let list = Self { row, stock, first: (due, key), last_due, units, holds_crc };
            (number(6)? == checksum(stock, &numbers, key).into()).then_some(list)
        };
        sound().ok_or_else(|| damaged(stock))
    }

    /// The lines, for [`parse`].
    pub fn text(&self) -> Result<&'a str, SqlError> {
        let text = self.row.get_ref(7)?.as_str().ok();
        let sound = text.filter(|text| self.holds_crc == checksum("", &[], text).into());
        sound.ok_or_else(|| damaged(self.stock))
    }

    pub fn holds(&self) -> Result<Vec<Held<'a>>, SqlError> {
        parse(self.stock, self.first.0, self.text()?)
    }
}

pub(super) fn parse<'a>(stock: &str, first: i64, text: &'a str) -> Result<Vec<Held<'a>>, SqlError> {
    let held = |line: &'a str| {
        let (after_ms, rest) = number_and_rest(line)?;
        let (units, key) = number_and_rest(rest)?;
        Some(Held { due: first.wrapping_add_unsigned(after_ms), units, key })
    };
    let mut holds = Vec::with_capacity(text.len() / 16);
    for line in text.split_terminator('\n') {
        holds.push(held(line).ok_or_else(|| damaged(stock))?);
    }
    Ok(holds)
}

fn number_and_rest(text: &str) -> Option<(u64, &str)> {
    let space = text.bytes().position(|byte| byte == b' ')?;
    Some((text[..space].parse().ok()?, &text[space + 1..]))
}

/// Stores `holds` in as few rows as they need, of about equal length.
pub(super) fn write(db: &Connection, stock: &str, holds: &[Held<'_>]) -> Result<(), SqlError> {
    let rows = holds.iter().map(|held| held.key.len() + 8).sum::<usize>().div_ceil(MOST_BYTES);
    let (mut text, mut digits) = (String::with_capacity(MOST_BYTES), itoa::Buffer::new());
    for holds in holds.chunks(holds.len().div_ceil(rows.max(1)).max(1)) {
        let ((due, key), mut last_due, mut units) = (holds[0].order(), 0, 0u64);
        text.clear();
        for held in holds {
            for number in [held.due.abs_diff(due), held.units] {
                text.push_str(digits.format(number));
                text.push(' ');
            }
            text.push_str(held.key);
            text.push('\n');
            (last_due, units) = (held.due, units.saturating_add(held.units));
        }
        let (units, holds_crc) = (units.cast_signed(), checksum("", &[], &text));
        let crc = checksum(stock, &[due, last_due, units, holds_crc.into()], key);
        let mut put =
            db.prepare_cached("INSERT INTO stock_holds VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
        put.execute((stock, due, key, last_due, units, holds_crc, crc, &text))?;
    }
    Ok(())
}

pub(super) fn damaged(stock: &str) -> SqlError {
    SqlError::Damaged(format!(
        "the index of the holds on the stock {stock:?} is incomplete or fails its checksum"
    ))
}
