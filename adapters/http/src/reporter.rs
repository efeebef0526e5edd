//! Tells the server which worker ids a folder has, and acts on what it says of them.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    time::Duration,
};

use tallymark_core::UnixMillis;
use tallymark_file::{Ownership, ReportedWorker, WorkerFolder};
use tallymark_std::{Backoff, SystemClock, Warner, Warning, os::locked};

use crate::{
    client::{CallError, Client},
    idworker::{Idworker, answer},
    naming::Naming,
};

const SYNC_EVERY: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Reporter {
    pub client: Client,
    pub folder: WorkerFolder,
    pub warner: Warner,
    /// Whether the folder is to use the worker ids that the server has for this host, whoever else does.
    pub takes_over: bool,
    /// What the server has said of worker ids that may be held, so that their holder writes it down.
    pub ownerships_heard: Mutex<BTreeMap<u32, Ownership>>,
}

impl Reporter {
    pub fn sync_until(&self, stopped: &Receiver<()>, first: Sender<()>, mut has_warned: bool) {
        let fresh = Backoff::new(Duration::from_millis(250), SYNC_EVERY);
        let (mut first, mut backoff) = (Some(first), fresh);
        loop {
            let synced = self.folder.reported_workers().map_err(answer).and_then(|reported| {
                let (client, layout) = (&self.client, self.folder.layout());
                self.sync(&Idworker::greet(client, layout, client.timeout())?, &reported)
            });
            let pause = match synced {
                Ok(()) => {
                    (has_warned, backoff) = (false, fresh);
                    SYNC_EVERY
                }
                Err(failure) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        self.warner.warn(&Warning::NotSynced(failure.error));
                    }
                    backoff.next_pause()
                }
            };
            first.take();
            if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }

    pub fn sync(
        &self,
        server: &Idworker<'_>,
        reported: &[ReportedWorker],
    ) -> Result<(), CallError> {
        let (mut naming, mut by_names) = (Naming::new(server, &self.folder)?, BTreeMap::new());
        for report @ &ReportedWorker { worker, .. } in reported {
            if !self.takes_over && naming.is_exposed(report)? {
                self.withdraw(worker, &Warning::OfferedToJava { worker });
            } else {
                by_names.entry(naming.names(report)?).or_insert_with(Vec::new).push(worker);
            }
        }
        let ownerships = server.sync(by_names)?;
        for report @ &ReportedWorker { worker, .. } in reported {
            let ownership = match ownerships.get(&worker) {
                Some(Ownership::Contested) => {
                    self.withdraw(worker, &Warning::Contested { worker });
                    continue;
                }
                Some(Ownership::Sole { owner, .. })
                    if report.is_from_server && report.known_as() != owner =>
                {
                    let renamed =
                        Ownership::Sole { owner: owner.clone(), not_before: UnixMillis(0) };
                    locked(&self.ownerships_heard).insert(worker, renamed.clone());
                    renamed
                }
                Some(Ownership::Sole { owner, not_before }) if report.awaits_confirmation => {
                    // Whoever had it before kept no window here.
                    let not_before = SystemClock::read().max(*not_before);
                    Ownership::Sole { owner: owner.clone(), not_before }
                }
                _ => continue,
            };
            // A file that cannot be written is passed over, with a warning, when it is next tried.
            let _ = self.folder.record_ownership(worker, &ownership);
        }
        Ok(())
    }

    fn withdraw(&self, worker: u32, warning: &Warning) {
        let before = locked(&self.ownerships_heard).insert(worker, Ownership::Contested);
        if !matches!(before, Some(Ownership::Contested)) {
            self.warner.warn(warning);
        }
        let _ = self.folder.record_ownership(worker, &Ownership::Contested);
    }
}
