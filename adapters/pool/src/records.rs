//! What a pool keeps for one worker id.

use std::{fmt, str::FromStr};

use tallymark_core::{Name, UnixMillis, Window};
use tallymark_std::{Error, ErrorKind};

use crate::{PoolConfig, fields::Fields};

/// Further owners would tell an operator nothing more, and would let the record grow without bound.
const MAX_OWNERS: usize = 16;
/// The value of `xWORKER` when it is only the owners that keep it from being leased.
const WITHDRAWN: &str = "owned";

/// Someone who has claimed a worker id.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named for what they are")]
pub struct Owner {
    pub kind: OwnerKind,
    pub name: String,
    pub since: UnixMillis,
}

/// What an [`Owner`]'s name is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnerKind {
    /// idworker's `<ipv4>.<user>`.
    Host,
    /// A serial number.
    Device,
    /// `lease`: it was on lease when it was claimed.
    Lease,
}

/// `oWORKER`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct OwnerRecord {
    pub not_before: UnixMillis,
    pub is_retired: bool,
    pub owners: Vec<Owner>,
}

/// `wWORKER`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LeaseRecord {
    pub token: Option<u64>,
    pub from: UnixMillis,
    pub until: UnixMillis,
    pub expires: UnixMillis,
}

impl OwnerKind {
    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Device => "device",
            Self::Lease => "lease",
        }
    }

    /// The kind with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Host, Self::Device, Self::Lease].into_iter().find(|kind| kind.name() == name)
    }

    /// Refuses a name that could not be stored, or told from its neighbours in `/list`.
    pub(crate) fn check(self, name: &str) -> Result<(), Error> {
        let message = match self {
            Self::Host if Name::new(name).is_err() || name.contains([';', ':', ',']) => {
                "an ipu must have 1 to 200 bytes, and no control characters, semicolons, colons or commas"
            }
            _ if Name::new(name).is_err() || name.trim() != name && self == Self::Device => {
                "a serial number must have 1 to 200 bytes, no control characters, and no space at its ends"
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}

impl OwnerRecord {
    pub fn has(&self, kind: OwnerKind, name: &str) -> bool {
        self.owners.iter().any(|owner| owner.kind == kind && owner.name == name)
    }

    pub fn add(&mut self, owner: Owner) {
        if !self.has(owner.kind, &owner.name) && self.owners.len() < MAX_OWNERS {
            self.owners.push(owner);
        }
    }

    pub fn is_taken(&self) -> bool {
        self.is_retired || !self.owners.is_empty()
    }
}

impl LeaseRecord {
    /// With no holder, and no time of its own: the next lease begins at `end` or later.
    pub fn ended_at(end: UnixMillis) -> Self {
        Self { from: end, until: end, ..Self::default() }
    }

    pub fn window(&self) -> Window {
        Window { from: self.from, until: self.until }
    }

    /// Whether its holder may still stamp ids.
    pub fn is_live(&self, now: UnixMillis) -> bool {
        self.token.is_some() && self.until.max(self.expires) > now
    }
}

impl Fields<'_> {
    pub(crate) fn owner_record(&self, worker: u32) -> Result<OwnerRecord, Error> {
        Ok(self.get(&format!("o{worker}"))?.unwrap_or_default())
    }

    pub(crate) fn owner_records(&self) -> Result<Vec<(u32, OwnerRecord)>, Error> {
        let with_record = |worker| Ok((worker, self.owner_record(worker)?));
        self.workers_with(&['o']).into_iter().map(with_record).collect()
    }

    /// Stores it, and keeps the worker id out of the leases for as long as it is taken.
    pub(crate) fn put_owner_record(
        &mut self,
        config: &PoolConfig,
        worker: u32,
        record: &OwnerRecord,
    ) -> Result<(), Error> {
        self.put(&format!("o{worker}"), record);
        self.put("used", 1);
        let mark = format!("x{worker}");
        self.rely_on(&mark);
        if !self.is_left_out(worker)? {
            match record.is_taken() && config.leases.contains(&worker) {
                true => self.put(&mark, WITHDRAWN),
                false => self.remove(&mark),
            }
        }
        let mut lease = self.lease_record(worker)?;
        self.rely_on(&format!("w{worker}"));
        if record.is_taken() && lease.token.is_some() {
            // Its holder finds that out at the next renewal.
            (lease.token, lease.expires) = (None, UnixMillis(0));
            self.put_lease_record(worker, lease)?;
        } else if !record.is_taken()
            && config.leases.contains(&worker)
            && record.not_before > lease.until
        {
            (lease.until, lease.expires) = (record.not_before, record.not_before);
            self.put_lease_record(worker, lease)?;
        }
        Ok(())
    }

    /// Records the length of a device's windows, and gives the longest so far.
    pub(crate) fn note_window(&mut self, worker: u32, window_ms: u32) -> Result<u32, Error> {
        let name = format!("d{worker}");
        let longest = self.get(&name)?.unwrap_or(0).max(window_ms);
        self.put(&name, longest);
        Ok(longest)
    }

    /// Whether an operator has kept it out of the pool, as for an Icicle shard.
    pub(crate) fn is_left_out(&self, worker: u32) -> Result<bool, Error> {
        Ok(self.get::<String>(&format!("x{worker}"))?.is_some_and(|mark| mark != WITHDRAWN))
    }

    pub(crate) fn lease_record(&self, worker: u32) -> Result<LeaseRecord, Error> {
        Ok(self.get(&format!("w{worker}"))?.unwrap_or_default())
    }

    pub(crate) fn put_lease_record(
        &mut self,
        worker: u32,
        lease: LeaseRecord,
    ) -> Result<(), Error> {
        if let Some(old) = self.lease_record(worker)?.token {
            self.remove(&format!("t{old}"));
        }
        if let Some(token) = lease.token {
            self.put(&format!("t{token}"), worker);
        }
        self.put(&format!("w{worker}"), lease);
        Ok(())
    }

    /// The time before which an earlier holder of either kind may have stamped ids.
    /// An owner cannot skip the times that a repair has left ahead, as a lease does.
    pub(crate) fn not_before(&self, worker: u32) -> Result<UnixMillis, Error> {
        Ok(self.last_end(worker)?.max(self.recorded_times(Some(worker))?.end()))
    }

    /// Where its next lease begins at the earliest.
    pub(crate) fn last_end(&self, worker: u32) -> Result<UnixMillis, Error> {
        Ok(self.owner_record(worker)?.not_before.max(self.lease_record(worker)?.until))
    }
}

impl fmt::Display for OwnerRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.not_before.0, if self.is_retired { "retired" } else { "-" })?;
        let mut owners = self.owners.iter();
        owners.try_for_each(|it| write!(f, "\t{} {} {}", it.kind.name(), it.since.0, it.name))
    }
}

