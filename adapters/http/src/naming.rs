//! Under which name each worker id is reported, so that no server offers it to a Java client that
//! uses another folder. [`tallymark_wire::owner`] has the two names.

use std::collections::{BTreeMap, btree_map::Entry};

use tallymark_file::{ReportedWorker, WorkerFolder};
use tallymark_wire::owner;

use crate::{
    client::CallError,
    idworker::{Idworker, ServerKind, answer},
};

/// The most bytes of a user's name that the worker file has room for.
const MAX_USER_LEN: usize = 100;

/// The names of one folder on one server.
pub(crate) struct Naming<'a> {
    server: &'a Idworker<'a>,
    folder: &'a WorkerFolder,
    is_used_by_java: bool,
    /// What the server has under each of Java's names that was looked up.
    listed: BTreeMap<String, Vec<u32>>,
}

/// The name to report a worker id under, and the name that the server is to move it from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Names {
    pub owner: String,
    pub former: Option<String>,
}

impl<'a> Naming<'a> {
    pub fn new(server: &'a Idworker<'a>, folder: &'a WorkerFolder) -> Result<Self, CallError> {
        let is_used_by_java = folder.is_used_by_java().map_err(answer)?;
        Ok(Self { server, folder, is_used_by_java, listed: BTreeMap::new() })
    }

    /// The name under which this folder is given worker ids.
    pub fn for_allocations(&self) -> String {
        self.name_for(&self.folder.owner(), false)
    }

    /// The worker ids that the server has for this host and user, each with the name that it is under.
    pub fn hosts_workers(&self) -> Result<Vec<ReportedWorker>, CallError> {
        let (name, mut found) = (self.for_allocations(), Vec::new());
        for name in [owner::twin(&name), name] {
            let workers = self.server.workers_of(&name)?.into_iter();
            found.extend(workers.map(|worker| ReportedWorker::new(worker, &name)));
        }
        Ok(found)
    }

    /// Whether a Java client with another folder may have been given this worker id, or may yet be
    /// with no way to prevent it. Java locks it in its own folder only, so it must be given up.
    pub fn is_exposed(&mut self, report: &ReportedWorker) -> Result<bool, CallError> {
        let is_at_home = report.former.is_none();
        if (self.is_used_by_java && is_at_home) || !self.is_under_javas_name(report)? {
            return Ok(false);
        }
        // Java is offered worker ids only once it has one, so that one shows it.
        let here = self.folder.list().map_err(answer)?;
        let listed = self.under_javas_name(report)?;
        if listed.iter().any(|&worker| here.iter().all(|it| it.worker != worker)) {
            return Ok(true);
        }
        let known_as = report.known_as();
        let was_reported_by_java = report.is_from_server && known_as != owner::javas(known_as);
        if !self.folder.could_be_javas() {
            return Ok(was_reported_by_java || self.server.kind() == ServerKind::Original);
        }
        if was_reported_by_java {
            // It can only have learnt of it from the lock file here.
            self.folder.note_java_found(report.worker).map_err(answer)?;
            self.is_used_by_java = true;
        }
        Ok(false)
    }

    pub fn names(&mut self, report: &ReportedWorker) -> Result<Names, CallError> {
        let (known_as, kind) = (report.known_as(), self.server.kind());
        let (javas, is_under_javas) = (owner::javas(known_as), self.is_under_javas_name(report)?);
        let present = match is_under_javas {
            true => Some(javas),
            false => (known_as != javas).then_some(known_as),
        };
        let is_javas = self.is_used_by_java && (is_under_javas || known_as == javas);
        let stays = match kind {
            ServerKind::Original => true,
            // A process of the earlier release would report it under Java's name again: a conflict.
            ServerKind::WithoutTwins => is_under_javas && report.former.is_none(),
            ServerKind::Current => false,
        };
        let owner = match present {
            Some(present) if stays => present.into(),
            // The original has Java's lock files under their own names, fit or not.
            None if stays && is_javas => report.owner.clone(),
            _ => self.name_for(&report.owner, is_javas),
        };
        Ok(Names { former: present.filter(|name| *name != owner).map(Into::into), owner })
    }

    fn name_for(&self, name: &str, is_javas: bool) -> String {
        let (name, kind) = (owner::javas(name), self.server.kind());
        // The original forgets the worker ids of any other user name, and gives them out again.
        let is_unfit = |c: char| match kind {
            ServerKind::Original => !(c.is_ascii_alphanumeric() || "_-".contains(c)),
            _ => c.is_control() || ";:,".contains(c),
        };
        let user_at = name.match_indices('.').nth(3).map_or(0, |(at, _)| at + 1);
        let (address, user) = name.split_at(user_at);
        let user = user[..user.floor_char_boundary(MAX_USER_LEN)].replace(is_unfit, "_");
        // Such a server would see a conflict as soon as Java reported a lock file of ours.
        let may_conflict = kind == ServerKind::WithoutTwins
            && (self.is_used_by_java || self.folder.could_be_javas());
        let suffix = if is_javas || may_conflict { "" } else { owner::SUFFIX };
        format!("{address}{user}{suffix}")
    }

    fn is_under_javas_name(&mut self, report: &ReportedWorker) -> Result<bool, CallError> {
        Ok(self.under_javas_name(report)?.contains(&report.worker))
    }

    fn under_javas_name(&mut self, report: &ReportedWorker) -> Result<&[u32], CallError> {
        Ok(match self.listed.entry(owner::javas(report.known_as()).into()) {
            Entry::Occupied(listed) => listed.into_mut(),
            Entry::Vacant(unknown) => {
                let workers = self.server.workers_of(unknown.key())?;
                unknown.insert(workers)
            }
        })
    }
}
