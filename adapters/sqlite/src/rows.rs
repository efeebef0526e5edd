//! How each kind of entry is a row: a name, some integers, perhaps a text, and a checksum.
//!
//! SQLite checks the shape of its pages but not their content, so a flipped bit would be a quietly
//! different value.

use rusqlite::{Statement, ToSql, types::ValueRef};
use tallymark_core::{
    Hold, HoldDetails, HoldItem, HoldState, KeyRecord, Outcome, Stock, UnixMillis,
};
use tallymark_std::{
    Entry,
    backend::DeviceRow,
    backend::text::{
        details_from_text, details_to_text, items_from_text, items_to_text, outcomes_from_text,
        outcomes_to_text,
    },
};

use crate::error::SqlError;

const NEVER: i64 = -1;
/// A row that keeps its size when its hold ends is overwritten in place, and splits no page.
const ROOM_FOR_THE_END: &str = "            ";
/// The link of a table's last row.
pub(crate) const END: i64 = -1;

pub(crate) type HoldRow = (Hold, Vec<HoldItem<String>>, HoldDetails<String>);
/// With the outcomes of a transaction's operations.
pub(crate) type KeyRow = (KeyRecord, Vec<Outcome>);

pub(crate) trait Row: Sized {
    const WHAT: &str;
    const SQL: Sql;
    /// It then has no text.
    const IS_LINKED: bool = false;
    type Numbers: AsRef<[i64]> + AsMut<[i64]> + Copy + Default;

    fn decode(numbers: Self::Numbers, text: &str) -> Option<Self>;
    fn into_entry(self, name: String) -> Entry;

    fn link(&self) -> Option<i64> {
        None
    }
}

/// A row of a [chain](crate::chain).
#[derive(Clone, Copy)]
pub(crate) struct Linked<F> {
    pub figures: F,
    pub link: i64,
}

/// A counter's value, or a stock. The link is the last of its row's numbers.
pub(crate) trait Figures: Copy + Default {
    const WHAT: &str;
    const SQL: Sql;
    type Numbers: AsRef<[i64]> + AsMut<[i64]> + Copy + Default;

    fn encode(self, link: i64) -> Self::Numbers;
    fn decode(numbers: Self::Numbers) -> Option<Linked<Self>>;
    fn into_entry(self, name: String) -> Entry;
}

pub(crate) struct Sql {
    pub get: &'static str,
    pub after: &'static str,
    pub at_or_before: &'static str,
    pub last: &'static str,
    /// For one row; `values` is added for each further one.
    pub put: &'static str,
    pub values: &'static str,
    pub delete: &'static str,
}

macro_rules! sql {
    ($table:literal, $values:literal) => {
        Sql {
            get: concat!("SELECT * FROM ", $table, " WHERE name = ?"),
            after: concat!("SELECT * FROM ", $table, " WHERE name > ? ORDER BY name"),
            at_or_before: concat!("SELECT * FROM ", $table, " WHERE name <= ? ORDER BY name DESC"),
            last: concat!("SELECT * FROM ", $table, " ORDER BY name DESC"),
            put: concat!("INSERT INTO ", $table, " VALUES (", $values, ")"),
            values: concat!("(", $values, ")"),
            delete: concat!("DELETE FROM ", $table, " WHERE name = ?"),
        }
    };
}

impl Figures for i64 {
    const WHAT: &str = "counter";
    const SQL: Sql = sql!("counters", "?, ?, ?, ?");
    type Numbers = [i64; 2];

    fn encode(self, link: i64) -> [i64; 2] {
        [self, link]
    }

    fn decode([figures, link]: [i64; 2]) -> Option<Linked<Self>> {
        Some(Linked { figures, link })
    }

    fn into_entry(self, name: String) -> Entry {
        Entry::Counter { name, value: self }
    }
}

impl Figures for Stock {
    const WHAT: &str = "stock";
    const SQL: Sql = sql!("stocks", "?, ?, ?, ?, ?, ?, ?");
    type Numbers = [i64; 5];

