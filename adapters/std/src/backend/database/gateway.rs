//! A gateway's report, and the taking of an answer, each in one commit.

use std::ops::ControlFlow::Continue;

use tallymark_core::{
    HoldOp, Refusal, Request, StockOp, StoreError, Transaction,
    ledger::Ledger,
    step::{Change, Event, Host},
};

use super::{
    Database, Tables,
    commit::{Commit, commit},
};
use crate::{
    EntryView, GatewayChange, SuspendReason,
    backend::{Call, DeviceStep, Purpose, Span, Table},
    devices::DeviceCredential,
    gateway::{
        Attempt, Books, Done, GATEWAY_ACCEPT, GatewayStorage, Planned, SYNCED_ROW, synced_text,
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
            or_refuse!(commit.books(credential, Some(incarnation))?).report(commit.tables)
        });
        done.map_err(StoreError::Store)?
    }

    fn accept(&self, credential: &DeviceCredential, answer: &[u8]) -> Done<Attempt> {
        commit(self, false, |commit| commit.accept(credential, answer))
            .map_err(StoreError::Store)?
    }

    fn awaits_answer(&self, restore_mark: &str) -> Done<bool> {
        let done = self.transact(false, |tables, _| {
            Ok(!Books::borrowed_rows(tables)?.is_empty()
                && tables.device_row(SYNCED_ROW)? != Some(synced_text(restore_mark)))
        });
        done.map_err(StoreError::Store)
    }
}

impl<D: Database> Commit<'_, '_, D> {
    /// A store that was restored may sync, but not one that has moved or is being filled.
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
        // The units of holds that are due are returned with the rest.
        let reads = Vec::from_iter(answer.lines().map(|it| Request::stock(it.0, StockOp::Get)));
        let call = Call::Transaction(Transaction::new(&reads));
        if self.expire_for(&[call])?.postpones(&call) {
            return Ok(Ok(Attempt::Postponed));
        }
        // The first answer after a restore may be as old as the backup, so it cannot vouch for any unit.
        let synced = self.status.detail(SuspendReason::Restored).map(synced_text);
        let starts_over = synced.is_some() && self.tables.device_row(SYNCED_ROW)? != synced;
        let mut planned = or_refuse!(books.plan(self.tables, &answer, bytes, starts_over)?);
        if planned.update.had_forgotten() {
            if !self.status.is_suspended() {
                return Ok(Ok(Attempt::ShowsLoss));
            }
            self.release_what_is_gone(&planned.update.changes)?;
            planned = or_refuse!(books.plan(self.tables, &answer, bytes, starts_over)?);
        }
        planned.rows.extend(synced.filter(|_| starts_over).map(|text| (SYNCED_ROW.into(), text)));
        self.write(&planned).map(|()| Ok(Attempt::Taken(planned.update)))
    }

    /// A store that has forgotten may have reservations whose units have since been sold. If their
    /// buyers gave up, those would be on sale again.
    fn release_what_is_gone(&mut self, changes: &[GatewayChange]) -> Result<(), D::Error> {
        let gone = changes.iter().filter(|it| it.stock.reserved() > it.totals.unsold());
        let (gone, mut keys) = (Vec::from_iter(gone), Vec::new());
        self.tables.scan(Table::Holds, Span::After(""), &mut |row| {
            if let Ok(entry) = row
                && let EntryView::Hold(hold, items, _) = EntryView::of(&entry)
                && hold.is_open()
                && items.iter().any(|it| it.held() > 0 && gone.iter().any(|on| on.name == it.name))
            {
                keys.push(entry.name().to_owned());
            }
            Continue(())
        })?;
        let outside_holds = gone.iter().map(|GatewayChange { name, stock, .. }| {
            Request::stock(name, StockOp::Release(stock.reserved() - stock.held()))
        });
        for request in
            keys.iter().map(|key| Request::hold(key, HoldOp::Release)).chain(outside_holds)
        {
            let note = "the gateway had forgotten that these units were gone";
            if let Err(cause) = self.step().apply(&request.with_note(note)) {
                self.of_one_caller(cause)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, Planned { update, rows }: &Planned) -> Result<(), D::Error> {
        for change @ GatewayChange { name, stock, .. } in &update.changes {
            let before = self.tables.stock(name)?.unwrap_or_default().available();
            self.tables.put_stock(name, Some(*stock))?;
            if self.journal.has_journal() {
                let available_change = stock.available().cast_signed() - before.cast_signed();
                let (moved, note) = (available_change.unsigned_abs(), change.note());
                let change = Change::Stock { moved, available_change, stock: Some(*stock) };
                let (op, note) = (GATEWAY_ACCEPT, Some(note.as_str()));
                self.journal.record(&Event { op, name, change, key: None, token_name: None, note });
            }
        }
        rows.iter().try_for_each(|(name, text)| self.tables.put_device_row(name, Some(text)))
    }
}
