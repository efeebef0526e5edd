use std::ffi::c_char;

use tallymark::{Day, Error, NumberText, Op};

use crate::{
    arguments::{invalid, optional_text, output, terminated, text},
    status::{guard, tallymark_status},
    store::{apply, tallymark_store},
};

/// A pattern that is filled in.
#[repr(C)]
pub struct tallymark_number {
    /// The counter's value.
    pub value: i64,
    /// Like "2026-11-30".
    pub date: [c_char; 11],
    /// It has room for any pattern and value.
    pub text: [c_char; 221],
}

impl From<NumberText<'_>> for tallymark_number {
    fn from(it: NumberText<'_>) -> Self {
        let date = terminated(&it.number().date.to_string());
        Self { value: it.number().value, date, text: terminated(&it.to_string()) }
    }
}

impl Default for tallymark_number {
    fn default() -> Self {
        Self { value: 0, date: terminated(""), text: terminated("") }
    }
}

/// Takes the next number of a pattern such as "INV-{YYYY}-{N:6}". Give a `date` like "2026-11-30", or a
/// `time_zone` like "Europe/Berlin" for today there, or NULL for both for today in UTC. Only numbers that
/// are taken in the transaction of their sale are free of gaps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_number_next(
    store: *const tallymark_store,
    pattern: *const c_char,
    date: *const c_char,
    time_zone: *const c_char,
    request_key: *const c_char,
    number: *mut tallymark_number,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        let (place, checked) = (output(number, "number")?, text(pattern, "pattern")?);
        let reply = apply(store, pattern, Op::Number(day(date, time_zone)?), request_key)?;
        place.write(reply.number(checked)?.into());
        Ok(())
    })
}

pub(crate) unsafe fn day<'a>(
    date: *const c_char,
    time_zone: *const c_char,
) -> Result<Day<'a>, Error> {
    // SAFETY: the header's contract.
    match unsafe { (optional_text(date, "date")?, optional_text(time_zone, "time_zone")?) } {
        (Some(_), Some(_)) => Err(invalid("a date cannot be combined with a time zone".into())),
        (Some(date), None) => Ok(Day::On(date.parse()?)),
        (None, zone) => Ok(zone.map_or(Day::Today, Day::TodayIn)),
    }
}
