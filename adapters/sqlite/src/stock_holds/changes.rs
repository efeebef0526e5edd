//! Gathers a commit's changes to `stock_holds`, so that each list is read once and written once.

use std::{
    cmp::Ordering::{Equal, Greater, Less},
    collections::BTreeMap,
    ops::Range,
};

use rusqlite::{Connection, OptionalExtension};
use tallymark_core::{Hold, HoldItem};

use super::list::{self, Held, List};
use crate::error::SqlError;

const AT_OR_BEFORE: &str = "SELECT * FROM stock_holds WHERE stock = ?1 AND (due, name) <= (?2, ?3)
    ORDER BY due DESC, name DESC";
const NEXT: &str = "SELECT due, name FROM stock_holds WHERE stock = ?1 AND (due, name) > (?2, ?3)
    ORDER BY due, name";
const DELETE: &str = "DELETE FROM stock_holds WHERE stock = ? AND due = ? AND name = ?";

type Open<'a> = (Hold, &'a [HoldItem<String>]);

#[derive(Default)]
pub(crate) struct Changes {
    /// The holds' keys, one after the other.
    keys: String,
    by_stock: BTreeMap<String, Vec<Change>>,
}

struct Change {
    due: i64,
    key: Range<usize>,
    /// 0 removes the hold.
    units: u64,
}

impl Changes {
    /// Adds an open hold.
    pub fn add(&mut self, key: &str, hold: Hold, items: &[HoldItem<String>]) {
        self.note(key, hold, items, HoldItem::held);
    }

    /// Follows a change of a hold. `old` is as it was added, and `None` is a hold that is not open.
    pub fn replace(&mut self, key: &str, old: Option<Open<'_>>, new: Option<Open<'_>>) {
        // A device that is topped up holds as much as before, and its lists need not be written.
        if old.zip(new).is_some_and(|(old, new)| lines(old).eq(lines(new))) {
            return;
        }
        if let Some((hold, items)) = old {
            self.note(key, hold, items, |_| 0);
        }
        if let Some((hold, items)) = new {
            self.add(key, hold, items);
        }
    }

    fn note(
        &mut self,
        key: &str,
        hold: Hold,
        items: &[HoldItem<String>],
        units: impl Fn(&HoldItem<String>) -> u64,
    ) {
        let start = self.keys.len();
        self.keys.push_str(key);
        for item in items.iter().filter(|item| item.held() > 0) {
            let change =
                Change { due: list::due_of(hold), key: start..self.keys.len(), units: units(item) };
            match self.by_stock.get_mut(&item.name) {
                Some(changes) => changes.push(change),
                None => _ = self.by_stock.insert(item.name.clone(), vec![change]),
            }
        }
    }

    pub fn write(self, db: &Connection) -> Result<(), SqlError> {
        for (stock, changes) in &self.by_stock {
            let held = |it: &Change| Held {
                due: it.due,
                key: &self.keys[it.key.clone()],
                units: it.units,
            };
            let mut changes: Vec<_> = changes.iter().map(held).collect();
            // Stable, so that the last change of a hold is the one that counts.
            changes.sort_by_key(Held::order);
            let mut left = &changes[..];
            while !left.is_empty() {
                left = write_list(db, stock, left)?;
            }
        }
        Ok(())
    }
}

/// All that the index has of an open hold, for each of its stocks.
fn lines((hold, items): Open<'_>) -> impl Iterator<Item = (&str, i64, u64)> {
    items.iter().map(move |item| (item.name.as_str(), list::due_of(hold), item.held()))
}

/// Applies the first of `changes`, and those that belong in the same list. Returns the others.
fn write_list<'c, 'k>(
    db: &Connection,
    stock: &str,
    changes: &'c [Held<'k>],
) -> Result<&'c [Held<'k>], SqlError> {
    let (due, key) = changes[0].order();
    let next: Option<(i64, String)> = match changes.len() {
        1 => None,
        _ => {
            db.prepare_cached(NEXT)?.query_row((stock, due, key), |it| it.try_into()).optional()?
        }
    };
    let is_before_next =
        |it: &Held<'_>| next.as_ref().is_none_or(|next| it.order() < (next.0, &next.1));
    let (own, others) = changes.split_at(changes.partition_point(is_before_next).max(1));

    let old = match db.prepare_cached(AT_OR_BEFORE)?.query((stock, due, key))?.next()? {
        Some(row) => {
            let list = List::read(stock, row)?;
            Some((list.first.0, list.first.1.to_owned(), list.text()?.to_owned()))
        }
        None => None,
    };
    let lost = || list::damaged(stock);
    let Some((due, key, text)) = old else {
        return list::write(db, stock, &merge(&[], own).ok_or_else(lost)?).map(|()| others);
    };
    let holds = merge(&list::parse(stock, due, &text)?, own).ok_or_else(lost)?;
    // Otherwise the new row replaces it.
    if holds.first().is_none_or(|first| first.order() != (due, &key)) {
        db.prepare_cached(DELETE)?.execute((stock, due, &key))?;
    }
    list::write(db, stock, &holds).map(|()| others)
}

/// `None` if a hold that is to be removed is not there.
fn merge<'a>(mut old: &[Held<'a>], changes: &[Held<'a>]) -> Option<Vec<Held<'a>>> {
    let mut holds = Vec::with_capacity(old.len() + changes.len());
    for of_one_hold in changes.chunk_by(|a, b| a.order() == b.order()) {
        let last = of_one_hold[of_one_hold.len() - 1];
        let was_there = loop {
            match old.first().map(|held| held.order().cmp(&last.order())) {
                Some(Less) => holds.extend(old.split_off_first()),
                Some(Equal) => break old.split_off_first().is_some(),
                Some(Greater) | None => break false,
            }
        };
        if !was_there && of_one_hold[0].units == 0 {
            return None;
        }
        holds.extend((last.units > 0).then_some(last));
    }
    holds.extend(old);
    Some(holds)
}
