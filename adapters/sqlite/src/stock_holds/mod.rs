//! The index of open holds by stock, which lets one stock be served while another has a backlog.
//!
//! A row for each hold would cost as much as the hold itself, so a row has a list of them. The index
//! only repeats what the holds say: a reader that finds it damaged does without, and a writer rebuilds it.

mod changes;
mod list;

use std::ops::ControlFlow::{self, Break, Continue};

use rusqlite::Connection;
use tallymark_core::{Hold, HoldItem, UnixMillis};

pub(crate) use self::changes::Changes;
use self::list::List;
use crate::{
    error::SqlError,
    rows::{self, HoldRow},
};

/// In the order of the index.
const OPEN_HOLDS: [&str; 2] = [
    "SELECT * FROM holds WHERE state = 0 AND due >= 0 ORDER BY due, name",
    "SELECT * FROM holds WHERE state = 0 AND due < 0 ORDER BY name",
];
const FROM: &str = "SELECT * FROM stock_holds WHERE stock = ?1 AND (due, name) >= (?2, ?3)
    ORDER BY due, name";
const FIRST_AT_OR_BEFORE: &str = "SELECT due, name FROM stock_holds
    WHERE stock = ?1 AND (due, name) <= (?2, ?3) ORDER BY due DESC, name DESC";
/// With `stock = ?`, SQLite would load each whole row to find where the stock ends.
const HEADS: &str = "SELECT stock, due, name, last_due, units, holds_crc, crc FROM stock_holds
    WHERE stock >= ? ORDER BY stock, due, name";

/// Bounds the memory of a rebuild.
const ITEMS_AT_ONCE: usize = 20_000;

/// Makes the index anew from the holds. It leaves out those that are damaged, as they cannot expire.
pub(crate) fn rebuild(db: &Connection) -> Result<(), SqlError> {
    db.execute_batch("DELETE FROM stock_holds")?;
    let (mut changes, mut count) = (Changes::default(), 0);
    each_open_hold(db, |key, hold, items| {
        changes.add(key, hold, items);
        count += items.len();
        if count >= ITEMS_AT_ONCE {
            count = 0;
            std::mem::take(&mut changes).write(db)?;
        }
        Ok(())
    })?;
    changes.write(db)
}

/// Reads all of the index, and compares it with the holds.
pub(crate) fn check(db: &Connection) -> Result<(), SqlError> {
    let digest = |stock: &str, due: i64, units: u64, key: &str| {
        i64::from(rows::checksum(stock, &[due, units.cast_signed()], key))
    };
    let mut difference = 0i64;
    each_open_hold(db, |key, hold, items| {
        let held = items.iter().filter(|item| item.held() > 0);
        difference +=
            held.map(|it| digest(&it.name, list::due_of(hold), it.held(), key)).sum::<i64>();
        Ok(())
    })?;
    let mut select = db.prepare("SELECT * FROM stock_holds")?;
    let mut found = select.query([])?;
    while let Some(row) = found.next()? {
        let stock: String = row.get(0)?;
        let holds = List::read(&stock, row)?.holds()?;
        difference -= holds.iter().map(|it| digest(&stock, it.due, it.units, it.key)).sum::<i64>();
    }
    let differs = || SqlError::Damaged("the holds and their index by stock disagree".into());
    (difference == 0).then_some(()).ok_or_else(differs)
}

/// Visits the keys of the holds on `stock` that are due at `now` and come after `after`, with their times.
pub(crate) fn due_keys(
    db: &Connection,
    stock: &str,
    now: UnixMillis,
    after: (UnixMillis, &str),
    mut visit: impl FnMut(UnixMillis, &str) -> Result<ControlFlow<()>, SqlError>,
) -> Result<(), SqlError> {
    let (now, after) = (now.0.cast_signed(), (after.0.0.cast_signed(), after.1));
    lists_from(db, stock, after, |list| {
        for held in list.holds()?.iter().filter(|held| held.order() > after) {
            if held.due > now || visit(UnixMillis(held.due.cast_unsigned()), held.key)?.is_break() {
                return Ok(Break(()));
            }
        }
        Ok(Continue(()))
    })
}

/// How many units of `stock` are in holds that are due at `now`. A row of the index that is lost
/// shows in a total that differs from the stock's own count of `held` units.
pub(crate) fn due_units(
    db: &Connection,
    stock: &str,
    held: u64,
    now: UnixMillis,
) -> Result<u64, SqlError> {
    let (mut units, mut total, now) = (0u64, 0u64, now.0.cast_signed());
    let mut select = db.prepare_cached(HEADS)?;
    let mut found = select.query([stock])?;
    while let Some(row) = found.next()?
        && row.get_ref(0)?.as_bytes().is_ok_and(|name| name == stock.as_bytes())
    {
        let head = List::read(stock, row)?;
        total = total.saturating_add(head.units);
        if head.last_due <= now {
            units = units.saturating_add(head.units);
        } else if head.first.0 <= now {
            lists_from(db, stock, head.first, |partly_due| {
                let due = partly_due.holds()?.into_iter().filter(|held| held.due <= now);
                units = due.fold(units, |units, held| units.saturating_add(held.units));
                Ok(Break(()))
            })?;
        }
    }
    (total == held).then_some(units).ok_or_else(|| list::damaged(stock))
}

/// Visits the stock's lists, from the one in which `place` belongs.
fn lists_from(
    db: &Connection,
    stock: &str,
    (due, key): (i64, &str),
    mut visit: impl FnMut(List<'_>) -> Result<ControlFlow<()>, SqlError>,
) -> Result<(), SqlError> {
    let mut select = db.prepare_cached(FIRST_AT_OR_BEFORE)?;
    let first = select.query((stock, due, key))?.next()?.map(TryInto::try_into).transpose()?;
    let (due, key): (i64, String) = first.unwrap_or_else(|| (due, key.into()));
    let mut select = db.prepare_cached(FROM)?;
    let mut found = select.query((stock, due, key))?;
    while let Some(row) = found.next()?
        && visit(List::read(stock, row)?)?.is_continue()
    {}
    Ok(())
}

fn each_open_hold(
    db: &Connection,
    mut visit: impl FnMut(&str, Hold, &[HoldItem<String>]) -> Result<(), SqlError>,
) -> Result<(), SqlError> {
    for sql in OPEN_HOLDS {
        let mut select = db.prepare(sql)?;
        let mut found = select.query([])?;
        while let Some(row) = found.next()? {
            if let Ok((key, (hold, items, _))) = rows::read::<HoldRow>(row) {
                visit(key, hold, &items)?;
            }
        }
    }
    Ok(())
}
