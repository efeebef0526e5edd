use std::{fmt, str::FromStr};

use tallymark_core::Refusal;

use crate::{Error, os::random};

/// A place in a journal. Keep its text, and parse that to resume.
///
/// Beside the entry's position it has a tag, which each commit draws at random. So a cursor of another
/// store, or of an entry that a rollback undid, is refused although that position is in use again.
///
/// ```
/// # use tallymark_std::Cursor;
/// let cursor: Cursor = "42-09f3c1aa".parse()?;
/// assert_eq!((cursor.position(), cursor.to_string().as_str()), (42, "42-09f3c1aa"));
/// assert!("42".parse::<Cursor>().is_err());
/// # Ok::<(), tallymark_core::Refusal>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    position: u64,
    tag: u32,
}

impl Cursor {
    /// A cursor as a store read it back.
    pub const fn new(position: u64, tag: u32) -> Self {
        Self { position, tag }
    }

    /// A cursor that no reader has, for the start of an empty journal.
    pub fn fresh(position: u64) -> Result<Self, Error> {
        Ok(Self::new(position, random()? as u32))
    }

    /// The entry's number, which is one more than that of the entry before.
    pub const fn position(self) -> u64 {
        self.position
    }

    /// The tag of the entry's commit.
    pub const fn tag(self) -> u32 {
        self.tag
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:08x}", self.position, self.tag)
    }
}

impl FromStr for Cursor {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let parse = || {
            let (position, tag) = text.trim().split_once('-').filter(|it| it.1.len() == 8)?;
            // Every store counts exactly up to there, even one that counts in doubles.
            let position = position.parse().ok().filter(|&position| position < 1 << 53)?;
            Some(Self::new(position, u32::from_str_radix(tag, 16).ok()?))
        };
        parse().ok_or(Refusal::BadCursor)
    }
}
