use std::{collections::BTreeSet, thread};

use tallymark::{
    ErrorKind::*,
    Id, Layout, SystemClock, UnixMillis,
    redis::{Icicle, IcicleNode, NodeError},
};
use tallymark_redis_rig::{Mischief, Proxy, Server, wait_until};

use crate::{assert_distinct, assert_fails};

/// A client that keeps Icicle's own rule: it tests only whether the lock exists, and records no time.
const BY_ICICLES_RULE: &str = "
    if redis.call('GET', KEYS[3]) then return redis.error_reply('ERR icicle busy 500') end
    local last = redis.call('INCRBY', KEYS[2], ARGV[1])
    local reply = { last - ARGV[1] + 1, math.min(last, 4095), redis.call('GET', KEYS[1]) + 0 }
    if reply[2] == 4095 then
        redis.call('SET', KEYS[2], -1)
        redis.call('SET', KEYS[3], 'lock', 'PX', 1)
    end
    for _, part in ipairs(redis.call('TIME')) do reply[#reply + 1] = part + 0 end
    return reply";

/// Another Redis client, which may bring another script.
struct Bare(redis::Connection, Option<&'static str>);

impl IcicleNode for Bare {
    fn name(&self) -> String {
        "the bare client".into()
    }

    fn eval(
        &mut self,
        script: &'static str,
        keys: &[&str],
        arguments: &[&str],
    ) -> Result<Vec<i64>, NodeError> {
        let mut command = redis::cmd("EVAL");
        Ok(command
            .arg(self.1.unwrap_or(script))
            .arg(keys.len())
            .arg(keys)
            .arg(arguments)
            .query(&mut self.0)?)
    }
}

fn with_shard(server: Server, shard: &str) -> Server {
    server.run::<()>(&format!("SET icicle-generator-logical-shard-id {shard}"));
    server
}

fn shards(ids: impl IntoIterator<Item = Id>) -> BTreeSet<u32> {
    ids.into_iter().map(|id| Layout::ICICLE.decode(id).unwrap().worker).collect()
}

#[test]
fn one_id_a_batch_or_exactly_n_carry_the_nodes_time_and_shard() {
    let server = with_shard(Server::start(""), "0");
    let (before, mut icicle) = (SystemClock::read(), Icicle::connect([server.url()]).unwrap());
    let first = Layout::ICICLE.decode(icicle.next_id().unwrap()).unwrap();
    assert!(
        (before..=SystemClock::read()).contains(&first.time)
            && (first.worker, first.sequence) == (0, 0)
    );
    assert_eq!([10, 9999, 9999].map(|max| icicle.next_batch(max).unwrap().len()), [10, 4085, 4096]);
    let ids = icicle.next_ids(10_000).unwrap();
    assert!(ids.len() == 10_000 && ids.is_sorted_by(|a, b| a < b));
    assert_fails(icicle.next_batch(0), InvalidInput, "at least one");

    let mut icicle = icicle.with_epoch(before).unwrap();
    assert!(icicle.next_id().unwrap().get() >> 22 <= SystemClock::read().since(before));
    let mut icicle = icicle.with_epoch(UnixMillis(1 << 42)).unwrap();
    assert_fails(icicle.next_id(), Clock, "epoch");
    assert_fails(icicle.with_layout(Layout::IDWORKER), InvalidInput, "12 sequence bits");
}

#[test]
fn it_is_safe_beside_a_client_that_keeps_icicles_rule() {
    let server = with_shard(Server::start(""), "7");
    let take = |(script, size)| {
        let node = Bare(server.connection().unwrap(), script);
        let mut icicle = Icicle::with_nodes(vec![Box::new(node)]).unwrap().with_attempts(100_000);
        thread::spawn(move || {
            Vec::from_iter((0..200).flat_map(|_| icicle.next_batch(size).unwrap()))
        })
    };
    let old = Some(BY_ICICLES_RULE);
    let threads = [(None, 1500), (old, 1000), (None, 4096), (old, 7)].map(take);
    assert_distinct(threads.map(|thread| thread.join().unwrap()).concat());
}

#[test]
fn a_node_whose_clock_steps_back_repeats_nothing() {
    let server = with_shard(Server::with_clock(), "1");
    let (now, mut icicle) =
        (SystemClock::read().0 as i64, Icicle::connect([server.url()]).unwrap());
    server.set_clock(0, now);
    let mut ids = Vec::from_iter(icicle.next_batch(4096).unwrap());
    server.set_clock(0, now + 50);
    assert!(!server.run::<bool>("EXISTS icicle-generator-lock"));
    server.set_clock(0, now);
    assert_fails(icicle.next_id(), Unavailable, "does not move on");
    server.set_clock(0, now - 60_000);
    assert_fails(icicle.next_id(), Clock, "60000 ms behind");

    server.set_clock(0, 0);
    ids.push(icicle.next_id().unwrap());
    server.set_clock(-300, 0);
    ids.extend(icicle.next_ids(9000).unwrap());
    assert!(ids.is_sorted_by(|a, b| a < b));
}

#[test]
fn a_dead_node_is_passed_over_and_taken_back() {
    let servers = ["1", "2"].map(|shard| with_shard(Server::start(""), shard));
    let proxies = servers.each_ref().map(|server| Proxy::to(server.port));
    let mut icicle = Icicle::connect(proxies.iter().map(Proxy::url)).unwrap();
    let mut take =
        |count| (0..count).map(|_| icicle.next_id()).collect::<Result<Vec<_>, _>>().map(shards);
    assert_eq!(take(2).unwrap(), [1, 2].into());
    proxies[0].set(Mischief::Outage);
    assert_eq!(take(50).unwrap(), [2].into());
    proxies[0].set(Mischief::None);
    wait_until("the node to be taken back", || take(2).unwrap().contains(&1));

    proxies.iter().for_each(|proxy| proxy.set(Mischief::Outage));
    assert_fails(take(1), Unavailable, "in 5 attempts");
    proxies[1].set(Mischief::None);
    assert_eq!(take(1).unwrap(), [2].into());
}

#[test]
fn a_missing_wrong_or_shared_shard_id_is_an_error_that_names_the_node() {
    let (good, mut other) = (with_shard(Server::start(""), "1"), Server::start(""));
    let (urls, name) = ([good.url(), other.url()], format!("127.0.0.1:{}", other.port));
    assert_fails(Icicle::connect(&urls), NoWorkerId, &format!("{name}: its shard id is missing"));
    for shard in ["1024", "-1", "x", "1.5"] {
        other = with_shard(other, shard);
        assert_fails(
            Icicle::connect(&urls),
            NoWorkerId,
            &format!("{name}: its shard id is not from 0 to 1023"),
        );
    }
    other = with_shard(other, "1");
    assert_fails(Icicle::connect(&urls), NoWorkerId, &format!("{name} both have shard id 1"));

    other = with_shard(other, "2");
    let mut icicle = Icicle::connect(&urls).unwrap();
    other = with_shard(other, "1");
    assert_fails(icicle.next_id().and(icicle.next_id()), NoWorkerId, "both have shard id 1");
    let _other = with_shard(other, "3");
    assert_eq!(shards([(); 2].map(|()| icicle.next_id().unwrap())), [1, 3].into());
}
