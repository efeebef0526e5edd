//! `export` and `import`.

use serde_json::json;

use crate::support::{Home, Ran, in_namespace};

const SHOP: &str = r#"set -e; t=tallymark
    for name in =1+1 +a -a @a "'a" 007 1e5 'a;=b' "a;'b" 'a,"b"' ' pad ' MAR1 true é😀 'a\'; do
        $t counter set -- "$name" -9223372036854775808; $t stock init -- "$name" 9007199254740991
    done
    $t stock init s 10 --key made; $t stock reserve s 1; $t counter next n --key '=cmd'
    $t hold create open s=2 'a;=b=1' --ttl 1h --key click; $t hold create lasting s=3
    $t hold create paid s=2; $t hold complete paid s=1; $t export > all.json"#;

pub fn shop() -> Home {
    let home = Home::on_sqlite();
    home.out(SHOP);
    home
}

fn import(file: impl AsRef<[u8]>) -> Ran {
    let script = "tallymark import - > /dev/null; status=$?; tallymark counter list; tallymark stock list; exit $status";
    Home::on_sqlite().sh_with_input(script, file.as_ref())
}

#[test]
fn both_formats_import_back_unchanged_and_can_be_imported_twice() {
    for format in ["json", "csv"] {
        let script = format!(
            "set -e; tallymark export --format {format} > file; export TALLYMARK_STORE=sqlite:new.db
            tallymark import file --dry-run; test ! -e new.db; tallymark import file
            tallymark export | cmp - all.json; tallymark import file; tallymark import file --force
            tallymark counter next n --key =cmd; tallymark hold complete paid s=1; tallymark hold complete open"
        );
        let (new, same) = (
            "added=38 replaced=0 unchanged=0 kept=0\n",
            "added=0 replaced=0 unchanged=38 kept=0\n",
        );
        assert_eq!(
            shop().out(&script),
            [new, new, same, same, "1\ncompleted\ncompleted\n"].concat()
        );
    }
}

#[test]
fn no_cell_of_an_exported_csv_is_a_formula_or_gets_rounded() {
    let text = shop().out("tallymark export --format csv");
    for delimiter in [b',', b';'] {
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader.delimiter(delimiter).flexible(true).from_reader(text.as_bytes());
        for cell in reader
            .into_records()
            .flat_map(|row| Vec::from_iter(row.unwrap().iter().map(str::to_owned)))
        {
            let is_long_number = cell.len() > 11 && cell.parse::<f64>().is_ok();
            assert!(
                !cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_long_number,
                "{cell}"
            );
        }
    }
    assert!(["'007", "'1e5", "'MAR1", "'true"].iter().all(|name| text.contains(name)));
}

#[test]
fn the_file_store_exports_and_imports_all_but_holds() {
    let home = shop();
    let files = "TALLYMARK_STORE=file:files tallymark";
    home.sh(&format!("{files} import all.json")).failed(2, "sqlite:FILE");
    assert!(!home.path("files").exists());
    let script = format!(
        "set -e; {files} import all.json --without-holds; {files} import all.json --without-holds
        {files} export | tallymark import - --store sqlite:new.db; tallymark stock show s --store sqlite:new.db"
    );
    let out = home.out(&script);
    assert!(
        out.contains("unchanged=32")
            && out.ends_with("available=3 reserved=6 completed=1 exhausted=false\n")
    );
}

#[test]
fn what_differs_is_kept_unless_forced() {
    let home = Home::on_sqlite();
    home.out("printf 'name,value,available\\nn,5,\\nnew,1,\\ns,,7\\n' > a.csv; tallymark counter set n 9; tallymark stock init s 1");
    let ran = home.sh("tallymark import a.csv");
    assert_eq!(
        (ran.status, ran.stdout.as_str()),
        (Some(3), "added=1 replaced=0 unchanged=0 kept=2\n")
    );
    assert!(ran.stderr.contains("line 2: the counter \"n\" is 9 in the store and 5 in the file"));
    let script = "tallymark import a.csv --force --dry-run > /dev/null; tallymark counter get n
        tallymark import a.csv --force; tallymark counter get n; tallymark stock reserve s 7";
    home.sh("tallymark import a.csv --force --dry-run").failed(0, "goes back from 9 to 5");
    assert_eq!(home.out(script), "9\nadded=0 replaced=2 unchanged=1 kept=0\n5\n7\n");
}

