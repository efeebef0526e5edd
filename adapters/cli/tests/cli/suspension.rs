//! Suspension as an operator meets it on the command line.

use std::fs;

use tallymark::{CounterStore, SuspendReason};
use tallymark_redis_rig::Server as Redis;

use crate::{server::rig::Serving, support::Home};

pub fn suspend(url: &str, reason: SuspendReason, detail: &str) {
    let suspended = tallymark::open(url).unwrap().update_status(|status| {
        status.suspend(reason, detail);
        Ok(())
    });
    suspended.unwrap();
}

/// A CSV of this many counters, of which `invoice` is the last.
fn write_counters(home: &Home, file: &str, count: usize) {
    let rows: String = (1..count).map(|at| format!("{file}-{at},1\n")).collect();
    fs::write(home.path(file), format!("name,value\n{rows}invoice,1041\n")).unwrap();
}

#[test]
fn every_kind_of_store_gives_the_reason_and_the_remedy() {
    let (home, redis) = (Home::new(), Redis::start(""));
    let here = home.path("").display().to_string();
    for url in [format!("file:{here}files"), format!("sqlite:{here}store.db"), redis.url()] {
        let run = |command| home.sh(&format!("TALLYMARK_STORE={url}; tallymark {command}"));
        assert_eq!(run("counter next n").stdout, "1\n");
        assert!(run("doctor").stdout.contains("ok    suspension: the store is open"));
        suspend(&url, SuspendReason::Restored, "");
        run("counter next n").failed(1, "suspended (restored)").failed(1, "`tallymark resume`");
        let doctor = run("doctor");
        assert!(
            doctor
                .failed(1, "checks failed")
                .stdout
                .contains("fail  suspension: the store is suspended (restored)")
        );
        assert!(run("export").stderr.contains("may repeat values, as the store is suspended"));
        assert_eq!(run("counter next n --last-used 7").stdout, "8\n");
        assert_eq!(run("resume").stdout, "resumed; it was suspended as restored\n");
        assert_eq!(run("resume --json").stdout, "{\"lifted\":[]}\n");

        suspend(&url, SuspendReason::Moved, "mark sqlite:new.db");
        run("counter set n 9").failed(1, "moved to sqlite:new.db");
        run("resume").failed(3, "--force");
        assert_eq!(run("resume --force --json").stdout, "{\"lifted\":[\"moved\"]}\n");
        assert_eq!(run("counter next n").stdout, "9\n");
    }
}

#[test]
fn resume_and_upgrade_create_no_store() {
    let (home, redis) = (Home::new(), Redis::start(""));
    for command in ["resume", "upgrade", "journal", "journal keep", "retention"] {
        for url in ["file:typo", "sqlite:typo.db"] {
            home.sh(&format!("tallymark {command} --store {url}"))
                .failed(2, "there is no store at");
        }
    }
    assert_eq!(home.out("ls"), "");
    home.sh(&format!("tallymark upgrade --store {}", redis.url())).failed(0, "check its URL");
    for command in ["resume", "upgrade"] {
        home.sh(&format!("tallymark {command} --store {}?create=false", redis.url()))
            .failed(1, "missing");
    }
    assert_eq!(redis.run::<u32>("DBSIZE"), 0);
}

#[test]
fn the_last_good_backup_is_not_replaced_by_that_of_a_store_that_lost_its_entries() {
    let home = Home::on_sqlite();
    Serving::start(&home, "--store sqlite:s.db").stop();
    let backup = "tallymark backup b --store sqlite:s.db";
    home.out(&format!(
        "{backup} && {backup} && tallymark counter set n 1 --store sqlite:s.db && {backup}"
    ));
    let good = fs::read(home.path("b")).unwrap();
    home.sh(&format!("tallymark counter delete n --store sqlite:s.db && {backup}"))
        .failed(3, "left as it is");
    home.out("tallymark counter set other 1 --store sqlite:s.db");
    suspend(&format!("sqlite:{}", home.path("s.db").display()), SuspendReason::RolledBack, "");
    assert_eq!((home.sh(backup).status, fs::read(home.path("b")).unwrap()), (Some(3), good));
}

#[test]
fn a_moved_folder_has_records_that_older_releases_refuse() {
    let home = Home::new();
    let url = format!("file:{}", home.path("store").display());
    let versions = "cut -d ' ' -f 2 store/*.counter store/*.stock | sort -u; test -d store/.draft && echo closed; :";
    home.out("tallymark counter next n && tallymark stock init s 1");
    suspend(&url, SuspendReason::Moved, "");
    assert_eq!(home.out(versions), "1001\nclosed\n");
    home.out("tallymark resume --force");
    assert_eq!(home.out(versions), "1\n");
}

#[test]
fn a_damaged_marker_is_never_taken_for_an_open_store() {
    let home = Home::new();
    suspend(&format!("file:{}", home.path("store").display()), SuspendReason::Restored, "");
    home.out("sed -i s/restored// store/suspended");
    home.sh("tallymark counter next n").failed(1, "suspended is damaged");
}

#[test]
fn an_import_that_is_killed_leaves_the_store_suspended_until_that_import_has_finished() {
    let (home, redis) = (Home::new(), Redis::start(""));
    fs::write(home.path("other.csv"), "name,value\na,1\nb,1\n").unwrap();
    for (url, count, syscall, nth) in [
        ("file:files".into(), 20, "fdatasync", 10),
        ("sqlite:store.db".into(), 20_001, "fsync", 9),
        (redis.url(), 10_000, "sendto", 40),
    ] {
        write_counters(&home, "all.csv", count);
        let run = |command: &str| home.sh(&format!("TALLYMARK_STORE={url}; {command}"));
        let killed = run(&format!(
            "strace -o /dev/null -e inject={syscall}:signal=KILL:when={nth} tallymark import all.csv; \
             tallymark counter list | wc -l"
        ));
        let done: usize = killed.stdout.trim().parse().unwrap();
        assert!((1..count).contains(&done), "{url}: {killed:?}");
        run("tallymark counter next invoice").failed(1, "suspended (importing)");
        assert_eq!(run("tallymark doctor").status, Some(1));

        assert_eq!(run("tallymark import other.csv").status, Some(0));
        run("tallymark counter next invoice").failed(1, "suspended (importing)");
        run("tallymark counter set invoice 3");
        assert_eq!(run("tallymark import all.csv").status, Some(3));
        run("tallymark counter next invoice").failed(1, "suspended (importing)");
        run("tallymark counter set invoice 1041");
        let finished =
            run("tallymark import all.csv > /dev/null && tallymark counter next invoice");
        assert_eq!(finished.stdout, "1042\n", "{finished:?}");
    }
}

#[test]
fn an_import_of_one_step_or_of_stock_alone_never_touches_the_status() {
    let (home, redis) = (Home::new(), Redis::start(""));
    write_counters(&home, "few.csv", 500);
    write_counters(&home, "many.csv", 502);
    let stock: String = (0..1200).map(|at| format!("sku-{at},5\n")).collect();
    fs::write(home.path("stock.csv"), format!("name,available\n{stock}")).unwrap();
    // Only a change of the status looks at the pool, once the store exists.
    tallymark::open(&redis.url()).unwrap().next("n").unwrap();
    redis.run::<()>("SET tallymark:{default}:pool tripwire");
    let import = |file| home.sh(&format!("tallymark import {file} --store {}", redis.url()));
    assert_eq!([import("few.csv").status, import("stock.csv").status], [Some(0); 2]);
    import("many.csv").failed(1, "holds something else");
}
