//! A pool through failovers, splits and rollbacks.

use std::sync::mpsc::channel;

use tallymark::{
    Builder, Error,
    ErrorKind::*,
    Layout, Store, SuspendReason, SystemClock, Warning,
    backend::{LeaseGrant, LeaseProvider},
    redis::{Pool, PoolSettings, inspect},
};
use tallymark_pool::{LEAST_TOKEN, PoolConfigUpdate, WorkerPool};
use tallymark_redis_rig::{Proxy, Server, wait_until};

use crate::{assert_fails, lease_rules::request};

/// A server's handles. The pool leases worker id 600 alone.
fn serving(url: &str) -> (Store, WorkerPool) {
    let store = tallymark::open(url).unwrap();
    let (pool, mut update) = (WorkerPool::of(&store).unwrap(), PoolConfigUpdate::default());
    (update.leases, update.is_first) = (Some(600..=600), true);
    wait_until("the pool", || pool.open(&update).and_then(|_| pool.watch()).is_ok());
    (store, pool)
}

fn lease(provider: &mut dyn LeaseProvider, turn: u64) -> Result<LeaseGrant, Error> {
    let now = SystemClock::read().0;
    provider.acquire(&request(LEAST_TOKEN + turn, Layout::IDWORKER, now, now))
}

fn follow(replica: &Server, master: &Server) {
    replica.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", master.port));
    wait_until("the replica", || replica.says("INFO", "link_status:up"));
}

fn catch_up(replica: &Server, master: &Server) {
    let mark = fastrand::u64(..).to_string();
    master.run::<()>(&format!("SET mark {mark}"));
    wait_until("the replica", || replica.says("GET mark", &mark));
}

#[test]
fn a_failover_that_leaves_the_connection_open_does_not_reissue_a_lease() {
    let [node, stale] = [(); 2].map(|()| Server::start(""));
    follow(&stale, &node);
    let mut provider = serving(&node.url()).1.lease_provider();
    provider.layout().unwrap();
    catch_up(&stale, &node);
    stale.run::<()>("REPLICAOF NO ONE");
    let lost = lease(&mut *provider, 0).unwrap();
    // As behind a proxy, the same connection now leads to the stale replica's data.
    follow(&node, &stale);
    node.run::<()>("REPLICAOF NO ONE");
    assert!(lease(&mut *provider, 1).unwrap().window.from >= lost.window.until);
}

#[test]
fn of_four_nodes_one_replica_gets_a_warning_and_two_keep_both_halves_from_leasing() {
    let [master, a, b, c] = [(); 4].map(|()| Server::start(""));
    [&a, &b, &c].into_iter().for_each(|replica| follow(replica, &master));
    Pool::at(&master.url()).unwrap().init(&PoolSettings::default()).unwrap();
    for (replicas, expected) in [(1, 1), (2, 0)] {
        let (url, (warn, warnings)) = (format!("{}?replicas={replicas}", master.url()), channel());
        let builder = Builder::new().lease(&url).on_warning(move |it| _ = warn.send(it.clone()));
        builder.build().unwrap();
        let is_it = |it: &Warning| matches!(it, Warning::TooFewReplicas { needed: 2, .. });
        assert_eq!(warnings.try_iter().filter(is_it).count(), expected);
        let found = inspect(&url).unwrap();
        assert_eq!(
            found.iter().filter(|it| it.message.contains("replicas=2 prevents")).count(),
            expected
        );
    }
    catch_up(&b, &master);
    b.run::<()>("REPLICAOF NO ONE");
    follow(&c, &b);
    let lease_from = |node: &Server, options: &str| {
        let store = tallymark::open(&format!("{}?replicas=2&{options}", node.url())).unwrap();
        lease(&mut *WorkerPool::unchecked(&store).lease_provider(), fastrand::u64(..1 << 30))
    };
    assert_fails(lease_from(&b, "timeout=1s"), Unavailable, "1 of 2 replicas");
    assert_fails(lease_from(&master, "timeout=1s"), Unavailable, "1 of 2 replicas");

    // The new master's lead counts from when the old one could last have granted a lease.
    let last_chance = SystemClock::read();
    follow(&a, &b);
    assert!(lease_from(&b, "timeout=30s").unwrap().window.from >= last_chance.plus(30_000));
}