#[test]
fn an_import_that_is_killed_at_any_commit_is_finished_by_the_next() {
    let home = shop();
    for nth in 1.. {
        let script = format!(
            "export TALLYMARK_STORE=sqlite:{nth}.db
            strace -o /dev/null -e inject=fsync:signal=KILL:when={nth} tallymark import all.json > /dev/null
            echo $?; tallymark import all.json > /dev/null && tallymark export | cmp - all.json"
        );
        let status = home.out(&script);
        if status != "137\n" {
            assert!(nth > 9 && status == "0\n", "{status}");
            break;
        }
    }
}

#[test]
fn an_interrupted_import_goes_on_from_its_checkpoint_unless_entries_have_gone() {
    let script = "set -e; export TALLYMARK_STORE=sqlite:new.db
        for nth in $(seq 30); do
            rm -f new.db*; strace -o /dev/null -e inject=fsync:signal=KILL:when=$nth tallymark import all.json || :
            tallymark counter list | grep -q 'unfinished import.*32$' && break
        done
        tallymark resume > /dev/null
        tallymark counter delete n; tallymark import all.json || echo $?; tallymark counter set n 1
        tallymark stock reserve s 1; tallymark counter next n; tallymark import all.json
        tallymark stock release s 2; tallymark hold complete lasting; tallymark counter list | grep -c import || :";
    assert_eq!(
        shop().out(script),
        "3\n1\n2\nadded=6 replaced=0 unchanged=32 kept=0\ncompleted\n0\n"
    );
}

#[test]
fn holds_and_keys_are_never_imported_beside_other_figures() {
    let source = "t='tallymark --store sqlite:a.db'; $t stock init s 4; $t hold create web s=2
        $t counter next n --key paid; $t export > a.json";
    let dropped = "tallymark import a.json; tallymark --retention 1ms hold";
    for prepared in [
        "tallymark stock init s 2; tallymark stock reserve s 2",
        "tallymark stock init s 4",
        "tallymark stock init t 1; tallymark hold create web t=1",
        "tallymark counter set n 0",
        &format!("{dropped} complete web; tallymark stock reserve s 2"),
        &format!("{dropped} release web; tallymark stock reserve s 2"),
    ] {
        let home = Home::on_sqlite();
        home.out(&format!("set -e; {source}; {prepared}; tallymark export > before"));
        let ran = home.sh("tallymark import a.json");
        assert!(
            ran.status == Some(3) && ran.stderr.contains("nothing was imported"),
            "{prepared}: {ran:?}"
        );
        home.out("tallymark export | cmp - before");
    }
    assert!(shop().out("faketime -f +2h tallymark import all.json").ends_with("kept=0\n"));
}

#[test]
fn a_later_export_adds_what_is_new_beside_open_holds_as_its_dry_run_says() {
    let script = "set -e; b='--store sqlite:b.db'; tallymark import all.json $b > /dev/null
        { tallymark counter next m --key k; tallymark stock init t 1; tallymark hold create h t=1; } > /dev/null
        tallymark export > later.json; tallymark import later.json $b --dry-run
        tallymark import later.json $b; tallymark export $b | cmp - later.json";
    assert_eq!(shop().out(script), "added=4 replaced=0 unchanged=38 kept=0\n".repeat(2));
}

#[test]
fn a_key_that_was_used_for_something_else_in_the_store_is_a_conflict() {
    let stocks = "$t stock init s 9; $t stock init u 9";
    for (in_file, in_store, why) in [
        ("counter next m --key k", "counter next n --key k", "key \"k\" was used for another"),
        (
            "hold create g s=1 --key k",
            "hold create h u=1 --key k",
            "key \"k\" was used for another",
        ),
        (
            "hold create h s=1; $t hold release h",
            "hold create h u=1; $t hold release h",
            "other items",
        ),
        ("hold create h s=1", "hold create h s=1; $t hold complete h", "is completed in the store"),
    ] {
        let home = Home::on_sqlite();
        home.out(&format!(
            "set -e; t='tallymark --store sqlite:a.db'; {stocks}; $t {in_file}; $t export > a.json
            t=tallymark; {stocks}; $t {in_store}; $t export > before"
        ));
        for flags in ["--dry-run", "", "--force"] {
            let ran = home.sh(&format!("tallymark import a.json {flags}"));
            let advises = ran.stderr.contains("--without-holds adds what is new");
            assert!(ran.status == Some(3) && ran.stderr.contains(why) && advises, "{ran:?}");
        }
        home.out("tallymark export | cmp - before");
    }
}

