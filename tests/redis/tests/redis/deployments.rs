//! Passwords, TLS, replicas, Sentinel and Cluster.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use tallymark::{
    Builder, CounterStore,
    ErrorKind::*,
    HoldStore, Store,
    redis::{Icicle, Pool, PoolSettings},
};
use tallymark_redis_rig::{Server, racing, wait_until};

use crate::{assert_distinct, assert_fails};

fn open(url: &str) -> Store {
    tallymark::open(url).unwrap()
}

/// Counts on a thread all through `disturbance`, and checks that no value was lost or repeated.
fn count_through(url: &str, disturbance: impl FnOnce()) {
    let (mut store, stop) = (open(url), Arc::new(AtomicBool::new(false)));
    let (first, stopped) = (store.next("n").unwrap(), stop.clone());
    let counting = thread::spawn(move || {
        let mut last = first;
        while !stopped.load(Relaxed) {
            last += 1;
            assert_eq!(store.next("n").unwrap(), last);
        }
        assert_eq!(store.next("n").unwrap(), last + 1);
        last + 1
    });
    disturbance();
    stop.store(true, Relaxed);
    let last = counting.join().unwrap();
    assert_eq!(open(url).counter("n").unwrap(), Some(last));
}

#[test]
fn passwords_and_users_work_and_never_show() {
    let acl = "user shop on >s3cret:@/ ~shop:* +eval +evalsha +hget +hmget +hset +hsetnx +hdel +hlen +hexists \
               +hgetall +zadd +zrem +zscore +zrangebylex +time +info +select +wait";
    let server = Server::start(&format!("requirepass s3cret\n{acl}"));
    let url = |login: &str, rest: &str| format!("redis://{login}127.0.0.1:{}{rest}", server.port);
    let confined = url("shop:s3cret%3A%40%2F@", "/2?prefix=shop:");
    for url in [url(":s3cret@", ""), url("s3cret@", "/1"), confined.clone()] {
        let mut store = open(&url);
        assert_eq!(store.next("n").unwrap(), 1);
        let pool = Pool::at(&url).unwrap();
        pool.init(&PoolSettings::default()).unwrap();
        let builder = Builder::new().lease(&url).on_warning(|_| {});
        assert!(builder.build().unwrap().next_sid().is_ok());
        assert!(
            !format!("{store:?} {pool:?} {builder:?} {:?} {:?}", pool.lease(), store.inspect())
                .contains("s3cret")
        );
    }
    for wrong in [
        url("", ""),
        url(":s3cret2@", ""),
        confined.replace("shop:s", "x:s"),
        confined.replace("=shop", "=x"),
    ] {
        let error = tallymark::Error::from(open(&wrong).next("n").unwrap_err());
        assert!(
            error.kind() == InvalidInput && !format!("{error:?}").contains("s3cret"),
            "{error:?}"
        );
    }
    let without_auth = Server::start("rename-command AUTH \"\"");
    let error = open(&without_auth.url().replace("//", "//:s3cret@")).next("n").unwrap_err();
    assert!(!format!("{error:?}").contains("s3cret"));
}

/// The server at `url` admits one client.
fn waits_for_a_free_connection(url: &str) {
    let mut only_client = open(url);
    let first = only_client.next("n").unwrap();
    let impatient = format!("{url}&timeout=1s");
    assert_fails(open(&impatient).next("n"), Unavailable, "max number of clients");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| open(&format!("{url}&timeout=60s")).next("n"));
        thread::sleep(Duration::from_millis(200));
        drop(only_client);
        assert_eq!(waiting.join().unwrap().unwrap(), first + 1);
    });
}

#[test]
fn a_redis_at_its_limit_of_clients_is_unavailable_and_tried_again() {
    racing(3, |at| {
        let (setting, login, db) =
            [("", "", 0), ("", "", 1), ("requirepass s3cret", ":s3cret@", 0)][at];
        let server = Server::start(&format!("maxclients 1\n{setting}"));
        waits_for_a_free_connection(&format!("redis://{login}127.0.0.1:{}/{db}?", server.port));
    });
}

#[test]
fn a_redis_without_ping_works() {
    let server = Server::start("rename-command PING \"\"");
    assert_eq!(open(&server.url()).next("n").unwrap(), 1);
}

#[test]
fn tls_checks_both_sides() {
    let folder = tempfile::tempdir().unwrap();
    let script = "set -e; new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        $new -subj /CN=ca -keyout ca.key -out ca.pem; $new -subj /CN=other -keyout other.key -out other.pem
        $new -subj /CN=node -keyout node.key -out node.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    assert!(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(&folder)
            .output()
            .unwrap()
            .status
            .success()
    );
    let at = folder.path().display();
    let server = Server::start(&format!(
        "maxclients 1\nport 0\ntls-port PORT\ntls-cert-file {at}/node.pem\ntls-key-file {at}/node.key\ntls-ca-cert-file {at}/ca.pem"
    ));
    let url = format!(
        "rediss://127.0.0.1:{}?ca={at}/ca.pem&cert={at}/node.pem&key={at}/node.key",
        server.port
    );
    waits_for_a_free_connection(&url);
    for wrong in [url.replace("ca.pem", "other.pem"), url.replace("node.", "other."), server.url()]
    {
        assert_fails(open(&wrong).next("n"), Unavailable, "127.0.0.1");
    }
    assert_fails(
        open(&url.replace("ca.pem", "missing")).next("n"),
        InvalidInput,
        "ca: No such file",
    );
}

