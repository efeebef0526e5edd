use std::{ops::RangeInclusive, thread, time::Duration};

use tallymark::{
    Builder,
    ErrorKind::*,
    Grant, Layout, Scope, SystemClock, UnixMillis, WindowRequest, WorkerIdSource,
    redis::{Lease, Pool, PoolSettings},
};
use tallymark_pool::{PoolConfigUpdate, WorkerPool};
use tallymark_redis_rig::{Mischief, Proxy, Server, wait_until};

use crate::assert_fails;

/// Its first lease is of the lowest worker id.
fn init(url: &str, workers: RangeInclusive<u32>, lease_s: u64, is_first: bool) -> Pool {
    let (pool, mut settings) = (Pool::at(url).unwrap(), PoolSettings::default());
    (settings.workers, settings.is_first) = (Some(workers), is_first);
    settings.lease_time = Some(Duration::from_secs(lease_s));
    pool.init(&settings).unwrap();
    let client = redis::Client::open(url.split('?').next().unwrap());
    let set = ["HSET", "tallymark:{default}:pool", "cursor", "0"];
    redis::Cmd::new().arg(&set[..]).exec(&mut client.unwrap()).unwrap();
    pool
}

fn builder(url: &str) -> Builder {
    Builder::new().lease(url).on_warning(|_| {})
}

fn request_at(now: UnixMillis) -> WindowRequest {
    WindowRequest::new(Layout::IDWORKER, now, 2000)
}

fn acquired(pool: &Pool, now: UnixMillis) -> (Lease, Grant) {
    let mut lease = pool.lease();
    let grant = lease.acquire(&request_at(now)).unwrap();
    (lease, grant)
}

#[test]
fn the_pool_gives_its_layout_and_refuses_others() {
    let server = Server::start("");
    assert_fails(builder(&server.url()).build(), NoWorkerId, "redis init");
    let (pool, mut settings) = (Pool::at(&server.url()).unwrap(), PoolSettings::default());
    pool.init(&settings).unwrap();
    settings.layout = Some(Layout::TWITTER);
    let info = pool.init(&settings).unwrap();
    assert_eq!((info.workers, info.lease_time), (512..=1023, Duration::from_secs(30)));

    let ids = builder(&server.url()).lanes(3).build_shared().unwrap();
    assert_eq!((ids.config().layout, ids.scope()), (Layout::TWITTER, Some(Scope::Global)));
    assert!(Layout::TWITTER.decode(ids.next_id().unwrap()).unwrap().worker >= 512);
    assert_eq!(pool.init(&PoolSettings::default()).unwrap().leased, 3);
    assert_fails(builder(&server.url()).layout(Layout::IDWORKER).build(), InvalidInput, "twitter");
    assert_fails(pool.lease().acquire(&request_at(SystemClock::read())), InvalidInput, "twitter");
    settings.layout = Some(Layout::JS53);
    assert_fails(pool.init(&settings), Refused, "the pool exists");
}

#[test]
fn only_a_server_changes_a_used_pool_and_shortens_its_leases_once_they_have_ended() {
    let server = Server::start("");
    let pool = init(&server.url(), 1..=2, 30, true);
    let (mut lease, grant) = acquired(&pool, SystemClock::read());
    let mut other = PoolSettings::default();
    other.workers = Some(1..=1);
    assert_fails(pool.init(&other), Refused, "it has been used");

    let served = WorkerPool::of(&tallymark::open(&server.url()).unwrap()).unwrap();
    let serve = |lease_s| {
        let lease_time = Some(Duration::from_secs(lease_s));
        served.open(&PoolConfigUpdate { leases: Some(1..=1), lease_time, ..Default::default() })
    };
    serve(60).unwrap();
    assert_fails(builder(&server.url()).build(), NoWorkerId, "no worker id is free");
    assert_fails(serve(1), Refused, "1 is on a longer lease");
    lease.release(&grant, grant.window.from).unwrap();
    serve(1).unwrap();
    let info = pool.info().unwrap();
    assert_eq!((info.workers, info.lease_time), (1..=1, Duration::from_secs(1)));
}

