use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use redis::cmd;
use tallymark_core::{Layout, UnixMillis, ledger::DEFAULT_RETENTION};
use tallymark_pool::{
    DEFAULT_LEASE_TIME, PoolConfigUpdate, WorkerPool, check_leases, random_cursor, upper_half,
};
use tallymark_std::{
    Error, ErrorKind, Finding, Severity,
    backend::{LeaseProvider, MissingPoolPolicy, PoolStorage},
    os::random,
};

use super::{
    Lease, RedisPool,
    client::{Client, ReplyFields},
};
use crate::{address::Address, icicle::SHARD_KEY, inspect, store::store_at};

/// [`Pool::init`] creates a pool whatever the URL says.
const POLICY: MissingPoolPolicy = MissingPoolPolicy::MayBeLost;

/// The pool of worker ids in one Redis, or in one group of a cluster. Each call connects anew.
#[derive(Clone, Debug)]
pub struct Pool(Arc<Address>);

/// What [`Pool::init`] creates. A setting that is left out accepts whatever an existing pool has.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PoolSettings {
    /// Default: [`Layout::IDWORKER`].
    pub layout: Option<Layout>,
    /// Default: the upper half of the layout's, which leaves the lower for permanent worker ids.
    pub workers: Option<RangeInclusive<u32>>,
    /// How long a lease lasts unless it is renewed, from 1 second to 1 hour. Default: 30 seconds.
    pub lease_time: Option<Duration>,
    /// Also makes the node an Icicle node, with this shard id.
    pub shard: Option<u32>,
    /// Worker ids never to lease, such as other nodes' shard ids. The node's own is always left out.
    pub leave_out: Vec<u32>,
    /// Set it only if no earlier pool for these ids has live leases. Without it, ids start one lease
    /// time ahead of the clock, above any that a lost pool can have granted.
    pub is_first: bool,
}

/// A pool's present state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolInfo {
    /// The layout of its ids.
    pub layout: Layout,
    /// Its worker ids.
    pub workers: RangeInclusive<u32>,
    /// Those that are never leased.
    pub left_out: Vec<u32>,
    /// How many are on lease.
    pub leased: u32,
    /// How long a lease lasts unless it is renewed.
    pub lease_time: Duration,
    /// No new lease has ids before this time.
    pub not_before: UnixMillis,
    /// The node's clock.
    pub now: UnixMillis,
}

impl Pool {
    /// The pool at `url`, whether or not it exists yet.
    pub fn at(url: &str) -> Result<Self, Error> {
        Ok(Self(Arc::new(Address::parse(url)?)))
    }

    /// Creates the pool. One that exists is kept, and takes other settings only before its first lease.
    pub fn init(&self, settings: &PoolSettings) -> Result<PoolInfo, Error> {
        let (layout, workers, lease_time) = settings.resolved()?;
        store_at(self.0.clone(), DEFAULT_RETENTION, POLICY).status()?.check_no_move_into()?;
        let mut client = self.client();
        let shard = self.shard_to_be(&mut client, settings.shard)?;
        let format = RedisPool::new(self.0.clone(), POLICY).new_pool_format()?;
        let cursor = random_cursor(&workers, random()?);
        let found = read_info(client.call("init", |command| {
            command.arg(format).arg(layout.to_string()).arg(workers.start()).arg(workers.end());
            command.arg(lease_time.as_millis() as u64).arg(cursor).arg(settings.is_first)
        })?)?;
        if !settings.accepts(&found) {
            self.change(settings, &found)?;
        }
        let layout = settings.layout.unwrap_or(found.layout);
        let highest = layout.max_worker().max(1023);
        settings
            .leave_out
            .iter()
            .filter(|&&worker| worker > highest)
            .try_for_each(|&worker| layout.check_worker(worker))?;
        let info = read_info(
            client.call("leave_out", |command| command.arg(&settings.leave_out).arg(shard))?,
        )?;
        if let Some(shard) = settings.shard {
            client.link.query::<bool>(cmd("SETNX").arg(SHARD_KEY).arg(shard))?;
            self.shard_to_be(&mut client, settings.shard)?;
        }
        Ok(info)
    }

    /// The pool's present state.
    pub fn info(&self) -> Result<PoolInfo, Error> {
        read_info(self.client().call("describe", |command| command)?)
    }

    /// The layout of its ids.
    pub fn layout(&self) -> Result<Layout, Error> {
        self.client().layout()
    }

