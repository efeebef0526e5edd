//! The table as the core's rules see it.
//!
//! ```text
//! hold    | state | due, if open | revision | created | ended | two digests | note | items |
//! item    | name | units | completed |
//! key     | fingerprint | outcome | the outcomes of a transaction |
//! ```

use core::marker::PhantomData;

use heapless::{String, Vec};
use tallymark_core::{
    Hold, HoldDetails, HoldItem, KeyRecord, Outcome, Stock, UnixMillis,
    ledger::{HoldRow, Ledger, Moment},
};

use super::{
    fields::Fields,
    room::{Room, Sizes},
    row::{Row, RowKind},
    table::{Full, Table},
};
use crate::FlashError;

/// A table whose failures are those of a flash with the driver's error `E`.
pub(crate) struct Rows<'a, R, E>(pub &'a mut Table<R>, PhantomData<E>);

impl<E> From<Full> for FlashError<E> {
    fn from(_: Full) -> Self {
        Self::Full
    }
}

impl<'a, R: Sizes, E> Rows<'a, R, E> {
    pub fn new(table: &'a mut Table<R>) -> Self {
        Self(table, PhantomData)
    }

    /// Begins the row of a counter or a stock. False if that is missing, and is to stay so.
    fn begin_value(
        &mut self,
        kind: RowKind,
        name: &str,
        is_kept: bool,
    ) -> Result<bool, FlashError<E>> {
        if self.0.get(kind, name).is_none() {
            if !is_kept {
                return Ok(false);
            }
            // A name that a firmware with a larger `NAME_LEN` made stays in use.
            Self::check_len(name)?;
        }
        self.0.begin_named(kind, name);
        Ok(true)
    }

    fn begin_key(&mut self, key: &str, record: &KeyRecord) -> Result<(), FlashError<E>> {
        Self::check_len(key)?;
        self.0.begin_named(RowKind::Key, key);
        self.0.push_number(record.fingerprint);
        self.0.push_outcome(&record.outcome);
        Ok(())
    }

    fn check_len(name: &str) -> Result<(), FlashError<E>> {
        if name.len() <= R::NAME_LEN { Ok(()) } else { Err(FlashError::NameTooLong) }
    }
}

impl<'a> Row<'a> {
    pub fn key_record(self) -> Option<KeyRecord> {
        let mut fields = self.fields();
        Some(KeyRecord::new(fields.number(), fields.outcome()?, Moment::FOREVER))
    }

    /// A hold's row, with the fields that hold its items.
    pub fn hold(self) -> Option<(Hold, HoldDetails<&'a str>, Fields<'a>)> {
        let (mut fields, mut details) = (self.fields(), HoldDetails::NONE);
        let hold = fields.hold()?;
        details.created = fields.optional().map(UnixMillis);
        details.ended = fields.optional().map(UnixMillis);
        details.first_items = fields.optional();
        details.last_items = fields.optional();
        details.note = Some(fields.text()?).filter(|note| !note.is_empty());
        Some((hold, details, fields))
    }
}

impl<'a> Fields<'a> {
    pub fn items(mut self) -> impl Iterator<Item = HoldItem<&'a str>> {
        core::iter::from_fn(move || {
            Some(HoldItem { name: self.text()?, units: self.number(), completed: self.number() })
        })
    }
}

/// Visits the outcomes of a transaction's key, and says whether it had any.
pub(crate) fn read_outcomes(key: Row<'_>, visit: &mut dyn FnMut(Outcome)) -> Option<bool> {
    let mut fields = key.fields();
    let _record = (fields.number(), fields.outcome()?);
    let has_any = !fields.is_empty();
    while !fields.is_empty() {
        visit(fields.outcome()?);
    }
    Some(has_any)
}

#[inline(never)]
fn push_items<const LEN: usize, const ITEMS: usize, E>(
    all: &mut Vec<HoldItem<String<LEN, u8>>, ITEMS>,
    items: &mut dyn Iterator<Item = HoldItem<&str>>,
) -> Result<(), FlashError<E>> {
    for HoldItem { name, units, completed } in items {
        let item = HoldItem { name: owned(name)?, units, completed };
        all.push(item).map_err(|_| FlashError::TooManyItems)?;
    }
    Ok(())
}

fn owned<const LEN: usize, E>(text: &str) -> Result<String<LEN, u8>, FlashError<E>> {
    text.try_into().map_err(|_| FlashError::NameTooLong)
}

impl<
    const N: usize,
    const LEN: usize,
    const HOLDS: usize,
    const KEYS: usize,
    const ITEMS: usize,
    const LENT: usize,
    E,
