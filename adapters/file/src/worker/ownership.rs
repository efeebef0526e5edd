//! What a folder tells a server about its worker ids, and what it keeps of the answer.

use std::collections::BTreeMap;

use tallymark_core::{Scope, UnixMillis};
use tallymark_std::Error;

use super::{
    Origin, WorkerFolder, WorkerState,
    locked::{LockedWorker, Locks},
};
use crate::os::Host;

/// A worker id that this folder uses or may use, as it is reported to a server.
#[derive(Clone, Debug)]
pub struct ReportedWorker {
    /// The worker id.
    pub worker: u32,
    /// Whose it is, as `<ipv4>.<user>`.
    pub owner: String,
    /// The name that the server has it under, if this host no longer has that address.
    pub former: Option<String>,
    /// Whether a server gave or confirmed it, so that the folder has stored its name there.
    pub is_from_server: bool,
    /// Whether the server's confirmation would make it global. It would not for a fallback from the
    /// address, ours or Java's: containers that share an address and a user would all be confirmed.
    pub awaits_confirmation: bool,
}

/// What a server says of a worker id.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "named for what they are")]
pub enum Ownership {
    /// It has this one owner.
    Sole { owner: String, not_before: UnixMillis },
    /// It is retired, or has another owner.
    Contested,
}

impl ReportedWorker {
    /// One that is new to the folder.
    pub fn new(worker: u32, owner: &str) -> Self {
        let owner = owner.into();
        Self { worker, owner, former: None, is_from_server: false, awaits_confirmation: true }
    }

    /// The name that it was last reported under, as far as the folder knows.
    pub fn known_as(&self) -> &str {
        self.former.as_ref().unwrap_or(&self.owner)
    }
}

impl WorkerState {
    pub(super) fn record_ownership(&mut self, ownership: &Ownership) {
        let (origin, owner) = match ownership {
            Ownership::Sole { owner, not_before } => {
                self.windows.skip_to(*not_before);
                (Origin::Server, Some(owner.clone()))
            }
            Ownership::Contested => (Origin::Withdrawn, None),
        };
        *self = Self { windows: self.windows.clone(), owner, ..Self::new(self.worker, origin) };
    }
}

#[doc(hidden)]
impl WorkerFolder {
    /// This host and user, as `<ipv4>.<user>`.
    pub fn owner(&self) -> String {
        Host::detect().owner()
    }

    /// The worker ids to report: those from a server or from Java, and fallbacks while they are held.
    pub fn reported_workers(&self) -> Result<Vec<ReportedWorker>, Error> {
        let (host, stored) = (Host::detect(), self.stored_workers()?);
        let mut names = self.java_names()?;
        names.retain(|name| name.belongs_to(&host));
        // The last wins: Java's own name for it, if we have added another.
        names.sort_by_cached_key(|name| self.is_javas(name));
        let owners: BTreeMap<_, _> = names.iter().map(|name| (name.worker, name.owner())).collect();
        let report = |info: super::WorkerInfo| {
            let (worker, state) = (info.worker, info.state.ok()?);
            let by_name = owners.get(&worker).cloned();
            let (owner, former) = match (state.origin, state.owner) {
                (Origin::Server, Some(owner)) if host.may_be(&owner) => (owner, None),
                (Origin::Server, former) => (host.owner(), former),
                (Origin::Adopted, _) if !stored.contains(&worker) => (by_name?, None),
                (Origin::Adopted, _) => (by_name.unwrap_or_else(|| host.owner()), None),
                (Origin::Address | Origin::Random, _) if info.held => (host.owner(), None),
                _ => return None,
            };
            let awaits_confirmation = state.origin == Origin::Adopted
                && state.scope == Scope::Host
                && self.may_choose(worker);
            self.layout().check_worker(worker).ok()?;
            let is_from_server = state.origin == Origin::Server;
            Some(ReportedWorker { worker, owner, former, is_from_server, awaits_confirmation })
        };
        Ok(self.list()?.into_iter().filter_map(report).collect())
    }

    /// Records the ownership that a server has reported, unless the worker id is held, or is a fixed one.
    pub fn record_ownership(&self, worker: u32, ownership: &Ownership) -> Result<(), Error> {
        let Some(locks) = Locks::try_take(self, worker, Origin::Adopted, None)? else {
            return Ok(());
        };
        let mut locked = LockedWorker::read(locks, worker)?;
        if locked.state.origin == Origin::Fixed {
            Ok(())
        } else {
            locked.record_ownership(ownership)
        }
    }
}
