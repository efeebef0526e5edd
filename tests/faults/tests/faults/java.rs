//! Sharing a folder with idworker's Java client, whose lock is a POSIX one.

use std::fs;

use tallymark::{ErrorKind, Origin};

use crate::support::*;

/// The path that Java would give `worker` on this host.
fn java_path(host: &Host, worker: u32) -> String {
    let elsewhere = Host::new();
    drop(elsewhere.builder().worker(worker).build().unwrap());
    fs::create_dir_all(host.path("workers")).unwrap();
    let name = elsewhere.java_file(worker).file_name().unwrap().to_owned();
    host.path("workers").join(name).into_os_string().into_string().unwrap()
}

#[test]
fn each_side_sees_the_others_lock() {
    let host = Host::new();
    let path = java_path(&host, 312);
    let mut java = host.start(&["lock-like-java", &path]);
    assert_eq!(java.line(), "locked");
    let listed = host.builder().worker_folder().unwrap().list().unwrap();
    assert_eq!(
        (listed[0].held, listed[0].state.as_ref().unwrap().origin()),
        (true, Origin::Adopted)
    );
    let beside = host.builder().build().unwrap();
    assert_ne!(beside.grants()[0].worker, 312);
    java.finish();

    let ours = host.builder().worker(312).build().unwrap();
    assert_eq!(host.start(&["lock-like-java", &path]).line(), "busy");
    assert!(fs::File::open(&path).unwrap().try_lock().is_err());
    drop(ours);
    assert_eq!(host.start(&["lock-like-java", &path]).line(), "locked");
    assert_eq!(fs::read(&path).unwrap(), b"");
}

#[test]
fn in_javas_folder_ids_never_lead_and_sids_need_an_offset() {
    let host = Host::new();
    fs::write(java_path(&host, 312), "").unwrap();
    let mut ids = host.frozen().worker(312).build().unwrap();
    ids.next_id().unwrap();
    assert_eq!(ids.next_sid().unwrap_err().kind(), ErrorKind::InvalidInput);
    host.set_clock(T0 - DAY);
    assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::Clock);

    let mut local = host.frozen().utc_offset("+08:00".parse().unwrap()).build().unwrap();
    assert!(local.next_sid().unwrap().starts_with("270114"));
}

#[test]
fn in_javas_folder_a_restart_after_a_crash_waits_out_the_window() {
    let host = Host::new();
    fs::write(java_path(&host, 312), "").unwrap();
    let mut crashed = Actor::start(host.command(&["hold"]).env("TALLYMARK_WORKER", "312"));
    let last = crashed.number();
    crashed.kill();
    let id = host.builder().worker(312).build().unwrap().next_id().unwrap();
    assert!(id.get() > last && parts(id).time <= tallymark::SystemClock::read());
}

#[test]
fn java_holding_a_file_of_ours_marks_the_folder_as_shared() {
    let host = Host::new();
    let worker = host.builder().build().unwrap().grants()[0].worker;
    let folder = host.builder().worker_folder().unwrap();
    assert!(!folder.is_used_by_java().unwrap());
    let mut java = host.start(&["lock-like-java", host.java_file(worker).to_str().unwrap()]);
    assert_eq!(java.line(), "locked");
    assert_ne!(host.builder().build().unwrap().grants()[0].worker, worker);
    assert!(folder.is_used_by_java().unwrap());
}

#[test]
fn java_taking_our_worker_id_under_a_new_name_ends_our_hold() {
    let host = Host::new();
    let mut ids = host.frozen().build().unwrap();
    let worker = parts(ids.next_id().unwrap()).worker;
    let path = host.path(&format!("workers/10.9.8.7.app.lock.{worker:04}"));
    let mut java = host.start(&["lock-like-java", path.to_str().unwrap()]);
    assert_eq!(java.line(), "locked");
    host.set_clock(T0 + 2000);
    assert_ne!(parts(ids.next_id().unwrap()).worker, worker);
}
