//! Worker files that are shared, deleted, replaced, damaged and repaired.

use std::fs;

use tallymark::{ErrorKind, IdGenerator, Layout, Origin, Scope, UnixMillis, Warning};

use crate::support::*;

fn worker_of(ids: &IdGenerator) -> u32 {
    ids.grants()[0].worker
}

#[test]
fn a_released_worker_id_is_reused_with_its_scope() {
    let host = Host::new();
    let (mut first, mut second) = (host.frozen().build().unwrap(), host.frozen().build().unwrap());
    let (grant, last) = (second.grants()[0], second.next_id().unwrap());
    assert_ne!(worker_of(&first), grant.worker);
    assert_eq!(grant.scope, Scope::Host);
    assert!(
        host.warned(|w| matches!(w, Warning::HostScope { worker } if *worker == grant.worker)) == 1
    );
    second.release().unwrap();

    host.set_clock(T0 + 1);
    let mut third = host.frozen().build().unwrap();
    assert_eq!((worker_of(&third), third.scope()), (grant.worker, Some(Scope::Host)));
    assert_eq!(third.next_id().unwrap().get(), last.get() + (1 << 21));
    first.next_id().unwrap();
}

#[test]
fn a_fifth_generator_on_four_worker_ids_is_refused() {
    let host = Host::new();
    let builder = host.builder().layout(small_layout());
    let mut four: Vec<_> = (0..4).map(|_| builder.build().unwrap()).collect();
    assert_distinct(four.iter().map(worker_of).collect());
    let error = builder.build().unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string()),
        (ErrorKind::NoWorkerId, "no worker id is free".into())
    );
    let freed = worker_of(&four.pop().unwrap());
    assert_eq!(worker_of(&builder.build().unwrap()), freed);
}

#[test]
fn worker_zero_is_never_chosen_in_the_idworker_layout() {
    let host = Host::new();
    drop(host.builder().worker(1).build().unwrap());
    assert_eq!(host.warned(|w| matches!(w, Warning::WorkerZero)), 0);
    // All the others are another host's, and worker 0 is on offer as Java's.
    let ours = host.java_file(1).to_str().unwrap().replace(".0001", ".0000");
    fs::write(ours, "").unwrap();
    for worker in 2..1024 {
        let line = format!(
            "tallymark-worker 1 generation=1 worker={worker} origin=fixed scope=global until=0 used="
        );
        fs::write(host.state_file(worker), record(&line)).unwrap();
    }
    assert_eq!(host.builder().build().unwrap_err().kind(), ErrorKind::NoWorkerId);
    assert_eq!(worker_of(&host.builder().worker(0).build().unwrap()), 0);
    assert_eq!(host.warned(|w| matches!(w, Warning::WorkerZero)), 1);
}

#[test]
fn two_folders_on_one_host_get_different_worker_ids() {
    let host = Host::new();
    let builder = |folder| host.builder().layout(small_layout()).worker_dir(host.path(folder));
    let web = builder("web").lanes(3).build().unwrap();
    let cron = builder("cron").build().unwrap();
    assert_distinct(web.grants().iter().chain(cron.grants()).map(|grant| grant.worker).collect());
    assert_eq!(builder("third").build().unwrap_err().kind(), ErrorKind::NoWorkerId);
}

#[test]
fn another_folder_waits_out_ids_that_led_the_clock() {
    let host = Host::new();
    let one_worker: Layout = "time=42,worker=0,sequence=10,epoch=0".parse().unwrap();
    let builder = |folder| host.frozen().layout(one_worker).worker_dir(host.path(folder));
    let last = builder("web").build().unwrap().next_id().unwrap();
    host.set_clock(T0 - 500);
    assert_eq!(builder("cron").build().unwrap_err().kind(), ErrorKind::NoWorkerId);
    host.set_clock(T0 + 1);
    assert!(builder("cron").build().unwrap().next_id().unwrap() > last);
}

#[test]
fn a_fixed_worker_id_is_locked_windowed_and_never_taken_unasked() {
    let host = Host::new();
    let fixed = host.frozen().worker(5).require_scope(Scope::Global);
    let mut holder = fixed.build().unwrap();
    assert_eq!(fixed.build().unwrap_err().kind(), ErrorKind::NoWorkerId);
    let last = holder.next_id().unwrap();
    drop(holder);

    host.set_clock(T0 - DAY);
    assert!(fixed.build().unwrap().next_id().unwrap() > last);
    assert_ne!(worker_of(&host.frozen().build().unwrap()), 5);
    let unfixed = host.frozen().require_scope(Scope::Global);
    assert_eq!(unfixed.build().unwrap_err().kind(), ErrorKind::Refused);
}

#[test]
fn wrong_settings_touch_nothing() {
    let host = Host::new();
    for builder in [
        host.builder().worker(1024),
        host.builder().worker(1).lanes(2),
        host.builder().lanes(0),
        host.builder().lanes(257),
        host.builder().layout(Layout::SONYFLAKE).lanes(2),
        host.builder().layout(Layout::ICICLE).require_format(tallymark::Format::Sid),
    ] {
        assert_eq!(builder.build().unwrap_err().kind(), ErrorKind::InvalidInput, "{builder:?}");
    }
    assert!(!host.path("workers").exists());
}

