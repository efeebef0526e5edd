//! `counter` and `stock`, and the stores on disk that they use.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::json;

use crate::support::Home;

#[test]
fn a_counter_counts_is_listed_and_is_deleted() {
    let home = Home::new();
    let script = "set -e; c='tallymark counter'
        $c next n; $c next n --step -5; $c next n --last-used 99; $c get n
        $c set ../x -9007199254740993; $c next -- -dash; $c list; $c delete n";
    assert_eq!(home.out(script), "1\n-4\n100\n100\n1\n-dash\t1\n../x\t-9007199254740993\nn\t100\n");
    let value = json!({"name": "../x", "value": "-9007199254740993"});
    assert_eq!(home.json("tallymark counter get ../x --json"), value);
    home.sh("tallymark counter get n").failed(3, "no such counter");
    home.sh("tallymark counter next ../x --step -9223372036854775807").failed(3, "range");
}

#[test]
fn stock_moves_and_refusals_exit_with_3() {
    let home = Home::new();
    let script = "set -e; s='tallymark stock'
        $s init a 1; $s init a 10 --reset; $s reserve a 4; $s complete a 1; $s release a 1
        $s restock a 2; $s withdraw a 3; $s reserve a 99 --partial; $s list";
    assert_eq!(
        home.out(script),
        "4\n3\n6\na\tavailable=0 reserved=8 completed=1 exhausted=false\n"
    );
    for (command, why, printed) in [
        ("reserve a 1", "1 wanted, 0 available", "0\n"),
        ("withdraw a 1", "0 available", "0\n"),
        ("complete a 9", "only 8 reserved", ""),
        ("init a 5", "exists already", ""),
        ("init a 5 --reset", "cannot be reset", ""),
        ("show b", "no such stock", ""),
    ] {
        assert_eq!(home.sh(&format!("tallymark stock {command}")).failed(3, why).stdout, printed);
    }
    assert_eq!(
        home.json("tallymark stock complete a 8; tallymark --json stock show a"),
        json!({"name": "a", "available": 0, "reserved": 0, "completed": 9, "exhausted": true})
    );
    assert_eq!(home.out("tallymark stock delete a; tallymark stock list"), "");
}

#[test]
fn racing_buyers_take_exactly_the_stock() {
    let script = "tallymark stock init seats 10
        for i in $(seq 40); do tallymark stock reserve seats 1 & done | grep -c 1";
    assert_eq!(Home::new().numbers(script), [10]);
}

#[test]
fn create_false_refuses_a_missing_store_and_opens_one_that_exists() {
    for scheme in ["sqlite", "file"] {
        let home = Home::new();
        let next = |rest: &str| format!("tallymark counter next n --store '{scheme}:{rest}'");
        home.sh(&next("s?create=false")).failed(1, "create=false");
        for wrong in
            ["s?mode=rw", "s?create=no", "s?create", "s?create=true&ca=/a/b", "?create=true"]
        {
            assert_eq!(home.sh(&next(wrong)).status, Some(2), "{wrong}");
        }
        assert_eq!(home.out("ls -A"), "");
        let urls = ["s?create=true", "s?create=false", "s", "s?create=false\n"];
        assert_eq!(home.numbers(&urls.map(next).join(" && ")), [1, 2, 3, 4]);

        // Names that only look like options: those that exist, and those with no word after the `?`.
        home.out("mv s 's?create=false'; mkdir 'a?b=c'");
        let urls = ["s?create=false", "a?b=c/s", "a?b=c/s?create=false", "why?.db"];
        assert_eq!(home.numbers(&urls.map(next).join(" && ")), [5, 1, 2, 1]);
    }
    let home = Home::new();
    home.sh("mkdir -p mount/lost+found; tallymark counter next n --store file:mount?create=false")
        .failed(1, "create=false");
    home.sh("tallymark counter next n --store 'redis://127.0.0.1:1?group=a?create=false'")
        .failed(2, "separate options with &");
}

#[test]
fn white_space_around_a_path_starts_no_second_store_or_worker_folder() {
    for name in ["WORKER_DIR", "CLAIM_DIR"] {
        Home::new().sh(&format!("TALLYMARK_{name}='ids\r' tallymark id")).failed(2, "white space");
    }
    for scheme in ["sqlite", "file"] {
        let home = Home::new();
        let next = |path: &str| format!("tallymark counter next n --store '{scheme}:{path}'");
        home.out(&next("s"));
        for path in ["s ", "s\r", "s\t?create=true", " s"] {
            home.sh(&next(path)).failed(2, "white space");
        }
        assert_eq!(home.out(&format!("mv s 's '; {}", next("s "))), "2\n");
    }
}

#[test]
fn a_sqlite_store_with_a_hard_link_is_refused_under_both_names() {
    let home = Home::new();
    let next = |name| format!("tallymark counter next n --store sqlite:{name}");
    home.out(&format!("{}; ln one two", next("one")));
    for name in ["one", "two"] {
        home.sh(&next(name)).failed(1, "hard link");
    }
    assert_eq!(home.out(&format!("rm two; ln -s one two; {}", next("two"))), "2\n");
}

#[test]
fn a_long_wait_for_another_process_is_reported_and_then_ends_well() {
    let home = Home::new();
    home.out("tallymark counter next n; tallymark counter next n --store sqlite:s.db");
    let file = File::open(home.path(home.out("ls store/*.counter").trim_end())).unwrap();
    file.lock().unwrap();
    let holders = (file, home.lock_sqlite("s.db"));
    let commands = [
        ("counter list", ".counter"),
        ("export", ".counter"),
        ("doctor", ".counter"),
        ("doctor --store sqlite:s.db", "s.db"),
        ("counter next n --store sqlite:s.db", "s.db"),
    ];
    let mut waiting = commands.map(|(command, _)| {
        let mut command = home.command(&format!("exec timeout 60 tallymark {command}"));
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    });
    for (child, (command, file)) in waiting.iter_mut().zip(commands) {
        let mut line = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.contains("still waiting for") && line.contains(file), "{command}: {line}");
    }
    drop(holders);
    assert!(waiting.iter_mut().all(|child| child.wait().unwrap().success()));
}
