//! `worker` and `doctor`.

use crate::support::Home;

#[test]
fn a_window_left_in_the_future_is_found_and_repaired() {
    let home = Home::new();
    let future = home.numbers("faketime -f +20y tallymark id --worker 4")[0];
    home.sh("tallymark id --worker 4").failed(0, "ids lead the clock");
    assert!(
        home.out("tallymark doctor").contains("warn  clock lead: worker id 4 is 20 years ahead")
    );

    assert!(home.out("tallymark worker repair").starts_with("4 window_end="));
    let ran = home.sh("tallymark id --worker 4");
    assert!(ran.stderr.is_empty() && ran.stdout.trim().parse::<u64>().unwrap() < future);
    assert!(home.out("tallymark doctor").contains("ok    clock lead"));
    home.sh("tallymark worker repair").failed(0, "no worker id needs repair");
}

#[test]
fn a_damaged_worker_file_is_repaired_only_on_the_operators_word() {
    let home = Home::new();
    home.out("tallymark id --worker 4; : > .idworkers/tallymark/0004");
    home.sh("tallymark id --worker 4").failed(1, "tallymark/0004 is damaged");
    assert!(home.out("tallymark worker list").starts_with("4 unreadable "));
    assert!(
        home.sh("tallymark doctor").failed(1, "1 of the checks").stdout.contains("0004 is damaged")
    );
    assert_eq!(home.sh("tallymark worker repair").status, Some(3));
    home.out("tallymark worker repair 4 --not-before now && tallymark id --worker 4");
}

#[test]
fn worker_list_tells_held_from_free() {
    let home = Home::new();
    let script = "tallymark id --worker 4 -n 999999999 | { read; tallymark worker list --json; }";
    let held = home.json(script);
    assert_eq!((held["worker"].as_u64(), held["state"].as_str()), (Some(4), Some("held")));
    assert!(
        home.out("tallymark worker list")
            .starts_with("4 free scope=global origin=fixed window_end=2")
    );
    assert_eq!(
        home.sh("tallymark worker list --layout js53").failed(0, "--layout idworker").stdout,
        ""
    );
    home.sh("tallymark id --layout sonyflake --worker 1; tallymark worker list")
        .failed(0, "--layout sonyflake");
}

#[test]
fn doctor_changes_nothing_and_names_each_remedy() {
    let home = Home::new();
    assert!(!home.out("tallymark doctor").contains("fail"));
    assert_eq!(home.path("").read_dir().unwrap().count(), 0);

    assert!(
        home.out("faketime 2150-01-01 tallymark doctor")
            .contains("warn  layout: idworker ends in 3 years")
    );
    for (script, finding) in [
        ("faketime 2154-01-01 tallymark doctor", "fail  layout: 2154"),
        ("tallymark doctor --worker-dir /proc/x", "make it writable"),
        (
            "strace -o /dev/null -e inject=flock:error=ENOLCK tallymark doctor",
            "fail  store locking",
        ),
        (
            "strace -o /dev/null -e inject=flock,fcntl:retval=0 tallymark doctor",
            "exactly one holder",
        ),
        (
            "mkdir -p w/tallymark; echo x > w/tallymark/sid-offset; tallymark doctor --worker-dir w",
            "sid-offset is damaged",
        ),
        ("tallymark counter next n; : > store/n-*; tallymark doctor", "fail  counters"),
    ] {
        let ran = home.sh(script);
        assert!(ran.failed(1, "checks failed").stdout.contains(finding), "{ran:?}");
    }
}

#[test]
fn doctor_warns_of_network_and_volatile_file_systems() {
    let home = Home::new();
    // The first field of `struct statfs` becomes NFS's magic number.
    let as_nfs = "strace -o /dev/null -e inject=statfs:poke_exit=@arg2=6969000000000000";
    assert!(
        home.out(&format!("{as_nfs} tallymark doctor")).contains("warn  store file system: NFS")
    );
    let in_ram = "mkdir store; unshare -Urm sh -c 'mount -t tmpfs none store && tallymark doctor'";
    assert!(home.out(in_ram).contains("warn  store file system: tmpfs"));
}

#[test]
fn host_notes_are_readable_by_all_and_old_ones_are_removed() {
    let script = "faketime -f -8d tallymark id --worker 4 --worker-dir old > /dev/null
        (umask 077; tallymark id --worker 4 > /dev/null); stat -c %a tallymark-claims-1{,/*}";
    assert_eq!(Home::new().numbers(script), [1777, 644]);
}

#[test]
fn a_worker_id_that_ran_ahead_stays_claimed_while_any_copy_of_its_note_is_left() {
    let places = ["/dev/shm", "/run/lock", "/var/tmp"];
    // An older release has only the first, and `RemoveIPC` empties that. With none left, it is taken.
    for (kept, workers) in places.map(|it| (it, 2)).into_iter().chain([("", 1)]) {
        let lost = places.iter().filter(|it| **it != kept);
        let lost: String = lost.map(|it| format!(" {it}/tallymark-claims-1")).collect();
        let script = format!(
            "unset TALLYMARK_CLAIM_DIR; unshare -Urmn bash -ec '
            for it in /dev/shm /run /var/tmp; do mount -t tmpfs none $it; done; mkdir /run/lock
            tallymark id --worker-dir b > /dev/null; worker=$((10#$(ls b/tallymark | grep ^[0-9])))
            faketime -f +1h tallymark id --worker-dir a --worker $worker > /dev/null
            rm -r {lost}
            tallymark id --worker-dir b > /dev/null; ls b/tallymark | grep -c ^[0-9]'"
        );
        assert_eq!(Home::new().numbers(&script), [workers], "{kept}");
    }
}
