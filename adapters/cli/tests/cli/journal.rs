//! `journal`, and what `backup`, `move`, `export` and `doctor` make of the journal and of older stores.

use tallymark::{CounterOp, Request};
use tallymark_redis_rig::Server as Redis;

use crate::{sales::SALE, samples::with_samples, server::rig::Serving, support::Home};

/// `cursor N` prints that of the Nth entry, and `values` sums up the counters' values that it is given.
const TOOLS: &str = r#"set -e; export TALLYMARK_STORE=sqlite:s.db; j='tallymark journal'
    cursor() { $j | sed -n "$1p" | cut -f 1; }
    values() { grep -o 'value=[0-9]*' | cut -d = -f 2 | awk 'NR == 1 { first = $1 } END { print NR, first, $1 }'; }
    "#;

#[test]
fn the_options_choose_entries_across_pages() {
    let home = Home::new();
    let store = tallymark::open(&format!("sqlite:{}", home.path("s.db").display())).unwrap();
    let pair = ["a", "b"].map(|name| Request::counter(name, CounterOp::NEXT));
    for _ in 0..5 {
        store.batch(&pair.repeat(2500)).unwrap();
    }
    for (options, expected) in [
        ("", "25000 1 12500"),
        ("--name a", "12500 1 12500"),
        ("--last 3", "3 12499 12500"),
        ("--last 22000", "22000 1501 12500"),
        ("--last 99999 --name b", "12500 1 12500"),
        ("--after $(cursor 2) --before $(cursor 20005)", "20002 2 10002"),
        ("--before $(cursor 21001) --last 10002 --name a", "10002 499 10500"),
        ("--after $(cursor 24990) --last 20", "10 12496 12500"),
    ] {
        assert_eq!(
            home.out(&format!("{TOOLS} $j {options} | values")).trim(),
            expected,
            "{options}"
        );
    }
    let none = "$j --last 0; $j --name c; $j --before $(cursor 1); $j --after $(cursor 9) --before $(cursor 3)";
    assert_eq!(home.out(&format!("{TOOLS} {none}; $j | head -n 1 | values")), "1 1 1\n");
    for (script, status, why) in [
        ("$j --after 7", 2, "not a cursor"),
        ("$j --before 99999-00000000", 2, "another store"),
        ("$j --name a keep off", 2, "whole journal"),
        ("$j keep 0", 2, "`off` keeps none"),
        ("old=$(cursor 1); $j keep 10; $j --after $old", 2, "no longer kept"),
        ("$j keep off; $j", 3, "journal is off"),
    ] {
        home.sh(&format!("{TOOLS} {script}")).failed(status, why);
    }
}

#[test]
fn a_follower_prints_an_expiry_unasked_and_ends_when_its_pipe_closes() {
    let script = format!(
        "{TOOLS} tallymark stock init s 1; tallymark hold create o s=1 --ttl 500ms > /dev/null
        timeout 120 $j --follow | head -n 3 | cut -f 3"
    );
    let ran = Home::new().sh(&script);
    assert_eq!(
        (ran.status, &*ran.stdout, &*ran.stderr),
        (Some(0), "stock_init\nhold_create\nhold_expire\n", "")
    );
}

#[test]
fn a_users_text_cannot_pass_for_other_fields() {
    let home = Home::on_sqlite();
    home.out("tallymark counter set 'a value=7' 1 --key 'k note=x' --note '\"<b>\" \\ 雪'");
    assert_eq!(
        home.out("tallymark journal | cut -f 3-"),
        "counter_set\ta value=7\tvalue=1 key=\"k note=x\" note=\"\\\"<b>\\\" \\\\ 雪\"\n"
    );
    assert_eq!(home.json("tallymark journal --json")["note"], "\"<b>\" \\ 雪");
}

