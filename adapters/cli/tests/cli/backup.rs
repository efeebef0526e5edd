//! `backup` and `restore`.

use std::fs;

use tallymark::ErrorKind;
use tallymark_redis_rig::Server as Redis;
use tallymark_transfer::Backup;

use crate::{
    server::rig::Serving,
    support::{Home, in_namespace},
    transfer,
};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/samples");

/// Entries of every kind, exported to `all.json`; a pool, whose owners are in `owners`; and the
/// backup `shop.backup`.
pub fn shop() -> Home {
    let home = transfer::shop();
    home.out(&format!(
        "set -e; tallymark import '{SAMPLES}/pool-1.json'; tallymark backup shop.backup
        tallymark worker list --pool | grep = | grep -v ' free ' > owners; grep -q device= owners"
    ));
    home
}

/// A script that fails unless the store has the same as the shop.
pub const SAME_AS_SHOP: &str = "tallymark export 2> /dev/null | cmp - all.json && \
    tallymark worker list --pool | grep = | grep -v ' free ' | cmp - owners";

#[test]
fn a_restored_store_has_everything_and_refuses_until_it_is_resumed() {
    let (home, redis) = (shop(), Redis::start(""));
    let server = Serving::start(&home, "");
    let through_server = format!("tallymark backup - --store {}", server.url);
    let of_redis = format!("tallymark backup - --store {}", redis.url());
    for (backup, store) in [
        ("cat shop.backup", &*redis.url()),
        (&of_redis, "sqlite:a.db"),
        (&through_server, "sqlite:b.db"),
    ] {
        let on = |script: &str| format!("export TALLYMARK_STORE={store}; {script}");
        let ran = home.sh(&format!("{backup} | ({})", on("tallymark restore -")));
        assert!(ran.stdout.starts_with("entries=38 pool=true taken=20"), "{ran:?}");
        assert!(ran.stderr.contains("suspended (restored)"), "{ran:?}");
        home.sh(&on("tallymark counter next n")).failed(1, "(restored)");
        home.out(&on(&format!("tallymark resume > /dev/null; {SAME_AS_SHOP}")));
        assert_eq!(home.out(&on("tallymark counter next n --key =cmd")), "1\n");
    }
}

#[test]
fn a_restore_changes_no_store_that_is_in_use_or_cannot_take_everything() {
    let home = shop();
    home.sh("tallymark restore shop.backup").failed(3, "is not empty");
    home.out(&format!("{SAME_AS_SHOP} && tallymark counter next n"));
    home.sh("tallymark restore shop.backup --store file:files").failed(2, "holds and request keys");
    assert!(!home.path("files").exists());

    let server = Serving::start(&home, "--store sqlite:served.db --layout twitter");
    home.out(&format!("tallymark id --lease {}", server.url));
    let restore = |store: &str| home.sh(&format!("tallymark restore shop.backup --store {store}"));
    restore(&server.url).failed(2, "server's own store");
    restore("sqlite:served.db").failed(2, "layout");
    assert_eq!(home.out("tallymark counter next n --store sqlite:served.db"), "1\n");
}

#[test]
fn a_restore_that_is_killed_at_any_commit_is_suspended_and_finished_by_the_next() {
    let home = shop();
    for nth in 1.. {
        let script = format!(
            "export TALLYMARK_STORE=sqlite:{nth}.db
            strace -o /dev/null -e inject=fsync:signal=KILL:when={nth} tallymark restore shop.backup > /dev/null
            echo $?; set -e
            test -z \"$(tallymark counter list)\" || ! tallymark counter next n || exit 9
            tallymark restore shop.backup > /dev/null; {SAME_AS_SHOP} || exit 8
            tallymark counter next n 2>&1 | grep -v importing | grep -o '(restored)' || :"
        );
        let out = home.out(&script);
        if out != "137\n(restored)\n" {
            assert!(nth > 5 && out == "0\n(restored)\n", "{nth}: {out}");
            break;
        }
    }
}

#[test]
fn a_log_that_a_killed_process_left_never_mixes_with_a_restore() {
    let home = shop();
    let mut server = Serving::start(&home, "--store sqlite:crashed.db");
    server.json("POST /v1/counters/later/next", "");
    server.kill();
    home.out("test -s crashed.db-wal; mv crashed.db away.db");
    let on = |script: &str| format!("export TALLYMARK_STORE=sqlite:crashed.db; {script}");
    home.sh(&on("tallymark restore shop.backup")).failed(1, "crashed.db-wal");
    home.out(&on(&format!("rm crashed.db-*; tallymark restore shop.backup && {SAME_AS_SHOP}")));
}

#[test]
fn a_long_check_shows_its_progress_on_a_terminal() {
    // The first part is more than a pipe holds, so the check has begun before the pause.
    let script = "{ echo name,value; seq -f %.0f,1 4000; } | tallymark import - > /dev/null; tallymark backup b
        script -qec '{ head -n 3000 b; sleep 0.7; tail -n +3001 b; } | tallymark restore - --check' /dev/null";
    let shown = Home::on_sqlite().out(&format!("export TERM=xterm; {script}"));
    assert!(shown.contains("entries checked"), "{shown}");
}

