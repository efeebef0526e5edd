//! Tables whose rows each cover a stretch of the journal's positions. The stretches leave no gaps,
//! so a row that is lost is noticed.

use std::ops::{ControlFlow, Range};

use rusqlite::{Connection, Row};

use crate::{error::SqlError, rows::checksum};

/// A row's id has the first position in this many bits, and the bucket above them.
pub(super) const POSITION_BITS: u32 = 54;

pub(super) struct Sql {
    what: &'static str,
    forwards: &'static str,
    backwards: &'static str,
    put: &'static str,
    drop_before: &'static str,
}

macro_rules! sql {
    ($table:literal, $what:literal, $body:literal) => {
        Sql {
            what: $what,
            forwards: concat!(
                "SELECT * FROM ",
                $table,
                " WHERE id >= ",
                sql!($table),
                " ORDER BY id"
            ),
            backwards: concat!("SELECT * FROM ", $table, " WHERE id <= ? ORDER BY id DESC"),
            put: concat!("REPLACE INTO ", $table, " VALUES (?, ?, ?, ", $body, ", ?)"),
            drop_before: concat!("DELETE FROM ", $table, " WHERE id >= ?2 AND id < ", sql!($table)),
        }
    };
    ($table:literal) => {
        concat!("(SELECT max(id) FROM ", $table, " WHERE id <= ?1)")
    };
}

const ENTRIES: Sql = sql!("journal", "the journal", "CAST(? AS TEXT)");
const NAMES: Sql = sql!("journal_names", "the journal's index", "?");

/// The journal's entries, or one bucket of its index.
#[derive(Clone, Copy)]
pub(super) struct Blocks<'db> {
    db: &'db Connection,
    sql: &'static Sql,
    base: u64,
}

pub(super) struct Block<'a> {
    pub positions: Range<u64>,
    pub tag: u32,
    pub body: &'a [u8],
}

pub(super) type Flow = Result<ControlFlow<()>, SqlError>;

impl<'db> Blocks<'db> {
    pub fn entries(db: &'db Connection) -> Self {
        Self { db, sql: &ENTRIES, base: 0 }
    }

    pub fn names(db: &'db Connection, bucket: u8) -> Self {
        Self { db, sql: &NAMES, base: u64::from(bucket) << POSITION_BITS }
    }

    pub fn put(self, Block { positions, tag, body }: Block<'_>) -> Result<(), SqlError> {
        let count = (positions.end - positions.start).cast_signed();
        let id = self.id(positions.start);
        let crc = checksum("", &[id, count, tag.into()], body);
        let row = (id, count, tag, body, crc);
        Ok(self.db.prepare_cached(self.sql.put)?.execute(row).map(drop)?)
    }

    /// Removes the blocks before the one that has `position`.
    pub fn drop_before(self, position: u64) -> Result<(), SqlError> {
        let mut delete = self.db.prepare_cached(self.sql.drop_before)?;
        Ok(delete.execute([self.id(position), self.id(0)]).map(drop)?)
    }

    /// Visits the blocks that cover `positions`. One that is lost or damaged is an error.
    pub fn walk(
        self,
        mut positions: Range<u64>,
        backwards: bool,
        mut visit: impl FnMut(Block<'_>) -> Flow,
    ) -> Flow {
        if positions.is_empty() {
            return Ok(ControlFlow::Continue(()));
        }
        let next = |left: &Range<u64>| if backwards { left.end - 1 } else { left.start };
        let mut flow = ControlFlow::Continue(());
        self.rows(next(&positions), backwards, |block| {
            let wanted = next(&positions);
            let block = block.filter(|block| block.positions.contains(&wanted));
            let block = block.ok_or_else(|| self.damaged_at(wanted))?;
            match backwards {
                true => positions.end = block.positions.start,
                false => positions.start = block.positions.end,
            }
            flow = visit(block)?;
            Ok(if positions.is_empty() { ControlFlow::Break(()) } else { flow })
        })?;
        let is_done = flow.is_break() || positions.is_empty();
        is_done.then_some(flow).ok_or_else(|| self.damaged_at(next(&positions)))
    }

    /// Visits the rows from the last that begins at or before `position`. A damaged one is `None`.
    pub fn rows(
        self,
        position: u64,
        backwards: bool,
        mut visit: impl FnMut(Option<Block<'_>>) -> Flow,
    ) -> Result<(), SqlError> {
        let sql = if backwards { self.sql.backwards } else { self.sql.forwards };
        let mut select = self.db.prepare_cached(sql)?;
        let mut found = select.query([self.id(position)])?;
        while let Some(row) = found.next()?
            && visit(self.read(row))?.is_continue()
        {}
        Ok(())
    }

    pub fn damaged_at(self, position: u64) -> SqlError {
        let what = self.sql.what;
        SqlError::Journal(format!("{what} is lost or fails its checksum at position {position}"))
    }

    fn read<'a>(self, row: &'a Row<'_>) -> Option<Block<'a>> {
        let number = |at: usize| row.get_ref(at).ok()?.as_i64().ok();
        let numbers @ [id, count, tag] = [number(0)?, number(1)?, number(2)?];
        let body = row.get_ref(3).ok()?.as_bytes().ok()?;
        let first = u64::try_from(id).ok()?.checked_sub(self.base)?;
        let end = first + u64::try_from(count).ok()?;
        let is_sound =
            end >> POSITION_BITS == 0 && number(4)? == checksum("", &numbers, body).into();
        is_sound.then_some(Block { positions: first..end, tag: tag.try_into().ok()?, body })
    }

    fn id(self, position: u64) -> i64 {
        (self.base + position.min((1 << POSITION_BITS) - 1)).cast_signed()
    }
}
