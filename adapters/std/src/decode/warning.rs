use std::fmt;

use tallymark_core::{Format, Layout, UnixMillis};

use crate::{SystemClock, Warning, epoch_warning};

/// Ids made just after a crash lead the clock by up to a window.
const FUTURE_AFTER_MS: u64 = 5_000;
/// Counted ids fall in the first seconds of a layout. Twitter's last was in its eighth.
const FIRST_HOUR_MS: u64 = 3_600_000;
/// For the layouts that count from 1970, long before any such id.
const YEAR_2000: UnixMillis = UnixMillis(946_684_800_000);
/// A spreadsheet keeps this many digits of a number, and turns the rest into zeros.
const EXACT_DIGITS: usize = 15;
const JAVA_SID_DIGITS: usize = 20;

/// Why a decoded id may not be the one that was meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecodeWarning {
    /// The same text is a different, valid id in this form.
    OtherForm(Format),
    /// It has only zeros after its 15th digit, as a spreadsheet leaves them.
    Zeroed,
    /// It is a Sid of 20 digits, which is also what one of 21 is when it has lost a digit.
    ShortSid,
    /// Its time has not come yet.
    Future,
    /// It is so small that it was probably counted, or cut off.
    TooSmall,
    /// The layout has this epoch, which was probably meant as seconds, or as a date.
    EpochIn1970(UnixMillis),
    /// The text is from the site that has the preset of this name, but another layout was given.
    OtherSite(&'static str),
    /// The text only looks like that of the site that has the preset of this name.
    GuessedSite(&'static str),
    /// It is the only long number in a link to a site whose layout is not known.
    UnknownSite,
}

impl DecodeWarning {
    /// Its name in the HTTP API and the bindings, such as `zeroed`.
    pub const fn code(self) -> &'static str {
        match self {
            Self::OtherForm(_) => "other_form",
            Self::Zeroed => "zeroed",
            Self::ShortSid => "short_sid",
            Self::Future => "future",
            Self::TooSmall => "too_small",
            Self::EpochIn1970(_) => "epoch_1970",
            Self::OtherSite(_) => "other_site",
            Self::GuessedSite(_) => "guessed_site",
            Self::UnknownSite => "unknown_site",
        }
    }
}

impl fmt::Display for DecodeWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::OtherForm(other) => {
                write!(f, "its form was a guess, as the text is also an id in the format {other}")
            }
            Self::Zeroed => f.write_str(
                "it has only zeros after its 15th digit, so a spreadsheet may have rounded it; its \
                 time is then close, but the id is another",
            ),
            Self::ShortSid => f.write_str(
                "this Sid has 20 digits, as idworker's Java client writes some; if it had 21 and \
                 has lost one, its time of day, worker id and sequence are wrong",
            ),
            Self::Future => {
                f.write_str("it is dated in the future, so its layout or its format may be wrong")
            }
            Self::TooSmall => f.write_str(
                "it is too small for this layout, so its time probably means nothing; it may be cut \
                 off, or be a counted id such as a tweet's from before November 2010",
            ),
            Self::EpochIn1970(epoch) => Warning::EpochIn1970(epoch).fmt(f),
            Self::OtherSite(site) => write!(
                f,
                "the text belongs to the layout {site}, but was read in the one that was given"
            ),
            Self::GuessedSite(site) => {
                write!(f, "the layout {site} was a guess, as other sites write ids like this too")
            }
            Self::UnknownSite => f.write_str(
                "it is the only long number in a link to an unknown site, whose ids may have \
                 another layout",
            ),
        }
    }
}

pub(super) fn of_text(text: &str, format: Format) -> impl Iterator<Item = DecodeWarning> {
    let digits = text.trim_start_matches('0');
    // One id in ten ends in a single zero, and a round number was more likely typed than rounded.
    let is_zeroed = matches!(format, Format::Decimal | Format::Sid)
        && digits.len() >= EXACT_DIGITS + 2
        && (2..=EXACT_DIGITS).contains(&digits.trim_end_matches('0').len());
    let is_short = format == Format::Sid && text.len() == JAVA_SID_DIGITS;
    [is_zeroed.then_some(DecodeWarning::Zeroed), is_short.then_some(DecodeWarning::ShortSid)]
        .into_iter()
        .flatten()
}

pub(super) fn of_time(time: UnixMillis, layout: Layout) -> Option<DecodeWarning> {
    let epoch = layout.spec().epoch;
    if epoch_warning(layout).is_some() {
        Some(DecodeWarning::EpochIn1970(epoch))
    } else if time < epoch.plus(FIRST_HOUR_MS).max(YEAR_2000) {
        Some(DecodeWarning::TooSmall)
    } else {
        (time > SystemClock::read().plus(FUTURE_AFTER_MS)).then_some(DecodeWarning::Future)
    }
}
