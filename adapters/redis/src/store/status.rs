//! Reads and changes the store's status, and sorts the requests that a suspended store takes.

use tallymark_std::{Error, ErrorKind, StoreStatus, SuspendReason};

use super::{
    caller::Caller,
    options::{CallKind, CallOptions, Sweep},
    unit::Unit,
    wire::garbled,
};

/// Why changes are refused.
pub(super) struct Suspension {
    pub status: StoreStatus,
    /// What a refused request gets.
    pub error: Error,
    pub refuses_reads: bool,
}

impl Suspension {
    pub fn admits(&self, unit: Unit<'_>) -> bool {
        let is_admitted = match unit {
            Unit::Request(request) => self.status.check(request).is_ok(),
            Unit::Transaction(transaction) => self.status.check_transaction(transaction).is_ok(),
            Unit::Devices(step) => self.status.check_device_step(step).is_ok(),
        };
        is_admitted && !(self.refuses_reads && unit.reads().any(|is_read| is_read))
    }
}

impl Caller {
    pub fn status(&mut self) -> Result<StoreStatus, Error> {
        Ok(self.status_and_text()?.0)
    }

    pub fn replace_status(&mut self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        // The script adds a reason without sorting, so it is given its own text to compare.
        let (status, text) = self.status_and_text()?;
        Ok(status == *old
            && self.admin(CallKind::Admin, &["status_set", &text, &new.to_string()])? == "+")
    }

    /// What this handle refuses of its own accord, because the store that it knew was emptied.
    pub fn refusal_of_this_handle(&mut self) -> Result<Option<Suspension>, Error> {
        if self.proof.is_orphaned || self.proof.moved.is_some() {
            // Shows whether the store was resumed meanwhile, or has forgotten that it moved.
            self.status()?;
        }
        Ok(self.proof.is_orphaned.then(|| self.orphaned()))
    }

    /// Reads work again once the handle has made a repair.
    pub fn orphaned(&self) -> Suspension {
        let message = format!(
            "{}: it has lost changes that this client saw, by a flush, an eviction or a restart; \
             correct the counters and stock, then run `tallymark resume` or open the store again",
            self.link.address
        );
        let mut status = StoreStatus::default();
        status.suspend(SuspendReason::RolledBack, "");
        let error = Error::new(ErrorKind::RolledBack, message);
        Suspension { status, error, refuses_reads: !self.proof.has_repaired }
    }

    /// Puts back the mark of a move, if a crash or a flush has taken it.
    fn status_and_text(&mut self) -> Result<(StoreStatus, String), Error> {
        for _ in 0..3 {
            let reply = self.admin(CallKind::Status, &["status_get"])?;
            let text = reply.strip_prefix('=').ok_or_else(|| garbled(&self.link.address))?;
            let mut status: StoreStatus = text.parse()?;
            let Some(detail) = self.proof.forgotten_move(&status) else {
                // The store itself now says so, to every handle.
                self.proof.is_orphaned &= !status.has(SuspendReason::RolledBack);
                return Ok((status, text.into()));
            };
            status.suspend(SuspendReason::Moved, &detail);
            // So that a move which is run again does not take what is left for the whole.
            status.suspend(SuspendReason::RolledBack, "");
            self.admin(CallKind::Admin, &["status_set", text, &status.to_string()])?;
        }
        let message =
            format!("{}: the store keeps forgetting that it has moved", self.link.address);
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    pub fn admin(&mut self, kind: CallKind, request: &[&str]) -> Result<String, Error> {
        self.call(CallOptions::new(kind, Sweep::Never), request)
    }
}
