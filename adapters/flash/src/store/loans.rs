//! The rows of lending, as the core's rules see them.
//!
//! ```text
//! lent stock    | as a stock |
//! loan          | granted | returned | level | level number |
//! incarnation   | the number |
//! credential    | device | secret: 32 |
//! ```
//!
//! A sale writes only the lent stock's row, which is as long as any stock's. That row has a kind of
//! its own, so that losing the loan's row cannot turn lent units into the device's own.

use tallymark_core::{
    Stock,
    ledger::Ledger,
    lending::{Borrowed, Credential, DeviceLedger, LineError},
};

use super::{
    fields::Fields,
    ledger::Rows,
    room::{Room, Sizes},
    row::RowKind,
    table::{Full, Table},
};
use crate::FlashError;

impl Fields<'_> {
    fn borrowed(mut self) -> Borrowed {
        let (granted, returned) = (self.number(), self.number());
        Borrowed { granted, returned, level: self.number(), level_number: self.number() }
    }
}

impl<R: Sizes> Table<R> {
    pub fn incarnation(&self) -> Option<u64> {
        self.get(RowKind::Incarnation, "").map(|row| row.fields().number())
    }

    pub fn put_incarnation(&mut self, incarnation: u64) -> Result<(), Full> {
        self.begin_named(RowKind::Incarnation, "");
        self.push_number(incarnation);
        self.finish()
    }

    pub fn credential(&self) -> Option<Credential> {
        let mut fields = self.get(RowKind::Credential, "")?.fields();
        Some(Credential::new(fields.number() as u32, *fields.0.first_chunk()?))
    }

    pub fn put_credential(&mut self, credential: &Credential) -> Result<(), Full> {
        self.begin_named(RowKind::Credential, "");
        self.push_number(credential.device().into());
        credential.secret().iter().for_each(|&byte| self.push(byte));
        self.finish()
    }
}

impl<
    const N: usize,
    const LEN: usize,
    const HOLDS: usize,
    const KEYS: usize,
    const ITEMS: usize,
    const LENT: usize,
    E,
> DeviceLedger for Rows<'_, Room<N, LEN, HOLDS, KEYS, ITEMS, LENT>, E>
{
    fn incarnation(&mut self) -> Result<Option<u64>, Self::Error> {
        Ok(self.0.incarnation())
    }

    fn borrowed(&mut self, name: &str) -> Result<Option<Borrowed>, Self::Error> {
        Ok(self.0.get(RowKind::Loan, name).map(|row| row.fields().borrowed()))
    }

    fn put_borrowed(
        &mut self,
        name: &str,
        borrowed: &Borrowed,
        stock: &Stock,
    ) -> Result<(), Self::Error> {
        if !self.is_lent(name)? {
            // The device may have an empty stock of that name.
            self.put_stock(name, None)?;
        }
        self.0.begin_named(RowKind::Loan, name);
        self.0.push_number(borrowed.granted);
        self.0.push_number(borrowed.returned);
        self.0.push_number(borrowed.level);
        self.0.push_number(borrowed.level_number);
        self.0.finish()?;
        self.0.begin_named(RowKind::LentStock, name);
        self.0.push_stock(stock);
        Ok(self.0.finish()?)
    }

    fn visit_borrowed(
        &mut self,
        visit: &mut dyn FnMut(&str, &Borrowed, &Stock),
    ) -> Result<(), Self::Error> {
        for loan in self.0.rows().filter(|row| row.is(RowKind::Loan)) {
            let name = loan.name().ok_or(FlashError::Damaged)?;
            let stock = self.0.get(RowKind::LentStock, name).and_then(|row| row.fields().stock());
            visit(name, &loan.fields().borrowed(), stock.as_ref().ok_or(FlashError::Damaged)?);
        }
        Ok(())
    }

    fn check_room(&self, name: &str) -> Result<(), LineError> {
        if name.len() > LEN {
            Err(LineError::NameTooLong)
        } else if self.0.free_rows(RowKind::Loan) <= 0 {
            Err(LineError::NoRoom)
        } else {
            Ok(())
        }
    }
}
