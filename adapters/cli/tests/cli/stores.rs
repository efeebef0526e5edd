//! `counter` and `stock`.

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
