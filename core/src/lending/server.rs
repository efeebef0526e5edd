//! The server's side. One atomic step answers a report: [`Account::check`] and [`Trail::follow`], then
//! [`Loan::book`] for each stock in the report, then [`Loan::top_up`] for each stock of the device.

use super::{FORGOTTEN, Offer, Totals};
use crate::{Refusal, Stock, UnixMillis};

/// What a server keeps for a device.
///
/// ```
/// use tallymark_core::{Stock, UnixMillis, lending::{Account, Allotment, Borrowed, Loan, Totals}};
///
/// let (mut in_shop, mut on_ferry) = (Stock::new(100, 0, 0)?, Stock::default());
/// let (mut account, mut allotment) = (Account::default(), Allotment::default());
/// let (mut loan, mut borrowed) = (Loan::default(), Borrowed::default());
///
/// account.allot(&mut allotment, 20, UnixMillis(1_800_000_000_000))?;
/// let offer = loan.top_up(&account, &allotment, 0, &mut in_shop);
/// for _repeat in 0..2 {
///     borrowed.accept(offer, account.level_number, &mut on_ferry)?;
/// }
/// assert_eq!((in_shop.available(), on_ferry.available()), (80, 20));
/// assert_eq!(borrowed.totals(on_ferry), Totals { granted: 20, sold: 0, returned: 0 });
/// # Ok::<(), tallymark_core::Refusal>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[doc(hidden)]
pub struct Account {
    /// Rises whenever a level changes, so that the device can tell the latest. It follows the
    /// time, so that a server which was restored does not give one number to two levels.
    pub level_number: u64,
    /// Whether the books have differed since a level was last set. Nothing is lent meanwhile.
    pub is_stopped: bool,
}

/// What a server keeps for a device and a stock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[doc(hidden)]
pub struct Allotment {
    /// How many unsold units the device should have, over all its incarnations.
    pub level: u64,
    /// The units taken off sale on the device's word alone since the level was set: at most the level.
    pub recovered: u64,
}

/// What a server keeps for one incarnation of a device, to tell whether its reports come from one store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[doc(hidden)]
pub struct Trail {
    /// The most units that a report has named as granted, over all its stocks.
    pub received: u64,
}

/// What a server keeps for one incarnation of a device and a stock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Loan {
    /// The highest that it has granted or been told.
    pub totals: Totals,
    /// The units of the server's stock that are [held](Self::held) or [completed](Self::completed) for it.
    pub taken: u64,
    /// The sales that the server's stock had not covered when more was lent. They stay a
    /// [shortfall](Self::shortfall), so that each unit lent since is held.
    pub uncovered: u64,
    /// Once the incarnation is written off, the total sold that the operator gave.
    pub written_off: Option<u64>,
}

impl Account {
    /// Sets a level, and lets lending go on.
    pub fn allot(
        &mut self,
        allotment: &mut Allotment,
        level: u64,
        now: UnixMillis,
    ) -> Result<(), Refusal> {
        if level > Stock::MAX_UNITS {
            return Err(Refusal::AmountTooLarge);
        }
        *allotment = Allotment { level, recovered: 0 };
        let level_number = self.level_number.saturating_add(1).max(now.0);
        *self = Self { level_number, is_stopped: false };
        Ok(())
    }

    /// Takes in the level number of a report. One that the server never gave shows that it has forgotten.
    pub fn check(&mut self, reported: u64) {
        if reported > self.level_number && reported != FORGOTTEN {
            *self = Self { level_number: reported.saturating_add(1), is_stopped: true };
        }
    }
}

impl Trail {
    /// Takes in a report's level number and, for each of the incarnation's loans, the totals that the
    /// report gives and those that were booked before.
    ///
    /// False if the device has forgotten something or has a copy. Unless the incarnation is written
    /// off, stop the account then, and book none of the report's returns: they may have been sold.
    pub fn follow(
        &mut self,
        level_number: u64,
        loans: impl IntoIterator<Item = (Totals, Totals)>,
    ) -> bool {
        // The totals of one store only rise, so however late its report is, it is never both.
        let (mut is_ahead, mut is_behind, mut received) = (false, false, 0u64);
        let mut compare = |reported: u64, highest: u64| {
            is_ahead |= reported > highest;
            is_behind |= reported < highest;
        };
        for (reported, booked) in loans {
            compare(reported.sold, booked.sold);
            compare(reported.returned, booked.returned);
            received = received.saturating_add(reported.granted);
        }
        compare(received, self.received);
        self.received = self.received.max(received);
        level_number != FORGOTTEN && !(is_ahead && is_behind)
    }
}

