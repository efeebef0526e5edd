//! A store's format changes only when that is asked for.

use tallymark::SuspendReason;
use tallymark_redis_rig::Server as Redis;

use crate::{
    samples::{LIST, THEN, WHOLE_STORE, assert_holds_keys_and_owners, with_samples},
    support::Home,
    suspension::suspend,
};

const UPGRADED: &str = "upgraded; older releases now refuse this store\n";
const NEWEST: &str = "the store has the newest format already\n";

/// The file's version, and its pool's.
fn sqlite_formats(home: &Home, file: &str) -> (i64, Option<String>) {
    let db = rusqlite::Connection::open(home.path(file)).unwrap();
    let pool = db.query_row("SELECT value FROM pool WHERE name = 'format'", [], |row| row.get(0));
    (db.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap(), pool.ok())
}

fn redis_formats(redis: &Redis) -> [Option<u32>; 2] {
    ["store #format", "pool format"]
        .map(|it| redis.run(&format!("HGET tallymark:{{default}}:{it}")))
}

#[test]
fn a_sqlite_file_keeps_its_version_through_use_and_suspension_and_everything_through_an_upgrade() {
    let (home, store) = (with_samples(), "export TALLYMARK_STORE=sqlite:store-2.db;");
    let out = |command| home.out(&format!("{store} {THEN} tallymark {command}"));
    let url = format!("sqlite:{}", home.path("store-2.db").display());
    let formats = || sqlite_formats(&home, "store-2.db");
    home.out("ln store-2.db allowed-in-this-version");
    out("counter set invoice 41");
    home.sh(&format!("{store} tallymark upgrade")).failed(1, "hard link");
    home.out("rm allowed-in-this-version");
    suspend(&url, SuspendReason::Restored, "");
    assert_eq!(formats(), (1002, Some("1".into())));
    out("resume");
    assert_eq!(formats(), (2, Some("1".into())));

    suspend(&url, SuspendReason::Restored, "");
    assert_eq!([out("upgrade"), out("upgrade")], [UPGRADED, NEWEST]);
    assert_eq!(formats(), (1003, Some("2".into())));
    out("resume");
    assert_eq!(
        home.out(&format!("{store} {THEN} bash -c '{LIST}'")),
        WHOLE_STORE.replace('_', "1")
    );
    assert_holds_keys_and_owners(&home, &format!("{store} {THEN}"));
}

#[test]
fn a_sqlite_file_from_before_pools_is_upgraded_and_a_new_one_needs_no_upgrade() {
    let home = with_samples();
    let db = rusqlite::Connection::open(home.path("old.db")).unwrap();
    db.execute_batch(include_str!("../../../../tests/samples/store-1.sql")).unwrap();
    drop(db);
    let export = format!("{THEN} tallymark export --store sqlite:old.db | grep -v '\"exported'");
    let before = home.out(&export);
    assert_eq!(home.out("tallymark upgrade --store sqlite:old.db"), UPGRADED);
    assert_eq!((sqlite_formats(&home, "old.db"), home.out(&export)), ((3, None), before));
    home.out("tallymark doctor --store sqlite:old.db");

    let new = "export TALLYMARK_STORE=sqlite:new.db; tallymark counter set n 1; tallymark upgrade";
    assert_eq!((home.out(new), sqlite_formats(&home, "new.db").0), (NEWEST.into(), 3));
}

#[test]
fn a_redis_store_and_its_pool_are_suspended_and_upgraded_together() {
    let (home, redis) = (with_samples(), Redis::with_clock());
    home.out(&format!("redis-cli -p {} < redis-1.txt", redis.port));
    redis.set_clock(0, 1_798_219_335_217);
    let store = format!("export TALLYMARK_STORE={};", redis.url());
    let out = |command| home.out(&format!("{store} tallymark {command}"));
    out("counter set invoice 42");
    suspend(&redis.url(), SuspendReason::Restored, "");
    assert_eq!(redis_formats(&redis), [Some(1001), Some(1)]);
    suspend(&redis.url(), SuspendReason::Moved, "");
    assert_eq!(redis_formats(&redis), [Some(1001), Some(1001)]);
    out("resume --force");
    assert_eq!(redis_formats(&redis), [Some(1), Some(1)]);

    assert_eq!([out("upgrade"), out("upgrade")], [UPGRADED, NEWEST]);
    assert_eq!(redis_formats(&redis), [Some(2), Some(2)]);
    assert_eq!(home.out(&format!("{store} {LIST}")), WHOLE_STORE.replace('_', "2"));
    assert_holds_keys_and_owners(&home, &store);
}

