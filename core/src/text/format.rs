use core::{fmt, str::FromStr};

/// A text form of an id. All but `Decimal` have a fixed length, and sort as their ids do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Format {
    /// The plain integer.
    #[default]
    Decimal,
    /// idworker's Sid: `yyMMdd` and 15 digits.
    Sid,
    /// idworker's short Sid: `yyMMdd` and 10 characters.
    ShortSid,
    /// 13 characters of Crockford's base32.
    Base32,
}

impl Format {
    /// Every form.
    pub const ALL: &'static [Self] = &[Self::Decimal, Self::Sid, Self::ShortSid, Self::Base32];

    /// `int`, `sid`, `short` or `base32`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Decimal => "int",
            Self::Sid => "sid",
            Self::ShortSid => "short",
            Self::Base32 => "base32",
        }
    }

    /// Whether the text depends on a UTC offset.
    pub const fn is_sid(self) -> bool {
        matches!(self, Self::Sid | Self::ShortSid)
    }

    pub(super) const fn description(self) -> &'static str {
        match self {
            Self::Decimal => "an integer, in digits alone",
            Self::Sid => "a Sid of 21 digits",
            Self::ShortSid => "a short Sid: 6 digits, then 10 of 0-9 and ABCDFGHKMNPRSTWXYZ",
            Self::Base32 => "13 characters of Crockford's base32",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Not the name of a [`Format`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("expected int, sid, short or base32")]
#[non_exhaustive]
pub struct ParseFormatError;

impl FromStr for Format {
    type Err = ParseFormatError;

    fn from_str(text: &str) -> Result<Self, ParseFormatError> {
        let named = |format: &Self| format.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.iter().copied().find(named).ok_or(ParseFormatError)
    }
}