impl Loan {
    /// Takes in reported totals: sold units are completed in `stock`, and returned ones go on sale.
    ///
    /// Units that the server did not know to be out are taken off sale as far as the stock and the
    /// level allow. The rest are a [shortfall](Self::shortfall), and lending stops.
    #[doc(hidden)]
    pub fn book(
        &mut self,
        reported: Totals,
        account: &mut Account,
        allotment: &mut Allotment,
        stock: &mut Stock,
    ) -> Result<(), Refusal> {
        let mut next = Self { totals: self.totals.highest(reported), ..*self };
        // A device that had forgotten can sell and return more than it got. Later grants come on top.
        let gone = next.totals.sold.saturating_add(next.totals.returned).min(Stock::MAX_UNITS);
        next.totals.granted = next.totals.granted.max(gone);
        let unknown = next.owed().saturating_sub(self.owed());
        let allowed = allotment.level.saturating_sub(allotment.recovered);
        let recovered = unknown.min(allowed).min(stock.available());
        next.taken = next.owed().min(self.taken + recovered);
        *stock = self.settle(&next, *stock)?;
        account.is_stopped |= unknown > 0 || next.totals.granted > self.totals.granted;
        allotment.recovered += recovered;
        *self = next;
        Ok(())
    }

    /// Lends up to the level as far as `stock` allows, and gives what to answer.
    ///
    /// `elsewhere` is the sum of [`unsold`](Self::unsold) over the device's other incarnations.
    #[doc(hidden)]
    pub fn top_up(
        &mut self,
        account: &Account,
        allotment: &Allotment,
        elsewhere: u64,
        stock: &mut Stock,
    ) -> Offer {
        let level = if self.written_off.is_some() { 0 } else { allotment.level };
        let wanted = level.saturating_sub(elsewhere).saturating_sub(self.unsold());
        let most = Stock::MAX_UNITS.saturating_sub(self.totals.granted).min(stock.available());
        let units = if account.is_stopped { 0 } else { wanted.min(most) };
        let totals = Totals { granted: self.totals.granted + units, ..self.totals };
        // A stocktake may have made up for those sales, so the new units must not do so again.
        let uncovered = if units > 0 { self.sold() - self.completed() } else { self.uncovered };
        let next = Self { totals, taken: self.taken + units, uncovered, ..*self };
        if let Ok(after) = self.settle(&next, *stock) {
            (*stock, *self) = (after, next);
        }
        Offer { totals: self.totals, level }
    }

    /// Ends the loan of an incarnation that is lost or wiped: `sold` units are completed in all, and
    /// the rest go on sale. A second write-off can only raise that total.
    #[doc(hidden)]
    pub fn write_off(
        &mut self,
        sold: u64,
        account: &mut Account,
        stock: &mut Stock,
    ) -> Result<(), Refusal> {
        if sold < self.sold() {
            return Err(Refusal::BelowCompleted { completed: self.sold() });
        } else if sold > self.out().max(self.sold()) {
            return Err(Refusal::TooFewHeld { item: 0, held: self.out() });
        }
        let taken = sold.saturating_sub(self.uncovered).min(self.taken + stock.available());
        let next = Self { written_off: Some(sold), taken, ..*self };
        (*stock, *self) = (self.settle(&next, *stock)?, next);
        account.level_number = account.level_number.saturating_add(1);
        Ok(())
    }

    /// The units that count toward the device's level.
    pub const fn unsold(&self) -> u64 {
        if self.written_off.is_some() { 0 } else { self.totals.unsold() }
    }

    /// The units of the server's stock that are reserved for it.
    pub fn held(&self) -> u64 {
        self.taken - self.completed()
    }

    /// The units of the server's stock that are completed for it.
    pub fn completed(&self) -> u64 {
        self.sold().saturating_sub(self.uncovered).min(self.taken)
    }

    /// The units that it has or has sold, but that the server could not take off sale. That many may be oversold.
    pub fn shortfall(&self) -> u64 {
        (self.sold() + self.unsold()).saturating_sub(self.taken)
    }

    /// The units that were written off as sold, and have since been returned. They stay completed.
    pub fn surplus(&self) -> u64 {
        self.written_off.map_or(0, |sold| sold.saturating_sub(self.out().max(self.totals.sold)))
    }

    fn out(&self) -> u64 {
        self.totals.granted.saturating_sub(self.totals.returned)
    }

    fn sold(&self) -> u64 {
        self.totals.sold.max(self.written_off.unwrap_or(0))
    }

    /// The units that the server should have taken for it.
    fn owed(&self) -> u64 {
        self.sold().saturating_sub(self.uncovered) + self.unsold()
    }

    /// `stock` once this loan has become `next`.
    fn settle(&self, next: &Self, stock: Stock) -> Result<Stock, Refusal> {
        let more = next.taken.saturating_sub(self.taken);
        let newly_completed = next.completed() - self.completed();
        let freed = stock.hold(more).and_then(|it| it.settle(self.held() + more, newly_completed));
        freed.and_then(|it| it.hold(next.held())).ok_or(Refusal::ItemNotReserved { item: 0 })
    }
}
