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
    Brace(char),
    Year,
    ShortYear,
    Month,
    Day,
    Value { width: usize },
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
        // No field is shorter than what replaces it.
        let _fits = self.write(&mut name, date, None);
        CounterName(name)
    }

    /// The text of `number`.
    pub const fn fill(self, number: Number) -> NumberText<'a> {
        NumberText { pattern: self, number }
    }

    /// The date for a store that has no calendar. Any will do if the pattern shows none.
    pub fn date_without_clock(self, day: Day<'_>) -> Result<Date, Refusal> {
        let is_date =
            |piece| matches!(piece, Piece::Year | Piece::ShortYear | Piece::Month | Piece::Day);
        match day {
            Day::On(date) => Ok(date),
            _ if self.pieces().flatten().any(is_date) => Err(Refusal::NoDate),
            _ => Ok(Date::from_days(0)),
        }
    }

    fn write(self, out: &mut impl Write, date: Date, value: Option<i64>) -> fmt::Result {
        self.pieces().flatten().try_for_each(|piece| match (piece, value) {
            (Piece::Text(text), _) => out.write_str(text),
            (Piece::Brace(brace), Some(_)) => out.write_char(brace),
            (Piece::Brace(brace), None) => write!(out, "{brace}{brace}"),
            (Piece::Year, _) => write!(out, "{:04}", date.year),
            (Piece::ShortYear, _) => write!(out, "{:02}", date.year % 100),
            (Piece::Month, _) => write!(out, "{:02}", date.month),
            (Piece::Day, _) => write!(out, "{:02}", date.day),
            (Piece::Value { width }, Some(value)) => write!(out, "{value:0width$}"),
            (Piece::Value { .. }, None) => out.write_str("{N}"),
        })
    }

    fn pieces(self) -> impl Iterator<Item = Result<Piece<'a>, Refusal>> {
        let mut rest = self.0;
        core::iter::from_fn(move || {
            let next = (!rest.is_empty()).then(|| first_piece(rest))?;
            rest = next.map_or("", |(_, rest)| rest);
            Some(next.map(|(piece, _)| piece))
        })
    }
}

fn first_piece(text: &str) -> Result<(Piece<'_>, &str), Refusal> {
    if let Some(rest) = text.strip_prefix("{{") {
        return Ok((Piece::Brace('{'), rest));
    } else if let Some(rest) = text.strip_prefix("}}") {
        return Ok((Piece::Brace('}'), rest));
    }
    let Some(field) = text.strip_prefix('{') else {
        let plain = text.split_at_checked(text.find(['{', '}']).unwrap_or(text.len()));
        let (plain, rest) = plain.filter(|it| !it.0.is_empty()).ok_or(Refusal::BadPattern)?;
        return Ok((Piece::Text(plain), rest));
    };
    let (field, rest) = field.split_once('}').ok_or(Refusal::BadPattern)?;
    let piece = match field {
        "YYYY" => Piece::Year,
        "YY" => Piece::ShortYear,
        "MM" => Piece::Month,
        "DD" => Piece::Day,
        "N" => Piece::Value { width: 0 },
        _ => {
            let digits = field.strip_prefix("N:").ok_or(Refusal::BadPattern)?;
            let width = digits.parse().ok().filter(|_| !digits.starts_with('+'));
            let width = width.filter(|width| (1..=Pattern::MAX_WIDTH).contains(width));
            Piece::Value { width: width.ok_or(Refusal::BadWidth)? }
        }
    };
    Ok((piece, rest))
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
        self.pattern.write(f, self.number.date, Some(self.number.value))
    }
}

impl CounterName {
    /// The name's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