#[test]
fn the_journal_and_the_settings_follow_a_store_from_kind_to_kind() {
    let (home, redis) = (Home::on_sqlite(), Redis::start(""));
    let server = Serving::start(&home, "--store sqlite:served.db");
    let all = "all() { $t journal --json; $t journal keep --json; $t export; }";
    let sell = "$t transaction sale.json --key o/pay";
    let script = format!(
        "{SALE}; {all}; $t journal keep 400d; $t retention 7d; {sell} > sold; all > first
        for to in {} {} sqlite:last.db; do
            $t move --to $to | grep -c \" journal=4 cursor=$($t journal --last 1 | cut -f 1)$\"
            export TALLYMARK_STORE=$to; {sell} | cmp - sold; all | cmp - first
        done
        $t backup b > /dev/null; export TALLYMARK_STORE=sqlite:restored.db; $t restore b > /dev/null; all | cmp - first",
        redis.url(),
        server.url
    );
    assert_eq!(home.out(&script), "1\n1\n1\n");
}

#[test]
fn a_target_of_an_older_format_is_refused_or_the_operator_hears_what_is_left_behind() {
    let home = with_samples();
    let old = rusqlite::Connection::open(home.path("old.db")).unwrap();
    old.execute_batch(include_str!("../../../../tests/samples/store-1.sql")).unwrap();
    home.out(
        "set -e; t() { tallymark \"$@\" --store sqlite:old.db; }
        t hold release open; t stock delete 'two words'; t counter delete '=a;b'; t counter delete invoice",
    );
    old.execute_batch("DELETE FROM holds; DELETE FROM request_keys").unwrap();
    drop(old);
    let on = |store: &str, script: &str| {
        home.sh(&format!("set -e; export TALLYMARK_STORE=sqlite:{store}; {script}"))
    };
    assert!(
        on("old.db", "tallymark doctor").stdout.contains("warn  format: the store has an older")
    );
    on("old.db", "tallymark number {N}").failed(3, "tallymark upgrade");

    assert_eq!(
        on("a.db", "tallymark number {N} --key k; tallymark journal keep off").status,
        Some(0)
    );
    assert!(on("a.db", "tallymark doctor").stdout.contains("ok    journal: off"));
    for copy in ["move --to sqlite:old.db", "export | tallymark import - --store sqlite:old.db"] {
        on("a.db", &format!("tallymark {copy}"))
            .failed(3, "newest kinds")
            .failed(3, "tallymark upgrade");
    }
    let hold = "tallymark stock init s 1; tallymark hold create h s=1; tallymark doctor";
    assert!(on("b.db", hold).stdout.contains("ok    journal: on, with 2 entries"));
    on("b.db", "tallymark move --to sqlite:old.db").failed(3, "the journal would be lost");
    on("b.db", "tallymark journal keep off; tallymark move --to sqlite:old.db")
        .failed(0, "when each hold was created");
    assert_eq!(on("old.db", "tallymark hold complete h").stdout, "completed\n");

    on("c.db", "tallymark counter set n 1; tallymark move --to file:files")
        .failed(0, "leaves the journal behind");
    assert_eq!(home.out("tallymark counter next n --store file:files"), "2\n");
}

#[test]
fn the_samples_with_a_journal_and_a_transaction_are_read_whole() {
    let script = "set -e; t() { faketime '2027-01-15 08:00:00' tallymark \"$@\"; }
        for file in export-2.json export-2.csv; do
            export TALLYMARK_STORE=sqlite:$file.db; t import $file > /dev/null; t export | cmp - export-2.json
        done
        export TALLYMARK_STORE=sqlite:b.db; t restore backup-1-journal.json | cut -d ' ' -f 4
        t export | cmp - export-2.json; t export --format csv | cmp - export-2.csv
        t retention; t journal keep; t journal --last 1 | cut -f 3-";
    assert_eq!(
        with_samples().out(script),
        "journal=8\n7d\n400d\nnumber_next\tR{N}\tvalue=1 text=R1 key=receipt\n"
    );
}
