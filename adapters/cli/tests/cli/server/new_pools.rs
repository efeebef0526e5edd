//! Servers that start on an empty store, and what they log.

use std::sync::mpsc::channel;

use tallymark::{Builder, Layout, SystemClock, Warning};
use tallymark_redis_rig::{Mischief, Proxy, Server as Redis, assert_many_distinct, wait_until};

use super::rig::Serving;
use crate::{on_each_store, support::Home};

on_each_store!(only_first_lets_a_new_pools_ids_start_at_the_clock);

fn only_first_lets_a_new_pools_ids_start_at_the_clock(store: &str) {
    let leads = |options: &str| {
        let home = Home::new();
        let server = Serving::start_exactly("", &home, &format!("{options} --lease-time 1h"));
        let id = server.json("POST /v1/id", "")["id"].as_str().unwrap().parse().unwrap();
        Layout::IDWORKER.decode(id).unwrap().time > SystemClock::read().plus(1_800_000)
    };
    let others = [("redis:", "?group=other"), ("postgres:", "?schema=other")];
    let other = others.iter().find(|(scheme, _)| store.contains(scheme)).map_or("", |it| it.1);
    assert!(leads(store) && !leads(&format!("{store}{other} --first")));
}

#[test]
fn a_restart_on_a_new_file_repeats_no_id_of_a_client_that_goes_on() {
    let home = Home::new();
    let options = "--store sqlite:store.db --lease-workers 600-601 --lease-time 1h";
    let client = |server: &Serving| Builder::new().lease(&server.url).on_warning(|_| {}).build();
    let mut before = client(&Serving::start(&home, options)).unwrap();
    home.out("rm store.db*");
    let server = Serving::start_exactly("", &home, options);
    let (mut after, mut ids) = (client(&server).unwrap(), Vec::new());
    assert!(after.grants()[0].window.from >= before.grants()[0].window.until);
    for _ in 0..20_000 {
        ids.extend([before.next_id().unwrap(), after.next_id().unwrap()]);
    }
    assert_many_distinct(ids, 40_000);
}

#[test]
fn servers_with_homes_of_their_own_start_apart_and_a_client_that_meets_two_says_so() {
    let homes = [(); 4].map(|()| Home::on_sqlite());
    let servers = homes.each_ref().map(|home| Serving::start(home, "--layout instagram"));
    // All four agree once in 4096^3 runs.
    assert!(servers.iter().any(|server| server.leased() != servers[0].leased()));
    let opened = &servers[0].logged("pool opened")[0];
    let path = homes[0].path(".local/share/tallymark/store.db");
    assert!(opened["store"] == path.to_str().unwrap() && opened["is_new"] == true, "{opened}");

    let (proxy, (warn, warnings)) = (Proxy::to(servers[0].port), channel());
    let url = format!("http://127.0.0.1:{}", proxy.port);
    let builder = Builder::new().lease(&url).on_warning(move |it| _ = warn.send(it.clone()));
    let mut ids = builder.build().unwrap();
    let pools_met = || warnings.try_iter().filter(|it| matches!(it, Warning::AnotherPool { .. }));
    assert_eq!(pools_met().count(), 0);
    proxy.point_to(servers[1].port);
    proxy.set(Mischief::CutReplies(1));
    let _may_time_out = ids.release();
    ids.next_id().unwrap();
    assert_eq!(pools_met().count(), 1);
}

#[test]
fn a_new_store_for_a_server_that_is_open_to_the_network_gets_a_warning() {
    let home = Home::on_sqlite();
    // In a network of its own, which has no interface up.
    let warns = |options: &str| {
        let log = home.out(&format!(
            "rm -f url; unshare -Urn tallymark serve --no-auth {options} >url 2>log &
            until test -s url; do kill -0 $! || exit; sleep .02; done; kill $!; wait $!; cat log"
        ));
        log.contains("open to the network")
    };
    assert_eq!([(); 2].map(|()| warns("--listen 0.0.0.0")), [true, false]);
    let local = Serving::start(&home, "--store sqlite:local.db");
    assert!(!home.out(&format!("cat log-{}", local.port)).contains("open to the network"));
}

#[test]
fn the_log_has_doctors_warnings() {
    let (home, redis) = (Home::new(), Redis::start("maxmemory-policy allkeys-lru"));
    let server = Serving::start(&home, &format!("--store {}", redis.url()));
    wait_until("the checks", || server.logged("doctor").len() == 2);
    let checks = Vec::from_iter(server.logged("doctor").into_iter().map(|it| it["check"].clone()));
    assert_eq!(checks, ["Redis eviction", "Redis persistence"]);

    let volatile = tempfile::tempdir_in("/dev/shm").unwrap();
    let server =
        Serving::start(&home, &format!("--store sqlite:{}/s.db", volatile.path().display()));
    assert_eq!(server.logged("doctor")[0]["check"], "store file system");
}