> Ledger for Rows<'_, Room<N, LEN, HOLDS, KEYS, ITEMS, LENT>, E>
{
    type Error = FlashError<E>;
    type Name = String<LEN, u8>;
    type Items = Vec<HoldItem<Self::Name>, ITEMS>;

    fn own_items<'a>(
        mut items: impl Iterator<Item = HoldItem<&'a str>>,
    ) -> Result<Self::Items, Self::Error> {
        let mut all = Vec::new();
        push_items(&mut all, &mut items).map(|()| all)
    }

    fn counter(&mut self, name: &str) -> Result<Option<i64>, Self::Error> {
        Ok(self.0.get(RowKind::Counter, name).map(|row| row.fields().signed()))
    }

    fn put_counter(&mut self, name: &str, value: Option<i64>) -> Result<(), Self::Error> {
        if self.begin_value(RowKind::Counter, name, value.is_some())? {
            value.inspect(|&value| self.0.push_signed(value));
            self.0.finish()?;
        }
        Ok(())
    }

    fn stock(&mut self, name: &str) -> Result<Option<Stock>, Self::Error> {
        let row = self.0.get(RowKind::Stock, name);
        row.map(|row| row.fields().stock().ok_or(FlashError::Damaged)).transpose()
    }

    fn put_stock(&mut self, name: &str, stock: Option<Stock>) -> Result<(), Self::Error> {
        let kind = if self.is_lent(name)? { RowKind::LentStock } else { RowKind::Stock };
        if self.begin_value(kind, name, stock.is_some())? {
            stock.as_ref().inspect(|stock| self.0.push_stock(stock));
            self.0.finish()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn is_lent(&mut self, name: &str) -> Result<bool, Self::Error> {
        Ok(LENT > 0 && self.0.get(RowKind::LentStock, name).is_some())
    }

    fn hold(&mut self, key: &str) -> Result<Option<(Hold, Self::Items)>, Self::Error> {
        Ok(self.hold_with_details(key)?.map(|(hold, items, _)| (hold, items)))
    }

    fn put_hold(&mut self, key: &str, hold: Hold, items: &Self::Items) -> Result<(), Self::Error> {
        self.put_hold_with_details(key, hold, items, HoldDetails::NONE)
    }

    fn key(&mut self, key: &str) -> Result<Option<KeyRecord>, Self::Error> {
        let row = self.0.get(RowKind::Key, key);
        row.map(|row| row.key_record().ok_or(FlashError::Damaged)).transpose()
    }

    fn put_key(&mut self, key: &str, record: KeyRecord) -> Result<(), Self::Error> {
        self.begin_key(key, &record)?;
        Ok(self.0.finish()?)
    }

    fn is_upgraded(&self) -> bool {
        true
    }

    // Apart, so that its copies have left the stack before the rules go deeper.
    #[inline(never)]
    fn hold_with_details(&mut self, key: &str) -> Result<Option<HoldRow<Self>>, Self::Error> {
        let Some(row) = self.0.get(RowKind::Hold, key) else { return Ok(None) };
        let (hold, details, items) = row.hold().ok_or(FlashError::Damaged)?;
        let details = details.with_note(details.note.map(owned).transpose()?);
        Ok(Some((hold, Self::own_items(items.items())?, details)))
    }

    fn put_hold_with_details(
        &mut self,
        key: &str,
        hold: Hold,
        items: &Self::Items,
        details: HoldDetails<&str>,
    ) -> Result<(), Self::Error> {
        let note = details.note.unwrap_or_default();
        if self.0.get(RowKind::Hold, key).is_none() {
            Self::check_len(key)?;
            Self::check_len(note)?;
        }
        self.0.begin_named(RowKind::Hold, key);
        self.0.push_hold(&hold);
        self.0.push_optional(details.created.map(|time| time.0));
        self.0.push_optional(details.ended.map(|time| time.0));
        self.0.push_optional(details.first_items);
        self.0.push_optional(details.last_items);
        self.0.push_text(note);
        for item in items {
            self.0.push_text(&item.name);
            self.0.push_number(item.units);
            self.0.push_number(item.completed);
        }
        Ok(self.0.finish()?)
    }

    fn transaction_outcomes(
        &mut self,
        key: &str,
        visit: &mut dyn FnMut(Outcome),
    ) -> Result<(), Self::Error> {
        let Some(row) = self.0.get(RowKind::Key, key) else { return Ok(()) };
        read_outcomes(row, visit).map(drop).ok_or(FlashError::Damaged)
    }

    fn put_transaction_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        outcomes: impl Iterator<Item = Outcome>,
    ) -> Result<(), Self::Error> {
        self.begin_key(key, &record)?;
        for (at, outcome) in outcomes.enumerate() {
            if at == ITEMS {
                return Err(FlashError::TooManyItems);
            }
            self.0.push_outcome(&outcome);
        }
        Ok(self.0.finish()?)
    }
}