#[test]
fn a_change_that_was_read_but_never_acknowledged_is_no_proof_of_a_loss() {
    let [old, new] = [(); 2].map(|()| Server::start(""));
    follow(&new, &old);
    let proxy = Proxy::to(old.port);
    let url = format!("{}?replicas=1&timeout=1s", proxy.url());
    let [(store, writer), (_, reader)] = [serving(&url), serving(&url)];
    new.run::<()>("REPLICAOF NO ONE");
    assert_fails(writer.allocate("a", None), OutcomeUnknown, "0 of 1 replicas");
    for pool in [&writer, &reader] {
        wait_until("a read", || pool.watch().is_ok_and(|seen| seen.last_allocated == 1));
    }
    follow(&old, &new);
    proxy.point_to(new.port);
    for pool in [&writer, &reader] {
        wait_until("the new master", || pool.watch().is_ok_and(|seen| seen.last_allocated == 0));
    }
    assert!(!store.status().unwrap().is_suspended());
    wait_until("an allocation", || reader.allocate("b", None).is_ok());
}

#[test]
fn a_lost_allocation_suspends_the_store_until_a_resume_while_leases_go_on() {
    let mut redis = Server::start("");
    let [(store, writer), (_, watcher)] = [serving(&redis.url()), serving(&redis.url())];
    redis.run::<()>("SAVE");
    assert_eq!(writer.allocate("a", None).unwrap().worker, 1);
    let lost = lease(&mut *writer.lease_provider(), 0).unwrap();
    watcher.watch().unwrap();
    redis.restart();

    // It has only watched, and would give out the same worker id again.
    assert_fails(watcher.allocate("b", None), RolledBack, "tallymark resume");
    assert!(store.status().unwrap().has(SuspendReason::RolledBack));
    assert_fails(serving(&redis.url()).1.enrol("SN-1", 0), RolledBack, "tallymark resume");
    assert!(lease(&mut *writer.lease_provider(), 1).unwrap().window.from >= lost.window.until);
    writer.sync("c", None, &[2], None).unwrap();

    store.resume(false).unwrap();
    assert_eq!([&watcher, &writer].map(|pool| pool.allocate("b", None).unwrap().worker), [3, 4]);
}

#[test]
fn an_older_servers_signal_or_a_flush_without_a_server_fails_only_that_handle() {
    let redis = Server::start("");
    let (store, pool) = serving(&redis.url());
    redis.run::<()>("HSET tallymark:{default}:pool identity 1");
    assert_fails(pool.watch(), RolledBack, "tallymark resume");
    assert!(!store.status().unwrap().is_suspended());
    store.resume(false).unwrap();
    pool.watch().unwrap();

    let tool = WorkerPool::of(&tallymark::open(&redis.url()).unwrap()).unwrap();
    tool.retire(9, None).unwrap();
    redis.run::<()>("DEL tallymark:{default}:pool");
    assert_fails(tool.snapshot(), RolledBack, "lost changes");
    assert!(!store.status().unwrap().is_suspended());
}

#[test]
fn any_suspension_refuses_new_owners_and_only_a_move_refuses_leases() {
    let (redis, folder) = (Server::start(""), tempfile::tempdir().unwrap());
    for url in [redis.url(), format!("sqlite:{}/s.db", folder.path().display())] {
        let (store, pool) = serving(&url);
        let suspend = |reason| {
            let change = |status: &mut tallymark::StoreStatus| {
                status.suspend(reason, "mark sqlite:new.db");
                Ok(())
            };
            store.update_status(change).unwrap()
        };
        let (mut provider, held) = (pool.lease_provider(), [(600, LEAST_TOKEN)]);
        suspend(SuspendReason::Restored);
        assert_fails(pool.allocate("a", None), Suspended, "restored");
        lease(&mut *provider, 0).unwrap();
        pool.restore(&pool.backup().unwrap().unwrap()).unwrap();

        suspend(SuspendReason::Moved);
        assert_fails(provider.renew(&held, None), Suspended, "moved");
        assert_fails(lease(&mut *provider, 1), Suspended, "moved");
        assert_fails(pool.retire(1, None), Suspended, "sqlite:new.db");
        assert!(serving(&url).1.backup().unwrap().is_some());
        store.resume(true).unwrap();
        assert_eq!(pool.allocate("a", None).unwrap().worker, 1);
    }
}
