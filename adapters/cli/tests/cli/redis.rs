//! The program on real Redis servers.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
};

use tallymark_redis_rig::Server;

use crate::support::Home;

#[test]
fn init_makes_icicle_nodes_and_a_pool_that_leaves_their_shards_out() {
    let (home, [one, two]) = (Home::new(), [(); 2].map(|()| Server::start("")));
    let (one, two) = (one.url(), two.url());
    home.sh(&format!("tallymark id --icicle {one}")).failed(1, "shard id is missing");
    home.sh(&format!("tallymark id --lease {one}")).failed(1, "redis init");
    home.sh(&format!("tallymark redis init {two} --shard 2")).failed(0, "will lead the clock");
    let init = format!(
        "tallymark redis init {one} --shard 1 --layout icicle --workers 1-3 --icicle {two} --first"
    );
    assert_eq!(
        home.out(&format!("{init}; {init}")),
        "layout=icicle workers=1-3 left_out=1,2 leased=0 lease_ms=30000\n".repeat(2)
    );
    home.sh(&format!("tallymark redis init {one} --shard 5")).failed(3, "already");

    let workers = "tallymark decode --layout icicle | cut -d' ' -f3 | sort -u";
    let script = format!(
        "tallymark id -n 20000 --icicle {one} --icicle {two} > ids; TALLYMARK_LEASE={one} tallymark id -n 9000 >> ids
        TALLYMARK_ICICLE='{one} {two}' tallymark id >> ids; sort -u ids | wc -l; cat ids | {workers}"
    );
    assert_eq!(home.out(&script), "29001\nworker=1\nworker=2\nworker=3\n");
    assert!(!home.path(".idworkers").exists());
    home.sh(&format!("tallymark id --icicle redis://127.0.0.1:1 --icicle {one}"))
        .failed(0, "passed over");
}

#[test]
fn a_store_moves_to_redis_and_back_unchanged() {
    let server = Server::start("");
    let script = format!(
        "set -e; t=tallymark; $t stock init 'a b' 9 --key made; $t counter set n -9223372036854775808
        $t hold create open 'a b=2' --ttl 1h; $t hold create paid 'a b=2'; $t hold complete paid 'a b=1'
        $t export > first; export TALLYMARK_STORE={}; $t import first; $t export | cmp - first
        $t export --format csv | $t import - --store sqlite:new.db; $t export --store sqlite:new.db | cmp - first
        $t stock init 'a b' 9 --key made; $t hold complete open; $t stock list",
        server.url()
    );
    let out = Home::on_sqlite().out(&script);
    assert!(
        out.ends_with("completed\na b\tavailable=6 reserved=0 completed=3 exhausted=false\n"),
        "{out}"
    );
}

#[test]
fn doctor_warns_of_eviction_and_of_missing_persistence() {
    let home = Home::new();
    let doctor = |url: &str| {
        home.sh(&format!("tallymark doctor --store {url} --lease {url} --icicle {url}"))
    };
    let careless = Server::start("maxmemory 100mb\nmaxmemory-policy allkeys-lru");
    let ran = doctor(&careless.url());
    for finding in [
        "warn  Redis eviction: allkeys-lru",
        "warn  Redis persistence: there is none",
        "fail  pool",
        "fail  Icicle",
    ] {
        assert!(ran.status == Some(1) && ran.stdout.contains(finding), "{ran:?}");
    }
    let careful = Server::start("appendonly yes\nappendfsync always");
    home.out(&format!("tallymark redis init {} --shard 1", careful.url()));
    let ran = doctor(&careful.url());
    assert!(
        ran.status == Some(0)
            && !ran.stdout.contains("warn  Redis")
            && ran.stdout.contains("0 of 512"),
        "{ran:?}"
    );

    careful.run::<()>("CONFIG SET no-appendfsync-on-rewrite yes");
    assert!(doctor(&careful.url()).stdout.contains("warn  Redis persistence: nothing is synced"));

    let ran = doctor("redis://:secret@127.0.0.1:1");
    assert!(
        ran.stdout.contains("fail  Redis: Redis at 127.0.0.1:1")
            && !format!("{ran:?}").contains("secret")
    );
}

