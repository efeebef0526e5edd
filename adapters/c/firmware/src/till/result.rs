//! What an operation gives, as C sees it.

use tallymark::{Hold, HoldState, Outcome, Reply};

use crate::{date::tallymark_fw_date, store::tallymark_fw_units};

/// Whether a hold has ended, and how.
#[repr(i32)]
#[derive(Default)]
pub enum tallymark_fw_hold_state {
    #[default]
    TALLYMARK_FW_OPEN = 0,
    TALLYMARK_FW_COMPLETED = 1,
    TALLYMARK_FW_RELEASED = 2,
    TALLYMARK_FW_EXPIRED = 3,
}

/// A hold after a call.
#[repr(C)]
#[derive(Default)]
pub struct tallymark_fw_hold {
    pub state: tallymark_fw_hold_state,
    /// False for a repeat: of all the calls that complete one hold, one gets true.
    pub changed: bool,
    /// How often its items have been changed.
    pub revision: u32,
    /// In Unix milliseconds; 0 unless it is open and has a time to live.
    pub expires_ms: u64,
}

/// What one operation of a transaction gave. What does not apply to it is 0.
#[repr(C)]
#[derive(Default)]
pub struct tallymark_fw_result {
    /// False for a read, and for a repeat under the transaction's request key.
    pub changed: bool,
    /// The date of a number.
    pub date: tallymark_fw_date,
    /// The value of a counter or a number.
    pub value: i64,
    pub stock: tallymark_fw_units,
    pub hold: tallymark_fw_hold,
}

impl tallymark_fw_hold {
    pub(super) fn new(hold: Hold, changed: bool) -> Self {
        use tallymark_fw_hold_state::*;
        let state = match hold.state() {
            HoldState::Open => TALLYMARK_FW_OPEN,
            HoldState::Completed => TALLYMARK_FW_COMPLETED,
            HoldState::Released => TALLYMARK_FW_RELEASED,
            HoldState::Expired => TALLYMARK_FW_EXPIRED,
        };
        let expires_ms = hold.expires().map_or(0, |time| time.0);
        Self { state, changed, revision: hold.revision(), expires_ms }
    }
}

impl From<Reply> for tallymark_fw_result {
    fn from(Reply { outcome, changed, .. }: Reply) -> Self {
        let mut result = Self { changed, ..Self::default() };
        match outcome {
            Outcome::Counter(value) => result.value = value,
            Outcome::Stock(outcome) => result.stock = outcome.into(),
            Outcome::Hold(hold) => result.hold = tallymark_fw_hold::new(hold, changed),
            Outcome::Number(number) => {
                let (year, month, day) = number.date.parts();
                result.date =
                    tallymark_fw_date { year: year as u16, month: month as u8, day: day as u8 };
                result.value = number.value;
            }
            _ => {}
        }
        result
    }
}
