//! What buyers have really got and what the messages said, with none of the core's arithmetic.

use tallymark_core::{
    Stock, StockOp,
    lending::{Answer, Credential, Report, Totals},
};

use super::{
    PerStock, STOCKS, text,
    till::{Act, Outcome},
};
use crate::checker::{Verdict, require};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub available: u64,
    pub reserved: u64,
    pub completed: u64,
}

#[derive(Default)]
pub struct Books {
    pub units: PerStock<u64>,
    pub sold_on_the_web: PerStock<u64>,
    /// Those of the web's sales that the server's store has. A restore loses some.
    pub booked_for_the_web: PerStock<u64>,
    pub lives: Vec<Life>,
    /// Whether the server has been restored, or a device was written off while it could still sell.
    pub had_a_mishap: bool,
}

/// One incarnation of a device.
#[derive(Default)]
pub struct Life {
    pub device: usize,
    pub incarnation: u64,
    pub is_wiped: bool,
    /// Whether a mishap has touched it.
    pub is_in_doubt: bool,
    /// What its store must have.
    pub figures: PerStock<Figures>,
    /// As of its latest report, whether or not that arrived.
    pub reported: PerStock<Totals>,
    /// The highest in the reports that have arrived, and in their answers.
    heard: PerStock<Totals>,
    /// The totals sold that the operator gave.
    pub written_off: Option<PerStock<u64>>,
}

impl Books {
    pub fn new(units: PerStock<u64>) -> Self {
        Self { units, ..Self::default() }
    }

    pub fn begin_life(&mut self, device: usize, incarnation: u64) -> usize {
        self.lives.push(Life { device, incarnation, ..Life::default() });
        self.lives.len() - 1
    }

    pub fn sold_offline(&self) -> u64 {
        self.lives.iter().flat_map(|life| life.figures).map(|it| it.completed).sum()
    }

    /// For each report that the server answers, whether or not the answer arrives.
    pub fn answered(
        &mut self,
        life: usize,
        report: &[u8],
        answer: &[u8],
        credential: &Credential,
        levels: PerStock<u64>,
    ) -> Verdict {
        let Life { heard, incarnation, device, .. } = &mut self.lives[life];
        for (name, totals) in Report::read(report, credential).map_err(text)?.lines() {
            let heard = &mut heard[place_of(name)];
            heard.sold = heard.sold.max(totals.sold);
            heard.returned = heard.returned.max(totals.returned);
        }
        for (name, offer) in Answer::read(answer, credential, *incarnation).map_err(text)?.lines() {
            let (heard, granted) = (&mut heard[place_of(name)], offer.totals.granted);
            let most = heard.granted.max(heard.sold + heard.returned + levels[place_of(name)]);
            require(self.had_a_mishap || (heard.granted..=most).contains(&granted), || {
                format!("device {device} was granted {granted} {name} after {heard:?}")
            })?;
            heard.granted = granted;
        }
        Ok(())
    }

    /// What must hold at every moment.
    pub fn check(&self, on_the_server: PerStock<Figures>) -> Verdict {
        for (stock, (name, server)) in STOCKS.into_iter().zip(on_the_server).enumerate() {
            let (units, web) = (self.units[stock], self.booked_for_the_web[stock]);
            require(server.total() == units, || format!("{units} {name} became {server:?}"))?;
            if self.had_a_mishap {
                continue;
            }
            let (mut out, mut completed) = (0, web);
            for life in &self.lives {
                let (heard, written_off) =
                    (life.heard[stock], life.written_off.map(|it| it[stock]));
                let off_sale = written_off.unwrap_or(heard.granted.saturating_sub(heard.returned));
                // For each by itself: in a sum, the units on their way to others would hide it.
                let twice = life.figures[stock].total().saturating_sub(off_sale);
                require(twice == 0, || {
                    format!("{twice} {name} of device {} can be sold twice", life.device)
                })?;
                out += off_sale;
                completed += written_off.unwrap_or(heard.sold);
            }
            require(
                server.available + web + out == units && server.completed == completed,
                || format!("{name} are not conserved: {out} out, {completed} sold, and {server:?}"),
            )?;
        }
        Ok(())
    }
}

impl Life {
    /// Its unsold units are gone with its store.
    pub fn end(&mut self) {
        self.is_wiped = true;
        self.figures = self.figures.map(|it| Figures { available: 0, reserved: 0, ..it });
    }

    /// `found` is what the store has after an act. With no outcome, the power was cut.
    pub fn follow(
        &mut self,
        act: Act<'_>,
        outcome: Option<&Outcome>,
        found: PerStock<Figures>,
    ) -> Verdict {
        let (before, mut after) = (self.figures, self.figures);
        match act {
            _ if matches!(outcome, Some(Err(_))) => {}
            Act::Sell(stock, op) => after[stock].apply(op),
            Act::Accept(_) => {
                after.iter_mut().zip(found).for_each(|(it, found)| it.available = found.available);
            }
            Act::Report => {}
        }
        self.figures = found;
        require(found == after || (outcome.is_none() && found == before), || {
            format!("{before:?} became {found:?}")
        })
    }

    /// A report must account for each unit that the device was granted.
    pub fn check_report(&mut self, report: &[u8], credential: &Credential) -> Verdict {
        self.reported = PerStock::default();
        for (name, totals) in Report::read(report, credential).map_err(text)?.lines() {
            self.reported[place_of(name)] = totals;
        }
        self.reported.iter().zip(self.figures).try_for_each(|(totals, has)| {
            let is_true =
                totals.sold == has.completed && totals.granted == has.total() + totals.returned;
            require(is_true, || format!("device {} has {has:?}, not {totals:?}", self.device))
        })
    }
}

impl Figures {
    pub fn total(self) -> u64 {
        self.available + self.reserved + self.completed
    }

    fn apply(&mut self, op: StockOp) {
        let (from, to, units) = match op {
            StockOp::Reserve(units) => (&mut self.available, &mut self.reserved, units),
            StockOp::Release(units) => (&mut self.reserved, &mut self.available, units),
            StockOp::Complete(units) => (&mut self.reserved, &mut self.completed, units),
            _ => unreachable!("no buyer does that"),
        };
        if *from >= units {
            (*from, *to) = (*from - units, *to + units);
        }
    }
}

impl From<Stock> for Figures {
    fn from(it: Stock) -> Self {
        Self { available: it.available(), reserved: it.reserved(), completed: it.completed() }
    }
}

pub fn place_of(name: &str) -> usize {
    STOCKS.iter().position(|&it| it == name).unwrap()
}
