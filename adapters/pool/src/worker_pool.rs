use std::sync::{Arc, Mutex};

use tallymark_core::UtcOffset;
use tallymark_std::{
    Error, ErrorKind, Store, StoreStatus, SuspendReason,
    backend::{Backend, LeaseProvider, MissingPoolPolicy, PoolStorage},
    os::{locked, random},
};

use crate::{
    PoolConfig, PoolConfigUpdate, PoolSnapshot, check_sid_offset,
    config::Start,
    fields::{Fields, damaged},
    loss::{Loss, Memory, Proof},
};

/// Why a pool refuses every change, when its store cannot say more.
pub const MOVED: &str = "the store has moved, with its pool of worker ids; use the new one";

/// The pool in a store. Clones are handles to it.
#[derive(Clone, Debug)]
pub struct WorkerPool {
    pub(crate) store: Store,
    pub(crate) memory: Arc<Mutex<Memory>>,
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
        Self { store: store.clone(), memory: Arc::default(), seed: None }
    }

    /// Picks the first worker id to lease by `seed`, and not at random, so that a simulation can be replayed.
    pub fn seeded(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Creates the pool if need be, and gives it the settings that `update` names. One that has
    /// moved is only read.
    pub fn open(&self, update: &PoolConfigUpdate) -> Result<PoolSnapshot, Error> {
        if self.store.status()?.has(SuspendReason::Moved) && self.exists()? {
            return self.snapshot();
        }
        let (policy, start) = (self.storage()?.missing_pool_policy(), self.start()?);
        self.step(true, |fields| {
            if policy == MissingPoolPolicy::Lost && fields.format()?.is_none() {
                let message = "the pool is missing, and the URL says create=false";
                return Err(Error::new(ErrorKind::RolledBack, message));
            }
            let config = fields.create_or_update(update, start)?;
            PoolSnapshot::read(fields, config)
        })
    }

    /// Whether the store has a pool yet.
    pub fn exists(&self) -> Result<bool, Error> {
        self.step(false, |fields| Ok(fields.format()?.is_some()))
    }

    /// The random number that tells this pool from any other, once this handle has opened it.
    pub fn identity(&self) -> Option<u64> {
        locked(&self.memory).proof.map(|proof| proof.identity)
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

    /// Shows whether the store takes changes.
    pub fn try_writing(&self) -> Result<(), Error> {
        self.change(|fields, _| {
            fields.ask_for_revision();
            Ok(())
        })
    }

    /// A handle that grants leases.
    pub fn lease_provider(&self) -> Box<dyn LeaseProvider> {
        self.store.lease_provider().unwrap_or_else(|| Box::new(self.clone()))
    }

    pub(crate) fn storage(&self) -> Result<&dyn PoolStorage, Error> {
        let message = "this store cannot keep a pool of worker ids; sqlite:FILE, postgres://HOST and \
                       redis://HOST can";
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

    /// Runs `work` atomically, on a pool that has everything that it has acknowledged to this handle.
    pub(crate) fn step<T>(
        &self,
        may_write: bool,
        work: impl Fn(&mut Fields) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut has_recovered = false;
        loop {
            let proof = locked(&self.memory).proof;
            let status = self.store.status()?;
            let proof = proof.filter(|proof| proof.resumed_ms >= status.resumed_ms);
            match self.attempt(may_write, &status, proof, &work)? {
                Ok((outcome, proof)) => {
                    proof.inspect(|&proof| locked(&self.memory).learn(proof));
                    return Ok(outcome);
                }
                Err(_) if has_recovered => {
                    let message = "it keeps losing changes; try again";
                    return Err(self.located(Error::new(ErrorKind::RolledBack, message)));
                }
                Err(loss) if may_write => self.recover(loss, &status)?,
                // A master that has been replaced still answers reads, but no replica confirms its writes.
                Err(_) => {
                    if let Err(loss) = self.attempt(true, &status, proof, |_| Ok(()))? {
                        self.recover(loss, &status)?;
                    }
                }
            }
            has_recovered = true;
        }
    }

    /// Gives the outcome, and the new proof if it was a write.
    pub(crate) fn attempt<T>(
        &self,
        may_write: bool,
        status: &StoreStatus,
        proof: Option<Proof>,
        work: impl Fn(&mut Fields) -> Result<T, Error>,
    ) -> Result<Attempt<T>, Error> {
        if may_write && status.has(SuspendReason::Moved) {
            status.check_open()?;
        }
        let run = |fields: &mut Fields| {
            ["format", "identity", "revision"].iter().for_each(|name| fields.rely_on(name));
            if let Some(loss) = proof.map(|proof| proof.loss(fields)).transpose()?.flatten() {
                return Ok(Err(loss));
            } else if !may_write {
                return Ok(Ok((work(fields)?, None)));
            } else if fields.has_moved()? {
                return Err(Error::new(ErrorKind::Suspended, MOVED));
            }
            let before = fields.version()?;
            let outcome = work(fields)?;
            let resumed_ms = status.resumed_ms;
            let proof = |(identity, revision)| Proof { identity, revision, resumed_ms };
            Ok(Ok((outcome, next_version(fields, before)?.map(proof))))
        };
        let mut done = None;
        self.storage()?.update(may_write, &mut |stored, now| {
            let mut fields = Fields::new(stored, now);
            fields.status = status.clone();
            done = Some(run(&mut fields).map_err(|error| self.located(error))?);
            Ok(fields.into_changes())
        })?;
        done.ok_or_else(|| Error::new(ErrorKind::Other, "the store gave no answer"))
    }

    /// Names the store in errors that are its fault.
    pub(crate) fn located(&self, error: Error) -> Error {
        use ErrorKind::{Damaged, NewerFormat, Other, RolledBack};
        match error.kind() {
            kind @ (Damaged | NewerFormat | RolledBack | Other) => {
                Error::with_source(kind, format!("{}: {error}", self.location()), error)
            }
            _ => error,
        }
    }
}

type Attempt<T> = Result<(T, Option<Proof>), Loss>;

/// Every change touches the revision, so that no two of them interleave.
fn next_version(
    fields: &mut Fields,
    before: Option<(u64, u64)>,
) -> Result<Option<(u64, u64)>, Error> {
    if !fields.have_changed() {
        return Ok(before);
    }
    let (identity, last) = before.map_or_else(|| random().map(|identity| (identity, 0)), Ok)?;
    // It must differ from the last, as that is how a change is noticed.
    let revision = last.checked_add(1).ok_or_else(|| damaged("revision"))?;
    fields.put("identity", identity);
    fields.put("revision", revision);
    Ok(Some((identity, revision)))
}
