//! The program on real Redis servers.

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
