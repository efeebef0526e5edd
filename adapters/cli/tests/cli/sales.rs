//! `transaction`, `number`, `retention`, and holds that change.

use serde_json::json;

use crate::support::{Home, in_namespace};

/// `sale.json` completes the hold `o` and takes a number.
pub const SALE: &str = r#"set -e; t=tallymark; $t stock init seats 5; $t hold create o seats=2 > /dev/null
    echo '{"operations": [{"op": "hold_complete", "name": "o"},
        {"op": "number_next", "name": "INV-{YYYY}-{N:4}", "date": "2026-11-30"}], "note": "Zoë"}' > sale.json"#;

fn home_with_sale() -> Home {
    let home = Home::on_sqlite();
    home.out(SALE);
    home
}

#[test]
fn a_sale_happens_once_and_its_key_repeats_the_answers() {
    let home = home_with_sale();
    let sell = "tallymark transaction sale.json --key o/pay";
    assert_eq!([home.out(sell), home.out(sell)], ["completed\nINV-2026-0001\n"; 2]);
    let results = &home.json(&format!("{sell} --json"))["results"];
    assert_eq!(
        (&results[1]["text"], &results[1]["changed"]),
        (&json!("INV-2026-0001"), &json!(false))
    );
    home.sh("tallymark transaction sale.json")
        .failed(3, "operations[0], hold_complete \"o\": this was done before");
    assert_eq!(home.out("tallymark counter list"), "INV-2026-{N}\t1\n");
}

