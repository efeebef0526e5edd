//! The server's step in the chain of worker ids.

use std::{
    sync::{
        Arc, Mutex,
        mpsc::{Receiver, Sender, channel},
    },
    thread,
    time::{Duration, Instant},
};

use tallymark_core::{Grant, Scope, WindowRequest};
use tallymark_file::{Ownership, ReportedWorker, WorkerFiles, WorkerFolder};
use tallymark_std::{Error, ErrorKind, Warner, Warning, os::locked};

use crate::{
    client::{CallError, Client},
    idworker::{Idworker, answer},
    naming::{Names, Naming},
    reporter::Reporter,
};

/// How long a silent server holds up a start that has a stored fallback.
const TIMEOUT_WITH_A_FALLBACK: Duration = Duration::from_secs(1);
/// A server that was out of reach is not tried for this long, so that each lane need not wait for it.
const STAYS_UNREACHABLE_FOR: Duration = Duration::from_secs(2);
/// A worker id that is given can be of no use here: worker 0, or one that a neighbour holds.
const MAX_ALLOCATIONS: u32 = 4;
/// How long to wait for the server's first answer, before the first id and before a short program ends.
const WAIT_FOR_FIRST_SYNC: Duration = Duration::from_millis(100);

/// Gets a generator global worker ids: from its folder, and then from a server.
#[derive(Debug)]
pub struct Allocator {
    reporter: Arc<Reporter>,
    /// When the server was last found out of reach.
    unreachable_at: Option<Instant>,
    has_confirmed: bool,
    has_waited: bool,
    /// Dropping the sender ends the thread, which drops its own after the first sync.
    syncer: Option<(Sender<()>, Receiver<()>)>,
}

impl Allocator {
    /// With `takes_over`, it uses worker ids that the server has for this host's name although the
    /// folder does not.
    pub fn new(client: Client, folder: WorkerFolder, warner: Warner, takes_over: bool) -> Self {
        let reporter = Arc::new(Reporter {
            client,
            folder,
            warner,
            takes_over,
            ownerships_heard: Mutex::default(),
        });
        Self {
            reporter,
            unreachable_at: None,
            has_confirmed: false,
            has_waited: false,
            syncer: None,
        }
    }

    /// `None`, after a warning, if the server cannot be reached and the request allows a fallback.
    pub fn acquire(
        &mut self,
        files: &mut WorkerFiles,
        request: &WindowRequest,
    ) -> Result<Option<Grant>, Error> {
        let mut global = *request;
        global.required_scope = Scope::Global;
        if let Some(grant) = files.acquire_stored(&global)? {
            return Ok(Some(grant));
        }
        if self.unreachable_at.is_some_and(|at| at.elapsed() < STAYS_UNREACHABLE_FOR) {
            return Ok(None);
        }
        let may_fall_back = request.required_scope < Scope::Global;
        match self.ask(files, &global, may_fall_back) {
            Ok(grant) => Ok(Some(grant)),
            Err(CallError { error, is_answer: false, .. })
                if may_fall_back && error.kind() == ErrorKind::Unavailable =>
            {
                self.unreachable_at = Some(Instant::now());
                self.reporter.warner.warn(&Warning::ServerUnreachable(error));
                Ok(None)
            }
            Err(failure) => Err(failure.error),
        }
    }

    /// Has the folder's worker ids reported, now and from time to time. Call it once one is held.
    pub fn keep_in_sync(&mut self) {
        if self.syncer.is_some() {
            return;
        }
        let reported = self.reporter.folder.reported_workers().unwrap_or_default();
        if let Some(&ReportedWorker { worker, .. }) =
            reported.iter().find(|report| report.former.is_some())
        {
            self.reporter.warner.warn(&Warning::Moved { worker });
        }
        let ((stop, stopped), (first, first_done)) = (channel(), channel());
        let (reporter, has_warned) = (self.reporter.clone(), self.unreachable_at.is_some());
        let sync = move || reporter.sync_until(&stopped, first, has_warned);
        match thread::Builder::new().name("tallymark-sync".into()).spawn(sync) {
            Ok(_) => self.syncer = Some((stop, first_done)),
            Err(why) => {
                self.reporter.warner.warn(&Warning::NotSynced(Error::new(ErrorKind::Io, why)))
            }
        }
    }

    /// Writes down what the server has said of a worker id that is held. True if it must be given up.
    pub fn is_withdrawn(&self, files: &mut WorkerFiles, grant: &Grant) -> Result<bool, Error> {
        let mut ownerships_heard = locked(&self.reporter.ownerships_heard);
        let Some(ownership) = ownerships_heard.get(&grant.worker) else { return Ok(false) };
        files.record_ownership(grant, ownership)?;
        let is_contested = matches!(ownership, Ownership::Contested);
        ownerships_heard.retain(|&worker, _| is_contested || worker != grant.worker);
        Ok(is_contested)
    }

    /// Gives the first sync a moment, and no more for each further lane.
    pub fn await_first_sync(&mut self, is_last_call: bool) {
        let has_waited = std::mem::replace(&mut self.has_waited, true) && !is_last_call;
        let Some((_, first_done)) = &mut self.syncer else { return };
        if !has_waited && self.unreachable_at.is_none() {
            let _ = first_done.recv_timeout(WAIT_FOR_FIRST_SYNC);
        }
        if is_last_call {
            *first_done = channel().1;
        }
    }

    fn ask(
        &mut self,
        files: &mut WorkerFiles,
        request: &WindowRequest,
        may_fall_back: bool,
    ) -> Result<Grant, CallError> {
        let Reporter { client, folder, ownerships_heard, takes_over, .. } = &*self.reporter;
        let has_one_free = || folder.list().is_ok_and(|list| list.iter().any(|it| !it.held));
        let time_limit = match may_fall_back && has_one_free() {
            true => client.timeout().min(TIMEOUT_WITH_A_FALLBACK),
            false => client.timeout(),
        };
        let server = Idworker::greet(client, request.layout, time_limit)?;
        if !self.has_confirmed {
            let mut reported = folder.reported_workers().map_err(answer)?;
            if *takes_over {
                let known = folder.list().map_err(answer)?;
                let is_new = |worker| worker != 0 && known.iter().all(|it| it.worker != worker);
                let hosts = Naming::new(&server, folder)?.hosts_workers()?;
                reported.extend(hosts.into_iter().filter(|report| is_new(report.worker)));
            }
            // First, so that the server does not give out what this host has.
            self.reporter.sync(&server, &reported)?;
            self.has_confirmed = true;
            if let Some(grant) = files.acquire_stored(request).map_err(answer)? {
                return Ok(grant);
            }
        }
        let owner = Naming::new(&server, folder)?.for_allocations();
        for _ in 0..MAX_ALLOCATIONS {
            let (worker, mut ownership) = server.allocate(&owner)?;
            if server.is_original() {
                // It records an allocation late, so racing callers can be given the same one.
                let report = (Names { owner: owner.clone(), former: None }, vec![worker]);
                ownership =
                    server.sync([report].into())?.remove(&worker).unwrap_or(Ownership::Contested);
            }
            locked(ownerships_heard).remove(&worker);
            if let Some(grant) = files.acquire_given(worker, &ownership, request).map_err(answer)? {
                return Ok(grant);
            }
        }
        let message =
            format!("none of the worker ids that {} gave is free on this host", client.url());
        Err(answer(Error::new(ErrorKind::NoWorkerId, message)))
    }
}
