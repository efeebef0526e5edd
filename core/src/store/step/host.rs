//! What the rules need beside tables: time zones, and somewhere to write the journal.

use crate::{Date, Day, Hold, NumberText, Pattern, Refusal, Stock, UnixMillis};

/// The `op` of an expiry in the journal.
pub const HOLD_EXPIRE: &str = "hold_expire";

/// The surroundings of a [`Step`](super::Step). `()` has no time zones and no journal.
pub trait Host {
    /// The date that fills in `pattern` at `now`.
    fn date_for(
        &self,
        _pattern: Pattern<'_>,
        day: Day<'_>,
        now: UnixMillis,
    ) -> Result<Date, Refusal> {
        match day {
            Day::On(date) => Ok(date),
            Day::Today => Date::in_utc(now).ok_or(Refusal::BadDate),
            Day::TodayIn(zone) => self.date_in(zone, now),
        }
    }

    /// The date in a time zone at `now`.
    fn date_in(&self, _zone: &str, _now: UnixMillis) -> Result<Date, Refusal> {
        Err(Refusal::UnknownTimeZone)
    }

    /// Whether the methods below are to be called.
    fn has_journal(&self) -> bool {
        false
    }

    /// Takes an item of the change of a hold that [`record`](Self::record) is about to get.
    fn record_item(&mut self, _item: &ItemChange<&str>) {}

    /// Takes a change that has been written to the tables.
    fn record(&mut self, _event: &Event<'_>) {}
}

impl Host for () {}

/// For a store that has no calendar, and so links none.
#[derive(Clone, Copy, Debug)]
pub struct NoCalendar;

impl Host for NoCalendar {
    fn date_for(&self, pattern: Pattern<'_>, day: Day<'_>, _: UnixMillis) -> Result<Date, Refusal> {
        pattern.date_without_clock(day)
    }
}

/// A change, and who asked for it.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in `Request`")]
pub struct Event<'a> {
    /// The operation's name, or [`HOLD_EXPIRE`].
    pub op: &'static str,
    /// For a number, the name of its counter.
    pub name: &'a str,
    pub change: Change<'a>,
    pub key: Option<&'a str>,
    pub token_name: Option<&'a str>,
    pub note: Option<&'a str>,
}

/// The amounts of a change, and the figures afterwards. Those are `None` after a delete.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in the replies")]
pub enum Change<'a> {
    Counter { step: Option<i64>, value: Option<i64> },
    Number(NumberText<'a>),
    Stock { moved: u64, available_change: i64, stock: Option<Stock> },
    Hold(Hold),
}

/// What a change of a hold did to one stock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ItemChange<N> {
    /// The stock's name.
    pub name: N,
    /// The hold's units afterwards, the completed ones included. It is 0 if the item was taken out.
    pub units: u64,
    /// How many of them are completed.
    pub completed: u64,
    /// By how many units the stock's available ones rose, or fell.
    pub available_change: i64,
    /// The stock afterwards.
    pub stock: Stock,
}

impl<N> ItemChange<N> {
    /// An item as a store read it back.
    pub const fn new(
        name: N,
        units: u64,
        completed: u64,
        available_change: i64,
        stock: Stock,
    ) -> Self {
        Self { name, units, completed, available_change, stock }
    }
}

pub(super) fn available_change(before: Option<Stock>, after: Option<Stock>) -> i64 {
    let available = |stock: Option<Stock>| stock.unwrap_or_default().available().cast_signed();
    available(after) - available(before)
}