    /// Checks the settings of the node that has the pool, and whether a wrong clock has spoiled any
    /// worker ids.
    pub fn inspect(&self) -> Vec<Finding> {
        let mut client = self.client();
        // Follows redirections to that node. `inspect::node` reports a failure.
        let _ = client.layout();
        let mut findings = inspect::node(&mut client.link);
        if findings.iter().all(|found| found.severity < Severity::Fail) {
            // `info` reports a pool that is missing or damaged.
            let snapshot = self.rules().and_then(|pool| pool.snapshot());
            findings.extend(snapshot.ok().and_then(|snapshot| snapshot.clock_finding()));
        }
        findings
    }

    /// A source of worker ids for one generator. `Builder::lease` is the short way.
    pub fn lease(&self) -> Lease {
        Lease::new(self.client())
    }

    /// Changes an unused pool's settings, by the same rule as a server does.
    fn change(&self, settings: &PoolSettings, found: &PoolInfo) -> Result<(), Error> {
        let update = PoolConfigUpdate {
            layout: settings.layout,
            leases: settings.workers.clone(),
            lease_time: settings.lease_time,
            // Meant for another Redis, it could move this pool onto that one's worker ids.
            only_if_unused: true,
            is_first: settings.is_first,
            ..PoolConfigUpdate::default()
        };
        self.rules()?.open(&update).map(drop).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::Refused => {
                let PoolInfo { layout, workers, lease_time, .. } = found;
                let message = format!(
                    "{}: the pool exists, with layout {layout}, worker ids {}-{} and leases of \
                     {lease_time:?}, and cannot take these settings: {error}",
                    self.0,
                    workers.start(),
                    workers.end()
                );
                Error::with_source(ErrorKind::Refused, message, error)
            }
            _ => error,
        })
    }

    fn rules(&self) -> Result<WorkerPool, Error> {
        WorkerPool::of(&store_at(self.0.clone(), DEFAULT_RETENTION, POLICY))
    }

    fn client(&self) -> Client {
        Client::new(self.0.clone())
    }

    /// The node's shard id once `wanted` is set. Changing one could give two nodes the same.
    fn shard_to_be(&self, client: &mut Client, wanted: Option<u32>) -> Result<Option<u32>, Error> {
        let refuse = |kind, why: &str| Err(Error::new(kind, format!("{}: {why}", self.0)));
        let info = client.link.query::<String>(cmd("INFO").arg("cluster"));
        if info.is_ok_and(|info| info.contains("cluster_enabled:1")) {
            return wanted.map_or(Ok(None), |_| {
                refuse(ErrorKind::InvalidInput, "Icicle's keys do not work on a cluster")
            });
        }
        let stored = match client.link.query::<Option<String>>(cmd("GET").arg(SHARD_KEY)) {
            // A user who is confined to a prefix cannot look.
            Err(error) if wanted.is_none() && error.to_string().contains("NOPERM") => None,
            stored => stored?,
        };
        match (stored, wanted) {
            (Some(stored), Some(wanted)) if stored != wanted.to_string() => refuse(
                ErrorKind::Refused,
                &format!("its shard id is {stored:?} already; delete {SHARD_KEY} to change it"),
            ),
            (stored, _) => Ok(wanted.or(stored.and_then(|stored| stored.parse().ok()))),
        }
    }
}

impl PoolSettings {
    fn accepts(&self, pool: &PoolInfo) -> bool {
        self.layout.is_none_or(|layout| layout == pool.layout)
            && self.workers.as_ref().is_none_or(|workers| *workers == pool.workers)
            && self.lease_time.is_none_or(|time| time.as_millis() == pool.lease_time.as_millis())
    }

    fn resolved(&self) -> Result<(Layout, RangeInclusive<u32>, Duration), Error> {
        let layout = self.layout.unwrap_or(Layout::IDWORKER);
        let workers = self.workers.clone().unwrap_or(upper_half(layout));
        let lease_time = self.lease_time.unwrap_or(DEFAULT_LEASE_TIME);
        check_leases(layout, &workers, lease_time)?;
        if self.shard.is_some_and(|shard| shard > 1023) {
            return Err(Error::new(ErrorKind::InvalidInput, "a shard id must be from 0 to 1023"));
        }
        Ok((layout, workers, lease_time))
    }
}

fn read_info(mut fields: ReplyFields) -> Result<PoolInfo, Error> {
    let mut info = PoolInfo {
        layout: fields.next()?,
        workers: fields.next()?..=fields.next()?,
        lease_time: Duration::from_millis(fields.next()?),
        not_before: UnixMillis(fields.next()?),
        now: UnixMillis(fields.next()?),
        leased: fields.next()?,
        left_out: fields
            .next::<String>()?
            .split(' ')
            .filter_map(|worker| worker.parse().ok())
            .collect(),
    };
    info.left_out.sort_unstable();
    Ok(info)
}
