//! Numbers with a pattern, such as `INV-{YYYY}-{N:6}`.

use core::fmt::{self, Write};

use crate::{Date, Name, Refusal};

/// Whose date fills in a [`Pattern`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Day<'a> {
    /// Today's in UTC. A store with no calendar, such as flash, refuses it if the pattern has a date.
    Today,
    /// Today's in a time zone, such as `Europe/Berlin`. Only stores on an operating system know those.
    TodayIn(&'a str),
    /// This one.
    On(Date),
}

/// What a pattern is filled in with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Number {
    /// The date.
    pub date: Date,
    /// The counter's value.
    pub value: i64,
}

/// A checked pattern. Its fields are `{YYYY}`, `{YY}`, `{MM}`, `{DD}`, and one `{N}` or `{N:WIDTH}`;
/// `{{` and `}}` are braces.
///
/// ```
/// # use tallymark_core::{Number, Pattern, Refusal};
/// let (pattern, date) = (Pattern::new("INV-{YYYY}-{N:6}")?, "2026-11-30".parse()?);
/// assert_eq!(pattern.counter(date).as_str(), "INV-2026-{N}");
/// assert_eq!(pattern.fill(Number::new(date, 42)).to_string(), "INV-2026-000042");
/// assert_eq!(Pattern::new("INV-{YYYY}"), Err(Refusal::NumberFieldCount));
/// # Ok::<(), Refusal>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Pattern<'a>(&'a str);

/// A pattern that is filled in. Its [`Display`](fmt::Display) form is the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct NumberText<'a> {
    pattern: Pattern<'a>,
    number: Number,
}

/// The name of the counter that a pattern uses on some date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CounterName(heapless::String<{ Name::MAX_LEN }>);

#[derive(Clone, Copy)]
enum Piece<'a> {
    Text(&'a str),
    /// A doubled brace.
    Braces(&'a str),
    Date(DateField),
    Value {
        width: usize,
    },
}

#[derive(Clone, Copy)]
enum DateField {
    Year,
    ShortYear,
    Month,
    Day,
}

impl<'a> Pattern<'a> {
    /// The most digits that a number is padded to.
    pub const MAX_WIDTH: usize = 19;

    /// Checks a pattern.
    pub fn new(text: &'a str) -> Result<Self, Refusal> {
        Name::new(text)?;
        let mut values = 0;
        for piece in Self(text).pieces() {
            values += usize::from(matches!(piece?, Piece::Value { .. }));
        }
        if values == 1 { Ok(Self(text)) } else { Err(Refusal::NumberFieldCount) }
    }

    /// The pattern with its date filled in and without the width. Braces stay doubled.
    pub fn counter(self, date: Date) -> CounterName {
        let mut name = heapless::String::new();
        for piece in self.pieces().flatten() {
            // No field is shorter than what replaces it.
            let _fits = match piece {
                Piece::Text(text) | Piece::Braces(text) => name.push_str(text),
                Piece::Date(field) => field.digits(date).try_for_each(|digit| name.push(digit)),
                Piece::Value { .. } => name.push_str("{N}"),
            };
        }
        CounterName(name)
    }

    /// The text of `number`.
    pub const fn fill(self, number: Number) -> NumberText<'a> {
        NumberText { pattern: self, number }
    }

    /// The date for a store that has no calendar. Any will do if the pattern shows none.
    pub(crate) fn date_without_clock(self, day: Day<'_>) -> Result<Date, Refusal> {
        let is_date = |piece| matches!(piece, Piece::Date(_));
        match day {
            Day::On(date) => Ok(date),
            _ if self.pieces().flatten().any(is_date) => Err(Refusal::NoDate),
            _ => Ok(Date::from_days(0)),
        }
    }

    fn pieces(self) -> impl Iterator<Item = Result<Piece<'a>, Refusal>> {
        let mut rest = self.0;
        core::iter::from_fn(move || {
            let (piece, len) = first_piece(rest)?;
            rest = rest.get(len..).unwrap_or_default();
            Some(piece)
        })
    }
}

/// With its length. It looks at bytes, since searching text would link much more code in firmware.
fn first_piece(text: &str) -> Option<(Result<Piece<'_>, Refusal>, usize)> {
    let bytes = text.as_bytes();
    Some(match bytes {
        [] => return None,
        [b'{', b'{', ..] | [b'}', b'}', ..] => (Ok(Piece::Braces(text.get(..2)?)), 2),
        [b'{', rest @ ..] => match rest.iter().position(|&byte| byte == b'}') {
            Some(len) => (field(rest.get(..len)?), len + 2),
            None => (Err(Refusal::BadPattern), bytes.len()),
        },
        [b'}', ..] => (Err(Refusal::BadPattern), bytes.len()),
        _ => {
            let len = bytes.iter().take_while(|byte| !matches!(byte, b'{' | b'}')).count();
            (Ok(Piece::Text(text.get(..len)?)), len)
        }
    })
}

fn field(name: &[u8]) -> Result<Piece<'static>, Refusal> {
    Ok(match name {
        b"YYYY" => Piece::Date(DateField::Year),
        b"YY" => Piece::Date(DateField::ShortYear),
        b"MM" => Piece::Date(DateField::Month),
        b"DD" => Piece::Date(DateField::Day),
        b"N" => Piece::Value { width: 0 },
        [b'N', b':', digits @ ..] => {
            let width = digits.iter().try_fold(0, |width, digit| {
                let width = width * 10 + usize::from(digit.wrapping_sub(b'0'));
                (digit.is_ascii_digit() && width <= Pattern::MAX_WIDTH).then_some(width)
            });
            Piece::Value { width: width.filter(|&width| width > 0).ok_or(Refusal::BadWidth)? }
        }
        _ => return Err(Refusal::BadPattern),
    })
}

impl DateField {
    /// By subtraction, since small chips lack a division.
    fn digits(self, date: Date) -> impl Iterator<Item = char> {
        let (mut rest, hidden) = match self {
            Self::Year => (date.year, 0),
            Self::ShortYear => (date.year, 2),
            Self::Month => (date.month, 2),
            Self::Day => (date.day, 2),
        };
        let digit = move |&place: &u32| {
            let mut digit = b'0';
            while rest >= place && digit < b'9' {
                (rest, digit) = (rest - place, digit + 1);
            }
            char::from(digit)
        };
        [1000, 100, 10, 1].iter().map(digit).skip(hidden)
    }
}

impl Number {
    /// A number as a store read it back.
    pub const fn new(date: Date, value: i64) -> Self {
        Self { date, value }
    }
}

impl NumberText<'_> {
    /// The date and the counter's value.
    pub const fn number(&self) -> Number {
        self.number
    }
}

impl fmt::Display for NumberText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Number { date, value } = self.number;
        self.pattern.pieces().flatten().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Braces(both) => f.write_str(both.get(1..).unwrap_or_default()),
            Piece::Date(field) => field.digits(date).try_for_each(|digit| f.write_char(digit)),
            Piece::Value { width } => write!(f, "{value:0width$}"),
        })
    }
}

impl CounterName {
    /// The name's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