#[test]
fn a_new_redis_store_is_of_the_newest_format_unless_its_pool_is_older() {
    let (home, redis) = (with_samples(), Redis::start(""));
    let next = format!("tallymark counter next n --store {}", redis.url());
    home.out(&format!("redis-cli -p {} < redis-1.txt", redis.port));
    redis.run::<()>("DEL tallymark:{default}:store tallymark:{default}:index");
    home.out(&next);
    assert_eq!(redis_formats(&redis), [Some(1), Some(1)]);
    redis.run::<()>("FLUSHALL");
    home.out(&next);
    assert_eq!(redis_formats(&redis), [Some(2), None]);
}

/// Each works on the samples, whose hold `open` has 2 seats.
const NEW_FEATURES: [&str; 8] = [
    "hold change open seats=3",
    "hold complete open seats=1 --keep-open",
    "number 'INV-{N}'",
    "stock restock seats 1 --note returned",
    "transaction sale.json",
    "retention 7d",
    "journal keep 400d",
    "journal",
];

/// Gives what a command starts with to use each of the release's samples.
fn released_stores(home: &Home, redis: &Redis) -> [String; 2] {
    home.out(r#"echo '{"operations": [{"op": "counter_next", "name": "n"}]}' > sale.json"#);
    redis.run::<()>("FLUSHALL");
    home.out(&format!("redis-cli -p {} < redis-1.txt", redis.port));
    redis.set_clock(0, 1_798_219_335_217);
    ["sqlite:store-2.db".into(), redis.url()]
        .map(|url| format!("export TALLYMARK_STORE={url}; {THEN}"))
}

#[test]
fn a_released_store_refuses_each_new_feature_until_it_is_upgraded() {
    let (home, redis) = (with_samples(), Redis::with_clock());
    for store in released_stores(&home, &redis) {
        let sh = |command: &str| home.sh(&format!("{store} tallymark {command}"));
        let before = sh("export --format csv").stdout + &sh("hold list").stdout;
        NEW_FEATURES
            .iter()
            .for_each(|command| _ = sh(command).failed(3, "run `tallymark upgrade`"));
        assert_eq!(sh("export --format csv").stdout + &sh("hold list").stdout, before);

        let out = |command: &str| home.out(&format!("{store} tallymark {command}"));
        assert_eq!(out("upgrade"), UPGRADED);
        NEW_FEATURES.iter().for_each(|command| drop(out(command)));
        // It was made before the upgrade, and has been changed since.
        assert_eq!(out("hold create open seats=2"), "open\n");
        out("hold release open");
        assert!(out("stock show seats").starts_with("available=8 reserved=1 completed=2 "));
        assert!(out("journal --name seats --last 1").contains("hold_release"));
    }
}

#[test]
fn an_upgrade_that_is_killed_at_any_step_loses_nothing_and_can_be_run_again() {
    let redis = Redis::with_clock();
    for (which, calls) in
        [(0, &["pwrite64", "fsync", "ftruncate", "unlink"][..]), (1, &["sendto", "recvfrom"])]
    {
        let mut kills = 0;
        for call in calls {
            for nth in 1.. {
                let home = with_samples();
                let store = &released_stores(&home, &redis)[which];
                let export =
                    || home.out(&format!("{store} tallymark export | grep -v '\"exported'"));
                let formats = || match which {
                    0 => Some(sqlite_formats(&home, "store-2.db"))
                        .map(|(file, pool)| (file - 1, pool.unwrap().parse().unwrap())),
                    _ => redis_formats(&redis)[0].map(i64::from).zip(redis_formats(&redis)[1]),
                };
                let before = export();
                let kill = format!("strace -f -o trace -e inject={call}:signal=KILL:when={nth}");
                let ran = home.sh(&format!("{store} {kill} tallymark upgrade"));
                assert_eq!(export(), before, "{call} {nth}");
                assert!(
                    matches!(formats(), Some((1, 1) | (2, 2))),
                    "{call} {nth}: {:?}",
                    formats()
                );

                home.out(&format!("{store} tallymark upgrade"));
                assert_eq!((export(), formats()), (before, Some((2, 2))), "{call} {nth}");
                assert_holds_keys_and_owners(&home, store);
                if ran.status == Some(0) {
                    break;
                }
                home.out("grep -q SIGKILL trace");
                kills += 1;
            }
        }
        assert!(kills >= 4, "only {kills} kills on store {which}");
    }
}
