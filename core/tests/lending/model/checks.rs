//! The promises that every state must keep.

use tallymark_core::{StockOp, lending::*};

use super::{
    Broken,
    sides::Server,
    world::{Past, UNITS, World},
};

type Verdict = Result<(), &'static str>;

fn require(holds: bool, promise: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(promise) }
}

impl World {
    pub fn check(mut self, broken: Broken) -> Verdict {
        self.check_now()?;
        if let Some(answer) = self.late_answer.filter(|it| it.1 < self.device.borrowed.level_number)
        {
            let mut device = self.device;
            device.accept(answer, broken);
            require(
                device.borrowed.level == self.device.borrowed.level,
                "an old level is ignored",
            )?;
        }
        // The buyers at the device give up, and messages get through.
        self.device.stock.apply(StockOp::Release(self.device.stock.get().reserved()));
        (0..3).for_each(|_| self.sync(broken));
        self.check_now()?;
        self.check_agreement()?;
        self.check_differences()?;
        let agreed = self;
        self.sync(broken);
        require(self == agreed, "a sync with nothing new changes nothing")
    }

    /// The units that are sold or could be, wherever they are.
    fn units(&self) -> u64 {
        let on_device = self.device.stock.get();
        let unsold =
            self.server.stock.get().available() + on_device.available() + on_device.reserved();
        unsold + self.server.sold_on_the_web() + self.sold_at_the_device
    }

    fn check_now(&self) -> Verdict {
        let Server { stock, loans, account, .. } = self.server;
        require(stock.total() == UNITS, "the server's units are conserved")?;
        require(stock.get().held() == loans[0].held() + loans[1].held(), "the loans are held")?;
        match self.past {
            Past::WrittenOff | Past::ServerRestored | Past::DeviceRolledBack(None) => Ok(()),
            Past::DeviceRolledBack(Some(unknown)) => {
                require(self.units() <= UNITS + unknown, "what a sync shows is not sold again")
            }
            past => {
                require(self.units() <= UNITS, "no unit is for sale twice")?;
                let has_cause = matches!(past, Past::DeviceRestored(_));
                require(!account.is_stopped || has_cause, "lending goes on")
            }
        }
    }

    fn check_agreement(&self) -> Verdict {
        let Server { stock, loans, account, allotment, .. } = self.server;
        let (incarnation, _, totals) = self.device.report();
        let (loan, available) = (loans[incarnation], self.device.stock.get().available());
        if self.device.has_forgotten() {
            let is_shown = account.is_stopped && loan.totals.sold == totals.sold;
            return require(available == 0 && is_shown, "a device that has forgotten is stopped");
        }
        require(loan.totals == totals && available == totals.unsold(), "both sides agree")?;
        let level = if loan.written_off.is_some() { 0 } else { allotment.level };
        require(available <= level, "the device keeps to its level")?;
        let is_full = available + loans[1 - incarnation].unsold() >= level;
        let cannot_lend = stock.get().available() == 0 || account.is_stopped;
        require(is_full || cannot_lend, "the device gets its level")
    }

    fn check_differences(&self) -> Verdict {
        let [first, second] = self.server.loans;
        let (over, under) = match self.past {
            // Until the write-off, the server holds what the wiped incarnation had left.
            Past::Wiped(sold) | Past::DeviceRestored(sold) => (0, first.taken - sold),
            // Sales that neither side remembers are the one thing that no book can show.
            Past::DeviceRolledBack(_) => {
                let in_doubt = if self.device.has_forgotten() { first.unsold() } else { 0 };
                (self.sold_at_the_device - first.totals.sold, in_doubt)
            }
            _ => (0, 0),
        };
        let both = |figure: fn(&Loan) -> u64| figure(&first) + figure(&second);
        let (surplus, shortfall) = (both(Loan::surplus), both(Loan::shortfall));
        let is_balanced = self.units() + surplus + under == UNITS + shortfall + over;
        require(is_balanced, "every difference shows")
    }
}
