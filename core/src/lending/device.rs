use super::{FORGOTTEN, Offer, Totals};
use crate::{Refusal, Stock};

/// What a device keeps beside a lent stock. The total sold is the stock's completed units, so a sale
/// writes nothing here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Borrowed {
    /// As in [`Totals`].
    pub granted: u64,
    /// As in [`Totals`].
    pub returned: u64,
    /// The latest level that it has seen.
    pub level: u64,
    /// The number that came with that level, or [`FORGOTTEN`] for good.
    pub level_number: u64,
}

impl Borrowed {
    /// What to report.
    pub const fn totals(&self, stock: Stock) -> Totals {
        Totals { granted: self.granted, sold: stock.completed(), returned: self.returned }
    }

    /// Takes in an answer's offer. One that brings nothing new leaves both as they are.
    ///
    /// One with sales or returns that the device has forgotten takes the stock off sale for good. Those
    /// units are not returned, since they may have been sold too, or be for sale on a copy.
    ///
    /// Refused if the stock has units that were not lent, since their sales would be reported.
    pub fn accept(
        &mut self,
        offer: Offer,
        level_number: u64,
        stock: &mut Stock,
    ) -> Result<(), Refusal> {
        if self.granted == 0 && *stock != Stock::default() {
            return Err(Refusal::StockInUse);
        }
        let own = self.totals(*stock);
        let has_forgotten = offer.totals.sold > own.sold || offer.totals.returned > own.returned;
        let (totals, reserved) = (own.highest(offer.totals), stock.reserved());
        let (level, level_number) = match level_number >= self.level_number {
            true => (offer.level, level_number),
            false => (self.level, self.level_number),
        };
        let level_number = if has_forgotten { FORGOTTEN } else { level_number };
        let unsold = if level_number == FORGOTTEN { 0 } else { totals.unsold() };
        // Reserved units stay with their buyers. If those give them up, the next answer returns them.
        let over = unsold.saturating_sub(level.max(reserved));
        let available = (unsold - over).saturating_sub(reserved);
        *stock = Stock::new(available, reserved, totals.sold)?.with_held(stock.held())?;
        let returned = totals.returned + over;
        *self = Self { granted: totals.granted, returned, level, level_number };
        Ok(())
    }
}
