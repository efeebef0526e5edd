//! Leases straight from the database.

use tallymark::{Builder, ErrorKind, Layout, SystemClock};
use tallymark_postgres_rig::{Server as Postgres, assert_many_distinct, racing, wait_until};

use crate::{server::rig::Serving, support::Home};

#[test]
fn there_is_no_lease_before_init_and_only_first_lets_ids_start_at_the_clock() {
    let (home, database) = (Home::new(), Postgres::start("fsync = on"));
    let url = database.url();
    assert_eq!(Builder::new().lease(&url).build().unwrap_err().kind(), ErrorKind::NoWorkerId);
    home.sh(&format!("tallymark id --lease {url}")).failed(1, "`tallymark postgres init`");
    let doctor = || home.sh(&format!("tallymark doctor --lease {url}"));
    assert!(doctor().stdout.contains("fail  pool: "), "{:?}", doctor());

    let leads = |url: &str| {
        let id = Builder::new().lease(url).build().unwrap().next_id().unwrap();
        Layout::IDWORKER.decode(id).unwrap().time > SystemClock::read().plus(1_800_000)
    };
    let init = "tallymark postgres init --lease-time 1h";
    home.sh(&format!("{init} {url}")).failed(0, "will lead the clock");
    let other = format!("{url}?schema=other");
    home.sh(&format!("TALLYMARK_STORE= TALLYMARK_LEASE={other} {init} --first"))
        .failed(0, "keep --first out of scripts");
    assert!(leads(&url) && !leads(&other));
    let ran = doctor();
    assert!(ran.status == Some(0) && ran.stdout.contains("ok    pool: 0 of 51"), "{ran:?}");
    assert!(!home.path(".idworkers/tallymark").exists());
}

#[test]
fn init_can_be_repeated_and_changes_no_pool_that_has_been_used() {
    let (home, database) = (Home::new(), Postgres::start(""));
    let url = database.url();
    let init = |options: &str| home.sh(&format!("tallymark postgres init {url} {options}"));
    init("--workers 0-3").failed(2, "worker id 0");
    init("--layout icicle --workers 1-2 --first");
    for _ in 0..2 {
        assert_eq!(
            init("--layout icicle --workers 1-3 --leave-out 1,2 --first").stdout,
            "layout=icicle workers=1-3 left_out=1,2 leased=0 lease_ms=30000\n"
        );
    }
    let mut ids = Builder::new().lease(&url).build().unwrap();
    assert_eq!(Layout::ICICLE.decode(ids.next_id().unwrap()).unwrap().worker, 3);
    home.sh(&format!("tallymark id --lease {url}")).failed(1, "no worker id is free");
    init("--workers 1-9").failed(3, "the pool exists, with layout icicle, worker ids 1-3");
    init("--leave-out 3").failed(3, "is on lease");
    init("--leave-out 1024").failed(2, "worker");
    assert!(init("--json").stdout.contains(r#""left_out":[1,2],"leased":1"#));

    home.sh("tallymark postgres init sqlite:a.db").failed(2, "postgres://");
    home.sh("TALLYMARK_STORE= tallymark postgres init").failed(2, "give the database's URL");
    assert!(!home.path("a.db").exists());
}

#[test]
fn generators_and_a_server_share_one_pool_through_a_restart_of_the_database() {
    let (home, mut database) = (Home::new(), Postgres::start(""));
    let url = database.url();
    let server =
        Serving::start(&home, &format!("--store {url} --lease-time 1s --lease-workers 512-531"));
    let take = |at: usize| {
        let builder = Builder::new().lease(if at == 0 { &server.url } else { &url });
        let mut ids = builder.build().unwrap();
        Vec::from_iter((0..5000).map(|_| ids.next_id().unwrap()))
    };
    let mut all = racing(4, take).concat();
    let mut lasting = Builder::new().lease(&url).on_warning(|_| {}).build().unwrap();
    database.restart();
    let end = lasting.grants()[0].window.until;
    wait_until("ids beyond the window", || {
        let id = lasting.next_id().ok().inspect(|&id| all.push(id));
        id.is_some_and(|id| Layout::IDWORKER.decode(id).unwrap().time > end)
    });
    server.wait_for_readiness(200);
    all.extend(racing(4, take).concat());
    assert_many_distinct(all, 40_000);
    let listed = home.out(&format!("tallymark worker list --pool --store {url}"));
    assert!(listed.contains(&format!("{} leased", lasting.grants()[0].worker)), "{listed}");
}