#[test]
fn a_fifth_client_on_a_pool_of_four_is_refused_though_a_reply_was_lost() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let pool = init(&proxy.url(), 1..=4, 30, true);
    proxy.set(Mischief::CutReplies(2));
    let mut four = [(); 4].map(|()| acquired(&pool, SystemClock::read()));
    assert_eq!(four.each_ref().map(|(_, grant)| grant.worker), [1, 2, 3, 4]);
    assert_fails(builder(&server.url()).build(), NoWorkerId, "no worker id is free");

    let (lease, grant) = &mut four[2];
    let used_until = grant.window.from.plus(9000);
    lease.release(grant, used_until).unwrap();
    let (_, next) = acquired(&pool, SystemClock::read());
    assert_eq!((next.worker, next.window.from), (3, used_until));
}

#[test]
fn icicle_shards_are_left_out() {
    let server = Server::start("");
    server.run::<()>("SET icicle-generator-logical-shard-id 1");
    let (pool, mut settings) = (init(&server.url(), 1..=3, 30, true), PoolSettings::default());
    let held = acquired(&pool, SystemClock::read());
    assert_eq!(held.1.worker, 2);
    settings.leave_out = vec![2];
    assert_fails(pool.init(&settings), Refused, "2 is on lease");
    settings.leave_out = vec![3];
    assert_eq!(pool.init(&settings).unwrap().left_out, [1, 3]);
    assert_fails(builder(&server.url()).build(), NoWorkerId, "no worker id is free");
}

#[test]
fn an_owned_or_retired_worker_id_is_not_leased_though_its_mark_is_lost() {
    let server = Server::start("");
    let pool = init(&server.url(), 1..=3, 30, true);
    let [key] = server.run::<[String; 1]>("KEYS *:pool");
    let owner_records = [("o1", "0 -\thost 1 10.0.0.7.app"), ("o2", "0 retired"), ("o3", "0 -")];
    redis::cmd("HSET")
        .arg(key)
        .arg(&owner_records)
        .exec(&mut server.connection().unwrap())
        .unwrap();
    let held = acquired(&pool, SystemClock::read());
    assert_eq!(held.1.worker, 3);
    assert_fails(builder(&server.url()).build(), NoWorkerId, "no worker id is free");
}

