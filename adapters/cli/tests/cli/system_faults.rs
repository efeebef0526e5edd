//! The operating system failing under the program: real mounts and networks in a private namespace,
//! and system calls that strace fails or kills.

use crate::support::{Home, in_namespace};

const ID: &str = "tallymark id --worker 4";
const COUNT: &str = "tallymark counter next n";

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
fn doctor_fails_a_sqlite_file_that_this_user_may_only_read() {
    let home = Home::new();
    home.out("tallymark counter next n --store sqlite:s.db; chmod 444 s.db");
    // In a namespace where no user is mapped, even root is bound by a file's mode.
    let ran = home.sh("unshare -U tallymark doctor --store sqlite:s.db");
    assert!(ran.stdout.contains("fail  database: this user may not write"), "{ran:?}");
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
fn on_sqlite_a_full_disk_refuses_and_loses_nothing() {
    let script = "mkdir disk; mount -t tmpfs -o size=256k none disk; export HOME=$PWD/disk
        fill() { cat /dev/zero > disk/filler 2> /dev/null; truncate -s -$1 disk/filler; }
        fill 0; tallymark stock init s 100; rm disk/filler; tallymark stock init s 100
        for free in 0 32k 36k 40k 44k 48k 52k 56k 60k 100k; do
            fill $free; tallymark hold create $free s=1
        done | grep -c open
        rm disk/filler; tallymark hold list | wc -l; tallymark doctor | grep -c agree";
    let ran = Home::on_sqlite().sh(&in_namespace("m", script));
    let [acknowledged, kept, agreed] = ran.stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{ran:?}")
    };
    assert!(acknowledged == kept && agreed == "1" && kept != "0", "{ran:?}");
    assert!(
        ran.stderr.lines().count() > 3 && ran.stderr.lines().all(|line| line.contains("full")),
        "{ran:?}"
    );
}

#[test]
fn a_kill_or_failure_at_any_file_operation_applies_a_keyed_change_once() {
    const COUNT: &str = "tallymark counter next n --key k";
    for (prepared, value) in [("", 1), ("tallymark counter set n 6", 7)] {
        let mut faults = 0;
        for (call, fault) in [
            ("mkdir,fsync,renameat2,ftruncate,unlink", "signal=KILL"),
            ("pwrite64", "signal=KILL"),
            ("fsync", "error=EIO"),
        ] {
            for call in call.split(',') {
                for nth in 1.. {
                    let home = Home::on_sqlite();
                    let strace = format!("strace -o trace -e inject={call}:{fault}:when={nth}");
                    let script =
                        format!("{prepared}\n{strace} {COUNT}; {COUNT}; tallymark counter get n");
                    assert!(
                        home.numbers(&script).iter().all(|&printed| printed == value),
                        "{script}"
                    );
                    if home.sh("grep -q -e INJECTED -e SIGKILL trace").status != Some(0) {
                        break;
                    }
                    faults += 1;
                }
            }
        }
        assert!(faults > 15, "only {faults} faults");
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