#[test]
fn the_manuals_calls_from_redis_cli_and_python_give_ids() {
    let (home, server) = (Home::new(), Server::start(""));
    let manual =
        include_str!("../../../../docs/icicle.md").replace("6379", &server.port.to_string());
    let block = |language: &str| {
        manual.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
    };
    std::fs::write(home.path("ids.py"), block("python")).unwrap();
    home.out(&format!("tallymark redis init {} --shard 7", server.url()));
    assert_eq!(home.numbers(block("sh"))[..3], [0, 2, 7]);
    let decoded =
        home.out("/usr/bin/python3 ids.py | tallymark decode --layout icicle | cut -d' ' -f3,4");
    assert_eq!(decoded, "worker=7 sequence=3\nworker=7 sequence=4\nworker=7 sequence=5\n");
}

#[test]
fn every_spelling_of_an_address_reaches_the_same_store() {
    let home = Home::new();
    let socket = home.path("redis.sock").display().to_string();
    let server = Server::start(&format!("unixsocket {socket}\nuser app on >pw ~* +@all"));
    let urls = [
        format!("REDIS://127.0.0.1:{}/2", server.port),
        format!("valkey://127.0.0.1:{}/2", server.port),
        format!("unix://{socket}?db=2"),
        format!("Redis+Unix://app:pw@{socket}?db=2"),
    ];
    let next = urls.each_ref().map(|url| format!("tallymark counter next n --store '{url}'"));
    assert_eq!(home.numbers(&next.join(";")), [1, 2, 3, 4]);
    let lease = format!(
        "tallymark redis init '{0}' --first > /dev/null; tallymark id --lease '{0}'",
        urls[2]
    );
    assert_eq!(home.numbers(&lease).len(), 1);
    home.sh(&format!("tallymark counter next n --store unix://{socket}2")).failed(1, "redis.sock2");
    home.sh(&format!("tallymark counter next n --store rediss+unix://{socket}"))
        .failed(2, "a Unix socket is like");
}

#[test]
fn doctor_accepts_a_host_with_leases_and_no_home_and_a_redis_with_no_info() {
    let (home, server) = (Home::new(), Server::start("rename-command INFO \"\""));
    let script = format!(
        "set -e; export HOME=/dev/null/none TALLYMARK_STORE={0} TALLYMARK_LEASE={0}
        tallymark redis init --first; tallymark id; tallymark counter next n; tallymark doctor",
        server.url()
    );
    let report = home.out(&script);
    assert!(report.contains("skip  worker folder") && report.contains("failover can go unnoticed"));
    let without_leases = home.sh("HOME=/dev/null/none tallymark doctor");
    assert!(without_leases.stdout.contains("fail  worker folder"), "{without_leases:?}");
}

/// The stand-in answers as Redis 3.2 does.
#[test]
fn a_redis_that_is_too_old_is_named_as_the_cause() {
    let node = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", node.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in node.incoming().flatten() {
            let mut command = [0; 4096];
            while let Ok(length @ 1..) = stream.read(&mut command) {
                let reply = match &String::from_utf8_lossy(&command[..length]) {
                    it if it.contains("PING") => "+PONG",
                    it if it.contains("INFO") => "$21\r\nredis_version:3.2.9\r\n",
                    it if it.ends_with("\r\n0\r\n") => "*5\r\n:0\r\n:-1\r\n:1\r\n:1798210500\r\n:0",
                    _ => {
                        "-ERR Error running script: Write commands not allowed after non deterministic commands"
                    }
                };
                _ = stream.write_all(format!("{reply}\r\n").as_bytes());
            }
        }
    });
    let script = format!("tallymark id --icicle {url}");
    Home::new().sh(&script).failed(1, "is version 3.2.9; 6.2 or later is needed");
}

#[test]
fn doctor_checks_the_layout_that_ids_would_have() {
    let (home, redis) = (Home::new(), Server::start(""));
    let url = redis.url();
    home.out(&format!("tallymark redis init {url} --shard 1 --layout twitter"));
    let layout =
        |options: &str| home.sh(&format!("tallymark doctor {options} | grep ' layout:'")).stdout;
    assert!(layout(&format!("--icicle {url}")).starts_with("ok    layout: icicle is valid"));
    assert!(layout(&format!("--lease {url}")).starts_with("ok    layout: twitter is valid"));
    let other = layout(&format!("--lease {url} --layout discord"));
    assert!(other.contains("fail  layout: the pool's layout is twitter, not discord"), "{other}");
}