#[test]
fn a_damaged_hold_fails_only_an_import_that_has_it() {
    let home = Home::on_sqlite();
    home.out(
        "set -e; tallymark counter next n --key k; tallymark export > early.json
         tallymark stock init s 3; tallymark hold create h s=1; tallymark export > late.json",
    );
    let file = rusqlite::Connection::open(home.path(".local/share/tallymark/store.db")).unwrap();
    file.execute_batch("UPDATE holds SET crc = 1").unwrap();
    assert_eq!(home.out("tallymark import early.json"), "added=0 replaced=0 unchanged=2 kept=0\n");
    home.sh("tallymark import late.json").failed(1, "fails its checksum");
}

#[test]
fn endless_input_fills_neither_memory_nor_the_disk() {
    for (script, why) in [
        ("tallymark import /dev/zero", "not text"),
        ("tallymark import - < /dev/zero", "not text"),
        (
            "tallymark import <(printf 'name,value\\na,1\\n\"'; yes b,2)",
            "line 3: the row is longer",
        ),
        ("tallymark import - < <(echo -n {; yes | tr -d '\\n')", "line 1: the row is longer"),
    ] {
        Home::on_sqlite().sh(&format!("ulimit -v 400000 -f 4000; {script}")).failed(2, why);
    }
}

#[test]
fn a_pool_of_any_size_is_imported_although_it_is_one_line() {
    let mut file: serde_json::Value =
        serde_json::from_str(include_str!("../../../../tests/samples/pool-1.json")).unwrap();
    let owner = |at| json!({ "kind": "device", "name": format!("{at:x>200}"), "since_ms": 1 });
    let worker = |at| {
        let owners = Vec::from_iter((at * 16..).take(16).map(owner));
        json!({ "worker": at, "state": "conflict", "retired": false, "owners": owners, "not_before_ms": 0 })
    };
    file["pool"]["workers"] = (1..=600).map(worker).collect();
    let home = Home::on_sqlite();
    std::fs::write(home.path("pool.json"), file.to_string()).unwrap();
    let script =
        "set -e; tallymark import pool.json > /dev/null; tallymark export --pool > again.json
        test $(wc -L < again.json) -gt 2200000; tallymark import again.json --store sqlite:b.db";
    assert!(home.out(script).starts_with("added=600 unchanged=0 conflicts=600 "));
}

#[test]
fn an_unusable_temporary_folder_and_a_json_array_are_named_as_the_cause() {
    let home = shop();
    home.sh("TMPDIR=missing tallymark import all.json").failed(1, "copy of all.json in missing");
    let full = "mkdir full; mount -t tmpfs -o size=4k none full; echo > full/f; TMPDIR=full tallymark import all.json";
    home.sh(&in_namespace("m", full)).failed(1, "copy of all.json in full: No space left");
    for array in ["echo [; sed '$!s/$/,/' all.json; echo ]", "echo \"[$(paste -sd, all.json)]\""] {
        home.sh(&format!("tallymark import <({array})")).failed(2, "it is a JSON array");
    }
}

#[test]
fn an_export_that_cannot_be_written_fails_unless_its_reader_has_left() {
    let home = Home::on_sqlite();
    home.out("{ echo name,value; seq -f %.0f,1 9000; } | tallymark import -");
    home.sh("tallymark export > /dev/full").failed(1, "cannot write the output");
    assert_eq!(home.out("tallymark export | head -c 9"), "{\"format\"");
}

#[test]
fn a_csv_is_read_as_people_save_it() {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
    for file in [
        "\u{FEFF}name,value\r\ncafé,100\r\n".into(),
        "NAME; Value \rcafé ; 100,0".into(),
        "Counters, \"May\n\n\nvalue\tName\tnote\n\t\t\n100.0\t\"café\"\tx\n\n".into(),
        "sep=;\nname;value;;\ncafé;100;;\nname;value;;\n".into(),
        "value, name, note\n100, \"café\",\"two\nlines\"".into(),
        b"name,value\ncaf\xE9,100\n".to_vec(),
        utf16("\u{FEFF}name\tvalue\r\ncafé\t100\r\n", u16::to_le_bytes),
        utf16("name,value\ncafé,100", u16::to_be_bytes),
        utf16("name,value\ncafé,100", u16::to_le_bytes),
    ] {
        let ran = import(&file);
        assert_eq!((ran.status, ran.stdout.as_str()), (Some(0), "café\t100\n"), "{ran:?}");
    }
    let stock = import("Completed,name,available,reserved,kind\n3,'s,1,,book\n").stdout;
    assert_eq!(stock, "'s\tavailable=1 reserved=0 completed=3 exhausted=false\n");
}

