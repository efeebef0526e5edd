//! The chain of worker ids with a server in it.

use std::{fs, net::TcpListener, process::Stdio};

use serde_json::Value;
use tallymark::{Builder, CounterStore, Layout, Scope, asynch};
use tallymark_redis_rig::{assert_many_distinct, free_port, racing, wait_until};

use super::rig::Serving;
use crate::support::Home;

/// The worker id and scope of one id, and what was said on standard error.
#[track_caller]
pub fn take(home: &Home, options: &str) -> (u64, String, String) {
    let ran = home.sh(&format!("tallymark id --json {options}"));
    let id: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    (id["worker"].as_u64().unwrap(), id["scope"].as_str().unwrap().into(), ran.stderr)
}

pub fn global(worker: u64) -> (u64, String, String) {
    (worker, "global".into(), String::new())
}

/// This host's `<ipv4>.<user>`.
pub fn owner() -> String {
    Builder::new().worker_dir("unused").worker_folder().unwrap().owner()
}

pub fn leave_java_file(home: &Home, worker: &str) {
    home.out(&format!("mkdir -p .idworkers; touch '.idworkers/{}.lock.{worker}'", owner()));
}

fn served(options: &str) -> (Serving, String, Home) {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, options);
    let option = format!("--server {}", server.url);
    (server, option, home)
}

#[test]
fn a_worker_id_from_the_server_is_kept_and_serves_while_it_is_down() {
    let (mut server, option, _home) = served("");
    let host = Home::new();
    assert_eq!([take(&host, &option), take(&host, &option)], [global(1), global(1)]);
    assert!(host.out("tallymark worker list").starts_with("1 free scope=global origin=server"));
    server.signal("STOP");
    let (worker, scope, _) = take(&host, &format!("{option}?timeout=10m --require-scope global"));
    assert_eq!((worker, &*scope), (1, "global"));
    server.kill();
    assert!(take(&host, &option).2.contains("cannot sync"));

    // A server that has lost its store learns of it.
    let (new, option, _home) = served("");
    wait_until("the sync", || take(&host, &option) == global(1) && new.state_of(1) == "permanent");
}

#[test]
fn hosts_with_one_name_get_different_worker_ids_unless_told_to_take_over() {
    let (server, option, _home) = served("");
    let workers = racing(6, |_| take(&Home::new(), &option).0);
    assert_many_distinct(workers, 6);
    assert_eq!(take(&Home::new(), &format!("{option} --take-over")), global(1));
    assert_eq!(server.text("/see"), "0006");

    let shared = Home::new();
    let taken =
        racing(4, |_| shared.numbers(&format!("tallymark id -n 200000 --lanes 2 {option}")));
    assert_many_distinct(taken.concat(), 800_000);
}

#[test]
fn it_falls_back_only_when_the_server_cannot_be_reached_and_says_so() {
    let (mut server, option, _home) = served("--workers 1-2");
    let host = Home::new();
    server.kill();
    host.sh(&format!("tallymark id {option} --require-scope global")).failed(1, "cannot reach");
    let (fallback, scope, said) = take(&host, &format!("{option} --require-scope host"));
    assert!(scope != "global" && said.matches("falling back").count() == 1, "{said}");

    // One that accepts and never answers, and a proxy that says that it is gone.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("--server http://{}?timeout=10m", silent.local_addr().unwrap());
    let gone = format!("--server {}", super::original::answering(|_| (502, "Bad Gateway".into())));
    for option in [silent, gone] {
        let (worker, _, said) = take(&host, &option);
        assert!(worker == fallback && said.contains("falling back"), "{said}");
    }

    server.restart();
    assert_eq!(take(&host, &option), global(1));
    host.sh(&format!("tallymark id {option} --lanes 2")).failed(1, "no worker id is free");
    Home::new().sh(&format!("tallymark id {option}")).failed(1, "no worker id is free");
    Home::new()
        .sh(&format!("tallymark id {option} --layout twitter"))
        .failed(2, "layout is idworker");
}

#[test]
fn a_fallback_in_use_is_reported_once_the_server_is_back() {
    let (mut server, _, home) = served("--workers 1-2");
    server.kill();
    let builder =
        Builder::new().worker_dir(home.path("w")).claim_dir(home.path("")).on_warning(|_| {});
    let ids = builder.server(&server.url).build().unwrap();
    server.restart();
    wait_until("the sync", || {
        server.text("/list").ends_with(&format!(":{:04}", ids.grants()[0].worker))
    });
    assert_ne!(ids.scope(), Some(Scope::Global));
}

#[test]
fn javas_file_becomes_global_only_with_a_single_owner() {
    let (server, option, _home) = served("");
    let host = Home::new();
    server.text("/sync?ipu=10.9.9.9.other&ids=0300");
    // One of the lease range, but not the one that the server has leased for itself, at random.
    let high = if server.leased() == [700] { 701 } else { 700 };
    for worker in ["0300", "0301", &format!("0{high}")] {
        leave_java_file(&host, worker);
    }
    let (worker, scope, said) = take(&host, &option);
    assert!((worker, &*scope) == (301, "global") && said.contains("worker id 300"), "{said}");
    let listed = host.out("tallymark worker list | cut -d' ' -f1,3,4");
    assert_eq!(
        listed,
        format!(
            "300 scope=host origin=withdrawn\n301 scope=global origin=server\n{high} scope=global origin=server\n"
        )
    );
    assert_eq!(
        [300, 301, high].map(|it| server.state_of(it)),
        ["conflict", "permanent", "permanent"]
    );
}

