//! Decides what becomes of each entry, and writes it.

use std::collections::HashSet;

use tallymark::{Entry, Hold, HoldItem, Outcome, Stock, Store, SystemClock};

use super::{
    Arguments,
    requests::{ask, items_of, lookup, restoring},
    survey::{Unclaimed, outside_holds},
};
use crate::{
    commands::stock::plain,
    failure::{Failure, warn},
    transfer::{Source, kind},
};

const MOST_WARNINGS: u64 = 20;

pub struct Importer<'a> {
    arguments: &'a Arguments,
    source: &'a Source,
    store: &'a Store,
    /// `None` if no holds are imported.
    unclaimed: Option<Unclaimed>,
    /// Stocks that have holds in the file, and not the units for them in the store.
    unfit: HashSet<String>,
    counts: [u64; 4],
}

enum Verdict {
    Add,
    Replace,
    Unchanged,
    Keep(String),
}

impl<'a> Importer<'a> {
    pub fn new(
        arguments: &'a Arguments,
        source: &'a Source,
        store: &'a Store,
        unclaimed: Option<Unclaimed>,
    ) -> Self {
        Self { arguments, source, store, unclaimed, unfit: HashSet::new(), counts: [0; 4] }
    }

    /// How many entries were added, replaced, unchanged and kept.
    pub fn counts(&self) -> [u64; 4] {
        self.counts
    }

    pub fn import(&mut self, batch: &[(u64, Entry)]) -> Result<(), Failure> {
        let entries = || batch.iter().map(|(_, entry)| entry);
        let found = ask(self.store, &entries().map(lookup).collect::<Vec<_>>())?;
        let judge = |(entry, found): (_, Result<tallymark::Reply, _>)| {
            self.judge(entry, found.ok().map(|reply| reply.outcome))
        };
        let mut verdicts: Vec<_> = entries().zip(found).map(judge).collect();

        let items: Vec<_> = entries().map(items_of).collect();
        let (mut requests, mut senders) = (Vec::new(), Vec::new());
        for ((entry, items), verdict) in entries().zip(&items).zip(&mut verdicts) {
            if matches!(verdict, Verdict::Add | Verdict::Replace) && !self.arguments.dry_run {
                requests.push(restoring(entry, items, matches!(verdict, Verdict::Replace)));
                senders.push(verdict);
            }
        }
        for (verdict, answer) in senders.into_iter().zip(ask(self.store, &requests)?) {
            match answer {
                Ok(reply) if reply.changed => {}
                Ok(_) => *verdict = Verdict::Unchanged,
                Err(refusal) => *verdict = Verdict::Keep(format!("was refused: {refusal}")),
            }
        }
        batch
            .iter()
            .zip(verdicts)
            .for_each(|((line, entry), verdict)| self.record(*line, entry, verdict));
        Ok(())
    }

    fn judge(&self, entry: &Entry, found: Option<Outcome>) -> Verdict {
        let differs = |difference| match self.arguments.force {
            true => Verdict::Replace,
            false => Verdict::Keep(difference),
        };
        let now = SystemClock::read();
        match (entry, found) {
            (Entry::Counter { value, .. }, Some(Outcome::Counter(stored))) if stored != *value => {
                differs(format!("is {stored} in the store and {value} in the file"))
            }
            (Entry::Stock { name, stock }, Some(Outcome::Stock(stored))) => match stored.stock {
                stored if self.is_same_stock(name, *stock, stored) => Verdict::Unchanged,
                stored if stored.held() > 0 => {
                    Verdict::Keep("differs, and has open holds in the store".into())
                }
                stored => differs(format!("differs; the store has {}", plain(stored))),
            },
            (Entry::Hold { hold, items, .. }, found) if hold.is_open() => match found {
                Some(Outcome::Hold(stored)) => self.judge_open_hold(items, Some(stored)),
                _ => self.judge_open_hold(items, None),
            },
            (Entry::Hold { hold, .. }, Some(Outcome::Hold(stored)))
                if stored.state() != hold.state() =>
            {
                Verdict::Keep(format!("is {} in the store", stored.state()))
            }
            (Entry::Key { record, .. }, Some(stored)) if stored != record.outcome => {
                Verdict::Keep("was used for another change in the store".into())
            }
            (_, Some(_)) => Verdict::Unchanged,
            (Entry::Hold { hold, .. }, None) if hold.is_due(now) => Verdict::Unchanged,
            (Entry::Key { record, .. }, None) if record.kept_until <= now => Verdict::Unchanged,
            (_, None) => Verdict::Add,
        }
    }

    /// Holds that have come, gone or are yet to be imported make no difference.
    fn is_same_stock(&self, name: &str, filed: Stock, stored: Stock) -> bool {
        let figures = |stock: Stock| (stock.available() + stock.reserved(), stock.completed());
        figures(filed) == figures(stored)
            && match &self.unclaimed {
                Some(_) if filed.held() > 0 => self.was_imported(name),
                _ => outside_holds(stored) == filed.reserved().cast_signed(),
            }
    }

    fn judge_open_hold(&self, items: &[HoldItem<String>], stored: Option<Hold>) -> Verdict {
        let mut names = items.iter().map(|item| item.name.as_str());
        match stored {
            None => match names.find(|name| self.unfit.contains(*name)) {
                Some(name) => {
                    Verdict::Keep(format!("is left out, since the stock {name:?} differs"))
                }
                None => Verdict::Add,
            },
            Some(_) if names.all(|name| self.was_imported(name) || self.unfit.contains(name)) => {
                Verdict::Unchanged
            }
            Some(stored) => Verdict::Keep(format!(
                "is {} in the store already, so the file's units stay reserved outside holds",
                stored.state()
            )),
        }
    }

    fn was_imported(&self, stock: &str) -> bool {
        self.unclaimed.as_ref().and_then(|unclaimed| unclaimed.get(stock)) == Some(&0)
    }

    fn record(&mut self, line: u64, entry: &Entry, verdict: Verdict) {
        let name = entry.name();
        let at = match verdict {
            Verdict::Add => 0,
            Verdict::Replace => {
                if let (Entry::Stock { .. }, Some(unclaimed)) = (entry, &mut self.unclaimed) {
                    unclaimed.remove(name);
                }
                1
            }
            Verdict::Unchanged => 2,
            Verdict::Keep(why) => {
                if matches!(entry, Entry::Stock { stock, .. } if stock.held() > 0)
                    && !self.was_imported(name)
                {
                    self.unfit.insert(name.to_owned());
                }
                if self.counts[3] < MOST_WARNINGS {
                    warn(
                        self.source
                            .at_line(line, format_args!("the {} {name:?} {why}", kind(entry))),
                    );
                }
                3
            }
        };
        self.counts[at] += 1;
    }
}
