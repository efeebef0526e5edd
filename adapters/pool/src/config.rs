//! A pool's settings, and how they may change.

use std::{fmt::Display, ops::RangeInclusive, time::Duration};

use tallymark_core::{Layout, UnixMillis, UtcOffset};
use tallymark_std::{Error, ErrorKind, SUSPENDED_OFFSET, backend::NEWEST_POOL_FORMAT};

use crate::{fields::Fields, leases::MAX_WAIT_MS};

/// How long a lease lasts unless it is renewed.
pub const DEFAULT_LEASE_TIME: Duration = Duration::from_secs(30);
/// Bounds the search for a free worker id, during which the store serves nobody else.
const MAX_WORKERS: u32 = 65_536;

pub(crate) const NO_POOL: &str = "there is no pool of worker ids; a server creates it when it starts \
    on this store, and so does `tallymark postgres init` or `tallymark redis init`";

type Workers = RangeInclusive<u32>;

/// A pool's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named for what they are")]
pub struct PoolConfig {
    pub layout: Layout,
    /// Where new permanent worker ids come from. It can be empty.
    pub permanent: Workers,
    pub leases: Workers,
    pub lease_time: Duration,
}

/// Settings to give a pool. One that is left out stays as it is, or takes its default.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "as in `PoolConfig`")]
pub struct PoolConfigUpdate {
    pub layout: Option<Layout>,
    pub permanent: Option<Workers>,
    pub leases: Option<Workers>,
    pub lease_time: Option<Duration>,
    /// Refuses to change a pool that has given out a worker id.
    pub only_if_unused: bool,
    /// The caller's word that no earlier pool has live leases, so that a new one need not start ahead.
    pub is_first: bool,
}

/// What a pool starts with, if it is new.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub format: u32,
    pub random: u64,
}

impl Start {
    /// For a pool that is in no store.
    pub const NEWEST: Self = Self { format: NEWEST_POOL_FORMAT, random: 0 };

    pub fn cursor(self, config: &PoolConfig) -> u32 {
        random_cursor(&config.leases, self.random)
    }
}

/// Where a new pool's leases begin. Two pools that know nothing of each other then seldom collide.
pub fn random_cursor(leases: &Workers, random: u64) -> u32 {
    leases.start() + (random % (u64::from(leases.end() - leases.start()) + 1)) as u32
}

/// The default range of leases.
pub fn upper_half(layout: Layout) -> Workers {
    let half = layout.max_worker().div_ceil(2);
    half..=layout.max_worker().min(half + MAX_WORKERS - 1)
}

/// Refuses settings that no pool can lease by.
pub fn check_leases(layout: Layout, workers: &Workers, lease_time: Duration) -> Result<(), Error> {
    check_range(layout, workers)?;
    Err(invalid(if layout == Layout::IDWORKER && workers.contains(&0) {
        "idworker's Java client can use worker id 0 without asking, so start the pool at 1"
    } else if !(1000..=3_600_000).contains(&lease_time.as_millis()) {
        "the lease time must be from 1 second to 1 hour"
    } else if u128::from(layout.spec().tick_ms) * 4 > lease_time.as_millis() {
        "the lease time must be at least four of the layout's ticks"
    } else {
        return Ok(());
    }))
}

/// Refuses any layout but the pool's.
pub fn check_layout(pools: Layout, given: Option<Layout>) -> Result<Layout, Error> {
    match given.filter(|&given| given != pools) {
        Some(given) => Err(invalid(format!("the pool's layout is {pools}, not {given}"))),
        None => Ok(pools),
    }
}

/// Refuses any offset but the one that the pool's Sids have.
pub fn check_sid_offset(
    place: impl Display,
    stored: UtcOffset,
    offset: UtcOffset,
) -> Result<(), Error> {
    (stored == offset).then_some(()).ok_or_else(|| {
        invalid(format!(
            "{place}: the pool's Sids have the UTC offset {stored}, and with {offset} they could \
             repeat; set the UTC offset (TALLYMARK_UTC_OFFSET) to {stored}"
        ))
    })
}