    fn encode(self, link: i64) -> [i64; 5] {
        [self.available(), self.reserved(), self.completed(), self.held(), link.cast_unsigned()]
            .map(u64::cast_signed)
    }

    fn decode([figures @ .., link]: [i64; 5]) -> Option<Linked<Self>> {
        let [available, reserved, completed, held] = figures.map(i64::cast_unsigned);
        Some(Linked {
            figures: Self::new(available, reserved, completed).ok()?.with_held(held).ok()?,
            link,
        })
    }

    fn into_entry(self, name: String) -> Entry {
        Entry::Stock { name, stock: self }
    }
}

impl<F: Figures> Row for Linked<F> {
    const WHAT: &str = F::WHAT;
    const SQL: Sql = F::SQL;
    const IS_LINKED: bool = true;
    type Numbers = F::Numbers;

    fn decode(numbers: F::Numbers, _: &str) -> Option<Self> {
        F::decode(numbers)
    }

    fn into_entry(self, name: String) -> Entry {
        self.figures.into_entry(name)
    }

    fn link(&self) -> Option<i64> {
        Some(self.link)
    }
}

impl Row for HoldRow {
    const WHAT: &str = "hold";
    const SQL: Sql = sql!("holds", "?, ?, ?, ?, ?");
    type Numbers = [i64; 2];

    fn decode([state, due]: [i64; 2], text: &str) -> Option<Self> {
        let state = *HoldState::ALL.get(usize::try_from(state).ok()?)?;
        let (items, details) = text.split_at(text.bytes().rposition(|byte| byte == b'\n')? + 1);
        let (revision, details) = details_from_text(details.trim_ascii_start())?;
        let hold = Hold::new(state, due.try_into().ok().map(UnixMillis)).with_revision(revision);
        Some((hold, items_from_text(items)?, details))
    }

    fn into_entry(self, key: String) -> Entry {
        Entry::hold(key, self.0, self.1, self.2)
    }
}

impl Row for KeyRow {
    const WHAT: &str = "request key";
    const SQL: Sql = sql!("request_keys", "?, ?, ?, ?, ?");
    type Numbers = [i64; 2];

    fn decode(numbers: [i64; 2], text: &str) -> Option<Self> {
        let [fingerprint, due] = numbers.map(i64::cast_unsigned);
        let (outcome, outcomes) = outcomes_from_text(text)?;
        Some((KeyRecord::new(fingerprint, outcome, UnixMillis(due)), outcomes))
    }

    fn into_entry(self, key: String) -> Entry {
        Entry::key(key, self.0, self.1)
    }
}

/// The text of a row of the table of devices.
pub(crate) struct DeviceText(pub String);

impl Row for DeviceText {
    const WHAT: &str = "device's row";
    const SQL: Sql = sql!("devices", "?, ?, ?");
    type Numbers = [i64; 0];

    fn decode([]: [i64; 0], text: &str) -> Option<Self> {
        Some(Self(text.into()))
    }

    fn into_entry(self, name: String) -> Entry {
        Entry::Device(DeviceRow { name, text: self.0 })
    }
}

/// A row as it is stored, but for its checksum.
pub(crate) struct Columns<'a, R: Row> {
    pub name: &'a str,
    pub numbers: R::Numbers,
    pub text: &'a str,
}

impl<R: Row> Columns<'_, R> {
    pub fn decode(&self) -> Option<R> {
        R::decode(self.numbers, self.text)
    }
}

pub(crate) fn link_to(name: &str) -> i64 {
    crc32fast::hash(name.as_bytes()).into()
}

pub(crate) fn linked<F: Figures>(name: &str, row: Linked<F>) -> Columns<'_, Linked<F>> {
    Columns { name, numbers: row.figures.encode(row.link), text: "" }
}

