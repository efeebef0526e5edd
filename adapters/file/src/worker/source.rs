use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    io, thread,
    time::Duration,
};

use tallymark_core::{Extension, Grant, Scope, UnixMillis, WindowRequest};
use tallymark_std::{Error, ErrorKind, Warner, Warning, os::random};

use super::{
    Origin, Ownership, WorkerFolder, WorkerState,
    claim::Claim,
    locked::{LockedWorker, Locks},
};
use crate::{os::Host, record};

/// A fixed worker id is often just being released by the run before.
const FIXED_TRIES: u32 = 200;
const FIXED_PAUSE: Duration = Duration::from_millis(10);
const MAX_RANDOM_TRIES: u64 = 1 << 16;
/// Java may stamp the millisecond in which a lock changes hands.
const JAVA_HANDOVER: Duration = Duration::from_millis(1);

/// The steps by which worker ids are taken from a [`WorkerFolder`]. `tallymark` chains them into a
/// source. A step gives `None` when it has nothing free of the required scope.
#[derive(Debug)]
pub struct WorkerFiles {
    folder: WorkerFolder,
    host: Host,
    warner: Warner,
    /// By the grant's token. No hash map, which valgrind takes for a leak in the process's own generator.
    held: BTreeMap<u64, LockedWorker>,
    /// Locked until they are released, as the generator may stamp ids up to the end of the old window.
    lost: BTreeMap<u64, LockedWorker>,
    warned_of: BTreeSet<u32>,
}

impl WorkerFiles {
    /// Holds nothing yet.
    pub fn new(folder: WorkerFolder, warner: Warner) -> Self {
        Self {
            folder,
            host: Host::detect(),
            warner,
            held: BTreeMap::new(),
            lost: BTreeMap::new(),
            warned_of: BTreeSet::new(),
        }
    }

    /// Takes exactly `worker`. The operator is responsible for its being unique among hosts.
    pub fn acquire_fixed(&mut self, worker: u32, request: &WindowRequest) -> Result<Grant, Error> {
        request.layout.check_worker(worker)?;
        for _ in 0..FIXED_TRIES {
            let Some(mut locks) = Locks::try_take(&self.folder, worker, Origin::Fixed, None)?
            else {
                thread::sleep(FIXED_PAUSE);
                continue;
            };
            let claim = Claim::try_take(&self.folder, &self.host, worker);
            let claimed_elsewhere = matches!(claim, Ok(None));
            locks.claim = claim.ok().flatten();
            let locked = LockedWorker::read(locks, worker)?;
            // A claim steers other folders' choices away, but does not overrule the operator.
            if claimed_elsewhere || locked.is_used_ahead_elsewhere(request.next) {
                self.warner.warn(&Warning::SharedOnHost { worker });
            }
            if !self.folder.may_choose(worker) {
                self.warner.warn(&Warning::WorkerZero);
            }
            if let Some(grant) = self.grant(locked, Scope::Global, request)? {
                return Ok(grant);
            }
        }
        let message = format!(
            "worker id {worker} is held by another generator using {}",
            self.folder.path().display()
        );
        Err(Error::new(ErrorKind::NoWorkerId, message))
    }

    /// Takes a free worker id that the folder already has: the widest scope first, then the lowest.
    pub fn acquire_stored(&mut self, request: &WindowRequest) -> Result<Option<Grant>, Error> {
        let java_names = self.folder.java_names()?;
        let javas = java_names.iter().filter(|name| name.belongs_to(&self.host));
        let mut known: BTreeSet<u32> = javas.map(|name| name.worker).collect();
        known.extend(self.folder.stored_workers()?);
        known.retain(|&worker| self.may_try(worker));

        let mut ranked = Vec::new();
        for worker in known {
            // An unreadable file is judged under its lock.
            let state = WorkerState::peek(&self.folder.state_path(worker), worker).ok().flatten();
            let state = state.unwrap_or_else(|| WorkerState::new(worker, Origin::Adopted));
            if state.origin.may_be_chosen() {
                ranked.push((Reverse(self.scope_of(&state)), worker));
            }
        }
        ranked.sort_unstable();
        let ranked = ranked.into_iter().filter(|(scope, _)| scope.0 >= request.required_scope);
        self.first_free(ranked.map(|(_, worker)| worker), Origin::Adopted, request)
    }

    /// Stores a worker id that a server has given to this host, and takes it if it is free here.
    pub fn acquire_given(
        &mut self,
        worker: u32,
        ownership: &Ownership,
        request: &WindowRequest,
    ) -> Result<Option<Grant>, Error> {
        if !self.may_try(worker) {
            return Ok(None);
        }
        match self.folder.record_ownership(worker, ownership) {
            Err(error) if !self.concerns_one_file(worker, &error) => return Err(error),
            _ => {}
        }
        let mut request = *request;
        request.required_scope = Scope::Global;
        self.first_free([worker].into_iter(), Origin::Adopted, &request)
    }

    /// Records the ownership that a server has reported for a worker id that is held here.
    pub fn record_ownership(&mut self, grant: &Grant, ownership: &Ownership) -> Result<(), Error> {
        match self.held.get_mut(&grant.token) {
            Some(locked) if locked.is_intact()? => locked.record_ownership(ownership),
            _ => Ok(()),
        }
    }

