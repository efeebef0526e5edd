use std::{fmt, io, sync::Arc, time::Duration};

use tallymark_core::{Layout, UnixMillis};

use crate::Error;

/// Something that an operator should hear of, although ids go on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Warning {
    /// A worker file is damaged, unreadable or from a newer release, so its worker id was passed over.
    PassedOver(Error),
    /// A worker id in use is unique on this host only.
    HostScope {
        /// The worker id.
        worker: u32,
    },
    /// Ids carry times that the clock has not reached.
    ClockLead(Duration),
    /// A worker id's files were deleted, replaced or taken, so another was acquired.
    WorkerLost {
        /// The worker id.
        worker: u32,
    },
    /// A fixed worker id is also in use through another worker folder on this host.
    SharedOnHost {
        /// The worker id.
        worker: u32,
    },
    /// One URL has answered for two pools of worker ids, which know nothing of each other's leases.
    AnotherPool {
        /// The URL, without its token.
        url: String,
    },
    /// Too few of a Redis's replicas must acknowledge a lease to keep two masters from granting it.
    TooFewReplicas {
        /// How many its URL waits for.
        wanted: u16,
        /// The fewest that prevent it.
        needed: u16,
    },
    /// Worker id 0 was asked for in the `idworker` layout.
    WorkerZero,
    /// A window could not be shown to the host's other worker folders.
    ClaimNotRecorded(Error),
    /// The server cannot be reached, so a worker id is used that it has not granted.
    ServerUnreachable(Error),
    /// The server could not be told which worker ids this folder has. It is tried again.
    NotSynced(Error),
    /// The server has retired a worker id, or knows of another owner, so it is given up.
    Contested {
        /// The worker id.
        worker: u32,
    },
    /// The server offers a worker id to Java clients that use another folder, so it is given up.
    OfferedToJava {
        /// The worker id.
        worker: u32,
    },
    /// Ids are allowed to lead the clock in a folder that Java uses, or is set up to use.
    LeadBesideJava,
    /// A worker id from a server was given to another address: the host has moved, or its folder is a copy.
    Moved {
        /// The worker id.
        worker: u32,
    },
    /// The layout's epoch is so early that it was probably meant as seconds, or as a date.
    EpochIn1970(UnixMillis),
}

/// The warning for a layout whose epoch looks mistyped.
pub fn epoch_warning(layout: Layout) -> Option<Warning> {
    // Unix seconds have ten digits, and milliseconds since April 1970 have more.
    let epoch = layout.spec().epoch;
    (1..10_000_000_000).contains(&epoch.0).then_some(Warning::EpochIn1970(epoch))
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PassedOver(error) => write!(f, "passing over a worker id: {error}"),
            Self::HostScope { worker } => write!(
                f,
                "worker id {worker} is unique on this host only; if other hosts share its ids, \
                 take worker ids from a server or a lease, or give each process a fixed worker id"
            ),
            Self::ClockLead(lead) => write!(
                f,
                "ids lead the clock by {:.3} s, after a crash, a clock change or a new pool; they stay unique",
                lead.as_secs_f64()
            ),
            Self::WorkerLost { worker } => write!(
                f,
                "the files of worker id {worker} were deleted, replaced or taken; acquiring anew"
            ),
            Self::SharedOnHost { worker } => write!(
                f,
                "worker id {worker} is also in use on this host, through other worker files; their \
                 ids can be equal"
            ),
            Self::ServerUnreachable(error) => write!(
                f,
                "{error}; falling back to a worker id that another host may have too; to \
                 forbid that, require the scope global (TALLYMARK_REQUIRE_SCOPE)"
            ),
            Self::NotSynced(error) => write!(f, "cannot sync worker ids for now: {error}"),
            Self::Contested { worker } => write!(
                f,
                "the server has retired worker id {worker}, or knows of another owner, whose ids \
                 can equal this host's; giving it up. Delete its lock file if Java runs here"
            ),
            Self::OfferedToJava { worker } => write!(
                f,
                "the server has worker id {worker} under the name that Java clients of this host \
                 and user go by, so one with another worker folder can take it; giving it up"
            ),
            Self::LeadBesideJava => f.write_str(
                "Java uses this worker folder, and can repeat ids that lead the clock; set the \
                 clock policy (TALLYMARK_CLOCK_POLICY) to never-lead",
            ),
            Self::Moved { worker } => write!(
                f,
                "worker id {worker} was given to another address; if the worker folder is a copy, \
                 delete it now, as both hosts make the same ids"
            ),
            Self::AnotherPool { url } => write!(
                f,
                "{url} has answered for two different pools of worker ids. Unless its store was just \
                 replaced or moved, the servers at this URL have separate stores, and their ids can be \
                 equal; give them all the same store"
            ),
            Self::TooFewReplicas { wanted, needed } => write!(
                f,
                "with replicas={wanted}, a split in Redis's network can leave two masters that lease \
                 the same worker ids; put replicas={needed} or more in the URL"
            ),
            Self::EpochIn1970(epoch) => write!(
                f,
                "the epoch {} is read as milliseconds, which means {epoch}; add 000 to seconds, and \
                 write a date like 2025-01-01. Keep it if ids were made with it, as another epoch \
                 can repeat them",
                epoch.0
            ),
            Self::WorkerZero => {
                f.write_str("idworker's Java client can use worker id 0 without locking it")
            }
            Self::ClaimNotRecorded(error) => write!(
                f,
                "{error}; after a crash, another worker folder on this host could repeat these ids"
            ),
        }
    }
}

/// Where warnings go. By default, each is a line on standard error.
#[derive(Clone)]
pub struct Warner(Arc<dyn Fn(&Warning) + Send + Sync>);

impl Warner {
    /// Sends warnings to `handler`.
    pub fn new(handler: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        Self(Arc::new(handler))
    }

    /// Sends one warning.
    pub fn warn(&self, warning: &Warning) {
        (self.0)(warning);
    }
}

impl Default for Warner {
    fn default() -> Self {
        Self::new(|warning| tell(format!("tallymark: warning: {warning}\n").as_bytes()))
    }
}

impl fmt::Debug for Warner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Warner")
    }
}

/// Without the stream's lock, which a forked child may have inherited from another thread.
#[cfg(unix)]
fn tell(line: &[u8]) {
    use std::os::fd::AsFd;

    use nix::{
        errno::Errno,
        poll::{PollFd, PollFlags, PollTimeout, poll},
    };

    let stderr = io::stderr();
    let mut watched = [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)];
    let _ = poll(&mut watched, PollTimeout::ZERO);
    // If its reader has gone, SIGPIPE would kill a host that is not Rust.
    let broken = PollFlags::POLLERR | PollFlags::POLLHUP;
    if !watched[0].revents().is_some_and(|events| events.intersects(broken)) {
        while nix::unistd::write(&stderr, line) == Err(Errno::EINTR) {}
    }
}

/// Unlike `eprintln!`, this does not panic when standard error is closed.
#[cfg(not(unix))]
fn tell(line: &[u8]) {
    let _ = io::Write::write_all(&mut io::stderr(), line);
}
