//! A pool as a backup or a move carries it.

use std::{collections::HashMap, fmt, str::FromStr};

use tallymark_core::UnixMillis;
use tallymark_std::{Error, ErrorKind};

use crate::{
    PoolConfig, PoolConfigUpdate, PoolSnapshot, WorkerPool, check_sid_offset,
    config::{self, Start},
    fields::{Fields, damaged},
    permanent::claim,
    records::LeaseRecord,
};

const NAME: &str = "tallymark-pool-backup";
const VERSION: u32 = 1;
/// What a restore has added to `not_before`, on the chance that the old pool went on leasing.
const LEAD_FROM: &str = "lead_from";
const LEAD_UNTIL: &str = "lead_until";
/// These belong to one store, and say nothing of the worker ids.
const LOCAL_FIELDS: [&str; 7] =
    ["identity", "revision", "history", "commit", "cursor", LEAD_FROM, LEAD_UNTIL];

/// All that a pool knows at one moment, apart from the tokens of its leases: a holder acquires anew
/// from the restored pool.
///
/// Its [`Display`](fmt::Display) form is versioned text of several lines, which [`FromStr`] checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolBackup {
    /// The store's clock.
    taken_at: UnixMillis,
    fields: HashMap<String, String>,
}

impl WorkerPool {
    /// The pool as it stands, even if it has moved. `None` if the store has no pool yet.
    pub fn backup(&self) -> Result<Option<PoolBackup>, Error> {
        self.step(false, PoolBackup::read)
    }

    /// Merges a backup into the pool, which it creates if need be. It takes the backup's ranges and
    /// the longer lease time, and takes no owner or used time away, so it is safe to repeat.
    ///
    /// The other pool may have leased for as long as it ran, so new leases begin one lease time
    /// after the later of now and the backup.
    pub fn restore(&self, backup: &PoolBackup) -> Result<(), Error> {
        let start = self.start()?;
        self.step(true, |fields| {
            let own = fields.without_restored_lead()?;
            backup.restore_into(fields, start)?;
            fields.put(
                LEAD_FROM,
                own.max(Some(backup.as_fields().require("not_before")?)).unwrap_or(0),
            );
            fields.put(LEAD_UNTIL, fields.require::<u64>("not_before")?);
            Ok(())
        })
    }

    /// Whether restoring would add nothing to the pool. It changes nothing, and fails where
    /// [`restore`](Self::restore) would be refused, as for a pool in use with another layout.
    pub fn covers(&self, backup: &PoolBackup) -> Result<bool, Error> {
        let start = self.start()?;
        self.step(false, |fields| {
            let mut trial = fields.clone();
            backup.merge_into(&mut trial, start).map(|_| !trial.have_changed())
        })
    }
}

impl Fields<'_> {
    /// `not_before` as it would be with no restore. A later failover or loss keeps its own lead.
    pub(crate) fn without_restored_lead(&self) -> Result<Option<u64>, Error> {
        let not_before = self.get("not_before")?;
        if not_before == self.get(LEAD_UNTIL)? { self.get(LEAD_FROM) } else { Ok(not_before) }
    }
}

impl PoolBackup {
    /// What the pool looked like, without its leases' holders.
    pub fn snapshot(&self) -> Result<PoolSnapshot, Error> {
        let fields = self.as_fields();
        PoolSnapshot::read(&fields, PoolConfig::existing(&fields)?)
    }

    /// A plain copy, which is cheap enough to take every second.
    pub(crate) fn unchecked(fields: &Fields) -> Self {
        Self { taken_at: fields.now, fields: fields.clone().into_map() }
    }

    pub(crate) fn format(&self) -> Result<u32, Error> {
        self.as_fields().format()?.ok_or_else(|| damaged("format"))
    }

    pub(crate) fn restore_into(&self, fields: &mut Fields, start: Start) -> Result<(), Error> {
        let config = self.merge_into(fields, start)?;
        fields.put("cursor", start.cursor(&config));
        fields.raise_not_before(fields.now.plus(config.lease_ms()))
    }

