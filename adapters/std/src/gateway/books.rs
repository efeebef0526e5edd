//! A gateway's rows in the table of devices, and the core's rules at work on a copy of them.
//!
//! ```text
//! incarnation     INCARNATION SERIAL
//! borrowed NAME   GRANTED RETURNED LEVEL LEVEL_NUMBER
//! ```

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
};

use tallymark_core::{
    Stock, StoreError,
    ledger::Ledger,
    lending::{
        self, Answer, Borrowed, DeviceLedger, Envelope, FORGOTTEN, LineError, Report, SyncError,
    },
};

use super::{Done, GatewayChange, GatewayUpdate};
use crate::{
    Cursor, Entry, Error, ErrorKind,
    backend::{Span, Table, Tables, continue_if, fields::Fields},
    devices::{DeviceCredential, number_row},
    in_memory::MemoryTables,
};

pub(crate) const INCARNATION_ROW: &str = "incarnation";
const BORROWED_ROW: &str = "borrowed ";

/// The row that a gateway keeps beside a lent stock.
pub fn borrowed_row(name: &str) -> String {
    format!("{BORROWED_ROW}{name}")
}

/// The text of the row that has `old`, with another incarnation of the same serial number.
pub(crate) fn with_incarnation(old: &str, incarnation: u64) -> Done<String> {
    let (_, serial) = old.split_once(' ').ok_or_else(|| damaged(INCARNATION_ROW))?;
    Ok(format!("{incarnation} {serial}"))
}

/// What a store has borrowed, as one commit read it.
pub(crate) struct Books<'a> {
    credential: &'a DeviceCredential,
    incarnation: u64,
    borrowed: BTreeMap<String, Borrowed>,
}

/// What an answer would do. Nothing has been written.
pub(crate) struct Planned {
    pub update: GatewayUpdate,
    /// The rows of the table of devices that change, with their new texts.
    pub rows: Vec<(String, String)>,
}

impl<'a> Books<'a> {
    /// `incarnation` is for a store that has none yet, and is written to it.
    pub fn read<T: Tables>(
        tables: &mut T,
        credential: &'a DeviceCredential,
        incarnation: Option<u64>,
    ) -> Result<Done<Self>, T::Error> {
        let rows = Self::borrowed_rows(tables)?;
        let own = match (tables.device_row(INCARNATION_ROW)?, incarnation) {
            (Some(own), _) => own,
            // With a new one, the server would lend the same units again.
            (None, _) if !rows.is_empty() => return Ok(Err(damaged(INCARNATION_ROW))),
            (None, None) => {
                let why = "the store has never made a report, so the answer is for another store";
                return Ok(Err(failure(ErrorKind::InvalidInput, why.into())));
            }
            (None, Some(incarnation)) => {
                let lent_to = tables.device_row(&number_row(credential.credential.device()))?;
                if lent_to.as_ref() == Some(&credential.serial) {
                    let why = "this is the store that lends to the device; give the gateway a \
                        SQLite store of its own";
                    return Ok(Err(failure(ErrorKind::InvalidInput, why.into())));
                }
                let own = format!("{incarnation} {}", credential.serial);
                tables.put_device_row(INCARNATION_ROW, Some(&own)).map(|()| own)?
            }
        };
        Ok(Self::parse(credential, &own, rows))
    }

    /// Each lent stock's name, and the text of its row.
    pub fn borrowed_rows<T: Tables>(tables: &mut T) -> Result<Vec<(String, String)>, T::Error> {
        let mut rows = Vec::new();
        tables.scan(Table::Devices, Span::After(BORROWED_ROW), &mut |row| {
            let row = match row {
                Ok(Entry::Device(row)) => {
                    row.name.strip_prefix(BORROWED_ROW).map(|name| Ok((name.into(), row.text)))
                }
                other => other.err().map(Err),
            };
            let more = matches!(row, Some(Ok(_)));
            rows.extend(row);
            continue_if(more)
        })?;
        rows.into_iter().collect()
    }

    fn parse(
        credential: &'a DeviceCredential,
        own: &str,
        rows: Vec<(String, String)>,
    ) -> Done<Self> {
        let mut fields = Fields::of(own);
        let (incarnation, serial) =
            fields.number().zip(fields.rest()).ok_or_else(|| damaged(INCARNATION_ROW))?;
        // The number and the secret may change, as a revoked device is added again.
        if serial != credential.serial {
            let why = format!(
                "the store belongs to device {serial:?}, and the credential to {:?}; give each \
                 device a new store, and never a copy of one that has reported",
                credential.serial
            );
            return Err(failure(ErrorKind::Refused, why));
        }
        let parse = |(name, text): (String, String)| match from_text(&text) {
            Some(borrowed) => Ok((name, borrowed)),
            None => Err(damaged(&borrowed_row(&name))),
        };
        let borrowed = rows.into_iter().map(parse).collect::<Done<_>>()?;
        Ok(Self { credential, incarnation, borrowed })
    }

    pub fn report<T: Tables>(&self, tables: &mut T) -> Result<Done<Vec<u8>>, T::Error> {
        let (mut copy, mut buffer) = (self.copy(tables, &[])?, vec![0; Envelope::MAX_LEN]);
        let report = lending::report(&mut copy, &self.credential.credential, &mut buffer);
        Ok(report.map(<[u8]>::to_vec).map_err(refused_message))
    }

