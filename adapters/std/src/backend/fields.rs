//! Writes and reads the fields of a stored text, which single spaces separate.

use std::str::FromStr;

use tallymark_core::{Hold, HoldState, Stock, UnixMillis};

/// Each method adds a space, and then its field.
pub(crate) trait Line {
    fn word(&mut self, word: &str) -> &mut Self;

    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.word(itoa::Buffer::new().format(number))
    }

    fn optional(&mut self, number: Option<impl itoa::Integer>) -> &mut Self {
        match number {
            Some(number) => self.number(number),
            None => self.word("-"),
        }
    }

    fn stock(&mut self, stock: Stock) -> &mut Self {
        self.number(stock.available())
            .number(stock.reserved())
            .number(stock.completed())
            .number(stock.held())
    }

    fn hold(&mut self, hold: Hold) -> &mut Self {
        self.word(hold.state().name()).optional(hold.due().map(|due| due.0)).number(hold.revision())
    }
}

impl Line for String {
    fn word(&mut self, word: &str) -> &mut Self {
        self.push(' ');
        self.push_str(word);
        self
    }
}

/// Each method takes what its namesake in [`Line`] wrote, or gives `None`.
pub(crate) struct Fields<'a>(Option<&'a str>);

impl<'a> Fields<'a> {
    pub fn of(text: &'a str) -> Self {
        Self(Some(text))
    }

    /// What has not been taken, or `None` after the last field.
    pub fn rest(&self) -> Option<&'a str> {
        self.0
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.until(b' ')
    }

    /// A field that another ASCII character ends. On short fields it is much quicker than `split`.
    pub fn until(&mut self, separator: u8) -> Option<&'a str> {
        let text = self.0.take()?;
        let Some(end) = text.bytes().position(|byte| byte == separator) else { return Some(text) };
        self.0 = Some(&text[end + 1..]);
        Some(&text[..end])
    }

    /// A field of this many bytes, which may have spaces.
    pub fn of_length(&mut self, len: usize) -> Option<&'a str> {
        let (field, rest) = self.0.take()?.split_at_checked(len)?;
        self.0 = rest.strip_prefix(' ');
        (self.0.is_some() || rest.is_empty()).then_some(field)
    }

    /// The fields that are left, where `separator` is between them.
    pub fn split(mut self, separator: u8) -> impl Iterator<Item = &'a str> {
        std::iter::from_fn(move || self.until(separator))
    }

    pub fn number<T: FromStr>(&mut self) -> Option<T> {
        self.word()?.parse().ok()
    }

    pub fn optional<T: FromStr>(&mut self) -> Option<Option<T>> {
        match self.word()? {
            "-" => Some(None),
            number => number.parse().ok().map(Some),
        }
    }

    pub fn stock(&mut self) -> Option<Stock> {
        Stock::new(self.number()?, self.number()?, self.number()?)
            .ok()?
            .with_held(self.number()?)
            .ok()
    }

    pub fn hold(&mut self) -> Option<Hold> {
        let hold = Hold::new(HoldState::from_name(self.word()?)?, self.optional()?.map(UnixMillis));
        Some(hold.with_revision(self.number()?))
    }
}
