//! How a handle finds that its pool has lost changes, and what it does then.

use tallymark_std::{Error, ErrorKind, StoreStatus, SuspendReason::RolledBack, os::locked};

use crate::{PoolBackup, PoolConfig, PoolSnapshot, WorkerPool, config::Start, fields::Fields};

/// What the clones of a handle remember.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    pub proof: Option<Proof>,
    /// The pool as a server last [saw](WorkerPool::watch) it.
    last_seen: Option<PoolBackup>,
}

/// A revision that the store has acknowledged. One that was only read is no proof: it may never have
/// reached the replicas, and then nobody has relied on it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proof {
    /// The pool's random number.
    pub identity: u64,
    pub revision: u64,
    /// A later resume voids it.
    pub resumed_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Loss {
    /// There is no pool any more, or only one that no server has used.
    Missing,
    Rollback,
    /// This is how a server of an older release stops the others, sometimes on a false alarm.
    OtherIdentity,
}

impl Proof {
    pub fn loss(self, fields: &Fields) -> Result<Option<Loss>, Error> {
        Ok(match fields.version()? {
            None => Some(Loss::Missing),
            Some((_, revision)) if revision < self.revision => Some(Loss::Rollback),
            Some((identity, _)) => (identity != self.identity).then_some(Loss::OtherIdentity),
        })
    }
}

impl Memory {
    pub fn learn(&mut self, new: Proof) {
        // Threads can finish out of order.
        let is_later =
            |old: Proof| (new.resumed_ms, new.revision) >= (old.resumed_ms, old.revision);
        if self.proof.is_none_or(is_later) {
            self.proof = Some(new);
        }
    }
}

impl Fields<'_> {
    /// The pool's identity and revision, once any change has been made by these rules.
    pub(crate) fn version(&self) -> Result<Option<(u64, u64)>, Error> {
        Ok(self.get("identity")?.zip(self.get("revision")?))
    }

    /// Gives a version to a pool that Redis's own clients have made.
    pub(crate) fn identify(&mut self) -> Result<(), Error> {
        if self.version()?.is_none() {
            self.ask_for_revision();
        }
        Ok(())
    }
}

impl WorkerPool {
    /// A server's regular look at its pool. From the first on, this handle suspends the store even if
    /// the whole pool is lost, and puts back what it saw last, so that leases go on.
    pub fn watch(&self) -> Result<PoolSnapshot, Error> {
        let look = |fields: &mut Fields| {
            let Some(config) = PoolConfig::read(fields)? else { return Ok(None) };
            let snapshot = PoolSnapshot::read(fields, config)?;
            Ok(Some((
                snapshot,
                PoolBackup::unchecked(fields),
                fields.version()?,
                fields.status.resumed_ms,
            )))
        };
        let mut seen = self.step(false, look)?;
        if seen.is_none() && locked(&self.memory).last_seen.is_some() {
            // The store was resumed before this handle could notice the loss.
            self.put_back(&self.store.status()?)?;
            seen = self.step(false, look)?;
        }
        let Some((snapshot, backup, version, resumed_ms)) = seen else { return self.snapshot() };
        let mut memory = locked(&self.memory);
        memory.last_seen = Some(backup);
        let is_proven = memory.proof.is_some_and(|proof| {
            Some((proof.identity, proof.revision)) == version && proof.resumed_ms == resumed_ms
        });
        drop(memory);
        if !is_proven {
            // Makes another's change proof for this handle too, or a rollback could be counted past
            // before its author looks. If the store takes no writes now, the next look tries again.
            let _ = self.step(true, |fields| fields.identify());
        }
        Ok(snapshot)
    }

    /// Suspends the store, and lets leases go on above any that were lost. `status` is from before
    /// the loss was seen.
    pub(crate) fn recover(&self, loss: Loss, status: &StoreStatus) -> Result<(), Error> {
        if !status.has(RolledBack) {
            let why = "it has lost changes that this process saw, or a server has said so; put its \
                       counters, stock and worker ids right, then run `tallymark resume`";
            let refusal = self.located(Error::new(ErrorKind::RolledBack, why));
            // Test suites empty their stores, so only a server takes that for a loss.
            let is_server = locked(&self.memory).last_seen.is_some();
            if loss == Loss::OtherIdentity || loss == Loss::Missing && !is_server {
                return Err(refusal);
            }
            // The proof is kept, so the next call tries again.
            self.store.record_loss(status.resumed_ms).map_err(|_| refusal)?;
        }
        self.put_back(status)
    }

    fn put_back(&self, status: &StoreStatus) -> Result<(), Error> {
        let (start, last_seen) = (self.start()?, locked(&self.memory).last_seen.clone());
        let done = self.attempt(true, status, None, |fields| {
            if let Some(backup) = &last_seen {
                // Clients of an older release may still be leasing from it.
                let format = backup.format()?.min(start.format);
                backup.restore_into(fields, Start { format, ..start })?;
            }
            let lease_ms = PoolConfig::existing(fields)?.lease_ms();
            fields.raise_not_before(fields.now.plus(lease_ms))
        })?;
        locked(&self.memory).proof = done.ok().and_then(|((), proof)| proof);
        Ok(())
    }
}
