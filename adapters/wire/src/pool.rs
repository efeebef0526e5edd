//! Worker ids: the pool, leases and devices. Every `_ms` time is in Unix milliseconds.

use std::{ops::RangeInclusive, time::Duration};

use tallymark_core::{Layout, UnixMillis, UtcOffset, Window};
use tallymark_pool as pool;
use tallymark_pool::{OwnerKind, PoolConfig, PoolSnapshot, PoolWorker, WorkerUse};

use crate::Text;

wire! {
    pub struct Info {
        /// The server's release.
        pub version: String,
        #[cfg_attr(feature = "schema", schema(value_type = String))]
        pub layout: Text<Layout>,
        /// A random number that tells this pool from any other.
        #[cfg_attr(feature = "schema", schema(value_type = Option<String>))]
        #[serde(skip_serializing_if = "Option::is_none")]
        pub pool: Option<Text<u64>>,
    }

    pub struct Range {
        pub first: u32,
        pub last: u32,
    }

    pub struct Owner {
        /// `host`, `device`, or `lease` if it was on lease when it was claimed.
        pub kind: String,
        pub name: String,
        pub since_ms: u64,
    }

    pub struct Worker {
        pub worker: u32,
        /// `free`, `permanent`, `leased`, `conflict`, `retired` or `left_out`.
        pub state: String,
        /// True also in a conflict that is a claim to a retired worker id.
        pub retired: bool,
        pub owners: Vec<Owner>,
        /// No later holder may stamp an earlier time. For a lease, the end of its window.
        pub not_before_ms: u64,
        /// The longest window that its device has enrolled with.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub window_ms: Option<u32>,
    }

    pub struct Pool {
        #[cfg_attr(feature = "schema", schema(value_type = String))]
        pub layout: Text<Layout>,
        /// Where new permanent worker ids come from.
        pub permanent_range: Option<Range>,
        pub lease_range: Range,
        pub lease_ms: u64,
        /// The store's clock.
        pub now_ms: u64,
        /// No new lease begins earlier.
        #[serde(default)]
        pub not_before_ms: u64,
        pub last_allocated: u32,
        #[cfg_attr(feature = "schema", schema(value_type = Option<String>))]
        pub sid_offset: Option<Text<UtcOffset>>,
        /// In rising order, without those that are free to be given out now.
        pub workers: Vec<Worker>,
        /// Times in the future that a wrong clock has used, and that leases skip.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub used_ahead: Vec<UsedAhead>,
    }

    pub struct UsedAhead {
        /// Null for every worker id.
        pub worker: Option<u32>,
        pub from_ms: u64,
        pub until_ms: u64,
    }

    pub struct PoolBackup {
        /// The pool's lines of a backup, or null if the store has no pool.
        pub text: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Retire {
        /// Drops only this owner's claim, unless it is the last.
        pub owner: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Free {
        /// Your word that no id of this worker carries this time or a later one.
        pub not_before_ms: u64,
    }

    #[serde(deny_unknown_fields)]
    pub struct Repair {
        /// Default: every one that needs it.
        pub worker: Option<u32>,
        /// Your word that the wrong clock never showed an earlier time. It is needed only for worker
        /// ids that were spoiled before the pool was upgraded.
        pub wrong_from_ms: Option<u64>,
    }

    pub struct Rewound {
        /// Null for the time before which no lease begins.
        pub worker: Option<u32>,
        pub old_end_ms: u64,
        /// Null if it was left alone, because every time up to the old end may have been used.
        pub new_end_ms: Option<u64>,
    }

    pub struct Repaired {
        pub rewound: Vec<Rewound>,
    }

    #[serde(deny_unknown_fields)]
    pub struct SidOffset {
        #[cfg_attr(feature = "schema", schema(value_type = String, examples("+08:00")))]
        pub utc_offset: Text<UtcOffset>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Enrol {
        /// The firmware's layout, to be refused if it is not the pool's.
        #[cfg_attr(feature = "schema", schema(value_type = Option<String>))]
        pub layout: Option<Text<Layout>>,
        /// The length of the device's windows. Default: one hour.
        pub window_ms: Option<u32>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Acquire {
        /// A random unsigned 64-bit number, at least 2^32, which makes the call safe to repeat. Default: a new one.
        #[cfg_attr(feature = "schema", schema(value_type = Option<String>))]
        pub token: Option<Text<u64>>,
        /// Your layout, to be refused if it is not the pool's.
        #[cfg_attr(feature = "schema", schema(value_type = Option<String>))]
        pub layout: Option<Text<Layout>>,
        /// Your clock, to be refused if it is far from the pool's.
        pub now_ms: Option<u64>,
        /// The earliest time that you will stamp. Default: `now_ms`.
        pub next_ms: Option<u64>,
    }

    /// Stamp only ticks that lie wholly between `from_ms` and `until_ms`.
    pub struct Lease {
        pub worker: u32,
        #[cfg_attr(feature = "schema", schema(value_type = String))]
        pub token: Text<u64>,
        #[cfg_attr(feature = "schema", schema(value_type = String))]
        pub layout: Text<Layout>,
        pub from_ms: u64,
        /// The first millisecond after the window.
        pub until_ms: u64,
        /// How long it lasts unless it is renewed.
        pub lease_ms: u64,
        /// A random number that tells this pool from any other.
        #[cfg_attr(feature = "schema", schema(value_type = Option<String>))]
        #[serde(skip_serializing_if = "Option::is_none")]
        pub pool: Option<Text<u64>>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Holding {
        pub worker: u32,
        #[cfg_attr(feature = "schema", schema(value_type = String))]
        pub token: Text<u64>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Renew {
        pub leases: Vec<Holding>,
    }

    pub struct Renewal {
        pub worker: u32,
        /// The window's new end, or null if the lease is lost.
        pub until_ms: Option<u64>,
    }

    pub struct Renewed {
        pub leases: Vec<Renewal>,
        /// A random number that tells this pool from any other.
        #[cfg_attr(feature = "schema", schema(value_type = Option<String>))]
        #[serde(skip_serializing_if = "Option::is_none")]
        pub pool: Option<Text<u64>>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Release {
        pub worker: u32,
        #[cfg_attr(feature = "schema", schema(value_type = String))]
        pub token: Text<u64>,
        /// The end of the last tick that you used. Default: the whole window counts as used.
        pub used_until_ms: Option<u64>,
    }
}

impl From<&RangeInclusive<u32>> for Range {
    fn from(range: &RangeInclusive<u32>) -> Self {
        Self { first: *range.start(), last: *range.end() }
    }
}

impl From<PoolWorker> for Worker {
    fn from(entry: PoolWorker) -> Self {
        let owner = |pool::Owner { kind, name, since }| Owner {
            kind: kind.name().into(),
            name,
            since_ms: since.0,
        };
        Self {
            worker: entry.worker,
            state: entry.state.name().into(),
            retired: entry.is_retired,
            owners: entry.owners.into_iter().map(owner).collect(),
            not_before_ms: entry.not_before.0,
            window_ms: entry.window_ms,
        }
    }
}

impl Worker {
    pub fn into_entry(self) -> Option<PoolWorker> {
        let owner = |Owner { kind, name, since_ms }| {
            Some(pool::Owner {
                kind: OwnerKind::from_name(&kind)?,
                name,
                since: UnixMillis(since_ms),
            })
        };
        Some(PoolWorker {
            worker: self.worker,
            state: WorkerUse::ALL.into_iter().find(|state| state.name() == self.state)?,
            is_retired: self.retired,
            owners: self.owners.into_iter().map(owner).collect::<Option<_>>()?,
            not_before: UnixMillis(self.not_before_ms),
            window_ms: self.window_ms,
        })
    }
}

impl From<pool::Rewound> for Rewound {
    fn from(pool::Rewound { worker, old_end, new_end }: pool::Rewound) -> Self {
        Self { worker, old_end_ms: old_end.0, new_end_ms: new_end.map(|end| end.0) }
    }
}

impl From<Rewound> for pool::Rewound {
    fn from(Rewound { worker, old_end_ms, new_end_ms }: Rewound) -> Self {
        Self { worker, old_end: UnixMillis(old_end_ms), new_end: new_end_ms.map(UnixMillis) }
    }
}

impl From<PoolSnapshot> for Pool {
    fn from(snapshot: PoolSnapshot) -> Self {
        let PoolSnapshot { config, now, last_allocated, sid_offset, workers, .. } = snapshot;
        let used = |pool::UsedAhead { worker, window }| UsedAhead {
            worker,
            from_ms: window.from.0,
            until_ms: window.until.0,
        };
        Self {
            layout: Text(config.layout),
            permanent_range: (!config.permanent.is_empty()).then(|| (&config.permanent).into()),
            lease_range: (&config.leases).into(),
            lease_ms: config.lease_time.as_millis() as u64,
            now_ms: now.0,
            not_before_ms: snapshot.not_before.0,
            last_allocated,
            sid_offset: sid_offset.map(Text),
            workers: workers.into_iter().map(Into::into).collect(),
            used_ahead: snapshot.used_ahead.into_iter().map(used).collect(),
        }
    }
}

impl Pool {
    pub fn into_snapshot(self) -> Option<PoolSnapshot> {
        let Range { first, last } = self.permanent_range.unwrap_or(Range { first: 1, last: 0 });
        let config = PoolConfig {
            layout: self.layout.0,
            permanent: first..=last,
            leases: self.lease_range.first..=self.lease_range.last,
            lease_time: Duration::from_millis(self.lease_ms),
        };
        let used = |UsedAhead { worker, from_ms, until_ms }| pool::UsedAhead {
            worker,
            window: Window { from: UnixMillis(from_ms), until: UnixMillis(until_ms) },
        };
        Some(PoolSnapshot {
            not_before: UnixMillis(self.not_before_ms),
            used_ahead: self.used_ahead.into_iter().map(used).collect(),
            config,
            now: UnixMillis(self.now_ms),
            last_allocated: self.last_allocated,
            sid_offset: self.sid_offset.map(|offset| offset.0),
            workers: self.workers.into_iter().map(Worker::into_entry).collect::<Option<_>>()?,
        })
    }
}
