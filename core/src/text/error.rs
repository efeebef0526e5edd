use crate::{FitError, Format};

/// Text that is not an id, or an id that has no such text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum TextError {
    #[error("the text is empty")]
    Empty,
    #[error("a spreadsheet has rounded this number; copy it from its source into a column of text")]
    Rounded,
    #[error(
        "expected an integer, a Sid (21 digits), a short Sid (16 characters) or base32 (13 \
         characters)"
    )]
    UnknownForm,
    #[error("expected {}", .0.description())]
    Malformed(Format),
    #[error("the number does not fit 64 bits")]
    TooLarge,
    #[error("only layouts with 10 worker and 11 sequence bits have Sids")]
    NoSids,
    #[error("the Sid's date or time of day does not exist")]
    SidDate,
    #[error("a Sid's two-digit year covers 2000 to 2099 only")]
    SidYear,
    #[error(transparent)]
    Fit(#[from] FitError),
}
