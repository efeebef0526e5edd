//! The JSON of `/v1`, for the server and its clients. This crate is internal, and may change in any
//! release.
//!
//! A request with an unknown member is refused, so that a typing error does not select a default.
//! Unknown members of a reply are ignored.

#![expect(
    missing_docs,
    reason = "doc comments here are the OpenAPI document's, where a name is not enough"
)]

/// Derives what every type on the wire has.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
        #[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
        $item
    )*};
}

mod answer;
mod device;
mod entry;
mod journal;
mod json;
mod operation;
pub mod owner;
mod pool;
mod problem;
mod scalar;
mod status;
mod transaction;
mod verb;

use std::time::Duration;

use tallymark_std::{Error, ErrorKind};

pub use self::{
    answer::{Answer, Figures, HoldStatus, Outcome, Reply, Results},
    device::{
        AddDevice, AddedDevice, Allot, Device, DevicePage, DeviceStock, Incarnation, IncarnationId,
        Loan, MESSAGE_TYPE, WriteOff,
    },
    entry::{Details, Entry, HeldItem, Page, Record, SnapshotLine},
    journal::{
        ChangeSettings, Expired, JournalEntry, JournalItem, JournalPage, RestoreJournal, Settings,
    },
    json::with_whole_numbers,
    operation::{Item, Lists, Operation, RestoredHold, pairs, to_requests},
    pool::{
        Acquire, Enrol, Free, Holding, Info, Lease, Owner, Pool, PoolBackup, Range, Release, Renew,
        Renewal, Renewed, Repair, Repaired, Retire, Rewound, SidOffset, UsedAhead, Worker,
    },
    problem::{NoSuchRoute, Problem},
    scalar::{Exact, Text},
    status::{Changed, ReplaceStatus, Resume, Resumed, Status},
    transaction::Transaction,
    verb::Verb,
};

/// The longest body of a request.
pub const MAX_BODY: usize = 2 << 20;

/// The `api_level` of this release. The first release has level 1, and refuses a batch that names any.
pub const API_LEVEL: u32 = 2;

/// The longest that a server keeps a request waiting, for the journal or for holds to expire. It is
/// less than the minute after which a silent connection is closed, by the server and by many proxies.
pub const LONGEST_WAIT: Duration = Duration::from_secs(50);

/// Names of headers.
pub mod header {
    /// On the replies of idworker's routes: the pool's layout.
    pub const LAYOUT: &str = "tallymark-layout";
    /// On the same: the suffix that tells an owner's [twin](crate::owner) name.
    pub const TWIN_SUFFIX: &str = "tallymark-twin-suffix";
    /// On `/inc` and `/sync`: the Unix milliseconds before which no id may be stamped.
    pub const NOT_BEFORE: &str = "tallymark-not-before";
    /// On `/sync`: the worker ids that are not this owner's alone.
    pub const CONTESTED: &str = "tallymark-contested";
    /// On a batch, a transaction or a copy of a journal: `SESSION.CALL`, under which its reply can be
    /// asked for again.
    pub const RETRY_TOKEN: &str = "tallymark-retry-token";
    /// With [`NO_WAIT`]: a call that needs holds to expire first comes back `postponed` at once.
    pub const PREFER: &str = "prefer";
    /// As in RFC 7240.
    pub const NO_WAIT: &str = "wait=0";
}

/// Anything on the wire, as bytes.
pub fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain fields")
}

/// The token without the space around it, if a header can carry it.
pub fn check_token(token: &str) -> Result<&str, Error> {
    let token = token.trim();
    let fits =
        (1..=512).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic());
    let message = "a token must have 1 to 512 ASCII characters, and no spaces";
    fits.then_some(token).ok_or_else(|| Error::new(ErrorKind::InvalidInput, message))
}
