//! The replicas of examples/kubernetes, as processes on one PostgreSQL.

use std::{
    fs,
    io::Write,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
};

use tallymark::parse_duration;
use tallymark_redis_rig::wait_until;

use super::{
    http::{ask, connect, read_response},
    rig::Serving,
};
use crate::support::Home;

const MANIFEST: &str = include_str!("../../../../../examples/kubernetes/server.yaml");
const DOCKERFILE: &str = include_str!("../../../../../examples/kubernetes/Dockerfile");
const CONFIG: &str = include_str!("../../../../../examples/kubernetes/tallymark.toml");
const NEXT: &str = "POST /v1/counters/shop%2Fn/next";

fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(move |line| Some(line.trim().strip_prefix(key)?.trim_matches([' ', '"'])))
}

#[test]
fn a_replica_that_drains_loses_no_request() {
    let drain_time = parse_duration(values(CONFIG, "drain_time =").next().unwrap()).unwrap();
    let grace = values(MANIFEST, "terminationGracePeriodSeconds:").next().unwrap();
    assert!(drain_time.as_secs() + 8 + 2 < grace.parse().unwrap());

    let (home, database) = (Home::new(), tallymark_postgres_rig::Server::start(""));
    let mounts = Vec::from_iter(values(MANIFEST, "mountPath: /"));
    mounts.iter().for_each(|mount| fs::create_dir_all(home.path(mount)).unwrap());
    fs::write(home.path(mounts[0]).join("tallymark.toml"), CONFIG).unwrap();
    home.out(&format!(
        "cd {}; for it in shop ops prometheus; do echo 0123456789abcdef-$it > $it; done",
        mounts[1]
    ));
    let config =
        values(MANIFEST, "args: [serve, --config, /").next().unwrap().trim_end_matches(']');
    let options =
        format!("--config {config} --listen 127.0.0.1 --drain-time 5s --store {}", database.url());
    let [mut leaving, staying] = [(); 2].map(|()| Serving::start(&home, &options));
    let probes = Vec::from_iter(values(MANIFEST, "path:"));
    let probe = |server: &Serving| {
        Vec::from_iter(probes.iter().map(|path| server.ask(&format!("GET {path}"), "").status))
    };
    assert_eq!([probe(&leaving), probe(&staying)], [[200; 3]; 2]);

    // The clients go to one replica until a balancer, which is slow to notice, sends them to the other.
    let (ports, token) =
        ([leaving.port, staying.port], "Authorization: Bearer 0123456789abcdef-shop");
    let (target, count, is_over) =
        (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    let client = || {
        let (mut taken, mut kept) = (Vec::new(), None);
        while !is_over.load(Relaxed) {
            let mut stream =
                kept.take().unwrap_or_else(|| connect(ports[target.load(Relaxed)]).unwrap());
            stream
                .write_all(format!("{NEXT} HTTP/1.1\r\nHost: a\r\n{token}\r\n\r\n").as_bytes())
                .unwrap();
            let reply = read_response(&stream).unwrap().ok();
            taken.push(reply.json()["value"].as_str().unwrap().parse::<usize>().unwrap());
            kept = (!reply.head.contains("connection: close")).then_some(stream);
            count.fetch_add(1, Relaxed);
            thread::sleep(std::time::Duration::from_millis(20));
        }
        taken
    };
    let go_on = || {
        let wanted = count.load(Relaxed) + 6;
        wait_until("more values", || count.load(Relaxed) >= wanted);
    };
    let mut taken = thread::scope(|scope| {
        let clients = [(); 3].map(|()| scope.spawn(client));
        let rolling = scope.spawn(|| {
            go_on();
            leaving.signal("TERM");
            wait_until("the drain", || probe(&leaving) == [200, 200, 503]);
            go_on();
            target.store(1, Relaxed);
            assert!(leaving.wait().success());
            go_on();
        });
        let rolled = rolling.join();
        is_over.store(true, Relaxed);
        rolled.unwrap();
        clients.map(|client| client.join().unwrap()).concat()
    });
    taken.sort_unstable();
    let next = ask(ports[1], &format!("{NEXT}\n{token}"), "").unwrap().ok().json();
    assert!(
        taken.iter().copied().eq(1..=taken.len())
            && next["value"] == (taken.len() + 1).to_string().as_str()
    );
}

#[test]
fn the_image_has_no_default_store_and_takes_that_of_a_configuration() {
    let home = Home::new();
    let variables = Vec::from_iter(values(DOCKERFILE, "ENV")).join(" ");
    let image = format!("env -u TALLYMARK_STORE -u XDG_DATA_HOME {variables}");
    home.sh(&format!("{image} timeout 60 tallymark serve --port 0")).failed(2, "TALLYMARK_STORE");
    fs::write(home.path("c.toml"), "store = 'sqlite:own.db'").unwrap();
    Serving::start_under(&image, &home, "--config c.toml").stop();
    assert!(home.path("own.db").exists());
}
