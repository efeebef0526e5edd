//! A store's rows in RAM, from the one that was written first to the latest.
//!
//! ```text
//! | length | row | length | row | ... | length | row | length | new row | free |
//! 0                                   mark           len                end
//! ```
//!
//! A row that changes moves to the end. So the rows of one change are all those after a mark, and
//! the first request key or ended hold is the oldest.

use core::{fmt, ops::ControlFlow};

use bytemuck::{bytes_of, bytes_of_mut};

use super::{
    room::Sizes,
    row::{Row, RowKind},
};

/// The table has no room. It is then stale, and must be read from the flash again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Full;

pub(crate) struct Table<R> {
    room: R,
    mark: usize,
    len: usize,
    /// Past the room if the new row has not fitted.
    end: usize,
    digest: u32,
    /// Whether rows after the mark may give way, as they are on the flash already.
    pub is_replaying: bool,
}

impl<R: Sizes> Table<R> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { room: R::zeroed(), mark: 0, len: 0, end: 0, digest: 0, is_replaying: false }
    }

    pub fn clear(&mut self) {
        (self.mark, self.len, self.end, self.digest) = (0, 0, 0, 0);
    }

    /// The sum of its rows' checksums.
    pub fn digest(&self) -> u32 {
        self.digest
    }

    pub fn rows(&self) -> RowIter<'_> {
        self.rows_in(0, self.len)
    }

    pub fn rows_before_mark(&self) -> RowIter<'_> {
        self.rows_in(0, self.mark)
    }

    pub fn rows_after_mark(&self) -> RowIter<'_> {
        self.rows_in(self.mark, self.len)
    }

    pub fn is_changed(&self) -> bool {
        self.mark != self.len || self.end != self.len
    }

    pub fn set_mark(&mut self) {
        self.mark = self.len;
    }

    /// Drops the rows that only recorded a deletion.
    pub fn drop_deleted(&mut self) {
        while self.remove_first(self.len, &|_, row| row.is_deleted()) {}
    }

    /// Drops all rows of a kind. Only a snapshot can record that.
    pub fn drop_all(&mut self, kind: RowKind) {
        while self.remove_first(self.len, &|_, row| row.is(kind)) {}
    }

    pub fn get(&self, kind: RowKind, name: &str) -> Option<Row<'_>> {
        self.rows().find(|row| {
            Self::counts_as(kind, *row) && row.name_bytes() == name.as_bytes() && !row.is_deleted()
        })
    }

    /// Visits the rows of a kind whose names sort after `after`, in byte order.
    pub fn list<B>(
        &self,
        kind: RowKind,
        after: &str,
        mut visit: impl FnMut(Row<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let mut last = after.as_bytes();
        loop {
            let later =
                self.rows().filter(|row| Self::counts_as(kind, *row) && row.name_bytes() > last);
            let Some(row) = later.min_by_key(|row| row.name_bytes()) else {
                return ControlFlow::Continue(());
            };
            last = row.name_bytes();
            visit(row)?;
        }
    }

    /// Starts a new row, in place of any that was begun.
    pub fn begin(&mut self) {
        self.end = self.len + 2;
    }

    pub fn begin_named(&mut self, kind: RowKind, name: &str) {
        self.begin();
        self.push(kind as u8);
        self.push_text(name);
    }

    pub fn abandon(&mut self) {
        self.end = self.len;
    }

    pub fn is_begun(&self) -> bool {
        self.end != self.len
    }

    pub fn new_row(&self) -> Row<'_> {
        Row(bytes_of(&self.room).get(self.len + 2..self.end).unwrap_or_default())
    }

    pub fn push(&mut self, byte: u8) {
        if self.end == size_of::<R>() {
            self.make_way();
        }
        if let Some(place) = bytes_of_mut(&mut self.room).get_mut(self.end) {
            *place = byte;
        }
        self.end += 1;
    }

    /// Takes the last bytes back from the new row.
    pub fn pop<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        let bytes = *self.new_row().0.last_chunk()?;
        self.end -= LEN;
        Some(bytes)
    }

    /// Puts the new row in place of the one with its name, or of the oldest that gives way.
    pub fn finish(&mut self) -> Result<(), Full> {
        if self.make_way() { self.keep() } else { Err(Full) }
    }

    /// Adds the new row, even beyond the limit of its kind.
    pub fn keep(&mut self) -> Result<(), Full> {
        let row = self.new_row();
        let len = u16::try_from(row.0.len()).ok().filter(|_| row.key().is_some()).ok_or(Full)?;
        self.digest = self.digest.wrapping_add(row.digest());
        let place = bytes_of_mut(&mut self.room).get_mut(self.len..).unwrap_or_default();
        *place.first_chunk_mut().ok_or(Full)? = len.to_le_bytes();
        self.len = self.end;
        Ok(())
    }

    /// Removes the row that has the new one's kind and name.
    pub fn remove_replaced(&mut self) {
        self.remove_first(self.len, &|new, row| row.key() == new.key());
    }

    /// How many more rows of this kind are allowed. Negative beyond the limit.
    pub fn free_rows(&self, kind: RowKind) -> isize {
        R::limit(kind) as isize
            - self.rows().filter(|row| Self::shares_room(kind, *row)).count() as isize
    }

    /// Whether the new row is within the limit of its kind, once others have made way.
    fn make_way(&mut self) -> bool {
        let new = self.new_row();
        let Some(kind) = new.key().and(new.kind()) else { return false };
        self.remove_replaced();
        while self.free_rows(kind) <= 0 {
            let until = if self.is_replaying { self.len } else { self.mark };
            if !self.remove_first(until, &|_, row| Self::shares_room(kind, row) && row.gives_way())
            {
                return false;
            }
        }
        true
    }

    /// Removes the first row before `until` that `test` picks, given the new row.
    fn remove_first(&mut self, until: usize, test: &dyn Fn(Row<'_>, Row<'_>) -> bool) -> bool {
        let mut rows = self.rows_in(0, until);
        let Some(row) = rows.find(|&row| test(self.new_row(), row)) else { return false };
        let (len, after) = (2 + row.0.len(), until - rows.0.len());
        self.digest = self.digest.wrapping_sub(row.digest());
        // Cells, since `copy_within` would link a panic and half a kilobyte of `memmove`.
        let moved = bytes_of_mut(&mut self.room).get_mut(after - len..self.end).unwrap_or_default();
        let cells = core::cell::Cell::from_mut(moved).as_slice_of_cells();
        cells.iter().zip(cells.iter().skip(len)).for_each(|(to, from)| to.set(from.get()));
        if after <= self.mark {
            self.mark -= len;
        }
        (self.len, self.end) = (self.len - len, self.end - len);
        true
    }

    fn rows_in(&self, from: usize, until: usize) -> RowIter<'_> {
        RowIter(bytes_of(&self.room).get(from..until).unwrap_or_default())
    }

    /// A lent stock is a stock too.
    #[inline(always)]
    fn counts_as(kind: RowKind, row: Row<'_>) -> bool {
        row.is(kind) || (R::HAS_LENDING && kind == RowKind::Stock && row.is(RowKind::LentStock))
    }

    fn shares_room(kind: RowKind, row: Row<'_>) -> bool {
        use RowKind::*;
        let takes_a_name = |row: Row<'_>| {
            let is_of_device = || row.is(Incarnation) || row.is(Credential);
            row.is(Counter) || row.is(Stock) || (R::HAS_LENDING && is_of_device())
        };
        if takes_a_name(Row(&[kind as u8])) { takes_a_name(row) } else { row.is(kind) }
    }
}

#[derive(Clone)]
pub(crate) struct RowIter<'a>(&'a [u8]);

impl RowIter<'_> {
    pub const NONE: Self = Self(&[]);

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> Iterator for RowIter<'a> {
    type Item = Row<'a>;

    fn next(&mut self) -> Option<Row<'a>> {
        let (len, rest) = self.0.split_first_chunk()?;
        let (row, rest) = rest.split_at_checked(u16::from_le_bytes(*len).into())?;
        self.0 = rest;
        Some(Row(row))
    }
}

/// It leaves out the credential.
impl<R: Sizes> fmt::Debug for Table<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.rows().filter(|row| !row.is(RowKind::Credential))).finish()
    }
}