    /// The report of a store that may have forgotten something, which tells the server so.
    pub fn report_loss<T: Tables>(&self, tables: &mut T) -> Result<Done<Vec<u8>>, T::Error> {
        let (mut lines, mut buffer) = (Vec::new(), vec![0; Envelope::MAX_LEN]);
        for (name, borrowed) in &self.borrowed {
            lines.push((name.as_str(), borrowed.totals(tables.stock(name)?.unwrap_or_default())));
        }
        let envelope = Envelope { incarnation: self.incarnation, level_number: FORGOTTEN };
        let report = Report::write(&mut buffer, &self.credential.credential, envelope, lines);
        Ok(report.map(<[u8]>::to_vec).map_err(|error| refused_message(error.into())))
    }

    pub fn check<'m>(&self, answer: &'m [u8]) -> Done<Answer<'m>> {
        let read = Answer::read(answer, &self.credential.credential, self.incarnation);
        read.map_err(|error| refused_message(error.into()))
    }

    /// `answer` is what [`check`](Self::check) made of `bytes`. `None` if it shows that the store has
    /// forgotten something.
    pub fn plan<T: Tables>(
        &self,
        tables: &mut T,
        answer: &Answer<'_>,
        bytes: &[u8],
    ) -> Result<Done<Option<Planned>>, T::Error> {
        let names = BTreeSet::from_iter(answer.lines().map(|(name, _)| name));
        let mut copy = self.copy(tables, &Vec::from_iter(names.iter().copied()))?;
        let (mut update, mut rows) = (GatewayUpdate::default(), Vec::new());
        let mut skip = |name: &str, why: LineError| update.skipped.push((name.into(), why));
        if let Err(error) =
            lending::accept(&mut copy, &self.credential.credential, bytes, &mut skip)
        {
            return Ok(Err(refused_message(error)));
        }
        for name in names {
            let (Ok(Some(borrowed)), Ok(Some(stock))) = (copy.borrowed(name), copy.stock(name))
            else {
                continue;
            };
            if borrowed.level_number == FORGOTTEN {
                return Ok(Ok(None));
            }
            let (old, old_stock) = (self.borrowed.get(name), tables.stock(name)?);
            if old != Some(&borrowed) {
                rows.push((borrowed_row(name), to_text(&borrowed)));
            }
            let old = old.copied().unwrap_or_default();
            let (before, totals) =
                (old.totals(old_stock.unwrap_or_default()), borrowed.totals(stock));
            if (before, old.level, old_stock) != (totals, borrowed.level, Some(stock)) {
                update.changes.push(GatewayChange {
                    name: name.into(),
                    received: totals.granted - before.granted,
                    withdrawn: totals.returned - before.returned,
                    stock,
                    totals,
                    level: borrowed.level,
                });
            }
        }
        Ok(Ok(Some(Planned { update, rows })))
    }

    /// These books in tables of their own, with the lent stocks and those named in `others`.
    fn copy<T: Tables>(&self, tables: &mut T, others: &[&str]) -> Result<MemoryTables, T::Error> {
        let mut copy = MemoryTables::new(Cursor::new(0, 0));
        let Ok(()) = copy.put_device_row(INCARNATION_ROW, Some(&self.incarnation.to_string()));
        for (name, borrowed) in &self.borrowed {
            let Ok(()) =
                copy.put_borrowed(name, borrowed, &tables.stock(name)?.unwrap_or_default());
        }
        for name in others {
            let Ok(()) = copy.put_stock(name, tables.stock(name)?);
        }
        Ok(copy)
    }
}

/// Only for the copy, whose rows have all been checked.
impl DeviceLedger for MemoryTables {
    fn incarnation(&mut self) -> Result<Option<u64>, Infallible> {
        Ok(self.device_row(INCARNATION_ROW)?.and_then(|text| Fields::of(&text).number()))
    }

    fn borrowed(&mut self, name: &str) -> Result<Option<Borrowed>, Infallible> {
        Ok(self.device_row(&borrowed_row(name))?.as_deref().and_then(from_text))
    }

    fn put_borrowed(&mut self, name: &str, it: &Borrowed, stock: &Stock) -> Result<(), Infallible> {
        self.put_device_row(&borrowed_row(name), Some(&to_text(it)))?;
        self.put_stock(name, Some(*stock))
    }

    fn visit_borrowed(
        &mut self,
        visit: &mut dyn FnMut(&str, &Borrowed, &Stock),
    ) -> Result<(), Infallible> {
        for (name, text) in Books::borrowed_rows(self)? {
            if let Some((borrowed, stock)) = from_text(&text).zip(self.stock(&name)?) {
                visit(&name, &borrowed, &stock);
            }
        }
        Ok(())
    }
}

fn to_text(Borrowed { granted, returned, level, level_number }: &Borrowed) -> String {
    format!("{granted} {returned} {level} {level_number}")
}

fn from_text(text: &str) -> Option<Borrowed> {
    let mut fields = Fields::of(text);
    let mut units = || fields.number().filter(|&units| units <= Stock::MAX_UNITS);
    let (granted, returned, level) = (units()?, units()?, units()?);
    let borrowed = Borrowed { granted, returned, level, level_number: fields.number()? };
    fields.rest().is_none().then_some(borrowed)
}

fn refused_message(error: SyncError<Infallible>) -> StoreError<Error> {
    match error {
        SyncError::Message(error) => StoreError::Store(error.into()),
        SyncError::NoIncarnation => damaged(INCARNATION_ROW),
    }
}

fn damaged(row: &str) -> StoreError<Error> {
    failure(ErrorKind::Damaged, format!("the gateway's row {row:?} is damaged or missing"))
}

fn failure(kind: ErrorKind, message: String) -> StoreError<Error> {
    StoreError::Store(Error::new(kind, message))
}
