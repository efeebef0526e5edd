//! Judges batches of entries, writes them, and keeps count.

use tallymark::{Entry, Outcome, Store};

use super::{
    requests::{ask, items_of, lookup, restoring},
    verdict::{Rules, Verdict},
};
use crate::{
    failure::{Failure, warn},
    transfer::{Source, kind},
};

const MOST_WARNINGS: u64 = 20;

pub struct Importer<'a> {
    source: &'a Source,
    store: &'a Store,
    rules: Rules,
    writes: bool,
    pub tally: Tally,
    /// Of the open holds and their stocks, some are new to the store, and some are there already.
    met_new_holds: bool,
    met_known_holds: bool,
    warnings: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub added: u64,
    pub replaced: u64,
    pub unchanged: u64,
    pub kept: u64,
}

impl<'a> Importer<'a> {
    pub fn new(source: &'a Source, store: &'a Store, rules: Rules, writes: bool) -> Self {
        Self {
            source,
            store,
            rules,
            writes,
            tally: Tally::default(),
            met_new_holds: false,
            met_known_holds: false,
            warnings: 0,
        }
    }

    /// For a run that follows a trial, which has given the warnings that can be foreseen.
    pub fn quietly(self) -> Self {
        Self { warnings: MOST_WARNINGS, ..self }
    }

    /// A new hold on a stock that was there already would take over someone else's reservation.
    pub fn has_some_holds_already(&self) -> bool {
        self.met_new_holds && self.met_known_holds
    }

    pub fn import(&mut self, batch: &[(u64, Entry)]) -> Result<(), Failure> {
        let entries = || batch.iter().map(|(_, entry)| entry);
        let found = ask(self.store, &entries().map(lookup).collect::<Vec<_>>())?;
        let found: Vec<_> = found.into_iter().map(|reply| Some(reply.ok()?.outcome)).collect();
        let judge = |(entry, &found)| self.rules.judge(entry, found);
        let mut verdicts: Vec<_> = entries().zip(&found).map(judge).collect();

        let items: Vec<_> = entries().map(items_of).collect();
        let (mut requests, mut senders) = (Vec::new(), Vec::new());
        for ((entry, items), verdict) in entries().zip(&items).zip(&mut verdicts) {
            if matches!(verdict, Verdict::Add | Verdict::Replace) && self.writes {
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
        for (((line, entry), verdict), found) in batch.iter().zip(verdicts).zip(found) {
            self.record(*line, entry, verdict, found);
        }
        Ok(())
    }

    fn record(&mut self, line: u64, entry: &Entry, verdict: Verdict, found: Option<Outcome>) {
        let involves_open_holds = match entry {
            Entry::Stock { stock, .. } => stock.held() > 0,
            Entry::Hold { hold, .. } => hold.is_open(),
            _ => false,
        };
        match verdict {
            Verdict::Unchanged => self.met_known_holds |= involves_open_holds,
            _ => self.met_new_holds |= involves_open_holds,
        }
        let (count, remark) = match (verdict, entry, found) {
            (Verdict::Replace, &Entry::Counter { value, .. }, Some(Outcome::Counter(stored)))
                if value.unsigned_abs() < stored.unsigned_abs() =>
            {
                let remark = format!("goes back from {stored} to {value}, and will repeat values");
                (&mut self.tally.replaced, Some(remark))
            }
            (Verdict::Replace, Entry::Stock { stock, .. }, Some(Outcome::Stock(stored)))
                if stock.available() > stored.stock.available()
                    && stored.stock.reserved() + stored.stock.completed() > 0 =>
            {
                (
                    &mut self.tally.replaced,
                    Some("has units reserved or completed, which may be sold again".into()),
                )
            }
            (Verdict::Replace, ..) => (&mut self.tally.replaced, None),
            (Verdict::Add, ..)
                if ["total", "sum"].contains(&entry.name().to_lowercase().as_str()) =>
            {
                (&mut self.tally.added, Some("may be the table's sum".into()))
            }
            (Verdict::Add, ..) => (&mut self.tally.added, None),
            (Verdict::Unchanged, ..) => (&mut self.tally.unchanged, None),
            (Verdict::Keep(why), ..) => {
                // The first is always told.
                self.warnings = if self.tally.kept == 0 { 0 } else { self.warnings };
                (&mut self.tally.kept, Some(why))
            }
        };
        *count += 1;
        if let Some(remark) = remark.filter(|_| self.warnings < MOST_WARNINGS) {
            self.warnings += 1;
            warn(
                self.source
                    .at_line(line, format_args!("the {} {:?} {remark}", kind(entry), entry.name())),
            );
        }
    }
}