    fn as_fields(&self) -> Fields<'_> {
        Fields::new(&self.fields, self.taken_at)
    }

    fn read(fields: &mut Fields) -> Result<Option<Self>, Error> {
        let Some(format) = fields.format()? else { return Ok(None) };
        let mut copy = fields.clone();
        copy.put("format", format);
        LOCAL_FIELDS.iter().for_each(|name| copy.remove(name));
        for worker in fields.workers_with(&['w']) {
            let LeaseRecord { from, until, .. } = fields.lease_record(worker)?;
            copy.put_lease_record(worker, LeaseRecord { from, until, ..LeaseRecord::default() })?;
        }
        let backup = Self::unchecked(&copy);
        backup.check().map(|()| Some(backup))
    }

    /// Finds damage now, and not when the backup is needed.
    fn check(&self) -> Result<(), Error> {
        let (nothing, start) = (HashMap::new(), Start::NEWEST);
        self.merge_into(&mut Fields::new(&nothing, self.taken_at), start).map(drop)
    }

    fn merge_into(&self, fields: &mut Fields, start: Start) -> Result<PoolConfig, Error> {
        let other = self.as_fields();
        let theirs = PoolConfig::existing(&other)?;
        let own_time = PoolConfig::read(fields)?.map(|own| own.lease_time);
        let update = PoolConfigUpdate {
            layout: Some(theirs.layout),
            permanent: other.has("permanent_first").then(|| theirs.permanent.clone()),
            leases: Some(theirs.leases.clone()),
            lease_time: own_time.max(Some(theirs.lease_time)),
            ..PoolConfigUpdate::default()
        };
        fields.remove("permanent_first");
        let config = config::apply_update(fields, &update, start)?;
        let leased_until = self.taken_at.plus(theirs.lease_ms());
        fields.raise_not_before(leased_until.max(UnixMillis(other.require("not_before")?)))?;
        if let Some(offset) = other.get("sid_offset")? {
            check_sid_offset("the store", fields.get("sid_offset")?.unwrap_or(offset), offset)?;
            fields.put("sid_offset", offset);
        }
        for name in ["used", "last_allocated"] {
            if let Some(value) = other.get::<u32>(name)?.filter(|_| !fields.has(name)) {
                fields.put(name, value);
            }
        }
        for worker in other.workers_with(&['w', 'u']) {
            merge_leases(fields, &other, worker)?;
        }
        other.used_ahead()?.into_iter().try_for_each(|used| fields.add_used_ahead(used))?;
        for worker in other.workers_with(&['o', 'x', 'd']) {
            merge_owners(fields, &other, &config, worker)?;
        }
        Ok(config)
    }
}

fn merge_leases(fields: &mut Fields, other: &Fields, worker: u32) -> Result<(), Error> {
    let (own, their_end) = (fields.lease_record(worker)?, other.lease_record(worker)?.until);
    let (lease, used) = match their_end > own.from {
        // A holder loses its lease, or its release could lower the end again.
        true => (LeaseRecord::ended_at(own.until.max(their_end)), fields.used_times(worker)?),
        false => (own, fields.earlier_times(worker)?),
    };
    fields.put_next_lease(worker, lease, used.with(other.used_times(worker)?.iter()))
}

fn merge_owners(
    fields: &mut Fields,
    other: &Fields,
    config: &PoolConfig,
    worker: u32,
) -> Result<(), Error> {
    if other.is_left_out(worker)? {
        fields.put(&format!("x{worker}"), 1);
    }
    if let Some(window_ms) = other.get(&format!("d{worker}"))? {
        fields.note_window(worker, window_ms)?;
    }
    if !other.has(&format!("o{worker}")) {
        return Ok(());
    }
    let theirs = other.owner_record(worker)?;
    for owner in theirs.owners {
        claim(fields, config, worker, owner)?;
    }
    let mut record = fields.owner_record(worker)?;
    record.is_retired |= theirs.is_retired;
    record.not_before = record.not_before.max(theirs.not_before);
    fields.put_owner_record(config, worker, &record)
}

/// The name, the version and the time; then each field's name and value, in the order of the names.
impl fmt::Display for PoolBackup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = Vec::from_iter(&self.fields);
        fields.sort_unstable();
        writeln!(f, "{NAME} {VERSION} {}", self.taken_at.0)?;
        fields.into_iter().try_for_each(|(name, value)| writeln!(f, "{name} {value}"))
    }
}

impl FromStr for PoolBackup {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let damaged = || Error::new(ErrorKind::Damaged, "the backup of the pool is damaged");
        let mut lines = text.split_terminator('\n').map(|line| line.split_once(' '));
        let Some(Some((NAME, head))) = lines.next() else { return Err(damaged()) };
        let (version, time) = head.split_once(' ').unwrap_or((head, ""));
        if version.parse::<u32>().map_err(|_| damaged())? != VERSION {
            let message = "the backup of the pool is from a newer release; upgrade Tallymark";
            return Err(Error::new(ErrorKind::NewerFormat, message));
        }
        let fields = lines.map(|line| line.map(|(name, value)| (name.into(), value.into())));
        let backup = Self {
            taken_at: UnixMillis(time.parse().map_err(|_| damaged())?),
            fields: fields.collect::<Option<_>>().ok_or_else(damaged)?,
        };
        backup.check().map(|()| backup)
    }
}
