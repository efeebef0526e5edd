//! `hold`, `--key`, and the SQLite store behind them.

use serde_json::json;

use crate::support::Home;

#[test]
fn the_default_store_is_sqlite_in_the_data_folder() {
    let home = Home::on_sqlite();
    let script =
        "c='tallymark counter next n'; $c; $c --store sqlite:.local/share/tallymark/store.db
        XDG_DATA_HOME=relative $c; XDG_DATA_HOME=$PWD/data $c; ls data/tallymark";
    assert_eq!(home.out(script), "1\n2\n3\n1\nstore.db\n");
}

#[test]
fn a_basket_is_held_shown_and_ended_once() {
    let home = Home::on_sqlite();
    let script = "set -e; h='tallymark hold'; tallymark stock init a=b 5; tallymark stock init c 5
        $h create k a=b=3 c=1; $h create k c=1 a=b=3; $h show k
        $h complete k a=b=2; $h complete k a=b=2; $h create r c=1; $h release r; $h release r
        $h list; $h list --state released; tallymark stock show a=b";
    let expected = "open\nopen\nstate=open expires=never\ta=b=3\tc=1\ncompleted\ncompleted\nopen\n\
        released\nreleased\nk\tstate=completed\ta=b=2/3\tc=0/1\nr\tstate=released\tc=1\n\
        r\tstate=released\tc=1\navailable=3 reserved=0 completed=2 exhausted=false\n";
    assert_eq!(home.out(script), expected);
    let item = json!({"name": "c", "units": 1, "completed": 0});
    let shown = home.json("tallymark hold show r --json");
    let expected = json!({"key": "r", "state": "released", "expires": null, "revision": 0, "items": [item],
        "created": shown["created"], "ended": shown["ended"], "note": null});
    assert_eq!(shown, expected);
    assert_eq!(home.json("tallymark hold release r --json")["changed"], false);
    for (command, why) in [
        ("create x c=1 a=b=4", "4 of \"a=b\": only 3 available"),
        ("create x nothing=1", "no such stock"),
        ("create k c=2", "other items"),
        ("create r c=1", "released"),
        ("release k", "completed"),
        ("complete k", "other amounts"),
        ("show x", "no such hold"),
    ] {
        home.sh(&format!("tallymark hold {command}")).failed(3, why);
    }
}

#[test]
fn a_hold_expires_with_no_daemon_and_is_dropped_after_its_retention() {
    let home = Home::on_sqlite();
    let at =
        |time: &str, command: &str| home.sh(&format!("faketime -f {time} tallymark {command}"));
    home.out("tallymark stock init s 1; tallymark hold create k s=1 --ttl 10M");
    assert_eq!(at("+9m", "hold extend k --ttl 5m").stdout, "open\n");
    at("+13m", "stock reserve s 1").failed(3, "0 available");
    assert_eq!(at("+15m", "stock reserve s 1 --retention 1h").stdout, "1\n");
    at("+0", "hold complete k").failed(3, "expired");
    at("+70m", "hold extend k --ttl 5m").failed(3, "expired");
    at("+80m", "hold show k").failed(3, "no such hold");
}

#[test]
fn every_change_takes_a_request_key() {
    let home = Home::on_sqlite();
    let script = "set -e; n=0; while read change; do
            n=$((n + 1)); tallymark $change --key $n > first; tallymark $change --key $n | cmp - first
        done; tallymark counter list; tallymark stock list";
    let changes = "counter set n 4\ncounter next n\ncounter next m\ncounter delete m\nstock init s 9
        stock reserve s 4\nstock complete s 1\nstock release s 1\nstock restock s 2\nstock withdraw s 1
        stock init t 1\nstock delete t\nhold create h s=1 --ttl 1m\nhold extend h --ttl 1h
        hold complete h\nhold create g s=1\nhold release g\n";
    let ran = home.sh_with_input(script, changes.as_bytes());
    assert_eq!(
        ran.stdout, "n\t5\ns\tavailable=6 reserved=2 completed=2 exhausted=false\n",
        "{ran:?}"
    );
    home.sh("tallymark counter next n --key 1").failed(3, "another change");
    assert_eq!(
        home.numbers("export TALLYMARK_KEY=k; tallymark counter next n; tallymark counter next n"),
        [6, 7]
    );
}

#[test]
fn racing_processes_create_one_store_and_hold_exactly_the_stock() {
    let script = "for i in $(seq 30); do
        { tallymark stock init s 10 --key once && tallymark hold create $i s=1; } & done | grep -c open";
    assert_eq!(Home::on_sqlite().numbers(script), [10]);
}

#[test]
fn doctor_finds_totals_that_disagree_with_the_holds() {
    let home = Home::on_sqlite();
    assert!(home.out("HOME=/proc tallymark doctor --worker-dir w").contains("skip  store"));
    home.out("tallymark stock init s 5; tallymark hold create k s=2");
    assert!(home.out("tallymark doctor").contains("ok    holds: 1 open, 0 ended, 0 request keys"));
    let path = home.path(".local/share/tallymark/store.db");
    rusqlite::Connection::open(&path).unwrap().execute("DELETE FROM holds", []).unwrap();
    let ran = home.sh("tallymark doctor");
    assert!(ran.failed(1, "2 of the checks").stdout.contains("\"s\" counts 2 more as held"));

    let mut bytes = std::fs::read(&path).unwrap();
    bytes[4 * 4096..5 * 4096].fill(0);
    std::fs::write(&path, bytes).unwrap();
    assert!(home.sh("tallymark doctor").stdout.contains("fail  database"));
    std::fs::write(&path, "").unwrap();
    assert!(home.sh("tallymark doctor").failed(1, "checks failed").stdout.contains("has 0 bytes"));
}