#[test]
fn after_a_change_of_address_one_holder_has_both_files_and_the_window_counts() {
    let host = Host::new();
    let last = host.frozen().worker(7).build().unwrap().next_id().unwrap();
    let old_name = host.path("workers/10.9.8.7.app.lock.0007");
    fs::rename(host.java_file(7), &old_name).unwrap();

    host.set_clock(T0 - DAY);
    let leading = host.frozen().worker(7).clock_policy(tallymark::ClockPolicy::Lead);
    let mut holder = leading.build().unwrap();
    assert!(holder.next_id().unwrap() > last);
    assert_eq!(host.start(&["lock-like-java", old_name.to_str().unwrap()]).line(), "busy");
    assert_eq!(leading.build().unwrap_err().kind(), ErrorKind::NoWorkerId);
}

#[test]
fn a_deleted_or_replaced_lock_file_does_not_free_the_worker_id() {
    let host = Host::new();
    let mut holder = host.frozen().worker(7).build().unwrap();
    let lock_file = host.java_file(7);
    fs::remove_file(&lock_file).unwrap();
    assert_eq!(host.frozen().worker(7).build().unwrap_err().kind(), ErrorKind::NoWorkerId);
    fs::write(&lock_file, "").unwrap();
    assert_eq!(host.frozen().worker(7).build().unwrap_err().kind(), ErrorKind::NoWorkerId);

    host.set_clock(T0 + 2000);
    assert_eq!(parts(holder.next_id().unwrap()).worker, 7);
    assert_eq!(host.start(&["lock-like-java", lock_file.to_str().unwrap()]).line(), "busy");
    drop(holder);
    assert!(lock_file.exists());
}

#[test]
fn a_holder_whose_own_file_goes_notices_at_its_next_extension() {
    let host = Host::new();
    let mut holder = host.frozen().build().unwrap();
    let (first, last) = (holder.grants()[0], holder.next_id().unwrap());
    fs::remove_dir_all(host.path("workers")).unwrap();
    assert_ne!(worker_of(&host.frozen().build().unwrap()), first.worker);

    host.set_clock(T0 + 2000);
    assert!(holder.next_id().unwrap() > last);
    assert_ne!(holder.grants()[0].token, first.token);
    assert_eq!(host.warned(|w| matches!(w, Warning::WorkerLost { .. })), 1);
}

#[test]
fn a_damaged_or_newer_worker_file_is_passed_over_and_left_alone() {
    let newer = record("tallymark-worker 2 anything");
    let anothers = record(
        "tallymark-worker 1 generation=1 worker=2000 origin=random scope=host until=0 used=",
    );
    for (content, kind) in [
        ("", ErrorKind::Damaged),
        (&"\0".repeat(1024), ErrorKind::Damaged),
        (&anothers, ErrorKind::Damaged),
        (&newer, ErrorKind::NewerFormat),
        (
            &record(
                "tallymark-worker 1 generation=1 worker=1 origin=unheard-of scope=host until=0 used=",
            ),
            ErrorKind::NewerFormat,
        ),
        (
            &record(
                "tallymark-worker 1 generation=1 worker=1 origin=random scope=host until=0 used= more=1",
            ),
            ErrorKind::NewerFormat,
        ),
    ] {
        let host = Host::new();
        let worker = worker_of(&host.builder().build().unwrap());
        fs::write(host.state_file(worker), content).unwrap();

        assert_ne!(worker_of(&host.builder().build().unwrap()), worker);
        assert_eq!(host.warned(|w| matches!(w, Warning::PassedOver(e) if e.kind() == kind)), 1);
        let error = host.builder().worker(worker).build().unwrap_err();
        assert!(error.to_string().contains(host.state_file(worker).to_str().unwrap()));
        let folder = host.builder().worker_folder().unwrap();
        assert_eq!(folder.repair(worker, UnixMillis(T0)).unwrap_err().kind(), kind);
        assert_eq!(fs::read_to_string(host.state_file(worker)).unwrap(), content);

        let reset = folder.reset(worker, UnixMillis(T0 + 9000));
        assert_eq!(reset.is_ok(), kind == ErrorKind::Damaged);
        if reset.is_ok() {
            let id = host.frozen().worker(worker).build().unwrap().next_id().unwrap();
            assert_eq!(parts(id).time.0, T0 + 9000);
        }
    }
}

