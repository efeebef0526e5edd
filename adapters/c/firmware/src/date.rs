use tallymark::{Date, Day};

use crate::status::{Outcome, invalid};

/// A day from 1970 to 9999. Months and days count from 1.
#[repr(C)]
#[derive(Default)]
pub struct tallymark_fw_date {
    pub year: u16,
    pub month: u8,
    pub day: u8,
}

impl tallymark_fw_date {
    /// NULL is "today", which a store on flash accepts only for a pattern that shows no date.
    pub(crate) unsafe fn day(date: *const Self) -> Outcome<Day<'static>> {
        // SAFETY: the header's contract.
        unsafe { date.as_ref() }.map_or(Ok(Day::Today), |date| date.checked().map(Day::On))
    }

    pub(crate) fn checked(&self) -> Outcome<Date> {
        Date::new(self.year.into(), self.month.into(), self.day.into()).ok_or(invalid(()))
    }
}