impl Fields<'_> {
    /// `None` if there is no pool.
    pub(crate) fn format(&self) -> Result<Option<u32>, Error> {
        let moved = u32::from(SUSPENDED_OFFSET);
        let Some(stored) = self.get("format")?.filter(|&it| it != moved) else { return Ok(None) };
        let format = u32::checked_sub(stored, moved).unwrap_or(stored);
        let message = "the pool is from a newer release; upgrade Tallymark";
        let is_known = (1..=NEWEST_POOL_FORMAT).contains(&format);
        is_known.then_some(Some(format)).ok_or_else(|| Error::new(ErrorKind::NewerFormat, message))
    }

    /// A Redis store that moves adds to its pool's format, so that older releases lease nothing from it.
    pub(crate) fn has_moved(&self) -> Result<bool, Error> {
        Ok(self.format()? != self.get("format")?)
    }

    /// No new lease begins earlier.
    pub(crate) fn pool_not_before(&self) -> Result<UnixMillis, Error> {
        self.require("not_before").map(UnixMillis)
    }

    pub(crate) fn raise_not_before(&mut self, time: UnixMillis) -> Result<(), Error> {
        self.put("not_before", time.0.max(self.get("not_before")?.unwrap_or(0)));
        Ok(())
    }
}

impl PoolConfig {
    pub(crate) fn read(fields: &Fields) -> Result<Option<Self>, Error> {
        if fields.format()?.is_none() {
            return Ok(None);
        }
        let layout = fields.require("layout")?;
        let leases = fields.require("first")?..=fields.require("last")?;
        let permanent = match fields.get("permanent_first")? {
            Some(first) => first..=fields.require("permanent_last")?,
            None => lower_half(layout, &leases),
        };
        let lease_time = Duration::from_millis(fields.require("lease_ms")?);
        // Redis has no checksums, and a wild range would be searched from end to end.
        let is_sound = check_leases(layout, &leases, lease_time).is_ok()
            && permanent.end().saturating_sub(*permanent.start()) < MAX_WORKERS;
        let message = "the pool's settings are damaged; restore a backup";
        let config = is_sound.then_some(Self { layout, permanent, leases, lease_time });
        config.map(Some).ok_or_else(|| Error::new(ErrorKind::Damaged, message))
    }

    pub(crate) fn existing(fields: &Fields) -> Result<Self, Error> {
        Self::read(fields)?.ok_or_else(|| Error::new(ErrorKind::Other, NO_POOL))
    }

    pub(crate) fn lease_ms(&self) -> u64 {
        self.lease_time.as_millis() as u64
    }

    /// No window ends more than a lease time ahead, so a holder would wait too long for one that began later.
    pub(crate) fn latest_start(&self, now: UnixMillis) -> UnixMillis {
        now.plus(self.lease_ms() + MAX_WAIT_MS)
    }
}

