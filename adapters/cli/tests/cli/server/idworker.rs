//! The original server's protocol, and its folder.

use tallymark_redis_rig::{assert_many_distinct, racing};

use super::{http::Response, rig::Serving};
use crate::{on_each_store, support::Home};

on_each_store!(
    the_four_routes_answer_as_the_original_does,
    racing_allocations_are_all_different,
    a_full_pool_refuses_and_one_owner_cannot_drain_it,
    a_fleet_moves_with_its_folder_and_keeps_every_worker_id,
);

fn the_four_routes_answer_as_the_original_does(store: &str) {
    let home = Home::new();
    let server = Serving::start(&home, store);
    for (path, reply) in [
        ("/see", "0000"),
        ("/list", ""),
        ("/inc?ipu=10.0.0.7.app", "0001"),
        ("/see", "0001"),
        ("/sync?ipu=10.0.0.8.j.doe&ids=0002%2C0320", "0002,0320"),
        ("/inc?ipu=10.0.0.7.app", "0003"),
        ("/sync?ipu=10.0.0.7.app&ids=0010", "0001,0003,0010"),
        ("/sync?ipu=10.0.0.7.app&ids=", ""),
        ("/sync?ipu=10.0.0.7.app", ""),
        ("/list?ipu=10.0.0.8.j.doe", "0002,0320"),
        ("/list?ipu=unknown", ""),
        ("/inc?ipu=..%2F..%2Fa+b", "0004"),
        ("/list", "../../a b:0004;10.0.0.7.app:0001,0003,0010;10.0.0.8.j.doe:0002,0320"),
    ] {
        let response = server.ask(&format!("GET {path}"), "").ok();
        assert_eq!(response.body, reply, "{path}");
        assert!(response.head.contains("content-type: text/plain"));
    }
    let bad = ["/inc", "/inc?ipu=", "/inc?ipu=a%0Ab", "/inc?ipu=a;b", "/sync?ids=0005"];
    let bad_ids = ["1024", "x", "-1", "0005,,0006", "0005,99999999999"]
        .map(|ids| format!("/sync?ipu=u&ids={ids}"));
    for path in bad.into_iter().chain(bad_ids.iter().map(String::as_str)) {
        server.ask(&format!("GET {path}"), "").is_problem(400, "bad_request");
    }
    assert_eq!([server.text("/see"), server.text("/list?ipu=u")], ["0004", ""]);
    let refused = server.logged("idworker client refused");
    assert_eq!((refused.len(), &refused[2]["ipu"]), (10, &"a\nb".into()));
}

fn racing_allocations_are_all_different(store: &str) {
    let home = Home::new();
    let replicas = [Serving::start(&home, store), Serving::start(&home, store)];
    let allocate = |at: usize| {
        // One owner, so that two replicas would write the very same record.
        let mut replies = (0..10).map(|_| replicas[at % 2].ask("GET /inc?ipu=10.0.0.7.app", ""));
        // On a busy machine the last in the queue are turned away before their turn.
        let is_late = |reply: &Response| reply.status == 503 && reply.body.contains("in time");
        replies.find(|reply| !is_late(reply)).unwrap().ok().body
    };
    assert_many_distinct(racing(200, allocate), 200);
    assert_eq!(replicas[0].text("/list?ipu=10.0.0.7.app").split(',').count(), 200);
}

fn a_full_pool_refuses_and_one_owner_cannot_drain_it(store: &str) {
    let home = Home::new();
    let server = Serving::start(&home, &format!("{store} --workers 100-107"));
    assert_eq!([server.text("/inc?ipu=a"), server.text("/inc?ipu=a")], ["0100", "0101"]);
    server.ask("GET /inc?ipu=a", "").is_problem(409, "owner_limit");
    server.ask("GET /sync?ipu=a&ids=0102", "").is_problem(409, "owner_limit");
    server.ask("GET /sync?ipu=a&ids=0105,0106,0107", "").is_problem(409, "owner_limit");
    assert_eq!(server.text("/sync?ipu=a&ids=0100,0300"), "0100,0101,0300");
    assert_eq!([server.text("/inc?ipu=b"), server.text("/inc?ipu=c")], ["0102", "0103"]);
    server.ask("GET /inc?ipu=d", "").is_problem(409, "pool_full");
    server.ask("PUT /v1/devices/1", "").is_problem(409, "pool_full");

    // The server itself has the first lease.
    (0..3).for_each(|_| drop(server.json("POST /v1/leases", "")));
    assert_eq!(server.leased(), [104, 105, 106, 107]);
    server.ask("POST /v1/leases", "").is_problem(409, "pool_full");
    home.sh(&format!("tallymark id --lease {}", server.url)).failed(1, "no worker id is free");
}

fn a_fleet_moves_with_its_folder_and_keeps_every_worker_id(store: &str) {
    let home = Home::new();
    home.out(r"mkdir old; cd old; printf '\0\0\0\0\0\0\0\5' > workerid.index
        touch 10.0.0.1.app.lock.{0000,0005,0006,0512} 10.0.0.2.j.doe.lock.{0006,0007} a.lock.bad 'x;y.lock.0009'");
    let import = format!("tallymark import old {store}");
    assert_eq!(
        home.out(&format!("{import} --dry-run")),
        "added=6 unchanged=0 conflicts=1 free=507\n"
    );
    home.sh(&format!("tallymark worker list --pool {store}")).failed(1, "no pool");
    let ran = home.sh(&import);
    assert!(
        ran.stderr.contains("a.lock.bad") && ran.stderr.contains("6 is in conflict"),
        "{ran:?}"
    );
    assert_eq!(home.out(&import), "added=0 unchanged=6 conflicts=1 free=507\n");

    let server = Serving::start(&home, store);
    assert_eq!(server.text("/see"), "0005");
    assert_eq!(server.text("/list?ipu=10.0.0.1.app"), "0000,0005,0006,0512");
    assert_eq!([server.text("/inc?ipu=u"), server.text("/inc?ipu=u")], ["0008", "0010"]);
    assert_eq!([6, 512].map(|it| server.state_of(it)), ["conflict", "permanent"]);
    assert!(matches!(server.leased()[..], [513..=1023]));
    let dense = home.sh(
        "mkdir dense; touch dense/a.lock.0{001..599}; tallymark import dense --store sqlite:d.db",
    );
    assert!(dense.stderr.contains("0 permanent worker ids are left"), "{dense:?}");
    home.sh("mkdir empty; tallymark import empty").failed(2, "neither workerid.index");
    home.sh(&format!("rm old/a.lock.bad; tallymark import old --store {}", server.url))
        .failed(2, "server's own --store");
}
