use core::{fmt, num::TryFromIntError, ops::Range};

use crate::{Layout, UnixMillis};

/// A 64-bit id. Its meaning comes from a [`Layout`].
///
/// ```
/// # use tallymark_core::Id;
/// let id: Id = "149346876358656".parse()?;
/// assert_eq!(id.get(), 149_346_876_358_656);
/// assert_eq!(id.to_base32(), "00047TJ3R7000");
/// # Ok::<(), tallymark_core::TextError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(
    feature = "diesel",
    derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow),
    diesel(sql_type = diesel::sql_types::BigInt)
)]
#[repr(transparent)]
pub struct Id(pub(crate) u64);

impl Id {
    /// Wraps a number that was issued earlier.
    #[inline]
    pub const fn new(value: u64) -> Self {
        Self(value)
    }

    /// The id as a number.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0
    }
}

impl From<u64> for Id {
    fn from(value: u64) -> Self {
        Self(value)
    }
}

impl From<Id> for u64 {
    fn from(id: Id) -> Self {
        id.0
    }
}

/// For signed database columns. Fails only in layouts that use all 64 bits.
impl TryFrom<Id> for i64 {
    type Error = TryFromIntError;

    fn try_from(id: Id) -> Result<Self, Self::Error> {
        id.0.try_into()
    }
}

/// From a signed database column. Fails for a negative number.
impl TryFrom<i64> for Id {
    type Error = TryFromIntError;

    fn try_from(value: i64) -> Result<Self, Self::Error> {
        value.try_into().map(Self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An id, and whether its time can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Stamped {
    /// The id, which is unique and in order either way.
    pub id: Id,
    /// False if the clock did not know the true time, or the id is ahead of it.
    pub truly_timed: bool,
}

impl Stamped {
    pub(crate) fn judge(id: Id, layout: &Layout, now: UnixMillis, is_true_time: bool) -> Self {
        let leads = layout.tick_start(layout.unpack(id.0).0) > now;
        Self { id, truly_timed: is_true_time && !leads }
    }
}

/// A batch: consecutive ids, all issued to one caller.
///
/// It is plain data, so a forked child must drop the batches it inherited.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub struct IdRange(pub(crate) Range<u64>);

impl IdRange {
    /// A batch that was issued elsewhere.
    pub const fn new(ids: Range<u64>) -> Self {
        Self(ids.start..if ids.end > ids.start { ids.end } else { ids.start })
    }

    /// How many ids are left.
    #[inline]
    pub const fn len(&self) -> u64 {
        self.0.end - self.0.start
    }

    /// Whether the iterator has given out every id.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The ids that are left, as numbers.
    #[inline]
    pub const fn as_range(&self) -> Range<u64> {
        self.0.start..self.0.end
    }
}

impl Iterator for IdRange {
    type Item = Id;

    #[inline]
    fn next(&mut self) -> Option<Id> {
        self.0.next().map(Id)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl DoubleEndedIterator for IdRange {
    #[inline]
    fn next_back(&mut self) -> Option<Id> {
        self.0.next_back().map(Id)
    }
}

impl core::iter::FusedIterator for IdRange {}
