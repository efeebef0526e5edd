//! Backups, moves, exports and `doctor`, on stores that lend or borrow stock.

use tallymark_postgres_rig::Server as Postgres;
use tallymark_redis_rig::Server as Redis;

use crate::{samples::with_samples, server::rig::Serving, support::Home};

/// `ferry` runs a command on the gateway's store, and `report` syncs that with TALLYMARK_STORE.
const TOOLS: &str = r#"set -e; t=tallymark
    ferry() { $t "$@" --store sqlite:ferry.db; }
    report() {
        ferry gateway report --credential ferry.key | $t device answer > answer
        ferry gateway accept --credential ferry.key < answer > /dev/null
    }
    sell() { { ferry stock reserve seats "$1"; ferry stock complete seats "$1"; } > /dev/null; }
    figures() { "${1:-$t}" stock show seats | cut -d ' ' -f 1-3; }
    "#;

/// The ferry has 20 of 100 seats, and has reported 3 more as sold.
fn lending() -> Home {
    let home = Home::on_sqlite();
    run(
        &home,
        "$t stock init seats 100; $t device add ferry -o ferry.key; $t device allot ferry seats=20
        $t device add 'idle \"é\"' -o idle.key; report; sell 3; report",
    );
    home
}

#[track_caller]
fn run(home: &Home, script: &str) -> String {
    home.out(&format!("{TOOLS}{script}"))
}

#[test]
fn a_device_goes_on_after_each_move_between_the_three_stores() {
    let (home, postgres, redis) = (lending(), Postgres::start(""), Redis::start(""));
    let script = format!(
        "books() {{ $t device list --json; $t hold list --json; $t journal --json; }}
        for to in {} {} sqlite:last.db; do
            books > before; $t move --to $to > /dev/null; sell 1
            ferry gateway report --credential ferry.key | $t device answer 2>&1 | grep -c moved || :
            export TALLYMARK_STORE=$to; books | cmp - before
            report; figures; $t doctor | grep -c '2 read, with 20 units out'
        done",
        postgres.url(),
        redis.url()
    );
    let after = |sold| format!("1\navailable={} reserved=20 completed={sold}\n1\n", 80 - sold);
    assert_eq!(run(&home, &script), [4, 5, 6].map(after).concat());
}

#[test]
fn a_restored_store_learns_from_a_report_what_it_had_lent_since() {
    let (home, postgres, redis) = (lending(), Postgres::start(""), Redis::start(""));
    let taken = run(&home, "$t backup saved; sell 5; report; sell 2");
    assert!(taken.contains(" devices=2 "), "{taken}");
    let (cursor, live) = (taken.trim().rsplit('=').next().unwrap(), run(&home, "figures"));
    let replayed = format!("$t journal --name seats --after {cursor} | tail -n 1");
    assert!(run(&home, &replayed).contains(live.trim()), "{}", run(&home, &replayed));
    for url in [postgres.url(), redis.url(), "sqlite:new.db".into()] {
        // Each store hears the same report, and the ferry none of the answers.
        let script = format!(
            "export TALLYMARK_STORE={url}; $t restore saved 2>&1 | grep -c 'each device report'; figures
            ferry gateway report --credential ferry.key | $t device answer > /dev/null
            $t resume > /dev/null; figures; $t doctor | grep -c 'warn.*stopped.*\"ferry\"'"
        );
        assert_eq!(
            run(&home, &script),
            "1\navailable=77 reserved=20 completed=3\navailable=72 reserved=18 completed=10\n1\n"
        );
    }
}

#[test]
fn a_shortfall_that_a_stocktake_has_settled_is_not_settled_again_by_the_next_loan() {
    let home = lending();
    // 63 are sold, of which the restored store can cover 43.
    let script = "$t backup saved > /dev/null; for _ in 1 2 3; do sell 20; report; done
        export TALLYMARK_STORE=sqlite:new.db; $t restore saved > /dev/null; report
        $t device allot ferry seats=0; report; report; $t stock count seats 37; $t resume > /dev/null
        $t device allot ferry seats=20; report; $t stock count seats 37; figures; figures ferry
        $t device allot ferry seats=0; report; report; figures; $t device show ferry | grep ^stock";
    assert_eq!(
        run(&home, script),
        "available=17 reserved=20 completed=43\navailable=20 reserved=0 completed=63\n\
         available=37 reserved=0 completed=43\n\
         stock=seats level=0 out=0 sold=63 returned=40 shortfall=20\n"
    );
}

