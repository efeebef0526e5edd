//! Numbers written in an alphabet's base.

use super::id_text::CAPACITY;
use crate::{Format, TextError};

/// Writes `value` into the last `len` bytes.
#[inline]
pub(super) fn write_tail<const BASE: usize>(
    bytes: &mut [u8; CAPACITY],
    len: usize,
    mut value: u64,
    alphabet: &[u8; BASE],
) {
    for byte in bytes.iter_mut().rev().take(len) {
        *byte = alphabet.get((value % BASE as u64) as usize).copied().unwrap_or(b'0');
        value /= BASE as u64;
    }
}

/// Reads symbols of either case, which belong to a text of the given form.
pub(super) fn read(
    mut symbols: impl Iterator<Item = u8>,
    alphabet: &[u8],
    format: Format,
) -> Result<u64, TextError> {
    symbols.try_fold(0u64, |value, symbol| {
        let digit = alphabet.iter().position(|known| known.eq_ignore_ascii_case(&symbol));
        let digit = digit.ok_or(TextError::Malformed(format))? as u64;
        let shifted = value.checked_mul(alphabet.len() as u64);
        shifted.and_then(|value| value.checked_add(digit)).ok_or(TextError::TooLarge)
    })
}
