//! Compares one entry of the file with what the store has under its name.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    ops::ControlFlow::Continue,
};

use tallymark::{
    Entry, Error, ErrorKind, HoldItem, HoldState, Outcome, Stock, Store, SystemClock,
    backend::{Backend, Span, Table},
};
use tallymark_std::{EntryView, backend::text::outcomes_to_text};

use crate::entry::is_hold_or_key;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Add,
    Replace,
    /// The store has the same.
    Skip,
    /// The store has something else, which stays.
    Keep,
}

/// With a warning, which completes the sentence `the counter "n" ...`.
type Decision = (Action, Option<String>);

pub struct Comparer<'a> {
    store: &'a Store,
    replace: bool,
    with_holds: bool,
    is_resumed: bool,
    /// For each stock that this import writes, the reserved units that its open holds can take over.
    unclaimed: HashMap<String, u64>,
    hasher: RandomState,
    /// Hashes of the store's holds and request keys, listed when first needed.
    listed: Option<HashSet<u64>>,
}

impl<'a> Comparer<'a> {
    pub fn new(store: &'a Store, replace: bool, with_holds: bool, is_resumed: bool) -> Self {
        let (unclaimed, hasher) = Default::default();
        Self { store, replace, with_holds, is_resumed, unclaimed, hasher, listed: None }
    }

    /// Stocks must come before their holds.
    pub fn compare(&mut self, entry: &Entry, stored: Option<Outcome>) -> Result<Decision, Error> {
        let now = SystemClock::read();
        let is_sum = ["total", "sum"].iter().any(|it| entry.name().eq_ignore_ascii_case(it));
        let decision = match (EntryView::of(entry), stored) {
            (EntryView::Counter(value), Some(Outcome::Counter(stored))) => {
                self.counter(value, stored)
            }
            (EntryView::Stock(stock), stored) => self.stock(entry.name(), stock, stored),
            (EntryView::Hold(hold, ..), Some(Outcome::Hold(stored)))
                if stored.state() != hold.state()
                    && (!hold.is_open() || stored.state() == HoldState::Completed) =>
            {
                keep(format!("is {} in the store", stored.state()))
            }
            (EntryView::Hold(..), Some(_)) if !self.is_listed(entry)? => {
                keep("has other items or amounts in the store, or another revision or note")
            }
            (EntryView::Hold(hold, items, _), stored) if hold.is_open() => {
                self.open_hold(items, stored.is_some())
            }
            (EntryView::Key(..), Some(_)) if !self.is_listed(entry)? => {
                keep("was used for another change in the store")
            }
            (_, Some(_)) => (Action::Skip, None),
            (EntryView::Hold(hold, ..), None) if hold.is_due(now) => (Action::Skip, None),
            (EntryView::Key(record, _), None) if record.kept_until <= now => (Action::Skip, None),
            (_, None) => (Action::Add, None),
        };
        Ok(match decision {
            (Action::Add, _) if is_sum => (Action::Add, Some("may be the table's sum".into())),
            other => other,
        })
    }

    /// For an entry that an interrupted run has written. It may have been used since.
    pub fn recheck(&mut self, entry: &Entry, stored: Option<Outcome>) -> Decision {
        match (entry, stored) {
            (Entry::Stock { name, stock }, Some(Outcome::Stock(stored))) if stock.held() > 0 => {
                self.unclaimed.insert(name.clone(), stored.stock.reserved() - stored.stock.held());
            }
            (_, None) if !is_hold_or_key(entry) => return keep("has been deleted"),
            _ => {}
        }
        (Action::Skip, None)
    }

    fn counter(&self, value: i64, stored: i64) -> Decision {
        match self.replace {
            _ if stored == value => (Action::Skip, None),
            false => keep(format!("is {stored} in the store and {value} in the file")),
            true => {
                let warning = format!("goes back from {stored} to {value}, and will repeat values");
                (Action::Replace, (value.unsigned_abs() < stored.unsigned_abs()).then_some(warning))
            }
        }
    }