#[test]
fn a_badly_skewed_client_is_refused_and_a_slightly_skewed_one_is_not() {
    let server = Server::start("");
    init(&server.url(), 1..=1, 30, true);
    let skewed = |ms| {
        builder(&server.url())
            .clock(move || UnixMillis(SystemClock::read().0.wrapping_add_signed(ms)))
    };
    assert_fails(skewed(60_000).build(), Clock, "ahead of");
    assert_fails(skewed(-60_000).build(), Clock, "behind");
    let ids = [5000, -5000, 0].map(|ms| skewed(ms).build().unwrap().next_id().unwrap());
    assert!(ids.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_short_outage_goes_unnoticed_and_a_long_one_ends_in_an_error_and_recovery() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    init(&server.url(), 1..=9, 4, true);
    let mut ids = builder(&format!("{}?timeout=300ms", proxy.url())).build().unwrap();
    let (grant, mut taken) = (ids.grants()[0], Vec::new());
    let mut take_until = |ids: &mut tallymark::IdGenerator, after_ms| {
        while SystemClock::read() < grant.window.from.plus(after_ms) {
            taken.push(ids.next_id()?);
            thread::sleep(Duration::from_millis(1));
        }
        Ok::<_, tallymark::Error>(())
    };
    // The first window ends in the outage, and only renewals in the background bridge it.
    take_until(&mut ids, 3300).unwrap();
    proxy.set(Mischief::Outage);
    take_until(&mut ids, 4500).unwrap();
    proxy.set(Mischief::None);
    take_until(&mut ids, 8000).unwrap();
    assert_eq!(ids.grants()[0].token, grant.token);

    proxy.set(Mischief::Outage);
    assert_fails(take_until(&mut ids, 20_000), Unavailable, "127.0.0.1");
    proxy.set(Mischief::None);
    taken.push(ids.next_id().unwrap());
    assert!(ids.grants()[0].token != grant.token && taken.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_call_that_waits_out_an_outage_longer_than_its_lease_acquires_anew() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    init(&server.url(), 1..=9, 2, true);
    let mut ids = builder(&format!("{}?timeout=30s", proxy.url())).build().unwrap();
    proxy.set(Mischief::Outage);
    thread::sleep(Duration::from_millis(2500));
    let waiting = thread::spawn(move || ids.next_id().map(|_| ids.grants()[0].worker));
    thread::sleep(Duration::from_secs(2));
    proxy.set(Mischief::None);
    assert_eq!(waiting.join().unwrap().unwrap(), 2);
}

#[test]
fn a_new_pool_stays_above_what_a_wiped_one_granted_however_often_that_happens() {
    let server = Server::start("");
    let mut end = UnixMillis(0);
    for is_first in [true, false, false] {
        let pool = init(&server.url(), 1..=1, 30, is_first);
        let (mut lease, grant) = acquired(&pool, SystemClock::read());
        assert!(grant.window.from >= end && grant.window.until > grant.window.from);
        end = grant.window.until;
        server.run::<()>("FLUSHALL");
        assert_fails(lease.extend(&grant, &request_at(end)), NoWorkerId, "is missing");
    }
    init(&server.url(), 1..=1, 30, false);
    let mut ids = builder(&server.url()).build().unwrap();
    let taken = Vec::from_iter((0..300_000).map(|_| ids.next_id().unwrap()));
    assert!(
        Layout::IDWORKER.decode(taken[0]).unwrap().time >= end && taken.is_sorted_by(|a, b| a < b)
    );
}

#[test]
fn a_stale_replica_does_not_reissue_a_lease_that_it_never_saw() {
    let master = Server::start("");
    let replica = Server::start(&format!("replicaof 127.0.0.1 {}", master.port));
    let pool = init(&master.url(), 1..=1, 30, true);
    wait_until("the replica", || replica.says("HGET tallymark:{default}:pool format", "2"));
    replica.run::<()>("REPLICAOF NO ONE");
    let (_, unseen) = acquired(&pool, SystemClock::read());
    let (_, next) = acquired(&Pool::at(&replica.url()).unwrap(), SystemClock::read());
    assert!(next.worker == unseen.worker && next.window.from >= unseen.window.until);
}

#[test]
fn a_pools_sids_keep_one_offset() {
    let server = Server::start("");
    init(&server.url(), 1..=9, 30, true);
    builder(&server.url())
        .utc_offset("+08:00".parse().unwrap())
        .build()
        .unwrap()
        .next_sid()
        .unwrap();
    assert_fails(builder(&server.url()).build().unwrap().next_sid(), InvalidInput, "+08:00");
}

#[test]
fn a_pool_of_format_1_opens_and_a_newer_one_is_refused() {
    let server = Server::start("");
    let pool =
        "HSET tallymark:{default}:pool format 1 layout idworker first 7 last 8 lease_ms 30000";
    server.run::<()>(&format!("{pool} not_before 0 cursor 8 history old x7 1"));
    assert_eq!(builder(&server.url()).build().unwrap().grants()[0].worker, 8);
    server.run::<()>("HSET tallymark:{default}:pool format 3");
    assert_fails(builder(&server.url()).build(), NewerFormat, "upgrade");
}

#[test]
fn three_hundred_clients_come_go_and_crash_without_repeating_an_id() {
    let server = Server::start("");
    let pool = init(&format!("{}?timeout=30s", server.url()), 1..=200, 3, true);
    let client = |client: u64| {
        let pool = pool.clone();
        thread::spawn(move || {
            let mut ranges = Vec::new();
            for life in 0..4 {
                let config = tallymark::Config::default();
                let mut ids =
                    tallymark::Generator::<_, _>::new(config, SystemClock, pool.lease()).unwrap();
                let wanted = ranges.len() + 5;
                while ranges.len() < wanted {
                    match ids.next_batch(500) {
                        Ok(batch) => ranges.push(batch.as_range()),
                        Err(tallymark::GeneratorError::Source(error)) => {
                            assert!(
                                matches!(error.kind(), NoWorkerId | Clock | Unavailable),
                                "{error}"
                            );
                            thread::sleep(Duration::from_millis(200));
                        }
                        Err(_) => {}
                    }
                    thread::sleep(Duration::from_millis((client * 7 + life) % 40));
                }
                // The others are dropped unreleased, as in a crash.
                if !(client + life).is_multiple_of(5) {
                    let _may_time_out = ids.release();
                }
            }
            ranges
        })
    };
    let clients = Vec::from_iter((0..300).map(client));
    let mut ranges = Vec::from_iter(clients.into_iter().flat_map(|client| client.join().unwrap()));
    ranges.sort_unstable_by_key(|range| range.start);
    assert!(ranges.len() == 6000 && ranges.is_sorted_by(|a, b| a.end <= b.start));
    wait_until("the crashed clients' leases to expire", || pool.info().unwrap().leased == 0);
}