#[test]
fn a_repair_returns_to_the_clock_and_later_steps_over_the_wrong_ids() {
    let host = Host::new();
    let (builder, wrong) = (host.frozen().worker(3), T0 + 9000 * DAY);
    let mut running = builder.build().unwrap();
    running.next_id().unwrap();
    host.set_clock(wrong);
    let from_the_future = running.next_id().unwrap();
    let folder = builder.worker_folder().unwrap();
    assert_eq!(folder.repair(3, UnixMillis(T0)).unwrap_err().kind(), ErrorKind::Refused);
    drop(running);

    host.set_clock(T0 + 5000);
    assert!(builder.build().unwrap().next_id().unwrap() > from_the_future);
    assert_eq!(host.warned(|w| matches!(w, Warning::ClockLead(_))), 1);
    folder.repair(3, UnixMillis(T0 + 5000)).unwrap();
    let mut repaired = builder.build().unwrap();
    assert_eq!(parts(repaired.next_id().unwrap()).time.0, T0 + 5000);

    host.set_clock(wrong);
    assert_eq!(parts(repaired.next_id().unwrap()).time.0, wrong + 2);
}

#[test]
fn a_worker_file_of_format_1_opens() {
    let host = Host::new();
    fs::create_dir_all(host.path("workers/tallymark")).unwrap();
    let line = "tallymark-worker 1 generation=8 worker=312 origin=random scope=host until=1800000009000 \
                used=1798190408552-1798190408556,1800000000000-1800000009000";
    fs::write(host.state_file(312), record(line)).unwrap();
    let listed = host.builder().worker_folder().unwrap().list().unwrap();
    assert_eq!(listed[0].state.as_ref().unwrap().origin(), Origin::Random);
    let first = parts(host.frozen().build().unwrap().next_id().unwrap());
    assert_eq!((first.worker, first.time.0), (312, T0 + 9000));
}

#[test]
fn a_folder_keeps_to_the_offset_of_its_first_sid() {
    let host = Host::new();
    let sid = |offset: Option<&str>| {
        let offset = offset.map(|text| text.parse().unwrap());
        host.builder().with_some(offset, tallymark::Builder::utc_offset).build()?.next_sid()
    };
    let refused =
        host.builder().require_format(tallymark::Format::Sid).require_scope(Scope::Global);
    refused.build().unwrap_err();
    sid(Some("+08:00")).unwrap();
    for offset in [None, Some("+07:00"), Some("+09:00")] {
        assert!(sid(offset).unwrap_err().to_string().contains("(TALLYMARK_UTC_OFFSET) to +08:00"));
    }
    sid(Some("+08:00")).unwrap();
}

#[test]
fn in_any_layout_a_deleted_worker_file_does_not_free_a_held_worker_id() {
    for (layout, folder) in
        [(Layout::IDWORKER, ""), (Layout::TWITTER, "t41-w10-s12-1ms-1288834974657")]
    {
        let host = Host::new();
        let builder = host.builder().layout(layout).worker(7);
        let _holder = builder.build().unwrap();
        fs::remove_file(host.path("workers/tallymark").join(folder).join("0007")).unwrap();
        assert_eq!(builder.build().unwrap_err().kind(), ErrorKind::NoWorkerId);
    }
}

#[test]
fn neither_a_repair_nor_a_fixed_use_hides_future_ids_from_other_folders() {
    let host = Host::new();
    let one_worker: Layout = "time=42,worker=0,sequence=10,epoch=0".parse().unwrap();
    let builder = |folder| host.frozen().layout(one_worker).worker_dir(host.path(folder));
    host.set_clock(T0 + DAY);
    builder("web").build().unwrap().next_id().unwrap();
    host.set_clock(T0);
    builder("web").worker_folder().unwrap().repair(0, UnixMillis(T0)).unwrap();
    builder("web").build().unwrap().next_id().unwrap();

    builder("manual").worker(0).build().unwrap();
    assert_eq!(host.warned(|w| matches!(w, Warning::SharedOnHost { .. })), 1);
    host.set_clock(T0 + 5000);
    assert_eq!(builder("cron").build().unwrap_err().kind(), ErrorKind::NoWorkerId);
}

#[test]
fn a_worker_file_that_cannot_be_opened_is_passed_over() {
    let host = Host::new();
    let worker = worker_of(&host.builder().build().unwrap());
    fs::remove_file(host.state_file(worker)).unwrap();
    fs::create_dir(host.state_file(worker)).unwrap();
    assert_ne!(worker_of(&host.builder().build().unwrap()), worker);
    assert_eq!(host.warned(|w| matches!(w, Warning::PassedOver(_))), 1);
}

#[test]
fn a_repair_in_one_folder_does_not_uncover_anothers_future_ids() {
    let host = Host::new();
    let one_worker: Layout = "time=42,worker=0,sequence=10,epoch=0".parse().unwrap();
    let builder = |folder| host.frozen().layout(one_worker).worker_dir(host.path(folder));
    let wrong = T0 + DAY;
    for (folder, time) in [("web", wrong), ("cron", wrong + 60_000)] {
        host.set_clock(time);
        builder(folder).build().unwrap().next_id().unwrap();
    }
    builder("cron").worker_folder().unwrap().repair(0, UnixMillis(wrong - DAY)).unwrap();
    host.set_clock(wrong);
    assert_eq!(builder("cron").build().unwrap_err().kind(), ErrorKind::NoWorkerId);
}
