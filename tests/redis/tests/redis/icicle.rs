use std::{collections::BTreeSet, thread, time::Duration};

use tallymark::{
    ErrorKind::*,
    Id, Layout, SystemClock, UnixMillis,
    redis::{Icicle, IcicleNode, NodeError},
};
use tallymark_redis_rig::{Mischief, Proxy, Server, racing, wait_until};

use crate::{assert_distinct, assert_fails};

/// A client that keeps Icicle's own rule: it tests only whether the lock exists, and records no time.
const BY_ICICLES_RULE: &str = "
    if redis.call('GET', KEYS[3]) then return redis.error_reply('Icicle: it is locked') end
    local last = redis.call('INCRBY', KEYS[2], ARGV[1])
    local reply = { last - ARGV[1] + 1, math.min(last, 4095), redis.call('GET', KEYS[1]) + 0 }
    if reply[2] == 4095 then
        redis.call('SET', KEYS[2], -1)
        redis.call('SET', KEYS[3], 'lock', 'PX', 1)
    end
    for _, part in ipairs(redis.call('TIME')) do reply[#reply + 1] = part + 0 end
    return reply";

/// Another Redis client.
struct Bare(redis::Connection);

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
        Ok(command.arg(script).arg(keys.len()).arg(keys).arg(arguments).query(&mut self.0)?)
    }
}

/// A call as Icicle's Java client makes it: five attempts of two tries each, with growing pauses.
/// `None` if it gives up.
fn as_icicles_client(node: &mut Bare, count: u64, mut pause: impl FnMut(u64)) -> Option<Vec<Id>> {
    let reply = (0..5).find_map(|attempt| {
        let mut ask = || node.eval(BY_ICICLES_RULE, Icicle::KEYS, &[&count.to_string()]).ok();
        ask().or_else(ask).or_else(|| {
            pause(attempt * attempt);
            None
        })
    })?;
    let [first, last, shard, seconds, micros] = reply[..] else { panic!("{reply:?}") };
    let time = UnixMillis((seconds * 1000 + micros / 1000) as u64);
    let id = |sequence| Layout::ICICLE.compose(time, shard as u32, sequence as u32).unwrap();
    Some((first..=last).map(id).collect())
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
    let ids = racing(4, |at| {
        let (mut node, size) = (Bare(server.connection().unwrap()), [1500, 4096, 1000, 7][at]);
        if at < 2 {
            let mut icicle = Icicle::with_nodes(vec![Box::new(node)]).unwrap().with_attempts(100);
            return Vec::from_iter((0..100).flat_map(|_| icicle.next_batch(size).unwrap()));
        }
        let pause = |ms| thread::sleep(Duration::from_millis(ms));
        (0..200).filter_map(|_| as_icicles_client(&mut node, size, pause)).flatten().collect()
    });
    assert!(ids.iter().all(|ids| !ids.is_empty()));
    assert_distinct(ids.concat());
}

#[test]
fn icicles_client_is_not_starved_by_full_batches() {
    let server = with_shard(Server::with_clock(), "7");
    let [mut ours, mut theirs] = [(); 2].map(|()| Bare(server.connection().unwrap()));
    let (mut now, mut ids) = (SystemClock::read().0 as i64, Vec::new());
    // The clock moves only here, and ours is always first in a millisecond.
    let mut pass = |ms| {
        let mut taken = 0;
        for _ in 0..ms {
            now += 1;
            server.set_clock(0, now);
            if let Ok(reply) = ours.eval(Icicle::SCRIPT, Icicle::KEYS, &["4096"]) {
                let id = |at| Layout::ICICLE.compose(UnixMillis(now as u64), 7, at as u32).unwrap();
                ids.extend((reply[0]..=reply[1]).map(id));
                taken += reply[1] - reply[0] + 1;
            }
        }
        taken
    };
    assert_eq!(pass(3), 3 * 4096);
    assert!(!server.run::<bool>("EXISTS tallymark-icicle-1:turn"));
    let (mut their_ids, mut ours_meanwhile) = (Vec::new(), 0);
    for (call, count) in (0..30).zip([1, 4096, 1, 500, 1].into_iter().cycle()) {
        let given = as_icicles_client(&mut theirs, count, |ms| ours_meanwhile += pass(ms));
        their_ids.extend(given.expect("it gave up"));
        ours_meanwhile += pass(call % 7);
    }
    assert!(ours_meanwhile > their_ids.len() as i64);
    pass(45);
    assert_eq!(pass(3), 3 * 4096);
    assert_distinct([ids, their_ids].concat());
}

#[test]
fn a_batch_that_icicles_script_stamps_after_its_lock_has_expired_is_not_repeated() {
    let server = with_shard(Server::with_clock(), "7");
    let (now, mut node) = (SystemClock::read().0 as i64, Bare(server.connection().unwrap()));
    let take = |node: &mut Bare| node.eval(Icicle::SCRIPT, Icicle::KEYS, &["4096"]);
    server.set_clock(0, now);
    take(&mut node).unwrap();
    server.set_clock(0, now + 50);
    as_icicles_client(&mut node, 4096, |_| {}).unwrap();
    // As after a stall between its SET and its TIME.
    server.run::<()>("DEL icicle-generator-lock");
    for _ in 0..2 {
        assert!(take(&mut node).unwrap_err().to_string().contains("icicle busy"));
    }
    server.set_clock(0, now + 51);
    assert_eq!(take(&mut node).unwrap()[..2], [0, 4095]);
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
fn a_node_at_its_limit_of_clients_is_passed_over_and_taken_back() {
    let servers = ["1", "2"].map(|shard| with_shard(Server::start(""), shard));
    let mut last_client = servers[0].connection().unwrap();
    let settings = ["SET", "requirepass", "s3cret"];
    redis::cmd("CONFIG").arg(&settings).exec(&mut last_client).unwrap();
    redis::cmd("CONFIG").arg(&["SET", "maxclients", "1"]).exec(&mut last_client).unwrap();
    let urls = [servers[0].url().replace("//", "//:s3cret@"), servers[1].url()];
    let mut icicle = Icicle::connect(urls).unwrap();
    assert_eq!(shards((0..10).map(|_| icicle.next_id().unwrap())), [2].into());
    drop(last_client);
    wait_until("the node to be taken back", || shards(icicle.next_id()) == [1].into());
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
