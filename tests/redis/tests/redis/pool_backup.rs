//! A pool's backup, between SQLite and Redis.

use std::time::Duration;

use tallymark::{ErrorKind::*, Layout, Sqlite, SystemClock, UnixMillis, backend::LeaseGrant};
use tallymark_pool::{LEAST_TOKEN, PoolBackup, PoolConfigUpdate, WorkerPool};
use tallymark_redis_rig::Server;

use crate::{assert_fails, lease_rules::request};

const LEASE_TIME: Duration = Duration::from_secs(20);

/// Pools that do not exist yet.
struct Places {
    redis: Server,
    folder: tempfile::TempDir,
}

impl Places {
    fn new() -> Self {
        Self { redis: Server::start(""), folder: tempfile::tempdir().unwrap() }
    }

    fn on_redis(&self, name: &str) -> WorkerPool {
        WorkerPool::of(&tallymark::open(&format!("{}?group={name}", self.redis.url())).unwrap())
            .unwrap()
    }

    fn on_sqlite(&self, name: &str) -> WorkerPool {
        WorkerPool::of(&Sqlite::new(self.folder.path().join(name)).open().unwrap()).unwrap()
    }
}

fn create(pool: &WorkerPool, layout: Layout) {
    let update = PoolConfigUpdate {
        layout: Some(layout),
        permanent: Some(1..=9),
        leases: Some(10..=11),
        lease_time: Some(LEASE_TIME),
        is_first: true,
        ..PoolConfigUpdate::default()
    };
    pool.open(&update).unwrap();
}

fn lease(pool: &WorkerPool, turn: u64) -> LeaseGrant {
    let (mut provider, now) = (pool.lease_provider(), SystemClock::read().0);
    let wanted = request(LEAST_TOKEN + turn, provider.layout().unwrap(), now, now);
    provider.acquire(&wanted).unwrap()
}

/// Gives it one of everything, and returns a lease that is still out.
fn fill(pool: &WorkerPool) -> LeaseGrant {
    create(pool, Layout::TWITTER);
    pool.allocate("10.0.0.7.two words", None).unwrap();
    pool.sync("10.0.0.8.app", None, &[1, 700], None).unwrap();
    pool.enrol("SN-1", 5000).unwrap();
    pool.retire(3, None).and(pool.retire(4, None)).unwrap();
    pool.free(4, SystemClock::read().plus(99_000)).unwrap();
    pool.admit_sids(Some("+08:00".parse().unwrap())).unwrap();
    lease(pool, 0)
}

fn without_times(backup: &PoolBackup) -> Vec<String> {
    let text = backup.to_string();
    let is_kept =
        |line: &&str| !["not_before ", "format ", "w", "u1"].iter().any(|it| line.starts_with(it));
    text.lines().skip(1).filter(is_kept).map(Into::into).collect()
}

#[test]
fn a_restored_pool_has_every_owner_and_leases_above_the_old_one() {
    let places = Places::new();
    let pairs = [
        (places.on_sqlite("a"), places.on_redis("a")),
        (places.on_redis("b"), places.on_sqlite("b")),
    ];
    for (old, new) in pairs {
        assert_eq!(old.backup().unwrap(), None);
        let held = fill(&old);
        let backup: PoolBackup = old.backup().unwrap().unwrap().to_string().parse().unwrap();
        assert!(!new.covers(&backup).unwrap() && new.backup().unwrap().is_none());
        let later = lease(&old, 1);

        for _ in 0..2 {
            new.restore(&backup).unwrap();
            assert!(new.covers(&backup).unwrap());
            assert_eq!(without_times(&new.backup().unwrap().unwrap()), without_times(&backup));
        }
        let renewed = new.lease_provider().renew(&[(held.worker, LEAST_TOKEN)], None);
        assert_eq!(renewed.unwrap(), [None]);
        assert!((2..4).all(|turn| lease(&new, turn).window.from >= later.window.until));
        assert_eq!(new.allocate("other", None).unwrap().worker, 5);
        assert!(new.covers(&backup).unwrap());

        old.retire(9, None).unwrap();
        assert!(!new.covers(&old.backup().unwrap().unwrap()).unwrap());
    }
}

#[test]
fn a_restore_merges_into_a_pool_in_use_unless_its_layout_differs() {
    let places = Places::new();
    let (old, used, other) = (places.on_redis("a"), places.on_redis("b"), places.on_sqlite("c"));
    create(&used, Layout::TWITTER);
    used.sync("10.0.0.9.app", None, &[8], None).unwrap();
    let own = [lease(&used, 0), lease(&used, 1)];
    let theirs = fill(&old);
    let backup = old.backup().unwrap().unwrap();
    used.restore(&backup).unwrap();
    let owned = used.snapshot().unwrap().workers.into_iter().filter(|it| !it.owners.is_empty());
    assert_eq!(Vec::from_iter(owned.map(|it| it.worker)), [1, 2, 8, 700]);
    // Only the lease whose worker id the other pool has used too is ended.
    for (grant, token) in own.iter().zip(LEAST_TOKEN..) {
        let end = used.lease_provider().renew(&[(grant.worker, token)], None).unwrap()[0];
        assert_eq!(end.is_none(), grant.worker == theirs.worker);
    }

    create(&other, Layout::IDWORKER);
    lease(&other, 0);
    assert_fails(other.covers(&backup), InvalidInput, "layout");
    assert_fails(other.restore(&backup), InvalidInput, "layout");
}

#[test]
fn a_backup_that_is_damaged_or_newer_is_refused() {
    let text = include_str!("../../../samples/pool-backup-1.txt");
    let snapshot = text.parse::<PoolBackup>().unwrap().snapshot().unwrap();
    assert_eq!((snapshot.config.leases, snapshot.used_ahead.len()), (200..=299, 2));
    assert_eq!(snapshot.now, UnixMillis(1_798_000_000_000));
    for (from, to, kind) in [
        ("backup 1", "backup 2", NewerFormat),
        ("format 2", "format 3", NewerFormat),
        ("tallymark-", "", Damaged),
        ("lease_ms 30000\n", "", Damaged),
        ("o3 0 retired", "o3 0 tired", Damaged),
        ("u201 ", "u201 x", Damaged),
    ] {
        assert_eq!(text.replace(from, to).parse::<PoolBackup>().unwrap_err().kind(), kind, "{to}");
    }
}

#[test]
fn a_pool_that_has_moved_can_be_read_and_gives_nothing_out() {
    let places = Places::new();
    let pool = places.on_redis("a");
    let held = fill(&pool);
    let before = pool.backup().unwrap().unwrap();
    places.redis.run::<()>("HINCRBY tallymark:{a}:pool format 1000");
    assert_eq!(without_times(&pool.backup().unwrap().unwrap()), without_times(&before));

    let (mut provider, now) = (pool.lease_provider(), SystemClock::read().0);
    let wanted = request(LEAST_TOKEN + 1, Layout::TWITTER, now, now);
    assert_fails(provider.acquire(&wanted), Suspended, "moved");
    assert_fails(provider.renew(&[(held.worker, LEAST_TOKEN)], None), Suspended, "moved");
    assert_fails(pool.allocate("other", None), Suspended, "moved");
    assert_fails(pool.restore(&before), Suspended, "moved");
}