#[test]
fn a_restored_gateway_takes_no_old_answer_and_returns_nothing_that_it_may_have_sold() {
    let home = lending();
    // The last 2 sales are never reported.
    let script =
        "ferry backup saved > /dev/null; cp answer old1; sell 5; report; cp answer old2; sell 2
        ferry() { $t \"$@\" --store sqlite:new.db; }; ferry restore saved > /dev/null
        replay() { for old in old1 old2; do
            ferry gateway accept --credential ferry.key < $old 2> why || grep -c $1 why
        done; }
        replay suspended; ferry resume > /dev/null; replay incarnation
        report; report; figures ferry; figures
        old=$($t device show ferry | sed -n 's/^incarnation=\\([0-9a-f]*\\).*/\\1/p')
        $t device write-off ferry --incarnation ${old:0:16} seats=10; report; figures ferry; figures";
    assert_eq!(
        run(&home, script),
        "1\n1\n1\n1\navailable=0 reserved=0 completed=0\navailable=72 reserved=20 completed=8\n\
         available=20 reserved=0 completed=0\navailable=70 reserved=20 completed=10\n"
    );
}

#[test]
fn a_restore_that_stops_among_a_gateways_stocks_is_not_resumed() {
    let home = lending();
    run(&home, "ferry backup saved; $t journal keep default --store sqlite:new.db");
    let sql = |text| rusqlite::Connection::open(home.path("new.db")).unwrap().execute_batch(text);
    sql("CREATE TRIGGER full BEFORE INSERT ON devices WHEN NEW.name LIKE 'borrowed %'
        BEGIN SELECT RAISE(ABORT, 'the disk is full'); END")
    .unwrap();
    let new = |command: &str| home.sh(&format!("tallymark {command} --store sqlite:new.db"));
    assert_ne!(new("restore saved").status, Some(0));
    assert!(new("stock show seats").stdout.starts_with("available=20"));
    new("resume").failed(3, "run the restore again");
    sql("DROP TRIGGER full").unwrap();
    assert_eq!([new("restore saved").status, new("resume").status], [Some(0); 2]);
    assert_eq!(new("stock list").stdout, "");
}

#[test]
fn a_backup_with_secrets_is_for_its_owner_alone() {
    let home = lending();
    let script = "umask 022; $t backup b > /dev/null; chmod 644 b; $t backup b > /dev/null
        stat -c %a b; grep -c $(cut -d ' ' -f 4 ferry.key) b";
    assert_eq!(run(&home, script), "600\n1\n");
    home.sh("umask 022; tallymark backup - > open").failed(0, "secrets");
    assert_eq!(home.sh("umask 077; tallymark backup - > closed").stderr, "");
}

#[test]
fn no_copy_leaves_the_devices_behind() {
    let home = lending();
    home.out("tallymark backup saved");
    let (source, target) =
        (Serving::start(&home, ""), Serving::start(&home, "--store sqlite:t.db"));
    for command in ["backup copy", "move --to sqlite:copy"] {
        home.sh(&format!("tallymark {command} --store {}", source.url)).failed(2, "secrets");
        assert!(!home.path("copy").exists());
    }
    for (url, why) in [(&*target.url, "secrets"), ("file:files", "has no devices")] {
        home.sh(&format!("tallymark restore saved --store {url}")).failed(2, why);
        home.sh(&format!("tallymark move --to {url}")).failed(2, why);
        assert_eq!(home.out(&format!("tallymark counter next n --store {url}")), "1\n");
    }
    assert_eq!(run(&home, "sell 1; report; figures"), "available=76 reserved=20 completed=4\n");
    let doctor = format!("tallymark doctor --store {} | grep devices", source.url);
    assert!(home.out(&doctor).contains("20 units out"));
}

#[test]
fn an_export_waits_until_the_units_are_back_and_an_import_takes_no_loans() {
    let home = lending();
    let server = Serving::start(&home, "");
    for store in [String::new(), format!("--store {}", server.url)] {
        assert_eq!(home.sh(&format!("tallymark export {store}")).failed(3, "is lent").stdout, "");
    }
    home.out("tallymark backup saved");
    for (kind, why) in [("hold", "lent to a device"), ("device", "restore the whole backup")] {
        let file = format!(
            r#"echo '{{"format":"tallymark-export","version":2}}'; grep -m 1 '"kind":"{kind}"' saved
            echo '{{"kind":"end","entries":1}}'"#
        );
        home.sh(&format!("({file}) | tallymark import - --store sqlite:new.db")).failed(2, why);
    }
    run(&home, "$t device allot ferry seats=0; report; report");
    home.sh("tallymark export > all.json").failed(0, "leaves out the devices");
    let script = "export TALLYMARK_STORE=sqlite:new.db; $t import all.json; figures";
    assert_eq!(
        run(&home, script),
        "added=1 replaced=0 unchanged=0 kept=0\navailable=97 reserved=0 completed=3\n"
    );
}

#[test]
fn a_gateway_moves_only_to_sqlite_and_is_not_exported() {
    let (home, redis) = (lending(), Redis::start(""));
    let ferry = |command: &str| home.sh(&format!("tallymark {command} --store sqlite:ferry.db"));
    ferry("export").failed(3, "\"seats\" is lent to this gateway");
    ferry(&format!("move --to {}", redis.url())).failed(2, "must be SQLite");
    let script = "sell 4; ferry move --to sqlite:new.db > /dev/null
        ferry() { $t \"$@\" --store sqlite:new.db; }; report; figures; figures ferry";
    assert_eq!(
        run(&home, script),
        "available=73 reserved=20 completed=7\navailable=20 reserved=0 completed=7\n"
    );
}

#[test]
fn doctor_finds_a_lent_hold_that_disagrees_and_books_that_are_damaged() {
    let (home, postgres) = (lending(), Postgres::start(""));
    home.out(&format!("tallymark move --to {}", postgres.url()));
    let doctor = || home.sh(&format!("tallymark doctor --store {}", postgres.url())).stdout;
    let has =
        |words: [&str; 2]| doctor().lines().any(|it| words.iter().all(|word| it.contains(word)));
    postgres.run("UPDATE tallymark.holds SET units = '{22}'");
    assert!(has(["warn", "\"tallymark-loan/ferry/1\""]), "{}", doctor());
    postgres.run("UPDATE tallymark.devices SET body = body || ' x' WHERE name = 'device ferry'");
    assert!(has(["fail", "damaged: \"device ferry\""]), "{}", doctor());
    let secret = home.out("cut -d ' ' -f 4 ferry.key");
    assert!(!doctor().contains(secret.trim()));
}

#[test]
fn the_samples_keep_a_device_whose_report_is_still_answered() {
    let (home, postgres, redis) = (with_samples(), Postgres::start(""), Redis::start(""));
    postgres.run(&std::fs::read_to_string(home.path("postgres-1.sql")).unwrap());
    home.out(&format!("redis-cli -p {} < redis-2.txt", redis.port));
    home.out("tallymark restore backup-1-device.json --store sqlite:new.db");
    for url in [postgres.url(), redis.url(), "sqlite:store-3.db".into(), "sqlite:new.db".into()] {
        let script = format!(
            "export TALLYMARK_STORE={url}; $t resume > /dev/null; $t stock show tickets
            $t device answer < report-1.bin > /dev/null; $t stock show tickets"
        );
        assert_eq!(
            run(&home, &script),
            "available=30 reserved=20 completed=0 exhausted=false\n\
             available=27 reserved=20 completed=3 exhausted=false\n"
        );
    }
}
