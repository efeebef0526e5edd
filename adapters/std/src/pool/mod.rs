//! The rules run here, on [`Fields`] that a store lends for one atomic and durable step. Redis also
//! has those of leases in Lua, for the clients that lease straight from it.

mod config;
mod fields;
mod idworker_folder;
mod leasing;
mod permanent;
mod records;
mod snapshot;

use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
};

use tallymark_core::UtcOffset;

use self::fields::damaged;
pub use self::{
    config::{
        DEFAULT_LEASE_TIME, PoolConfig, PoolConfigUpdate, check_layout, check_leases,
        check_sid_offset, upper_half,
    },
    fields::{Change, Fields},
    idworker_folder::IdworkerFolder,
    leasing::clock_is_off,
    permanent::{Allocation, OwnerLimit, Synced},
    records::{Owner, OwnerKind},
    snapshot::{Imported, PoolSnapshot, PoolWorker, WorkerUse},
};
use crate::{
    Error, ErrorKind, Store,
    lease::LeaseProvider,
    os::{locked, random},
};

/// One step on a pool. It may be run again, and its changes count only if it succeeds.
pub type Work<'a> = &'a mut dyn FnMut(&mut Fields) -> Result<(), Error>;

/// What a store brings to a [`WorkerPool`].
pub trait PoolStorage {
    /// Says where it is, for errors.
    fn location(&self) -> String;

    /// Runs `work`, and makes its changes durable if no field that it touched has changed meanwhile.
    fn transact(&self, may_write: bool, work: Work<'_>) -> Result<(), Error>;

    /// What it means if there is no pool.
    fn missing_pool_policy(&self) -> MissingPoolPolicy;

    /// Its own way to grant leases, if it has one.
    fn own_lease_provider(&self) -> Option<Box<dyn LeaseProvider>> {
        None
    }
}

/// Why a store has no pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingPoolPolicy {
    /// It never had one.
    New,
    /// It can lose one, whose leases may still be out.
    MayBeLost,
    /// The operator has said that it has one.
    Lost,
}

/// The pool in a store. Clones are handles to it.
#[derive(Clone, Debug)]
pub struct WorkerPool {
    store: Store,
    /// The pool's random number and its highest revision so far, which show a wipe and a rollback.
    seen: Arc<Mutex<Option<(u64, u64)>>>,
}

impl WorkerPool {
    /// The pool of `store`, whether or not it exists yet.
    pub fn of(store: &Store) -> Result<Self, Error> {
        let pool = Self { store: store.clone(), seen: Arc::default() };
        pool.storage()?;
        Ok(pool)
    }

    /// Creates the pool if need be, and gives it the settings that `update` names.
    pub fn open(&self, update: &PoolConfigUpdate) -> Result<PoolSnapshot, Error> {
        let policy = self.storage()?.missing_pool_policy();
        self.step(true, |fields| {
            config::apply_update(fields, update, policy)
                .and_then(|config| PoolSnapshot::read(fields, config))
        })
    }

    /// Records the offset of the pool's Sids, by default UTC, and refuses any other.
    pub fn admit_sids(&self, given: Option<UtcOffset>) -> Result<UtcOffset, Error> {
        self.change(|fields, _| {
            let stored = fields.get("sid_offset")?.or(given).unwrap_or_default();
            check_sid_offset("the server", stored, given.unwrap_or(stored))?;
            fields.put("sid_offset", stored);
            Ok(stored)
        })
    }

    /// Makes every running replica refuse as this one does, since they may not have seen what was lost.
    pub fn signal_rollback(&self) -> Result<(), Error> {
        let known = locked(&self.seen).map(|(identity, _)| identity);
        self.storage()?.transact(true, &mut |fields| {
            if known.is_some() && fields.get("identity")? == known {
                fields.put("identity", random()?);
            }
            Ok(())
        })
    }

    /// Shows whether the store takes changes.
    pub fn try_writing(&self) -> Result<(), Error> {
        // Any change will do, and `step` then puts the next revision there.
        self.change(|fields, _| {
            fields.put("revision", "");
            Ok(())
        })
    }

    /// A handle that grants leases.
    pub fn lease_provider(&self) -> Box<dyn LeaseProvider> {
        let own = self.storage().ok().and_then(PoolStorage::own_lease_provider);
        own.unwrap_or_else(|| Box::new(self.clone()))
    }

    fn storage(&self) -> Result<&dyn PoolStorage, Error> {
        let message =
            "a pool of worker ids is kept in a store named like sqlite:FILE or redis://HOST";
        self.store.backend().pool().ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
    }

    fn read<T>(&self, look: impl Fn(&Fields, PoolConfig) -> Result<T, Error>) -> Result<T, Error> {
        self.step(false, |fields| look(fields, PoolConfig::existing(fields)?))
    }

    fn change<T>(
        &self,
        work: impl Fn(&mut Fields, PoolConfig) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.step(true, |fields| work(fields, PoolConfig::existing(fields)?))
    }

    /// Every change touches the revision, so that no two of them interleave.
    fn step<T>(
        &self,
        may_write: bool,
        work: impl Fn(&mut Fields) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (storage, seen, mut done) = (self.storage()?, *locked(&self.seen), None);
        storage.transact(may_write, &mut |fields| {
            let mut attempt = || {
                let mut revision = fields.get("identity")?.zip(fields.get("revision")?);
                if seen.is_some_and(|seen| {
                    revision.is_none_or(|now| now.0 != seen.0 || now.1 < seen.1)
                }) {
                    let why = "it has lost changes that a server acknowledged; put its counters, stock \
                               and worker ids right, then restart every replica";
                    return Err(Error::new(ErrorKind::RolledBack, why));
                }
                let outcome = work(fields)?;
                if fields.have_changed() {
                    let (identity, last): (u64, u64) =
                        revision.map_or_else(|| random().map(|it| (it, 0)), Ok)?;
                    // It must differ from the last, as that is how a change is noticed.
                    let next = last.checked_add(1).ok_or_else(|| damaged("revision"))?;
                    fields.put("identity", identity);
                    fields.put("revision", next);
                    revision = Some((identity, next));
                }
                Ok((outcome, revision))
            };
            done = Some(attempt().map_err(|error| located(error, storage))?);
            Ok(())
        })?;
        let (outcome, revision) =
            done.ok_or_else(|| Error::new(ErrorKind::Other, "the store gave no answer"))?;
        let mut seen = locked(&self.seen);
        *seen = revision.max(*seen);
        Ok(outcome)
    }
}

/// Names the store in errors that are its fault.
fn located(error: Error, storage: &dyn PoolStorage) -> Error {
    match error.kind() {
        ErrorKind::Damaged | ErrorKind::NewerFormat | ErrorKind::RolledBack | ErrorKind::Other => {
            Error::new(error.kind(), format!("{}: {error}", storage.location()))
        }
        _ => error,
    }
}
