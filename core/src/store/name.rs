use core::fmt;

use crate::Refusal;

/// The checked name of a counter or a stock: 1 to 200 bytes without control characters.
///
/// Names are case-sensitive, and always data.
///
/// ```
/// # use tallymark_core::{Name, Refusal};
/// assert_eq!(Name::new("../a b/{x}")?.as_str(), "../a b/{x}");
/// assert_eq!(Name::new("a\nb"), Err(Refusal::NameControl));
/// # Ok::<(), Refusal>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Name<'a>(&'a str);

impl<'a> Name<'a> {
    /// The longest name, in bytes of UTF-8.
    pub const MAX_LEN: usize = 200;

    /// Checks a name.
    pub fn new(text: &'a str) -> Result<Self, Refusal> {
        if text.is_empty() || text.len() > Self::MAX_LEN {
            Err(Refusal::NameLength)
        } else if !is_printable_ascii(text) && has_control(text) {
            Err(Refusal::NameControl)
        } else {
            Ok(Self(text))
        }
    }

    /// The name's text.
    pub const fn as_str(&self) -> &'a str {
        self.0
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// The usual case, which needs no decoding.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
}

/// In UTF-8, the control characters from U+0080 to U+009F follow a byte of 0xC2.
fn has_control(text: &str) -> bool {
    let mut before = 0;
    text.bytes().any(|byte| {
        let before = core::mem::replace(&mut before, byte);
        byte.is_ascii_control() || (before == 0xC2 && byte < 0xA0)
    })
}

#[test]
fn every_control_character_is_found_and_no_other() {
    for character in char::MIN..=char::MAX {
        assert_eq!(has_control(character.encode_utf8(&mut [0; 4])), character.is_control());
    }
}
