use jiff::{Timestamp, tz::TimeZone};
use tallymark_core::{Date, Day, Refusal, UnixMillis};

/// The date that `day` means at `now`.
pub fn date_of(day: Day<'_>, now: UnixMillis) -> Result<Date, Refusal> {
    match day {
        Day::On(date) => Ok(date),
        Day::TodayIn(zone) => date_in_zone(zone, now),
        _ => Date::in_utc(now).ok_or(Refusal::BadDate),
    }
}

pub(crate) fn date_in_zone(zone: &str, now: UnixMillis) -> Result<Date, Refusal> {
    let zone = TimeZone::get(zone).ok().filter(|zone| !zone.is_unknown());
    let zone = zone.ok_or(Refusal::UnknownTimeZone)?;
    let time = Timestamp::from_millisecond(now.0.cast_signed()).map_err(|_| Refusal::BadDate)?;
    let local = zone.to_datetime(time);
    Date::new(local.year() as u32, local.month() as u32, local.day() as u32).ok_or(Refusal::BadDate)
}
