//! Ids as people bring them: in a link or a mention, from a signed column, or damaged on the way.

mod link;
mod mention;
mod warning;

use tallymark_core::{Codec, Format, Id, Layout, LayoutText, Parts, TextError, UtcOffset};

pub use self::warning::DecodeWarning;
use crate::{Error, ErrorKind};

/// Reads whatever a [`Codec`] does, and also links, mentions and negative numbers. It warns where
/// the result may not be the id that was meant. Every interface decodes with it.
///
/// ```
/// use tallymark_std::Decoder;
///
/// let tweet = Decoder::new().decode("https://x.com/someone/status/1567881733600600065?s=20")?;
/// assert_eq!(tweet.parts.time.to_string(), "2022-09-08T14:25:09.781Z");
/// let zeroed = Decoder::new().layout("twitter".parse()?).decode("1294030472427830000")?;
/// assert_eq!(zeroed.warnings[0].code(), "zeroed");
/// # Ok::<(), tallymark_std::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Decoder {
    layout: LayoutText,
    is_layout_given: bool,
    offset: UtcOffset,
    format: Option<Format>,
}

/// An id, and what is known of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decoded {
    /// The id.
    pub id: Id,
    /// Its time, whole worker id and sequence number.
    pub parts: Parts,
    /// The parts of the worker id by name, if the layout's text splits it.
    pub fields: Vec<(&'static str, u32)>,
    /// The layout that it was read in.
    pub layout: Layout,
    /// The form that it was read as.
    pub format: Format,
    /// Why it may not be the id that was meant.
    pub warnings: Vec<DecodeWarning>,
}

/// What a link or a mention has in it.
struct Found {
    text: String,
    /// The name and the layout of the system that it is from.
    site: Option<Site>,
    /// Whether anything but the shape of the text says so.
    is_sure: bool,
}

type Site = (&'static str, Layout);

const DISCORD: Site = ("discord", Layout::DISCORD);
const INSTAGRAM: Site = ("instagram", Layout::INSTAGRAM);

impl Decoder {
    /// For the `idworker` layout in UTC, except that a link or a mention has the layout of its site.
    pub fn new() -> Self {
        Self::default()
    }

    /// For the interfaces, in which each setting is optional. It is not public API.
    #[doc(hidden)]
    pub fn of_options(
        layout: Option<LayoutText>,
        format: Option<Format>,
        offset: UtcOffset,
    ) -> Self {
        Self {
            layout: layout.unwrap_or_default(),
            is_layout_given: layout.is_some(),
            offset,
            format,
        }
    }

    /// Reads every id in this layout, with a warning for a link to a site that has another.
    pub fn layout(self, layout: LayoutText) -> Self {
        Self { layout, is_layout_given: true, ..self }
    }

    /// Reads in this layout the ids that do not say where they are from.
    pub fn default_layout(self, layout: Layout) -> Self {
        if self.is_layout_given { self } else { Self { layout: layout.into(), ..self } }
    }

    /// The offset that Sids were made with.
    pub fn utc_offset(self, offset: UtcOffset) -> Self {
        Self { offset, ..self }
    }

    /// Reads this form only. By default, the length and letters of a text tell its form.
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// An error names what is wrong with the text. Its cause may be a [`TextError`].
    pub fn decode(&self, text: &str) -> Result<Decoded, Error> {
        let text = Codec::unwrapped(text)?;
        let Some(found) = mention::read(text).or_else(|| link::read(text)) else {
            return self.read(text);
        };
        let Found { text, site, is_sure } = found.map_err(invalid)?;
        let Some((name, layout)) = site else {
            let mut decoded = self.read(&text)?;
            decoded.warnings.push(DecodeWarning::UnknownSite);
            return Ok(decoded);
        };
        let mut decoded = self.default_layout(layout).format(Format::Decimal).read(&text)?;
        if decoded.layout != layout {
            decoded.warnings.insert(0, DecodeWarning::OtherSite(name));
        } else if !is_sure && !self.is_layout_given {
            decoded.warnings.insert(0, DecodeWarning::GuessedSite(name));
        }
        Ok(decoded)
    }

    fn read(&self, text: &str) -> Result<Decoded, Error> {
        let (layout, mut warnings) = (self.layout.layout(), Vec::new());
        let codec = Codec::new(layout, self.offset);
        let ungrouped = without_separators(text);
        let text = ungrouped.as_deref().unwrap_or(text);
        let negative = text.strip_prefix(['-', '\u{2212}']).filter(|digits| is_digits(digits));
        let (id, format) = match (negative, self.format) {
            (Some(digits), None | Some(Format::Decimal)) => {
                (from_signed(digits, layout)?, Format::Decimal)
            }
            (_, Some(format)) => (codec.parse(text, format)?, format),
            (_, None) => {
                let found = codec.detect(text)?;
                warnings.extend(found.could_be.map(DecodeWarning::OtherForm));
                (found.id, found.format)
            }
        };
        let parts = layout.decode(id)?;
        warnings.extend(warning::of_text(negative.unwrap_or(text), format));
        warnings.extend(warning::of_time(parts.time, layout));
        let fields = self.layout.worker_fields(parts.worker).collect();
        Ok(Decoded { id, parts, fields, layout, format, warnings })
    }
}

/// A signed column shows an id as negative once its top bit is set.
fn from_signed(digits: &str, layout: Layout) -> Result<Id, Error> {
    if layout.decode(Id::new(u64::MAX)).is_err() {
        return Err(invalid("a negative number is an id only in a layout that uses all 64 bits"));
    }
    let signed: i64 = format!("-{digits}").parse().map_err(|_| TextError::TooLarge)?;
    Ok(Id::new(signed.cast_unsigned()))
}

/// The digits of `1,567,881,733,600,600,065`. A shorter number may be a row of several cells.
fn without_separators(text: &str) -> Option<String> {
    let separator = text.chars().find(|&c| ",.'’_ \u{A0}\u{202F}".contains(c))?;
    let groups: Vec<_> = text.split(separator).collect();
    let is_grouped = groups.len() > 3
        && groups[0].len() <= 3
        && groups[1..].iter().all(|group| group.len() == 3)
        && groups.iter().all(|group| is_digits(group));
    is_grouped.then(|| groups.concat())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn invalid(why: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, why)
}
