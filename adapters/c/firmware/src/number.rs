use core::{
    ffi::c_char,
    fmt::{self, Write},
    mem::MaybeUninit,
    slice::IterMut,
};

use tallymark::{CounterStore, NumberText};

use crate::{
    arguments::{handle, output, text},
    date::tallymark_fw_date,
    status::{Outcome, invalid, status, tallymark_fw_status},
    store::tallymark_fw_store,
};

/// A pattern that is filled in.
#[repr(C)]
pub struct tallymark_fw_number {
    /// The counter's value.
    pub value: i64,
    /// It has room for any value in a name of 16 bytes.
    pub text: [c_char; 40],
}

/// Takes the next number of a pattern such as "R-{YYYY}-{N:6}". Its counter is then named "R-2026-{N}", which
/// must fit 16 bytes and counts as one of the store's names. `date` may be NULL if the pattern shows none.
/// The library must be built with the feature "numbers", or with the till.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_fw_number_next(
    store: *mut tallymark_fw_store,
    pattern: *const c_char,
    date: *const tallymark_fw_date,
    number: *mut tallymark_fw_number,
) -> tallymark_fw_status {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (day, place) = (tallymark_fw_date::day(date)?, output(number)?);
        let taken = handle(store)?.store().next_number(text(pattern)?, day)?;
        tallymark_fw_number::write(taken, place)
    })
}

impl tallymark_fw_number {
    pub(crate) fn write(taken: NumberText<'_>, place: &mut MaybeUninit<Self>) -> Outcome {
        let number = place.write(Self { value: taken.number().value, text: [0; 40] });
        let [room @ .., _zero] = &mut number.text;
        write!(Characters(room.iter_mut()), "{taken}").map_err(invalid)
    }
}

struct Characters<'a>(IterMut<'a, c_char>);

impl Write for Characters<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().try_for_each(|byte| {
            self.0.next().map(|place| *place = byte as c_char).ok_or(fmt::Error)
        })
    }
}