#[test]
fn javas_worker_id_from_the_address_is_never_confirmed() {
    let host = Home::new();
    let network = "ip link add v0 type veth peer name v1; ip addr add 172.17.0.200/24 dev v0; ip link set v0 up";
    let script = format!(
        "ip link set lo up; {network}; mkdir .idworkers; touch .idworkers/172.17.0.200.root.lock.0200
        tallymark serve --store sqlite:s.db >url 2>log & while ! test -s url; do sleep .05; done
        tallymark id --json --server $(cat url); kill $!"
    );
    assert_eq!(host.json(&format!("unshare -Urn bash -c '{script}'"))["worker"], 1);
}

#[test]
fn a_worker_id_that_is_retired_is_given_up() {
    let (server, option, home) = served("");
    assert_eq!(take(&home, &option), global(1));
    home.out(&format!(
        "TALLYMARK_SERVER={} TALLYMARK_STORE= HOME=$PWD/x tallymark worker retire 1",
        server.url
    ));
    // The server answers only after the generator has started.
    server.signal("STOP");
    let builder = Builder::new().worker_dir(home.path(".idworkers")).claim_dir(home.path(""));
    let mut ids = builder.server(&server.url).on_warning(|_| {}).build().unwrap();
    let mut worker = || Layout::IDWORKER.decode(ids.next_id().unwrap()).unwrap().worker;
    assert_eq!(worker(), 1);
    server.signal("CONT");
    wait_until("it to move", || worker() == 2);
    drop(ids);
    assert_eq!(take(&home, "--server none").0, 2);
}

#[test]
fn a_folder_at_another_address_takes_its_worker_id_along_so_a_copy_is_a_conflict() {
    let (server, option, _home) = served("");
    let former = "/sync?ipu=192.0.2.7.two+words&ids=0312";
    server.text(former);
    let host = Home::new();
    host.out("mkdir -p .idworkers/tallymark");
    fs::write(
        host.path(".idworkers/tallymark/0312"),
        include_str!("../../../../../tests/samples/worker-from-server"),
    )
    .unwrap();
    let (worker, _, said) = take(&host, &option);
    assert!(worker == 312 && said.contains("if the worker folder is a copy"), "{said}");
    wait_until("the move", || take(&host, &option) == global(312));
    assert_eq!(server.text("/list"), format!("{}__tallymark:0312", owner()));
    server.text(former);
    wait_until("it to be given up", || take(&host, &option).0 == 1);
}

#[test]
fn javas_properties_name_the_server() {
    let (server, _, _home) = served("--token secret");
    let (host, escaped) = (Home::new(), server.url.replace(':', "\\:"));
    host.out("mkdir .idworkers");
    let text =
        format!("\u{feff}server.address : {escaped}/ \r\n# server.address=http://127.0.0.1:1\r\n");
    fs::write(host.path(".idworkers/idworker-client.properties"), &text).unwrap();
    assert_eq!(take(&host, "--token secret"), global(1));
    assert!(host.out("tallymark doctor --token secret").contains("as a Tallymark server"));
    assert_ne!(take(&host, "--layout twitter").1, "global");

    // The working folder's file comes first, and its server is not trusted with the token.
    fs::write(host.path("idworker-client.properties"), &text).unwrap();
    host.sh("tallymark id --token secret --worker-dir other").failed(2, "allowed addresses");
    fs::write(host.path("idworker-client.properties"), "server.address=example").unwrap();
    host.sh("tallymark id").failed(2, "idworker-client.properties: bad server URL");
    assert_eq!([take(&host, "--server none"), take(&host, "--worker 9")], [global(1), global(9)]);
}

#[test]
fn proxy_variables_are_not_followed() {
    let (server, option, home) = served("");
    let (port, _claim) = free_port();
    let proxies = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"]
        .map(|name| format!("{name}=http://127.0.0.1:{port}"));
    home.out(&format!("{} tallymark id {option} --require-scope global", proxies.join(" ")));
    assert_eq!(server.text("/see"), "0001");
}

#[test]
fn https_needs_a_certificate_that_is_trusted() {
    let (server, _, home) = served("");
    let (port, _claim) = free_port();
    home.out("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key -out cert");
    let listen = format!("OPENSSL-LISTEN:{port},bind=127.0.0.1,fork,cert=cert,key=key,verify=0");
    let mut front =
        home.command(&format!("exec timeout 60 socat {listen} TCP:127.0.0.1:{}", server.port));
    let mut front = front.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("socat", || super::http::connect(port).is_ok());
    let untrusted = home.sh(&format!("tallymark id --server https://127.0.0.1:{port}"));
    let trusted = take(&home, &format!("--server https://127.0.0.1:{port}?ca=cert"));
    home.out(&format!("kill {}", front.id()));
    front.wait().unwrap();
    untrusted.failed(2, "certificate");
    assert_eq!(trusted, global(1));
}

#[test]
fn every_form_of_the_client_can_be_used_and_dropped_inside_tokio() {
    let (server, _, home) = served("");
    let builder = Builder::new().worker_dir(home.path("w")).claim_dir(home.path(""));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let mut ids = Vec::new();
        for builder in [builder.clone().server(&server.url), builder.lease(&server.url)] {
            ids.push(builder.build().unwrap().next_id().unwrap());
            ids.push(builder.build_async().await.unwrap().next_id().await.unwrap());
        }
        assert_many_distinct(ids, 4);
        assert_eq!(tallymark::open(&server.url).unwrap().next("c").unwrap(), 1);
        let mut store = tallymark::nonblocking::open(&server.url).await.unwrap();
        assert_eq!(asynch::CounterStore::next(&mut store, "c").await.unwrap(), 2);
    });
}
