//! Once messages get through, both sides must agree, and every difference must show.

use tallymark_core::{StockOp, lending::Loan};
use tallymark_std::{JournalChange, JournalQuery, devices::Device};

use super::{
    DEVICES, PerStock, STOCKS, World,
    books::{Figures, Life, place_of},
    figures_of, text,
    till::Act,
};
use crate::{
    Sabotage,
    checker::{Verdict, require},
};

impl World {
    pub(super) fn heal(&mut self) -> Verdict {
        self.radio.calm();
        while let Some(late) = self.radio.take_late() {
            self.send(late)?;
        }
        (0..DEVICES).try_for_each(|at| self.give_up_reservations(at).and(self.sync(at)))?;
        if self.operator.has_to_resume {
            self.resume()?;
        }
        for life in 0..self.books.lives.len() {
            if self.books.lives[life].is_wiped {
                self.write_off(life)?;
            }
        }
        for at in 0..DEVICES {
            self.check_the_record(&self.shown(at)?)?;
            self.allot(at)?;
        }
        // The devices learn their levels, return what is over, are topped up, and report that.
        (0..4 * DEVICES).try_for_each(|turn| self.sync(turn % DEVICES))?;
        let server = figures_of(&mut self.server)?;
        self.books.check(server)?;
        self.check_the_balance(server)
    }

    fn give_up_reservations(&mut self, at: usize) -> Verdict {
        let figures = self.books.lives[self.devices[at].life].figures;
        for (stock, it) in figures.into_iter().enumerate().filter(|(_, it)| it.reserved > 0) {
            self.perform(at, Act::Sell(stock, StockOp::Release(it.reserved)))?.transpose()?;
        }
        Ok(())
    }

    /// Only a mishap can make a device's books differ, and the journal must then tell of it.
    fn check_the_record(&self, device: &Device) -> Verdict {
        if !device.books_differ() {
            return Ok(());
        }
        let serial = &device.serial;
        require(self.books.had_a_mishap, || format!("the books of {serial} differ for no cause"))?;
        let mut entries =
            self.server.journal(&JournalQuery::new().name(serial)).map_err(text)?.entries;
        if self.sabotage == Some(Sabotage::RecordNoDifference) {
            entries.retain(|entry| entry.op != "device_difference");
        }
        let is_recorded = entries.iter().any(|entry| match (entry.op, &entry.change) {
            ("device_write_off", JournalChange::Device { text }) => text.contains("shortfall"),
            (op, _) => op == "device_difference",
        });
        require(is_recorded, || format!("the difference of {serial} is not in the journal"))
    }

    /// The units that are sold or for sale must differ from the stock by just what an operator is shown.
    fn check_the_balance(&mut self, server: PerStock<Figures>) -> Verdict {
        let (mut found, mut shortfall) = (PerStock::<u64>::default(), PerStock::<u64>::default());
        for life in &self.books.lives {
            let loans = loans_of(&self.shown(life.device)?, life);
            for (stock, loan) in loans.into_iter().enumerate() {
                if life.is_wiped {
                    // That is the truth, unless a mishap kept the server from taking it.
                    found[stock] += life.written_off.map_or(0, |sold| sold[stock]);
                } else {
                    self.check_agreement(life, stock, loan, server[stock].available)?;
                    found[stock] += life.figures[stock].total() + loan.surplus();
                    self.tally.surplus += loan.surplus();
                }
                if self.sabotage != Some(Sabotage::ShowNoShortfall) {
                    shortfall[stock] += loan.shortfall();
                }
            }
        }
        for (stock, name) in STOCKS.into_iter().enumerate() {
            let (units, shortfall) = (self.books.units[stock], shortfall[stock]);
            let found =
                found[stock] + server[stock].available + self.books.booked_for_the_web[stock];
            self.tally.shortfall += shortfall;
            require(found == units + shortfall, || {
                format!("a difference does not show: {found} of {units} {name}, {shortfall} short")
            })?;
        }
        Ok(())
    }

    fn check_agreement(&self, life: &Life, stock: usize, loan: Loan, in_stock: u64) -> Verdict {
        let (at, name, has) = (life.device, STOCKS[stock], life.figures[stock].available);
        require(loan.totals == life.reported[stock], || {
            format!("the sides disagree: device {at} has {:?}, not {loan:?}", life.reported[stock])
        })?;
        let level = if loan.written_off.is_some() { 0 } else { self.devices[at].levels[stock] };
        require(has == level || (has < level && in_stock == 0), || {
            format!("device {at} has {has} {name}, and its level is {level}")
        })
    }
}

fn loans_of(device: &Device, life: &Life) -> PerStock<Loan> {
    let own = device.incarnations.iter().find(|it| it.id == life.incarnation);
    let mut never_lent = Loan::default();
    never_lent.written_off = own.filter(|it| it.is_written_off).map(|_| 0);
    let mut loans = STOCKS.map(|_| never_lent);
    own.iter().flat_map(|it| &it.loans).for_each(|(name, loan)| loans[place_of(name)] = *loan);
    loans
}