    fn stock(&mut self, name: &str, stock: Stock, stored: Option<Outcome>) -> Decision {
        let old = if let Some(Outcome::Stock(stored)) = stored { Some(stored.stock) } else { None };
        // Holds that have expired or been released make no difference to these figures.
        let figures = |stock: Stock, held| {
            (stock.available() + stock.reserved(), stock.reserved() - held, stock.completed())
        };
        let is_same =
            |held| old.is_some_and(|old| figures(old, old.held()) == figures(stock, held));
        if self.with_holds && is_same(stock.held()) {
            return (Action::Skip, None);
        } else if self.with_holds && stock.held() > 0 {
            self.unclaimed.insert(name.into(), stock.held());
        }
        let Some(old) = old else { return (Action::Add, None) };
        let (available, reserved, completed) = (old.available(), old.reserved(), old.completed());
        // A stock is written with none of its units held, and stays so until its holds follow.
        if (self.is_resumed || !self.with_holds) && is_same(0) {
            (Action::Skip, None)
        } else if old.held() > 0 {
            keep(
                "differs, and has open holds in the store; correct it with `tallymark stock count`",
            )
        } else if self.replace {
            let resells = stock.available() > available && reserved + completed > 0;
            let warning = "has units reserved or completed, which may be sold again";
            (Action::Replace, resells.then(|| warning.into()))
        } else {
            let sold = format!("completed={completed} exhausted={}", old.exhausted());
            keep(format!("differs; the store has available={available} reserved={reserved} {sold}"))
        }
    }

    /// An open hold and its stocks must be new together, or in the store together.
    fn open_hold(&mut self, items: &[HoldItem<String>], is_stored: bool) -> Decision {
        // An item that is wholly completed needs nothing of its stock.
        let items = || items.iter().filter(|item| item.held() > 0);
        let unclaimed = |item: &HoldItem<String>| self.unclaimed.get(&item.name).copied();
        if is_stored {
            return match items().find(|item| !self.is_resumed && unclaimed(item).is_some()) {
                Some(item) => {
                    keep(format!("is in the store, but its stock {:?} differs", item.name))
                }
                None => (Action::Skip, None),
            };
        }
        if let Some(item) = items().find(|item| unclaimed(item) < Some(item.held())) {
            return keep(format!("is new, but the store has its stock {:?} already", item.name));
        }
        for item in items() {
            self.unclaimed.entry(item.name.clone()).and_modify(|units| *units -= item.held());
        }
        (Action::Add, None)
    }

    /// Whether the store has this hold with the same items and history, or this key for the same
    /// request and answers. Only a listing shows those.
    fn is_listed(&mut self, entry: &Entry) -> Result<bool, Error> {
        if self.listed.is_none() {
            let mut listed = HashSet::new();
            for table in [Table::Holds, Table::Keys] {
                let done = self.store.list(table, Span::After(""), &mut |entry| {
                    listed.insert(self.hash(&entry));
                    Continue(())
                });
                // A listing reports damage after its sound entries. One that the file needs has failed its read.
                done.or_else(|why| (why.kind() == ErrorKind::Damaged).then_some(()).ok_or(why))?;
            }
            self.listed = Some(listed);
        }
        Ok(self.listed.as_ref().is_some_and(|listed| listed.contains(&self.hash(entry))))
    }

    /// It leaves out whatever the passing of time can change.
    fn hash(&self, entry: &Entry) -> u64 {
        match EntryView::of(entry) {
            EntryView::Hold(hold, items, details) => {
                let items = items.iter().map(|item| (&item.name, item.units, item.completed));
                let history =
                    (hold.revision(), details.note, details.first_items, details.last_items);
                self.hasher.hash_one((entry.name(), BTreeSet::from_iter(items), history))
            }
            EntryView::Key(record, outcomes) => {
                let answers = outcomes_to_text(record.outcome, outcomes.iter().copied());
                self.hasher.hash_one((entry.name(), record.fingerprint, answers))
            }
            EntryView::Counter(_) | EntryView::Stock(_) | EntryView::Device(_) => 0,
        }
    }
}

fn keep(why: impl Into<String>) -> Decision {
    (Action::Keep, Some(why.into()))
}