/// The rule for changing a pool's settings, on every store.
///
/// The layout is fixed once a worker id has been given out. The ranges may move at any time, because
/// each worker id's own record says who has it and until when. The lease time may grow at any time,
/// and shrink while no longer lease is out.
pub(crate) fn apply_update(
    fields: &mut Fields,
    update: &PoolConfigUpdate,
    start: Start,
) -> Result<PoolConfig, Error> {
    let old = PoolConfig::read(fields)?;
    let layout = update.layout.or(old.as_ref().map(|old| old.layout)).unwrap_or(Layout::IDWORKER);
    if let Some(old) = old.as_ref().filter(|_| fields.has("used")) {
        check_layout(old.layout, Some(layout))?;
    }
    let kept = old.clone().filter(|old| old.layout.max_worker() == layout.max_worker());
    let leases = update.leases.clone().or(kept.as_ref().map(|kept| kept.leases.clone()));
    let leases = leases.unwrap_or(upper_half(layout));
    let lease_time = update.lease_time.or(old.as_ref().map(|old| old.lease_time));
    let lease_time = lease_time.unwrap_or(DEFAULT_LEASE_TIME);
    check_leases(layout, &leases, lease_time)?;
    let chosen = kept.filter(|_| fields.has("permanent_first")).map(|kept| kept.permanent);
    let chosen = update.permanent.clone().or(chosen);
    chosen.iter().try_for_each(|permanent| check_permanent(layout, permanent, &leases))?;

    let permanent = chosen.clone().unwrap_or(lower_half(layout, &leases));
    let config = PoolConfig { layout, permanent, leases, lease_time };
    let leases_differ = |old: &PoolConfig| {
        (old.layout, &old.leases, old.lease_time) != (layout, &config.leases, lease_time)
    };
    let differs = old.as_ref().is_some_and(leases_differ);
    if old.is_none() || differs && !fields.has("used") {
        // Above any window that a lost pool with these settings granted.
        let lead_ms = if update.is_first { 0 } else { config.lease_ms() };
        fields.raise_not_before(fields.now.plus(lead_ms))?;
        fields.put("format", fields.format()?.unwrap_or(start.format));
        fields.put("cursor", start.cursor(&config));
    } else if differs && update.only_if_unused {
        return Err(Error::new(ErrorKind::Refused, "it has been used"));
    } else if old.is_some_and(|old| old.lease_time > lease_time) {
        check_no_longer_lease(fields, &config)?;
    }
    write(fields, &config, chosen.is_some())?;
    Ok(config)
}

fn write(fields: &mut Fields, config: &PoolConfig, keeps_permanent: bool) -> Result<(), Error> {
    fields.rely_on("used");
    fields.put("layout", config.layout);
    fields.put("first", config.leases.start());
    fields.put("last", config.leases.end());
    fields.put("lease_ms", config.lease_ms());
    let ends = [config.permanent.start(), config.permanent.end()];
    for (name, end) in ["permanent_first", "permanent_last"].into_iter().zip(ends) {
        if keeps_permanent { fields.put(name, end) } else { fields.remove(name) }
    }
    // A range that has moved may now have worker ids with owners.
    fields
        .owner_records()?
        .iter()
        .try_for_each(|(worker, record)| fields.put_owner_record(config, *worker, record))
}

/// Recovery from a lost pool assumes that no window ends more than one lease time ahead.
fn check_no_longer_lease(fields: &mut Fields, config: &PoolConfig) -> Result<(), Error> {
    // On Redis, a client can acquire or renew a lease between this check and its commit.
    fields.rely_on("cursor");
    for worker in fields.workers_with(&['w']) {
        fields.rely_on(&format!("w{worker}"));
        if fields.lease_record(worker)?.is_live(fields.now.plus(config.lease_ms())) {
            let message = format!(
                "worker id {worker} is on a longer lease; shorten the lease time once it has ended"
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
    }
    Ok(())
}

fn check_permanent(layout: Layout, permanent: &Workers, leases: &Workers) -> Result<(), Error> {
    check_range(layout, permanent)?;
    if permanent.start() <= leases.end() && leases.start() <= permanent.end() {
        let [permanent, leases] =
            [permanent, leases].map(|it| format!("{}-{}", it.start(), it.end()));
        return Err(invalid(format!(
            "the permanent worker ids {permanent} overlap the leased ones, {leases}; give both ranges"
        )));
    }
    Ok(())
}

fn check_range(layout: Layout, workers: &Workers) -> Result<(), Error> {
    layout.check_worker(*workers.end())?;
    let fits = !workers.is_empty() && workers.end() - workers.start() < MAX_WORKERS;
    fits.then_some(()).ok_or_else(|| invalid("a range must have 1 to 65,536 worker ids"))
}

/// The default permanent range: the part of the lower half that is below the leases.
fn lower_half(layout: Layout, leases: &Workers) -> Workers {
    1..=(layout.max_worker() / 2).min(leases.start().saturating_sub(1)).min(MAX_WORKERS)
}

fn invalid(message: impl Display) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
