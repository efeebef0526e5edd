use core::str::FromStr;

use super::pasted;
use crate::{Format, Id, IdText, TextError};

pub(super) const EIGHT_DIGITS: u64 = 100_000_000;

impl Id {
    /// The id in decimal digits.
    #[inline]
    pub fn to_decimal(self) -> IdText {
        let value = self.get();
        let (high, low) = (value / EIGHT_DIGITS, value % EIGHT_DIGITS);
        let words = [high / EIGHT_DIGITS, high % EIGHT_DIGITS, low].map(eight_digits);
        IdText::from_words(words, value.checked_ilog10().unwrap_or(0) as usize + 1)
    }
}

/// Reads decimal digits, as pasted. [`Codec`](crate::Codec) reads the other forms.
impl FromStr for Id {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        read(pasted::clean(text)?, Format::Decimal).map(Self::new)
    }
}

/// Reads digits alone, which belong to a text of the given form.
pub(super) fn read(digits: &str, format: Format) -> Result<u64, TextError> {
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(TextError::Malformed(format));
    }
    digits.parse().map_err(|_| TextError::TooLarge)
}

/// The ASCII digits of a value below 10^8, first digit in the lowest byte.
///
/// Each step halves every group of digits in the word at once, dividing by multiplication.
#[inline]
pub(super) fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | ((value % 10_000) << 32);
    let hundreds = ((fours * 5_243) >> 19) & 0x0000_007F_0000_007F;
    let pairs = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((pairs - tens * 10) << 8) | u64::from_le_bytes([b'0'; 8])
}
