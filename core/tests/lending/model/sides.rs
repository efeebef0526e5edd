//! The server and the device: their state, and the core's rules at work on it.

use tallymark_core::{Stock, StockOp, lending::*};

use super::Broken;

/// A stock's available, reserved and completed units, and its held ones. Unlike a `Stock`, it can be hashed.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Figures([u8; 4]);

/// The incarnation, the level number, and what it says of the stock.
pub type Message<T> = (usize, u64, T);

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Server {
    pub stock: Figures,
    pub account: Account,
    pub allotment: Allotment,
    pub trails: [Trail; 2],
    pub loans: [Loan; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Device {
    pub incarnation: usize,
    pub stock: Figures,
    pub borrowed: Borrowed,
}

impl Figures {
    pub fn get(self) -> Stock {
        let [available, reserved, completed, held] = self.0;
        let stock = Stock::new(available.into(), reserved.into(), completed.into());
        stock.unwrap().with_held(held.into()).unwrap()
    }

    pub fn change<T>(&mut self, step: impl FnOnce(&mut Stock) -> T) -> T {
        let mut it = self.get();
        let outcome = step(&mut it);
        self.0 = [it.available() as u8, it.reserved() as u8, it.completed() as u8, it.held() as u8];
        outcome
    }

    /// A refusal changes nothing.
    pub fn apply(&mut self, op: StockOp) {
        self.change(|it| *it = op.apply(Some(*it)).map_or(*it, |(_, outcome)| outcome.stock));
    }

    pub fn total(self) -> u64 {
        u64::from(self.0[0] + self.0[1] + self.0[2])
    }
}

impl Server {
    pub fn answer(&mut self, report: Message<Totals>, broken: Broken) -> Message<Offer> {
        let (incarnation, level_number, mut totals) = report;
        let Self { stock, account, allotment, trails, loans } = self;
        let (elsewhere, loan) = (loans[1 - incarnation].unsold(), &mut loans[incarnation]);
        match broken {
            Broken::ServerAdoptsNothing => totals.granted = 0,
            Broken::IgnoresTheWrittenOff if loan.written_off.is_some() => totals.sold = 0,
            _ => {}
        }
        let offer = stock.change(|stock| {
            account.check(level_number);
            let is_sound = trails[incarnation].follow(level_number, [(totals, loan.totals)]);
            if !is_sound && loan.written_off.is_none() {
                (account.is_stopped, totals.returned) = (true, 0);
            }
            loan.book(totals, account, allotment, stock).unwrap();
            loan.top_up(account, allotment, elsewhere, stock)
        });
        (incarnation, account.level_number, offer)
    }

    pub fn write_off(&mut self, sold: u64) -> bool {
        let Self { stock, account, loans, .. } = self;
        stock.change(|stock| loans[0].write_off(sold, account, stock)).is_ok()
    }

    pub fn sold_on_the_web(&self) -> u64 {
        self.stock.get().completed() - self.loans[0].completed() - self.loans[1].completed()
    }
}

impl Device {
    pub fn report(self) -> Message<Totals> {
        (self.incarnation, self.borrowed.level_number, self.borrowed.totals(self.stock.get()))
    }

    pub fn has_forgotten(self) -> bool {
        self.borrowed.level_number == FORGOTTEN
    }

    pub fn accept(&mut self, answer: Message<Offer>, broken: Broken) {
        let (incarnation, mut level_number, mut offer) = answer;
        match broken {
            Broken::TakesOldLevels => level_number = level_number.max(self.borrowed.level_number),
            Broken::DeviceAdoptsNothing => offer.totals.sold = 0,
            _ => {}
        }
        if incarnation == self.incarnation || broken == Broken::TakesAnyIncarnation {
            self.stock.change(|stock| self.borrowed.accept(offer, level_number, stock)).unwrap();
        }
        if broken == Broken::ReturnsWhatIsInDoubt && self.has_forgotten() {
            self.borrowed.returned += self.report().2.unsold();
            self.borrowed.level_number = level_number;
        }
    }
}
