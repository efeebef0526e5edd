use crate::support::Home;

#[test]
fn bad_input_gets_one_line_and_status_2_and_changes_nothing() {
    let home = Home::new();
    for (script, what) in [
        ("tallymark idd", "similar subcommand"),
        ("tallymark id -n -1", "1 or more"),
        ("tallymark id --worker 1024", "highest is 1023"),
        ("tallymark id --worker 1 --lanes 2", "fixed worker id"),
        ("tallymark id --lanes 0", "from 1 to 256"),
        ("tallymark id --layout js53 --lanes 33", "from 1 to 32"),
        ("tallymark id --layout sonyflake --lanes 2", "lowest field"),
        ("tallymark id --layout twitter --format sid", "have Sids"),
        ("tallymark id --layout time=50,worker=10,sequence=12,epoch=0", "72 bits"),
        ("tallymark id --format hex", "base32"),
        ("tallymark id --utc-offset Asia/Shanghai", "+08:00"),
        ("tallymark id --require-scope world", "subnet"),
        ("tallymark id --worker-dir /dev/null", "not a folder"),
        ("TALLYMARK_LAYOUT=nope tallymark id", "the value of TALLYMARK_LAYOUT"),
        ("tallymark id --worker-dir '~/x'", "$HOME"),
        ("tallymark id --lanes 70000", "from 1 to 256"),
        ("tallymark decode 5 x", "\"x\""),
        ("tallymark decode -5", "\"-5\""),
        ("tallymark decode $'\\e[2J\\nx'", "\\u{1b}[2J\\nx"),
        ("tallymark decode 9223372036854775808", "63 bits"),
        ("tallymark range 2026-02-30 now", "date that exists"),
        ("tallymark range 01/02/2026 now", "like 2026-12-25"),
        ("tallymark range 2026-02-02 2026-02-01", "after its end"),
        ("tallymark range 2001-01-01 2002-01-01", "2013-12-24"),
        ("tallymark counter next", "<NAME>"),
        ("tallymark counter next ''", "1 to 200 bytes"),
        ("tallymark counter next $'a\\tb'", "control"),
        ("tallymark counter next $'\\xff'", "UTF-8"),
        ("tallymark counter next n --step 0", "cannot be 0"),
        ("tallymark counter set n 1.5", "whole number"),
        ("tallymark counter set n 9223372036854775808", "9223372036854775807"),
        ("tallymark stock init s -1", "0 or more"),
        ("tallymark stock init s 9007199254740992", "9007199254740991"),
        ("tallymark stock reserve s 0", "1 or more"),
        ("TALLYMARK_STORE= tallymark counter next n", "--store file:DIR"),
        ("tallymark counter next n --store file:", "missing"),
        ("tallymark counter next n --store file:~/x", "$HOME"),
        ("tallymark counter next n --store redis://:secret@localhost", "file:DIR"),
        ("tallymark worker repair 5", "has no file"),
        ("tallymark worker repair --not-before now", "<WORKER>"),
        ("tallymark flash image --worker 1024 -o a", "highest is 1023"),
        ("TALLYMARK_WORKER=5 tallymark flash image -o a", "--worker"),
        ("tallymark flash image --worker 1 -o a.hex", "--address"),
        ("tallymark flash image --worker 1 -o a.hex --address 0x100", "start of a page"),
        ("tallymark flash image --worker 1 -o a.hex --address 0xFFFFF000", "address space"),
        ("tallymark flash image --worker 1 -o a --pages 1", "at least 2"),
        ("tallymark flash image --worker 1 -o a --write-size 64", "1 to 32"),
        ("tallymark flash image --worker 1 -o a --page-size big", "4K"),
        ("tallymark flash image --worker 1 -o a --not-before 2001-01-01", "epoch"),
        ("tallymark flash image --worker 1 -o a.elf", ".hex or a .bin"),
        ("tallymark flash inspect missing", "No such file"),
        ("tallymark completions dos", "bash"),
    ] {
        let ran = home.sh(script);
        assert_eq!(ran.failed(2, what).stdout, "", "{script}");
        assert!(!ran.stderr.contains("secret"));
        assert_eq!(home.path("").read_dir().unwrap().count(), 0, "{script}");
    }
}