pub(crate) fn hold(
    hold: Hold,
    items: &[HoldItem<String>],
    details: HoldDetails<&str>,
) -> ([i64; 2], String) {
    let mut text = items_to_text(items);
    if hold.is_open() && details.created.is_some() {
        text.push_str(ROOM_FOR_THE_END);
    }
    text.push_str(&details_to_text(hold.revision(), details));
    let due = hold.due().map_or(NEVER, |due| due.0.cast_signed());
    ([hold.state() as i64, due], text)
}

pub(crate) fn key(
    record: KeyRecord,
    outcomes: impl Iterator<Item = Outcome>,
) -> ([i64; 2], String) {
    let numbers = [record.fingerprint, record.kept_until.0].map(u64::cast_signed);
    (numbers, outcomes_to_text(record.outcome, outcomes))
}

/// Runs a statement that takes exactly these rows.
pub(crate) fn write<'a, R: Row>(
    put: &mut Statement<'_>,
    rows: impl IntoIterator<Item = Columns<'a, R>>,
) -> Result<(), SqlError> {
    let mut bound = 0usize;
    let mut bind = |value: &dyn ToSql| {
        bound += 1;
        put.raw_bind_parameter(bound, value)
    };
    for Columns { name, numbers, text } in rows {
        bind(&name)?;
        numbers.as_ref().iter().try_for_each(|number| bind(number))?;
        if !R::IS_LINKED {
            bind(&text)?;
        }
        bind(&checksum(name, numbers.as_ref(), text))?;
    }
    Ok(put.raw_execute().map(drop)?)
}

/// Passes the first row that `select` finds for `name` through `take`.
pub(crate) fn first<R: Row, T>(
    select: &mut Statement<'_>,
    name: &str,
    take: impl FnOnce(&str, R) -> T,
) -> Result<Option<T>, SqlError> {
    select
        .query([name])?
        .next()?
        .map(|row| read(row).map(|(name, row)| take(name, row)))
        .transpose()
}

/// A row's name and content, once its checksum has been found right.
pub(crate) fn read<'a, R: Row>(row: &'a rusqlite::Row<'_>) -> Result<(&'a str, R), SqlError> {
    sound_columns(row).and_then(|columns| Some((columns.name, columns.decode()?))).ok_or_else(
        || {
            let name = match row.get_ref(0) {
                Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => String::from_utf8_lossy(bytes),
                _ => "".into(),
            };
            SqlError::Damaged(format!("the {} {name:?} fails its checksum", R::WHAT))
        },
    )
}

/// `None` if the row fails its checksum.
pub(crate) fn sound_columns<'a, R: Row>(row: &'a rusqlite::Row<'_>) -> Option<Columns<'a, R>> {
    let column = |at: usize| row.get_ref(at).ok();
    let (name, mut numbers) = (column(0)?.as_str().ok()?, R::Numbers::default());
    for (number, at) in numbers.as_mut().iter_mut().zip(1..) {
        *number = column(at)?.as_i64().ok()?;
    }
    let rest = numbers.as_ref().len() + 1;
    let text = if R::IS_LINKED { "" } else { column(rest)?.as_str().ok()? };
    let stored = column(rest + usize::from(!R::IS_LINKED))?.as_i64().ok()?;
    (stored == checksum(name, numbers.as_ref(), text).into()).then_some(Columns {
        name,
        numbers,
        text,
    })
}

/// Takes at most five numbers.
pub(crate) fn checksum(name: &str, numbers: &[i64], text: impl AsRef<[u8]>) -> i32 {
    // Together, as the CRC is slow on pieces of less than 16 bytes.
    let mut bytes = [[0; 8]; 5];
    bytes.iter_mut().zip(numbers).for_each(|(bytes, number)| *bytes = number.to_le_bytes());
    let mut crc = crc32fast::Hasher::new();
    crc.update(name.as_bytes());
    crc.update(bytes[..numbers.len()].as_flattened());
    crc.update(text.as_ref());
    crc.finalize().cast_signed()
}