#[test]
fn a_change_that_too_few_replicas_have_is_not_acknowledged() {
    let master = Server::start("");
    let mut store = open(&format!("{}?replicas=1&timeout=1s", master.url()));
    for _ in 0..2 {
        assert_fails(store.with_key("k").next("n"), OutcomeUnknown, "0 of 1 replicas");
    }
    let replica = Server::start(&format!("replicaof 127.0.0.1 {}", master.port));
    wait_until("the replica", || store.with_key("k").next("n").is_ok());
    assert_eq!(store.next("n").unwrap(), 2);
    assert!(replica.says("HGET tallymark:{default}:store cn", "2"));
}

#[test]
fn a_sentinel_failover_loses_nothing_that_a_replica_acknowledged() {
    let mut master = Server::start("");
    let replicas = [(); 2].map(|()| Server::start(&format!("replicaof 127.0.0.1 {}", master.port)));
    wait_until("the replicas", || {
        replicas.iter().all(|replica| replica.says("INFO", "link_status:up"))
    });
    let sentinel = Server::sentinel(&format!(
        "requirepass watch\nsentinel monitor shop 127.0.0.1 {} 1\nsentinel down-after-milliseconds shop 1500\n\
         sentinel failover-timeout shop 5000",
        master.port
    ));
    let url = format!(
        "redis+sentinel://127.0.0.1:1,127.0.0.1:{}/shop?sentinel_password=watch&replicas=1&timeout=50s",
        sentinel.port
    );
    let log = || std::fs::read_to_string(sentinel.path("log")).unwrap();
    wait_until("the sentinel to find the replicas", || log().matches("+slave").count() == 2);
    assert_fails(open(&url.replace("/shop", "/other")).next("n"), InvalidInput, "no such master");

    Pool::at(&url).unwrap().init(&PoolSettings::default()).unwrap();
    let builder = Builder::new().lease(&url).on_warning(|_| {});
    let mut before = builder.build().unwrap();
    let mut ids = vec![before.next_id().unwrap()];
    count_through(&url, || {
        master.kill();
        wait_until("the failover", || log().contains("+switch-master"));
    });
    ids.extend([before.next_id().unwrap(), builder.build().unwrap().next_id().unwrap()]);
    assert_distinct(ids);
}

#[test]
fn groups_spread_over_a_cluster_and_follow_their_slots() {
    let nodes = [(); 3].map(|()| Server::start("cluster-enabled yes"));
    for (at, node) in nodes.iter().enumerate() {
        let slots = Vec::from_iter(
            (0..16384).filter(|slot| slot * 3 / 16384 == at).map(|slot| slot.to_string()),
        );
        node.run::<()>(&format!("CLUSTER ADDSLOTS {}", slots.join(" ")));
        node.run::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", at + 1));
    }
    nodes[1..]
        .iter()
        .for_each(|node| node.run(&format!("CLUSTER MEET 127.0.0.1 {}", nodes[0].port)));
    wait_until("the cluster", || {
        nodes.iter().all(|node| node.says("CLUSTER INFO", "cluster_state:ok"))
    });
    let url = |group: &str| {
        format!("redis+cluster://127.0.0.1:1,127.0.0.1:{}?group={group}&timeout=30s", nodes[0].port)
    };

    for group in ["a", "b", "c"] {
        let mut store = open(&url(group));
        assert_eq!(store.with_key("{k}").next("{x}").unwrap(), 1);
        store.init("{s}", 1, false).unwrap();
        store.create_hold("{h}", &[("{s}", 1)], None).unwrap();
    }
    assert!(nodes.iter().all(|node| node.run::<u32>("DBSIZE") == 2));
    Pool::at(&url("a")).unwrap().init(&PoolSettings::default()).unwrap();
    assert_fails(Icicle::connect([nodes[0].url()]), InvalidInput, "cluster");

    let slot: u16 = nodes[0].run("CLUSTER KEYSLOT a");
    let [from, to] = [&nodes[2], &nodes[1]];
    let [from_id, to_id] = [from, to].map(|node| node.run::<String>("CLUSTER MYID"));
    count_through(&url("a"), || {
        to.run::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
        from.run::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
        for key in ["store", "pool", "index"] {
            from.run::<()>(&format!("MIGRATE 127.0.0.1 {} tallymark:{{a}}:{key} 0 5000", to.port));
        }
        assert!(open(&url("a")).complete_hold("{h}").unwrap().changed);
        assert!(Builder::new().lease(url("a")).on_warning(|_| {}).build().is_ok());
        for node in [to, from, &nodes[0]] {
            node.run::<()>(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
        }
    });
    assert_eq!(to.run::<u32>("DBSIZE"), 5);
}
