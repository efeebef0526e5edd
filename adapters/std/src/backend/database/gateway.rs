//! A gateway's report, the taking of an answer, and the end of an incarnation, each in one commit.

use std::ops::ControlFlow::Continue;

use tallymark_core::{
    HoldOp, Refusal, Request, StockOp, StoreError, Transaction,
    ledger::Ledger,
    step::{Change, Event, Host},
    table::Verb,
};

use super::{
    Database, Tables,
    commit::{Commit, commit},
};
use crate::{
    EntryView, Error, ErrorKind, GatewayChange,
    backend::{Call, DeviceStep, Purpose, Span, Table, fields::Fields},
    devices::DeviceCredential,
    gateway::{
        Attempt, Books, Done, GATEWAY_ACCEPT, GatewayStorage, INCARNATION_ROW, Planned,
        borrowed_row, with_incarnation,
    },
};

/// Passes on a refusal, which unlike a failure of the tables does not undo the commit.
macro_rules! or_refuse {
    ($done:expr) => {
        match $done {
            Ok(done) => done,
            Err(refusal) => return Ok(Err(refusal)),
        }
    };
}

impl<D: Database> GatewayStorage for D {
    fn report(&self, credential: &DeviceCredential, incarnation: u64) -> Done<Vec<u8>> {
        let done = commit(self, false, |commit| {
            let books = or_refuse!(commit.books(credential, Some(incarnation))?);
            match commit.status.may_have_forgotten() {
                true => books.report_loss(commit.tables),
                false => books.report(commit.tables),
            }
        });
        done.map_err(StoreError::Store)?
    }

    fn accept(&self, credential: &DeviceCredential, answer: &[u8]) -> Done<Attempt> {
        commit(self, false, |commit| commit.accept(credential, answer))
            .map_err(StoreError::Store)?
    }

    fn start_anew(&self, incarnation: u64, force: bool) -> Done<()> {
        commit(self, false, |commit| commit.start_anew(incarnation, force))
            .map_err(StoreError::Store)?
    }
}

impl<D: Database> Commit<'_, '_, D> {
    /// A store that was restored may report, but not one that has moved or is being filled.
    fn books<'c>(
        &mut self,
        credential: &'c DeviceCredential,
        incarnation: Option<u64>,
    ) -> Result<Done<Books<'c>>, D::Error> {
        if !self.tables.keeps_devices() {
            return Ok(Err(Refusal::NeedsUpgrade.into()));
        }
        let admitted = self.status.check_device_step(&DeviceStep::new(Purpose::Repair, &[]));
        or_refuse!(admitted.map_err(StoreError::Store));
        Books::read(self.tables, credential, incarnation)
    }

    fn accept(
        &mut self,
        credential: &DeviceCredential,
        bytes: &[u8],
    ) -> Result<Done<Attempt>, D::Error> {
        let books = or_refuse!(self.books(credential, None)?);
        let answer = or_refuse!(books.check(bytes));
        if self.status.may_have_forgotten() {
            or_refuse!(self.status.check_open().map_err(StoreError::Store));
        }
        // The units of holds that are due are returned with the rest.
        let reads = Vec::from_iter(answer.lines().map(|it| Request::stock(it.0, StockOp::Get)));
        let call = Call::Transaction(Transaction::new(&reads));
        if self.expire_for(&[call])?.postpones(&call) {
            return Ok(Ok(Attempt::Postponed));
        }
        let Some(planned) = or_refuse!(books.plan(self.tables, &answer, bytes)?) else {
            return Ok(Ok(Attempt::ShowsLoss));
        };
        self.write(&planned).map(|()| Ok(Attempt::Taken(planned.update)))
    }

    fn start_anew(&mut self, incarnation: u64, force: bool) -> Result<Done<()>, D::Error> {
        // Another resume may have come first, and the new incarnation may have units by now.
        if !self.status.may_have_forgotten() || !self.tables.keeps_devices() {
            return Ok(Ok(()));
        }
        let own = self.tables.device_row(INCARNATION_ROW)?;
        if own.is_some() && self.status.is_being_restored() && !force {
            let message = "the restore of this gateway has not finished, so it may take lent units for \
                its own and sell them twice; run the restore again, or force the resume";
            return Ok(Err(StoreError::Store(Error::new(ErrorKind::Refused, message))));
        }
        let new =
            or_refuse!(own.as_deref().map(|it| with_incarnation(it, incarnation)).transpose());
        let lent = Vec::from_iter(Books::borrowed_rows(self.tables)?.into_iter().map(|it| it.0));
        let old = own.and_then(|it| Fields::of(&it).number::<u64>()).unwrap_or_default();
        let note = format!("incarnation {old:016x} has ended");
        for key in self.open_holds_of(&lent)? {
            if let Err(cause) =
                self.step().apply(&Request::hold(&key, HoldOp::Release).with_note(&note))
            {
                return self.of_one_caller(cause).map(Err);
            }
        }
        for name in &lent {
            let stock = self.tables.stock(name)?.unwrap_or_default();
            self.tables.put_stock(name, None)?;
            self.tables.put_device_row(&borrowed_row(name), None)?;
            let change = Change::Stock {
                moved: 0,
                available_change: -stock.available().cast_signed(),
                stock: None,
            };
            self.record(
                Verb::StockDelete.spec().name,
                name,
                change,
                &format!("{note}, with sold={}", stock.completed()),
            );
        }
        self.tables.put_device_row(INCARNATION_ROW, new.as_deref()).map(Ok)
    }

    fn open_holds_of(&mut self, stocks: &[String]) -> Result<Vec<String>, D::Error> {
        let mut keys = Vec::new();
        if !stocks.is_empty() {
            self.tables.scan(Table::Holds, Span::After(""), &mut |row| {
                if let Ok(entry) = row
                    && let EntryView::Hold(hold, items, _) = EntryView::of(&entry)
                    && hold.is_open()
                    && items.iter().any(|it| stocks.contains(&it.name))
                {
                    keys.push(entry.name().to_owned());
                }
                Continue(())
            })?;
        }
        Ok(keys)
    }

    fn write(&mut self, Planned { update, rows }: &Planned) -> Result<(), D::Error> {
        for change @ GatewayChange { name, stock, .. } in &update.changes {
            let before = self.tables.stock(name)?.unwrap_or_default().available();
            self.tables.put_stock(name, Some(*stock))?;
            let available_change = stock.available().cast_signed() - before.cast_signed();
            let (moved, note) = (available_change.unsigned_abs(), change.note());
            let change = Change::Stock { moved, available_change, stock: Some(*stock) };
            self.record(GATEWAY_ACCEPT, name, change, &note);
        }
        rows.iter().try_for_each(|(name, text)| self.tables.put_device_row(name, Some(text)))
    }

    fn record(&mut self, op: &'static str, name: &str, change: Change<'_>, note: &str) {
        if self.journal.has_journal() {
            let note = Some(note);
            self.journal.record(&Event { op, name, change, key: None, token_name: None, note });
        }
    }
}