#[test]
fn a_fault_anywhere_in_the_file_names_its_line_and_nothing_is_imported() {
    let export = shop().out("cat all.json");
    let without = |what: &str| {
        export.lines().filter(|line| !line.contains(what)).collect::<Vec<_>>().join("\n")
    };
    let counters = |rows: &str| format!("Title\r\nname,value\r\nfine,1\r\n\r\n{rows}");
    for (file, why) in [
        (counters("n,\"1,000\""), "line 5: value \"1,000\" is ambiguous"),
        (counters("n,1.000\n"), "line 5: value \"1.000\" is ambiguous"),
        (counters("n,1,000"), "line 5: \"000\" is beyond the last column"),
        (counters("\nn,1.2E+17\n\nm,1"), "line 6: value \"1.2E+17\" was rounded"),
        (counters("4.2E+12,1"), "line 5: the name \"4.2E+12\" was rounded"),
        ("name,value,note\na,1,\"big\nb,2,x".into(), "line 2: a quote is not closed"),
        (counters("\"a,1\nb,2"), "line 5: a quote is not closed"),
        ("name,value,note\ninvoice,1,041".into(), "line 2: \"1,041\" is ambiguous"),
        ("name,available,reserved,completed\nmeals,2,500".into(), "\"2,500\" is ambiguous"),
        ("name,value,reserved\ns,1,2".into(), "line 2: a counter has nothing reserved"),
        ("ï»¿name,value\nfine,1\ncafÃ©,2".into(), "line 3: \"cafÃ©\" is garbled"),
        (counters("n,"), "line 5: \"n\" has no number"),
        (counters(",5"), "line 5: a name must have 1 to 200 bytes"),
        (counters("\"a\nb\",5"), "line 5: a name cannot contain control"),
        (counters("fine,1"), "line 5: the counter \"fine\" is also on line 3"),
        ("name,available\ns,-1".into(), "line 2: available cannot be -1"),
        ("name,available,reserved\ns,9007199254740991,1".into(), "line 2: a stock holds at most"),
        ("name,value,Value\nn,1,2".into(), "two columns named"),
        ("n,1\n".into(), "found no header"),
        (String::new(), "found no header"),
        ("name,value,tallymark_format\nn,1,3".into(), "upgrade Tallymark"),
        ("name,value,tallymark_format\nn,12,1\nm,1".into(), "line 3: the row is cut off"),
        (without("\"end\""), "cut off"),
        (without("\"n\""), "had 38 entries"),
        (without("lasting").replace(":38", ":37"), "\"s\" counts 3 more as held"),
        (export.replace("\"version\":1", "\"version\":3"), "upgrade Tallymark"),
        (export.repeat(2), "line 41"),
    ] {
        let ran = import(&file);
        assert!(
            ran.status == Some(2) && ran.stderr.contains(why) && ran.stdout.is_empty(),
            "{why}: {ran:?}"
        );
    }
    import(b"name,value\ncaf\xC3\xA9,1\ncaf\xE9,2").failed(2, "line 3 is not UTF-8");
    import(b"PK\x03\x04\x14\0\x06\0\x08\0\0\0!\0\0\0\0\0").failed(2, "not text");
}

#[test]
fn exports_of_format_1_import_whole() {
    let json = include_str!("../../../../tests/samples/export-1.json");
    for file in [json, include_str!("../../../../tests/samples/export-1.csv")] {
        let at_their_time = "t() { faketime '2027-01-15 08:00:00' tallymark \"$@\"; }; t import - > /dev/null; t export";
        assert_eq!(Home::on_sqlite().sh_with_input(at_their_time, file.as_bytes()).stdout, json);
    }
}

#[test]
fn a_long_import_shows_its_progress_on_a_terminal() {
    let script = "{ echo name,value; seq -f %.0f,1 30000; } > a.csv
        script -qec 'strace -f -o /dev/null -e inject=fsync:delay_exit=100000 tallymark import a.csv' /dev/null";
    let shown = Home::on_sqlite().out(&format!("export TERM=xterm; {script}"));
    assert!(shown.contains("/30,000 entries") && shown.contains("added=30000"), "{shown}");
}

#[test]
fn an_export_that_cannot_read_its_store_prints_nothing() {
    let home = Home::new();
    home.out("printf %04096d 7 > bad.db");
    for format in ["json", "csv"] {
        let ran = home.sh(&format!("tallymark export --format {format} --store sqlite:bad.db"));
        assert_eq!(ran.failed(1, "is damaged").stdout, "");
    }
}