impl FromStr for OwnerRecord {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let mut parts = text.split('\t');
        let (not_before, state) = parts.next().and_then(|head| head.split_once(' ')).ok_or(())?;
        let owner = |text: &str| {
            let (kind, rest) = text.split_once(' ')?;
            let (since, name) = rest.split_once(' ')?;
            let (kind, since) = (OwnerKind::from_name(kind)?, time(since).ok()?);
            Some(Owner { kind, name: name.into(), since })
        };
        Ok(Self {
            not_before: time(not_before)?,
            is_retired: ["-", "retired"].iter().position(|known| *known == state).ok_or(())? == 1,
            owners: parts.map(owner).collect::<Option<_>>().ok_or(())?,
        })
    }
}

impl fmt::Display for LeaseRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let token = self.token.map_or("-".into(), |token| token.to_string());
        write!(f, "{token} {} {} {}", self.from.0, self.until.0, self.expires.0)
    }
}

impl FromStr for LeaseRecord {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [token, from, until, expires] = text.split(' ').collect::<Vec<_>>()[..] else {
            return Err(());
        };
        let token = (token != "-").then(|| token.parse().map_err(drop)).transpose()?;
        Ok(Self { token, from: time(from)?, until: time(until)?, expires: time(expires)? })
    }
}

fn time(text: &str) -> Result<UnixMillis, ()> {
    text.parse().map(UnixMillis).map_err(drop)
}