#[test]
fn a_refused_transaction_names_the_operation_and_the_item_and_changes_nothing() {
    let home = home_with_sale();
    let with = |second: &str| {
        format!(r#"{{"operations": [{{"op": "counter_next", "name": "n"}}, {second}]}}"#)
    };
    let many = [r#"{"op": "counter_next", "name": "n"}"#; 100].join(",");
    let short = r#"{"op": "hold_create", "name": "p", "items": [{"name": "seats", "units": 4}]}"#;
    for (body, status, why) in [
        (with(short), 3, r#"operations[1], hold_create "p": 4 of "seats": only 3 available"#),
        (with(r#"{"op": "stock_reserve", "name": "seats", "units": 4}"#), 3, "only 3 available"),
        (
            with(r#"{"op": "stock_reserve", "name": "seats"}"#),
            2,
            r#"operations[1], stock_reserve "seats": this `op` needs `units`"#,
        ),
        (with(r#"{"op": "counter_next", "name": "m", "key": "k"}"#), 2, "give the transaction one"),
        (with(r#"{"op": "counter_next", "name": "m", "stpe": 2}"#), 2, "unknown field `stpe`"),
        (with(r#"{"op": "number_next", "name": "A"}"#), 2, "exactly one {N}"),
        (with(&many), 2, "1 to 100 operations"),
        (r#"{"operations": []}"#.into(), 2, "1 to 100 operations"),
        (with(short)[..60].into(), 2, "standard input: "),
        (format!("[{short}]"), 2, r#"like {"operations""#),
        (String::new(), 2, "is empty"),
        ("PK\x03\x04\0\0".into(), 2, "not text"),
    ] {
        let ran = home.sh_with_input("tallymark transaction -", body.as_bytes());
        assert_eq!(ran.failed(status, why).stdout, "");
    }
    home.sh("tallymark transaction missing.json").failed(2, "cannot read missing.json");
    home.sh("tallymark transaction .").failed(2, "directory");
    home.sh("tallymark transaction <(echo {; yes '')").failed(2, "longer than the limit");
    home.sh("tallymark transaction sale.json --store file:files").failed(2, "SQLite");
    assert_eq!(home.out("tallymark counter list"), "");
}

#[test]
fn a_transaction_is_read_in_the_encodings_that_editors_save() {
    for encoding in ["UTF-16", "UTF-16BE", "WINDOWS-1252"] {
        let script = format!(
            "sed 's/$/\\r/' sale.json | iconv -f UTF-8 -t {encoding} | tallymark transaction - > /dev/null
            tallymark journal --last 1 --json"
        );
        assert_eq!(home_with_sale().json(&script)["note"], "Zoë", "{encoding}");
    }
}

#[test]
fn a_number_has_the_date_of_its_zone_even_on_a_machine_without_zone_files() {
    let home = Home::on_sqlite();
    let number = "faketime \"2026-12-31 23:30\" tallymark number {YY}{MM}{DD}-{N:3}";
    let script = format!(
        "test ! -d /usr/share/zoneinfo || mount -t tmpfs none /usr/share/zoneinfo
        {number}; {number} --time-zone Europe/Berlin --key k; {number} --date 2027-01-01
        {number} --time-zone Europe/Berlin --key k"
    );
    assert_eq!(
        home.out(&in_namespace("m", &script)),
        "261231-001\n270101-001\n270101-002\n270101-001\n"
    );
    let printed = home.json("tallymark number 'A{N}' --date 2026-11-30 --json --store file:files");
    assert_eq!(printed, json!({"text": "A1", "value": "1", "date": "2026-11-30"}));
    for (arguments, why) in [
        ("A", "exactly one {N}"),
        ("{N}{N}", "exactly one {N}"),
        ("{N} --time-zone Mars/Olympus", "no such time zone"),
        ("{N} --date 2026-02-30", "like 2026-11-30"),
        ("{N} --date 2026-11-30 --time-zone UTC", "cannot be used with"),
    ] {
        home.sh(&format!("tallymark number {arguments}")).failed(2, why);
    }
}

#[test]
fn a_basket_changes_and_is_completed_in_steps() {
    let home = Home::on_sqlite();
    let script = "set -e; h='tallymark hold'; tallymark stock init a 5; tallymark stock init b 5
        $h create k a=1 --note 'for \"Zoë\" हिंदी'; $h change k a=3 b=2 --revision 0
        $h complete k a=2 --keep-open; $h show k";
    assert_eq!(home.out(script), "open\nopen\nopen\nstate=open expires=never\ta=2/3\tb=2\n");
    for (command, status, why) in [
        ("change k a=3 b=6", 3, "6 of \"b\": only 3 available"),
        ("change k a=4 --revision 0", 3, "revision 1"),
        ("change k a=1", 3, "below the 2"),
        ("change k a=0", 2, "release it"),
        ("change k a=3 --revision -1", 2, "whole number"),
        ("complete k --keep-open", 2, "NAME=N"),
        ("release k --note $'a\\tb'", 2, "a note can have"),
    ] {
        home.sh(&format!("tallymark hold {command}")).failed(status, why);
    }
    assert_eq!(
        home.out("tallymark hold release k; tallymark hold list"),
        "released\nk\tstate=released\ta=2/3\tb=2\n"
    );
    let shown = home.json("tallymark hold show k --json");
    let [created, ended] = ["created", "ended"].map(|field| shown[field].as_str().unwrap());
    assert_eq!((&shown["revision"], &shown["note"]), (&json!(1), &json!("for \"Zoë\" हिंदी")));
    assert_eq!(
        home.out("tallymark hold list --long"),
        format!(
            "k\tstate=released revision=1 created={created} ended={ended} note=\"for \\\"Zoë\\\" हिंदी\"\ta=2/3\tb=2\n"
        )
    );
}

#[test]
fn a_stocktake_may_find_nothing() {
    let script = "tallymark stock init s 5; tallymark stock count s 0 --json";
    assert_eq!(Home::new().json(script)["available"], 0);
}

#[test]
fn a_stores_own_retention_wins_until_it_is_taken_back() {
    let script = "set -e; t=tallymark; $t retention 7d; $t retention; $t counter next n --key k --retention 1h
        faketime -f +6d $t counter next n --key k; $t retention default --json; $t retention";
    let home = Home::on_sqlite();
    assert_eq!(
        home.out(script),
        "7d\n1\n1\n{\"retention_ms\":null,\"journal\":\"default\"}\ndefault\n"
    );
    home.sh("tallymark retention 7").failed(2, "with its unit");
    home.sh("tallymark retention 0s").failed(2, "from 1 ms");
}

#[test]
fn setting_a_counter_back_is_pointed_out_with_the_value_that_it_had() {
    let home = Home::on_sqlite();
    let set = |words| home.sh(&format!("tallymark counter set n {words}")).stderr;
    assert_eq!([set("1041 --key start"), set("1045"), set("1045")], [""; 3]);
    assert_eq!(set("1041 --key start"), "");
    assert!(set("1041").contains("\"n\" was 1045; if it counts upwards, it now repeats values"));
    assert_eq!(home.out("tallymark counter get n"), "1041\n");
}

#[test]
fn setting_a_pattern_in_place_of_its_counter_is_pointed_out() {
    let home = Home::on_sqlite();
    let set =
        |name| home.sh(&format!("faketime 2026-06-01 tallymark counter set '{name}' 7")).stderr;
    assert!(set("INV-{YYYY}-{N:4}").contains(r#"such as "INV-2026-{N}""#));
    assert_eq!(set("INV-2026-{N}") + &set("invoice"), "");
}
