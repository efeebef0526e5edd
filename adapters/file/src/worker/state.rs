//! The content of a worker id's state file.

use std::{fmt, path::Path, str::FromStr};

use tallymark_core::{Scope, UnixMillis};
use tallymark_std::Error;

use super::windows::WindowHistory;
use crate::{
    os::{Host, LockFile},
    record::{Kind, newer_format, take_field},
};

pub(super) const WORKER_FILE: Kind = Kind {
    name: "worker",
    remedy: "leave it in place, and use `tallymark worker repair` to make its worker id usable again",
};

/// A worker id's stored state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerState {
    pub(super) worker: u32,
    pub(super) origin: Origin,
    pub(super) scope: Scope,
    pub(super) windows: WindowHistory,
    /// The name that a server knows it by, which outlasts a change of address.
    pub(super) owner: Option<String>,
}

/// How a worker id came into a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// It was asked for by number, and is used only when asked for.
    Fixed,
    /// From the low bits of the host's IPv4 address.
    Address,
    /// Picked at random.
    Random,
    /// Found without a record of where it came from, such as a lock file of Java's.
    Adopted,
    /// A server allocated it, or confirmed that it has no other owner.
    Server,
    /// A server has retired it or knows of another owner, so it is used only when asked for.
    Withdrawn,
}

impl Origin {
    /// Whether a generator may take it without being asked to.
    pub(super) fn may_be_chosen(self) -> bool {
        !matches!(self, Self::Fixed | Self::Withdrawn)
    }
}

impl WorkerState {
    pub(super) fn new(worker: u32, origin: Origin) -> Self {
        let scope = match origin {
            Origin::Fixed | Origin::Server => Scope::Global,
            Origin::Address => Scope::Subnet,
            Origin::Random | Origin::Adopted | Origin::Withdrawn => Scope::Host,
        };
        Self { worker, origin, scope, windows: WindowHistory::default(), owner: None }
    }

    /// How it came into the folder.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// How far it is unique.
    pub fn scope(&self) -> Scope {
        self.scope
    }

    /// The end of its last window; 0 if it never had one.
    pub fn window_end(&self) -> UnixMillis {
        self.windows.until
    }

    /// Its scope today: a worker id stands for an address only while the host has that address.
    pub(super) fn scope_on(&self, host: &Host, max_worker: u32) -> Scope {
        let has_address = host.addresses.iter().any(|ip| ip.to_bits() & max_worker == self.worker);
        match self.origin {
            Origin::Address | Origin::Adopted if has_address => self.scope.max(Scope::Subnet),
            Origin::Address => Scope::Host,
            _ => self.scope,
        }
    }

    pub(super) fn read(file: &LockFile, worker: u32) -> Result<Self, Error> {
        let record = WORKER_FILE.read(file)?;
        // The checksum holds, so a field or a value that we do not know is a later release's.
        let state = Self::decode(&record.body).ok_or_else(|| newer_format(file.path()))?;
        if state.worker != worker {
            return Err(WORKER_FILE.damaged(file.path()));
        }
        Ok(state)
    }

    /// Reads without the lock, so a read that met a write is tried again.
    pub(super) fn peek(path: &Path, worker: u32) -> Result<Option<Self>, Error> {
        let Some(file) = LockFile::open_to_read(path)? else { return Ok(None) };
        Ok(Some(Self::read(&file, worker).or_else(|_| Self::read(&file, worker))?))
    }

    pub(super) fn encode(&self) -> String {
        let Self { worker, origin, scope, windows: WindowHistory { until, used }, owner } = self;
        let (until, owner) = (until.0, owner.as_ref().map(|owner| format!(" owner={owner}")));
        let owner = owner.unwrap_or_default();
        format!("worker={worker} origin={origin} scope={scope} until={until} used={used}{owner}")
    }

    fn decode(mut body: &str) -> Option<Self> {
        let body = &mut body;
        let state = Self {
            worker: take_field(body, "worker")?,
            origin: take_field::<OriginName>(body, "origin")?.0,
            scope: take_field(body, "scope")?,
            windows: WindowHistory {
                until: UnixMillis(take_field(body, "until")?),
                used: take_field(body, "used")?,
            },
            owner: body.strip_prefix("owner=").map(Into::into),
        };
        (body.is_empty() || state.owner.is_some()).then_some(state)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fixed => "fixed",
            Self::Address => "address",
            Self::Random => "random",
            Self::Adopted => "adopted",
            Self::Server => "server",
            Self::Withdrawn => "withdrawn",
        })
    }
}

struct OriginName(Origin);

impl FromStr for OriginName {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        use Origin::*;
        let all = [Fixed, Address, Random, Adopted, Server, Withdrawn];
        all.into_iter().find(|origin| origin.to_string() == text).map(Self).ok_or(())
    }
}
