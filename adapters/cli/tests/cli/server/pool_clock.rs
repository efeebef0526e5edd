//! An operator mends a pool that a wrong clock has spoiled.

use std::fs;

use tallymark::{Layout, SystemClock};
use tallymark_redis_rig::Server as Redis;

use super::rig::Serving;
use crate::support::Home;

const YEAR_MS: u64 = 365 * 86_400_000;
const POOL: &str = "tallymark:{default}:pool";

#[track_caller]
fn assert_ids_follow_the_clock(home: &Home, url: &str) {
    let id = home.numbers(&format!("tallymark id --lease {url}"))[0];
    let time = Layout::IDWORKER.decode(id.into()).unwrap().time;
    assert!(time < SystemClock::read().plus(60_000), "{time}");
}

/// Leases both worker ids twice, a year ahead.
fn spoil(home: &Home, redis: &Redis) {
    // A minute apart, so that a lease whose release was too slow has run out.
    for ahead_ms in (0..4).map(|minute| YEAR_MS + minute * 60_000) {
        redis.set_clock(ahead_ms.cast_signed(), 0);
        let seconds = ahead_ms / 1000;
        home.out(&format!("faketime -f +{seconds} tallymark id --lease {}", redis.url()));
    }
    redis.set_clock(0, 0);
}

#[test]
fn doctor_tells_and_a_repair_through_the_server_mends() {
    let (home, redis) = (Home::new(), Redis::with_clock());
    let url = redis.url();
    home.out(&format!("tallymark redis init {url} --workers 5-6"));
    spoil(&home, &redis);
    home.sh(&format!("tallymark id --lease {url}")).failed(1, "tallymark doctor");
    let server = Serving::start(&home, &format!("--store {url}"));
    for option in ["--lease", "--store"] {
        for place in [&url, &server.url] {
            let ran = home.sh(&format!("tallymark doctor {option} {place}"));
            let says = |text| ran.stdout.contains(text);
            assert!(ran.status == Some(1) && says("2 of 2") && says("repair --pool"), "{ran:?}");
        }
    }
    let repair = format!("tallymark worker repair --pool --server {}", server.url);
    assert!(home.out(&format!("{repair} 6")).starts_with("6 window_end="));
    assert_eq!(home.json(&format!("{repair} --json"))["worker"], 5);
    home.sh(&repair).failed(0, "no worker id needs repair");
    server.wait_for_readiness(200);
    assert_ids_follow_the_clock(&home, &server.url);
    home.out(&format!("tallymark doctor --store {url} --lease {url}"));

    // An export keeps the times to skip, in a version that older releases refuse.
    let export = |store: &str| home.json(&format!("tallymark export --pool --store {store}"));
    home.out(&format!(
        "tallymark export --pool --store {url} | tallymark import - --store sqlite:s"
    ));
    let [old, new] = [export(&url), export("sqlite:s")];
    assert!(old["version"] == 2 && old["pool"]["used_ahead"] == new["pool"]["used_ahead"], "{new}");
}

#[test]
fn a_pool_of_format_1_is_upgraded_first_and_needs_the_operators_word() {
    let (home, redis) = (Home::new(), Redis::with_clock());
    let (url, started) = (redis.url(), SystemClock::read());
    home.out(&format!("tallymark redis init {url} --workers 5-6"));
    redis.run::<()>(&format!("HSET {POOL} format 1"));
    spoil(&home, &redis);
    assert!(!redis.run::<bool>(&format!("HEXISTS {POOL} u5")));
    let repair = format!("tallymark worker repair --pool --store {url}");
    home.sh(&repair).failed(3, "tallymark upgrade");
    home.out(&format!("tallymark upgrade --store {url}"));
    home.sh(&repair).failed(3, "--wrong-from");
    let wrong_from = started.plus(YEAR_MS);
    assert_eq!(home.out(&format!("{repair} --wrong-from {wrong_from}")).lines().count(), 2);
    assert!(redis.says(&format!("HGET {POOL} u5"), &format!(",{}-", wrong_from.0)));
    assert_ids_follow_the_clock(&home, &url);
}

#[test]
fn a_pool_of_format_2_and_its_export_open_whole() {
    let (home, redis) = (Home::new(), Redis::with_clock());
    let sample = include_str!("../../../../../tests/samples/pool-2.fields");
    let fields = Vec::from_iter(sample.lines().map(|line| line.split_once(' ').unwrap()));
    redis::cmd("HSET").arg(POOL).arg(fields).exec(&mut redis.connection().unwrap()).unwrap();
    redis.set_clock(0, 1_798_000_000_000);
    let export = include_str!("../../../../../tests/samples/pool-2.json");
    let exported = |url: &str| home.json(&format!("tallymark export --pool --store {url}"));
    assert_eq!(exported(&redis.url()), serde_json::from_str::<serde_json::Value>(export).unwrap());

    fs::write(home.path("pool.json"), export).unwrap();
    let other = format!("{}?group=other", redis.url());
    home.out(&format!("tallymark import pool.json --store {other}"));
    assert_eq!(
        exported(&other)["pool"]["used_ahead"],
        exported(&redis.url())["pool"]["used_ahead"]
    );
}