    /// Takes the worker id made of the low bits of the host's first IPv4 address.
    pub fn acquire_from_address(
        &mut self,
        request: &WindowRequest,
    ) -> Result<Option<Grant>, Error> {
        let address =
            self.host.addresses.first().filter(|_| request.required_scope <= Scope::Subnet);
        let worker = address.map(|address| address.to_bits() & request.layout.max_worker());
        self.first_free(worker.into_iter(), Origin::Address, request)
    }

    /// Takes a worker id that the folder does not have yet, from a random start.
    pub fn acquire_random(&mut self, request: &WindowRequest) -> Result<Option<Grant>, Error> {
        if request.required_scope > Scope::Host {
            return Ok(None);
        }
        // A lock file under another address may be another host's, in a shared home.
        let names = self.folder.java_names()?;
        let mut known: BTreeSet<u32> = names.iter().map(|name| name.worker).collect();
        known.extend(self.folder.stored_workers()?);
        let (start, max) = (random()?, request.layout.max_worker());
        let tries = MAX_RANDOM_TRIES.min(u64::from(max) + 1);
        let workers = (0..tries).map(|step| start.wrapping_add(step) as u32 & max);
        self.first_free(workers.filter(|worker| !known.contains(worker)), Origin::Random, request)
    }

    /// See [`WorkerIdSource::extend`](tallymark_core::WorkerIdSource::extend).
    pub fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Error> {
        let Some(locked) = self.held.get_mut(&grant.token) else { return Ok(Extension::Lost) };
        if !locked.is_intact()? || !locked.hold_every_lock_file(&self.folder, &self.host)? {
            self.lost.extend(self.held.remove_entry(&grant.token));
            self.warner.warn(&Warning::WorkerLost { worker: grant.worker });
            return Ok(Extension::Lost);
        }
        let mut grant = *grant;
        grant.window = locked.change(true, |windows| windows.extend(grant.window, request))?;
        // A failure was reported on acquiring.
        let _ = locked.note_use();
        Ok(Extension::Granted(grant))
    }

    /// See [`WorkerIdSource::release`](tallymark_core::WorkerIdSource::release).
    pub fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Error> {
        self.lost.remove(&grant.token);
        let Some(mut locked) = self.held.remove(&grant.token) else { return Ok(()) };
        if locked.is_intact()? {
            let end = grant.end_after_release(used_until);
            // No sync: if this write is lost, the window is only longer than it had to be.
            locked.change(false, |windows| windows.release(end))?;
            let _ = locked.note_use();
            self.wait_out_java()?;
        }
        Ok(())
    }

    fn may_try(&self, worker: u32) -> bool {
        self.folder.may_choose(worker) && self.held.values().all(|held| held.state.worker != worker)
    }

    fn scope_of(&self, state: &WorkerState) -> Scope {
        state.scope_on(&self.host, self.folder.layout().max_worker())
    }

    fn first_free(
        &mut self,
        workers: impl Iterator<Item = u32>,
        origin_if_new: Origin,
        request: &WindowRequest,
    ) -> Result<Option<Grant>, Error> {
        for worker in workers {
            match self.try_worker(worker, origin_if_new, request) {
                Ok(None) => {}
                Err(error) if self.concerns_one_file(worker, &error) => {
                    if self.warned_of.insert(worker) {
                        self.warner.warn(&Warning::PassedOver(error));
                    }
                }
                settled => return settled,
            }
        }
        Ok(None)
    }

    /// Whether other worker ids may serve, unlike with a full disk or a lack of locks.
    fn concerns_one_file(&self, worker: u32, error: &Error) -> bool {
        let path = self.folder.state_path(worker);
        let denied = error.cause_as().map(io::Error::kind) == Some(io::ErrorKind::PermissionDenied);
        record::is_unreadable(error)
            || (path.exists() && (denied || WorkerState::peek(&path, worker).is_err()))
    }

    fn try_worker(
        &mut self,
        worker: u32,
        origin_if_new: Origin,
        request: &WindowRequest,
    ) -> Result<Option<Grant>, Error> {
        if !self.may_try(worker) {
            return Ok(None);
        }
        let Some(claim) = Claim::try_take(&self.folder, &self.host, worker)? else {
            return Ok(None);
        };
        if !self.folder.state_path(worker).exists()
            && claim.is_noted_after(request.next, UnixMillis(0))
        {
            return Ok(None);
        }
        let Some(locks) = Locks::try_take(&self.folder, worker, origin_if_new, Some(claim))? else {
            return Ok(None);
        };
        let locked = LockedWorker::read(locks, worker)?;
        let (state, scope) = (&locked.state, self.scope_of(&locked.state));
        if !state.origin.may_be_chosen()
            || scope < request.required_scope
            || locked.is_used_ahead_elsewhere(request.next)
        {
            return Ok(None);
        }
        self.grant(locked, scope, request)
    }

    fn grant(
        &mut self,
        mut locked: LockedWorker,
        scope: Scope,
        request: &WindowRequest,
    ) -> Result<Option<Grant>, Error> {
        if !locked.hold_every_lock_file(&self.folder, &self.host)? {
            return Ok(None);
        }
        self.wait_out_java()?;
        let token = random()?;
        let window = locked.change(true, |windows| windows.acquire(request))?;
        if let Err(error) = locked.note_use() {
            self.warner.warn(&Warning::ClaimNotRecorded(error));
        }
        let grant = Grant::new(locked.state.worker, window, scope, token);
        self.held.insert(token, locked);
        Ok(Some(grant))
    }

    fn wait_out_java(&self) -> Result<(), Error> {
        if self.folder.expects_java()? {
            thread::sleep(JAVA_HANDOVER);
        }
        Ok(())
    }
}
