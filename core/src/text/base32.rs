use super::{id_text::CAPACITY, pasted, radix};
use crate::{Format, Id, IdText, TextError};

pub(super) const LEN: usize = 13;
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

impl Id {
    /// The id in 13 characters of Crockford's base32, which sort as the ids do.
    #[inline]
    pub fn to_base32(self) -> IdText {
        let mut bytes = [b'0'; CAPACITY];
        radix::write_tail(&mut bytes, LEN, self.get(), ALPHABET);
        IdText::from_tail(bytes, LEN)
    }

    /// Reads base32, as pasted. By Crockford's rules hyphens are skipped, `I` and `L` are read as
    /// `1`, and `O` as `0`.
    pub fn from_base32(text: &str) -> Result<Self, TextError> {
        let text = pasted::clean(text)?;
        if !has_its_length(text) {
            return Err(TextError::Malformed(Format::Base32));
        }
        let symbols = symbols(text).map(|symbol| match symbol.to_ascii_uppercase() {
            b'I' | b'L' => b'1',
            b'O' => b'0',
            other => other,
        });
        radix::read(symbols, ALPHABET, Format::Base32).map(Self::new)
    }
}

/// A leading hyphen is a minus sign, not a separator.
pub(super) fn has_its_length(text: &str) -> bool {
    symbols(text).count() == LEN && !text.starts_with('-')
}

fn symbols(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|&byte| byte != b'-')
}
