//! Ids as text, written into a small buffer and read back.

mod base32;
mod decimal;
mod error;
mod format;
mod id_text;
mod pasted;
mod radix;
mod sid;

pub use error::TextError;
pub use format::{Format, ParseFormatError};
pub use id_text::IdText;

use crate::{Id, Layout, UtcOffset};

/// Writes and reads every text form of one layout's ids.
///
/// The readers accept text as people paste it: with spaces, quotes, a line end or a byte-order
/// mark around it, and in lower case.
///
/// ```
/// use tallymark_core::{Codec, Format, Id, Layout, TextError};
///
/// let codec = Codec::new(Layout::IDWORKER, "+08:00".parse()?);
/// let id = Id::new(151_459_538_665_472);
/// assert_eq!(codec.encode(id, Format::Sid)?, "131225121466337099776");
/// assert_eq!(codec.encode(id, Format::ShortSid)?, "131225BDF6601B54");
/// assert_eq!(codec.detect(" \"131225bdf6601b54\"\r\n")?.id, id);
/// assert_eq!(codec.detect("1.49347E+14"), Err(TextError::Rounded));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Codec {
    layout: Layout,
    offset: UtcOffset,
}

/// What [`Codec::detect`] made of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Detected {
    /// The id.
    pub id: Id,
    /// The form it was read as.
    pub format: Format,
    /// Another form in which the same text is a different, valid id.
    pub could_be: Option<Format>,
}

impl Codec {
    /// Only Sids depend on `offset`. One id space must keep one offset, or its Sids can repeat.
    pub const fn new(layout: Layout, offset: UtcOffset) -> Self {
        Self { layout, offset }
    }

    /// An error unless the layout's ids have this form.
    #[inline]
    pub const fn check_format(&self, format: Format) -> Result<(), TextError> {
        if format.is_sid() && !self.layout.has_sids() { Err(TextError::NoSids) } else { Ok(()) }
    }

    /// Writes `id` in one form.
    // Inlined, so that the text is built in place and a constant `format` picks its arm.
    #[inline(always)]
    pub fn encode(&self, id: Id, format: Format) -> Result<IdText, TextError> {
        match format {
            Format::Decimal => Ok(id.to_decimal()),
            Format::Base32 => Ok(id.to_base32()),
            Format::Sid => sid::write_long(self, id),
            Format::ShortSid => sid::write_short(self, id),
        }
    }

    /// The text without what clings to it when it is pasted. An error if that leaves nothing, or a
    /// number that has been rounded.
    #[doc(hidden)]
    pub fn unwrapped(text: &str) -> Result<&str, TextError> {
        pasted::clean(text)
    }

    /// Reads text of a known form. The id must fit the layout.
    pub fn parse(&self, text: &str, format: Format) -> Result<Id, TextError> {
        self.check_format(format)?;
        let id = match format {
            Format::Decimal => text.parse()?,
            Format::Base32 => Id::from_base32(text)?,
            Format::Sid => sid::read_long(self, pasted::clean(text)?)?,
            Format::ShortSid => sid::read_short(self, pasted::clean(text)?)?,
        };
        self.layout.decode(id)?;
        Ok(id)
    }

    /// Reads text of any form, telling them apart by length and letters.
    ///
    /// Up to 19 digits are an integer. 20 are a Sid as idworker's Java client pads it, or an
    /// integer in a layout without Sids.
    pub fn detect(&self, text: &str) -> Result<Detected, TextError> {
        let text = pasted::clean(text)?;
        let (format, rival) = if text.bytes().all(|byte| byte.is_ascii_digit()) {
            match text.len() {
                base32::LEN => (Format::Decimal, Some(Format::Base32)),
                sid::SHORT_LEN => (Format::Decimal, Some(Format::ShortSid)),
                sid::JAVA_LEN if self.layout.has_sids() => (Format::Sid, Some(Format::Decimal)),
                sid::LONG_LEN => (Format::Sid, None),
                _ => (Format::Decimal, None),
            }
        } else if base32::has_its_length(text) {
            (Format::Base32, None)
        } else if text.len() == sid::SHORT_LEN {
            (Format::ShortSid, None)
        } else {
            return Err(TextError::UnknownForm);
        };
        let id = self.parse(text, format)?;
        let could_be =
            rival.filter(|&rival| self.parse(text, rival).is_ok_and(|other| other != id));
        Ok(Detected { id, format, could_be })
    }
}
