use std::sync::{Arc, Mutex};

use tallymark_core::UtcOffset;
use tallymark_std::{
    Error, ErrorKind, Store,
    backend::{Backend, LeaseProvider, MissingPoolPolicy, PoolStorage},
    os::{locked, random},
};

use crate::{
    PoolConfig, PoolConfigUpdate, PoolSnapshot, check_sid_offset,
    config::{self, Start},
    fields::{Fields, damaged},
};

/// Why a pool refuses every change, when its store cannot say more.
pub const MOVED: &str = "the store has moved, with its pool of worker ids; use the new one";

/// The pool in a store. Clones are handles to it.
#[derive(Clone, Debug)]
pub struct WorkerPool {
    store: Store,
    /// The pool's random number and its highest revision so far, which show a wipe and a rollback.
    seen: Arc<Mutex<Option<(u64, u64)>>>,
    seed: Option<u64>,
}

impl WorkerPool {
    /// The pool of `store`, whether or not it exists yet. An error if the store cannot keep one.
    pub fn of(store: &Store) -> Result<Self, Error> {
        let pool = Self::unchecked(store);
        pool.storage()?;
        Ok(pool)
    }

    /// The same for any store. One that is a server's client can still provide leases.
    pub fn unchecked(store: &Store) -> Self {
        Self { store: store.clone(), seen: Arc::default(), seed: None }
    }

    /// Picks the first worker id to lease by `seed`, and not at random, so that a simulation can be replayed.
    pub fn seeded(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Creates the pool if need be, and gives it the settings that `update` names.
    pub fn open(&self, update: &PoolConfigUpdate) -> Result<PoolSnapshot, Error> {
        let (policy, start) = (self.storage()?.missing_pool_policy(), self.start()?);
        self.step(true, |fields| {
            if policy == MissingPoolPolicy::Lost && fields.format()?.is_none() {
                let message = "the pool is missing, and the URL says create=false";
                return Err(Error::new(ErrorKind::RolledBack, message));
            }
            config::apply_update(fields, update, start)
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
        self.transact(true, |fields| {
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
        self.store.lease_provider().unwrap_or_else(|| Box::new(self.clone()))
    }

    pub(crate) fn storage(&self) -> Result<&dyn PoolStorage, Error> {
        let message =
            "this store cannot keep a pool of worker ids; sqlite:FILE and redis://HOST can";
        self.store.pool().ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
    }

    pub(crate) fn start(&self) -> Result<Start, Error> {
        let format = self.storage()?.new_pool_format()?;
        Ok(Start { format, random: self.seed.map_or_else(random, Ok)? })
    }

    pub(crate) fn read<T>(
        &self,
        look: impl Fn(&Fields, PoolConfig) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.step(false, |fields| look(fields, PoolConfig::existing(fields)?))
    }

    pub(crate) fn change<T>(
        &self,
        work: impl Fn(&mut Fields, PoolConfig) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.step(true, |fields| work(fields, PoolConfig::existing(fields)?))
    }

    fn transact(
        &self,
        may_write: bool,
        mut work: impl FnMut(&mut Fields) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.storage()?.update(may_write, &mut |stored, now| {
            let mut fields = Fields::new(stored, now);
            work(&mut fields).map(|()| fields.into_changes())
        })
    }

    /// Every change touches the revision, so that no two of them interleave.
    pub(crate) fn step<T>(
        &self,
        may_write: bool,
        work: impl Fn(&mut Fields) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (storage, seen, mut done) = (self.storage()?, *locked(&self.seen), None);
        self.transact(may_write, |fields| {
            let mut attempt = || {
                let mut revision = fields.get("identity")?.zip(fields.get("revision")?);
                if seen.is_some_and(|seen| {
                    revision.is_none_or(|now| now.0 != seen.0 || now.1 < seen.1)
                }) {
                    let why = "it has lost changes that a server acknowledged; put its counters, stock \
                               and worker ids right, then restart every replica";
                    return Err(Error::new(ErrorKind::RolledBack, why));
                }
                if may_write && fields.has_moved()? {
                    return Err(Error::new(ErrorKind::Suspended, MOVED));
                }
                let outcome = work(fields)?;
                if fields.have_changed() {
                    let (identity, last): (u64, u64) =
                        revision.map_or_else(|| random().map(|it| (it, 0)), Ok)?;
                    // It must differ from the last, as that is how a change is noticed.
                    let next = last.checked_add(1).ok_or_else(|| damaged("revision"))?;
                    fields.rely_on("format");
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
            Error::with_source(error.kind(), format!("{}: {error}", storage.location()), error)
        }
        _ => error,
    }
}