#[test]
fn a_backup_of_a_suspended_store_carries_its_reasons() {
    let home = Home::new();
    home.out("tallymark counter next n");
    let store = tallymark::open(&format!("file:{}", home.path("store").display())).unwrap();
    let suspend = |status: &mut tallymark::StoreStatus| {
        status.suspend(tallymark::SuspendReason::RolledBack, "");
        Ok(())
    };
    store.update_status(suspend).unwrap();
    home.sh("tallymark backup b").failed(0, "(rolled_back)");
    home.out("tallymark restore b --store file:new");
    let ran = home.sh("tallymark counter next n --store file:new");
    ran.failed(1, "(rolled_back)").failed(1, "(restored)");
}

#[test]
fn no_backup_with_a_changed_byte_or_a_missing_end_is_taken() {
    let whole = fs::read(format!("{SAMPLES}/backup-1.json")).unwrap();
    let check = |bytes: &[u8]| Backup::from_reader("b", bytes, |_| {}).map(|it| it.report());
    assert!(check(&whole).unwrap().has_pool);
    for at in 0..whole.len() - 1 {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        for bad in [&flipped[..], &whole[..at]] {
            assert_eq!(check(bad).unwrap_err().kind(), ErrorKind::InvalidInput, "byte {at}");
        }
    }
}

#[test]
fn what_is_not_a_whole_backup_is_refused_with_its_cause_before_anything_is_written() {
    let home = shop();
    for (input, why) in [
        ("head -n -1 shop.backup", "cut short"),
        ("head -c 500 shop.backup", "cut short"),
        ("sed '/\"name\":\"n\"/s/\"1\"/\"2\"/' shop.backup", "checksum"),
        ("sed /permanent_first/d shop.backup | sed /last_allocated/d", "checksum"),
        ("sed 3p shop.backup", "line 4"),
        ("cat shop.backup shop.backup", "more after its end"),
        ("head -c 900 shop.backup; head -c 100 /dev/zero", "is damaged"),
        ("sed '1s/\"version\":1/\"version\":2/' shop.backup", "upgrade Tallymark"),
        ("cat all.json", "tallymark import"),
        ("gzip < shop.backup", "unpack"),
        ("cat .local/share/tallymark/store.db", "SQLite store"),
        (":", "empty"),
    ] {
        home.out(&format!("({input}) > bad"));
        home.sh("tallymark restore bad --store sqlite:new.db").failed(2, why);
        assert!(!home.path("new.db").exists());
    }
    home.sh("tallymark import shop.backup --store sqlite:new.db").failed(2, "tallymark restore");
    // As PowerShell's `>` saves it.
    home.out("sed 's/$/\\r/' shop.backup | iconv -f UTF-8 -t UTF-16 | tallymark restore - --check");
}

#[test]
fn a_backup_that_fails_leaves_the_earlier_one_and_replaces_nothing_else() {
    let home = shop();
    home.out("cp shop.backup before; tallymark counter next n");
    home.sh("tallymark backup .local/share/tallymark/store.db").failed(2, "is not a backup");
    home.sh("tallymark backup shop.backup --store sqlite:mistyped.db").failed(3, "is empty");
    home.sh("tallymark backup missing/b").failed(1, "cannot write missing/b");
    home.sh("tallymark backup /dev/full").failed(1, "No space left");
    let inject =
        |what| format!("strace -o /dev/null -e inject={what} tallymark backup shop.backup");
    assert!(home.sh(&inject("write:signal=KILL")).status != Some(0));
    home.sh(&inject("fsync:error=EIO")).failed(1, "");
    let full = "mkdir full; mount -t tmpfs -o size=4k none full; echo > full/f; tallymark backup full/b; ls -A full";
    assert_eq!(home.sh(&in_namespace("m", full)).failed(0, "No space left").stdout, "f\n");
    home.out(
        "cmp before shop.backup && tallymark backup shop.backup && ! cmp -s before shop.backup",
    );

    let file = rusqlite::Connection::open(home.path(".local/share/tallymark/store.db")).unwrap();
    file.execute_batch("DELETE FROM holds WHERE name = 'lasting'").unwrap();
    home.sh("tallymark backup new").failed(1, "open holds");
    home.sh("tallymark move --to sqlite:new.db").failed(1, "open holds");
    assert!(!home.path("new").exists() && !home.path("new.db").exists());
}

#[test]
fn the_next_backup_removes_the_draft_of_a_killed_one_but_not_of_a_running_one() {
    let home = Home::on_sqlite();
    home.out("tallymark counter next n; mkdir to; echo > to/mine.partial");
    home.sh("strace -o /dev/null -e inject=write:signal=KILL tallymark backup to/monday");
    let draft = home.out("ls to/.tallymark-backup-*.partial");
    let in_use = fs::File::open(home.path(draft.trim())).unwrap();
    in_use.lock().unwrap();
    assert_eq!(home.out("tallymark backup to/tuesday > /dev/null; ls to/.*.partial"), draft);
    in_use.unlock().unwrap();
    assert_eq!(
        home.out("tallymark backup to/wednesday > /dev/null; ls -A to"),
        "mine.partial\ntuesday\nwednesday\n"
    );
}

#[test]
fn a_backup_of_format_1_is_restored_whole() {
    let script = format!(
        "set -e; t() {{ faketime '2027-01-15 08:00:00' tallymark \"$@\"; }}
        t restore '{SAMPLES}/backup-1.json' > /dev/null; t export | cmp - '{SAMPLES}/export-1.json'
        t worker list --pool"
    );
    let workers = Home::on_sqlite().out(&script);
    assert!(workers.contains("host=10.0.0.7.app") && workers.contains("device="), "{workers}");
}
