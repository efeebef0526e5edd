//! The operating system failing under the program: real mounts and networks in a private namespace,
//! and system calls that strace fails or kills.

use crate::support::Home;

const ID: &str = "tallymark id --worker 4";
const COUNT: &str = "tallymark counter next n";

fn in_namespace(flags: &str, script: &str) -> String {
    format!("unshare -Ur{flags} bash -c '{script}'")
}

#[test]
fn a_failing_lock_write_or_sync_issues_nothing_and_loses_nothing() {
    for (fault, cause) in [
        ("flock:error=ENOLCK", "No locks available"),
        ("pwrite64:error=ENOSPC", "No space left"),
        ("fdatasync:error=EIO", "Input/output error"),
    ] {
        let home = Home::new();
        let before = home.numbers(&format!("{ID}; {COUNT}"));
        for command in [ID, COUNT] {
            let ran = home.sh(&format!("strace -o /dev/null -e inject={fault} {command}"));
            assert_eq!(ran.failed(1, cause).stdout, "");
        }
        let after = home.numbers(&format!("{ID}; {COUNT}"));
        assert!(after[0] > before[0] && after[1] == 2, "{fault}");
    }
}

#[test]
fn a_full_disk_refuses_new_files_and_keeps_the_old_ones_working() {
    let script = format!(
        "mkdir disk; mount -t tmpfs -o size=64k none disk; cd disk; export HOME=$PWD
        {COUNT}; cat /dev/zero > filler 2> /dev/null
        {ID}; tallymark counter next new; {COUNT}; rm filler; tallymark counter next new"
    );
    let ran = Home::new().sh(&in_namespace("m", &script));
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.matches("No space left").count()),
        ("1\n2\n1\n", 2)
    );
}

#[test]
fn a_read_only_folder_can_be_read_and_issues_nothing() {
    let home = Home::new();
    home.out(&format!("{ID}; {COUNT}"));
    let script = format!(
        "mount --bind -o ro $PWD $PWD; cd $PWD; {ID}; tallymark id; {COUNT}; tallymark counter get n"
    );
    let ran = home.sh(&in_namespace("m", &script));
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.matches("Read-only").count()),
        ("1\n", 3),
        "{ran:?}"
    );
}

#[test]
fn a_kill_before_any_file_operation_leaves_everything_whole() {
    let calls =
        ["mkdir", "openat", "flock", "write", "pwrite64", "fdatasync", "fsync", "rename", "unlink"];
    for (prepared, command) in
        [("", ID), (ID, ID), ("", COUNT), (COUNT, COUNT), (COUNT, "tallymark counter delete n")]
    {
        let mut kills = 0;
        for call in calls {
            for nth in 1.. {
                let home = Home::new();
                let kill = format!("strace -o /dev/null -e inject={call}:signal=KILL:when={nth}");
                let ran = home.sh(&format!("{prepared}\n{kill} {command}; exit $?"));
                let mut values: Vec<u64> =
                    ran.stdout.lines().map(|line| line.parse().unwrap()).collect();
                values.extend(home.numbers(if command == ID { ID } else { COUNT }));
                let deleted = command.contains("delete") && values == [1, 1];
                assert!(deleted || values.is_sorted_by(|a, b| a < b), "{command}, {call} {nth}");
                if ran.status == Some(0) {
                    break;
                }
                assert_eq!(ran.status, Some(137), "{ran:?}");
                kills += 1;
            }
        }
        assert!(kills >= 5, "{command} was killed only {kills} times");
    }
}

#[test]
fn a_result_is_printed_only_after_its_file_and_folders_are_synced() {
    let home = Home::new();
    for (command, folder, file) in [(ID, "/tallymark>", "/0004>"), (COUNT, "/store>", ".counter>")]
    {
        let trace = home.out(&format!("strace -y -o trace {command} > /dev/null; cat trace"));
        let first = |call: &str, path: &str| {
            let found =
                trace.lines().position(|line| line.starts_with(call) && line.contains(path));
            found.unwrap_or_else(|| panic!("no {call} of {path}"))
        };
        let parent = format!("{}>", home.path("").components().as_path().display());
        let order = [
            first("fsync(", &parent),
            first("rename(", ".draft"),
            first("fsync(", folder),
            first("pwrite64(", file),
            first("fdatasync(", file),
            first("write(1", ""),
        ];
        assert!(order.is_sorted(), "{command}: {order:?}");
    }
}

#[test]
fn the_chain_follows_the_hosts_address() {
    let script = "show() { tallymark id --json \"$@\" | grep -o \"worker.*\" || echo refused; }
        show --require-scope subnet
        ip address add 10.0.1.56/32 dev lo; show; ls .idworkers
        ip address del 10.0.1.56/32 dev lo; ip address add 10.0.0.9/32 dev lo
        show --require-scope subnet; tallymark worker list | cut -d\\  -f1,3
        ip address del 10.0.0.9/32 dev lo; show";
    let out = Home::new().out(&in_namespace("n", &format!("ip link set lo up; {script}")));
    let expected = r#"refused
worker":312,"sequence":0,"scope":"subnet"}
10.0.1.56.root.lock.0312
tallymark
worker":9,"sequence":0,"scope":"subnet"}
9 scope=subnet
312 scope=host
worker":9,"sequence":0,"scope":"host"}
"#;
    assert_eq!(out, expected);
}

#[test]
fn a_clock_outside_the_layout_is_an_error_with_the_date() {
    let home = Home::new();
    home.sh("faketime 2010-01-01 tallymark id").failed(1, "epoch, 2013-12-24");
    home.sh("faketime 2160-01-01 tallymark id -n 5000").failed(1, "last valid time, 2153-05-07");
}
