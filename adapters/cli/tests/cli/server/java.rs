//! Our client beside a model of idworker's Java client, on our server and on a model of the original.

use std::{
    fs::{self, File},
    path::PathBuf,
    sync::Mutex,
};

use tallymark::{Id, Layout, SystemClock};
use tallymark_redis_rig::wait_until;

use super::{
    client::{global, owner, take},
    http::ask,
    original::answering,
    rig::Serving,
};
use crate::support::Home;

/// A running Java client, as far as its choice of a worker id goes.
struct Java {
    worker: u64,
    /// Java's is a POSIX lock, which one process cannot hold against itself. We honour both kinds.
    _lock: File,
}

impl Java {
    /// Reports the folder's lock files, adds every worker id of the reply, and takes a free one.
    fn start(home: &Home, server: &Server) -> Self {
        let (folder, prefix) = (home.path(".idworkers"), format!("{}.lock.", owner()));
        fs::create_dir_all(&folder).unwrap();
        let files = || -> Vec<(String, PathBuf)> {
            let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
            let digits = |path: &PathBuf| {
                Some(path.file_name()?.to_str()?.strip_prefix(&prefix)?.to_owned())
            };
            paths.filter_map(|path| Some((digits(&path)?, path))).collect()
        };
        let add = |reply: String| {
            for digits in reply.split_terminator(',') {
                let path = folder.join(format!("{prefix}{digits}"));
                File::options().append(true).create(true).open(path).unwrap();
            }
        };
        let free = || {
            files().into_iter().find_map(|(digits, path)| {
                let _lock = File::open(path).ok().filter(|file| file.try_lock().is_ok())?;
                Some(Self { worker: digits.parse().unwrap(), _lock })
            })
        };
        let ids: Vec<_> = files().into_iter().map(|(digits, _)| digits).collect();
        add(server.get(&format!("/sync?ipu={}&ids={}", owner(), ids.join(","))));
        free().unwrap_or_else(|| {
            add(server.get(&format!("/inc?ipu={}", owner())));
            free().unwrap()
        })
    }
}

struct Server {
    url: String,
    ours: Option<(Serving, Home)>,
}

impl Server {
    fn both() -> [Self; 2] {
        let home = Home::on_sqlite();
        let serving = Serving::start(&home, "");
        let ours = Self { url: serving.url.clone(), ours: Some((serving, home)) };
        [ours, Self { url: original(), ours: None }]
    }

    fn port(&self) -> u16 {
        self.url.rsplit(':').next().unwrap().parse().unwrap()
    }

    fn get(&self, path: &str) -> String {
        ask(self.port(), &format!("GET {path}"), "").unwrap().ok().body
    }

    fn assert_no_conflict(&self, worker: u64) {
        if let Some((serving, _)) = &self.ours {
            assert_eq!(serving.state_of(worker as u32), "permanent");
        }
    }
}

/// The original records each pair of a name and a worker id, and never drops one.
fn original() -> String {
    let pairs = Mutex::new(vec![("10.9.9.9.first".to_owned(), "0000".to_owned())]);
    answering(move |target| {
        let target = target.replace("%2E", ".").replace("%2D", "-").replace("%5F", "_");
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let given = |name| query.split('&').find_map(|it| it.strip_prefix(name)).unwrap_or("");
        let (ipu, ids, mut pairs) = (given("ipu="), given("ids="), pairs.lock().unwrap());
        let mut unused = (0..).map(|worker| format!("{worker:04}"));
        let new = unused.find(|worker| pairs.iter().all(|(_, it)| it != worker)).unwrap();
        for worker in if path == "/inc" { &new } else { ids }.split_terminator(',') {
            pairs.retain(|pair| (&*pair.0, &*pair.1) != (ipu, worker));
            pairs.push((ipu.into(), worker.into()));
        }
        let its = pairs.iter().filter(|(name, _)| name == ipu).map(|(_, worker)| &**worker);
        let all = pairs.iter().map(|(name, worker)| format!("{name}:{worker}"));
        let reply = match path {
            "/see" => "0000".into(),
            "/inc" => new,
            "/list" if ipu.is_empty() => all.collect::<Vec<_>>().join(";"),
            "/sync" if ids.is_empty() => String::new(),
            _ => its.collect::<Vec<_>>().join(","),
        };
        (200, reply)
    })
}

/// A worker file as the earlier release left it, with the worker id under Java's name.
fn leave_worker_under_javas_name(home: &Home, folder: &str, server: &Server) -> u64 {
    let worker: u64 = server.get(&format!("/inc?ipu={}", owner())).parse().unwrap();
    let line = format!(
        "tallymark-worker 1 generation=1 worker={worker} origin=server scope=global until=0 used= owner={}",
        owner()
    );
    let copy =
        format!("{:511}\n", format!("{line} crc32={:08x}", crc32fast::hash(line.as_bytes())));
    fs::create_dir_all(home.path(&format!("{folder}/tallymark"))).unwrap();
    fs::write(home.path(&format!("{folder}/tallymark/{worker:04}")), copy.repeat(2)).unwrap();
    worker
}

/// Leaves a worker id as a crash does, with its window open, and says whether the next id leads the clock.
fn leads_after_a_crash(home: &Home, options: &str) -> bool {
    let killed = format!(
        "mkfifo ids; tallymark id -n 99999999 {options} >ids & exec 3<ids; read -u3; kill -9 $!; wait; rm ids"
    );
    home.out(&killed);
    let ran = home.sh(&format!("tallymark id {options}"));
    let id = Id::new(ran.stdout.trim().parse().unwrap_or_else(|_| panic!("{ran:?}")));
    Layout::IDWORKER.decode(id).unwrap().time > SystemClock::read()
}

#[test]
fn java_is_not_offered_a_worker_id_that_lives_in_another_folder() {
    for server in Server::both() {
        let (host, option) = (Home::new(), format!("--server {}", server.url));
        assert_eq!(Java::start(&host, &server).worker, 1);
        assert_eq!(take(&host, &format!("{option} --worker-dir other")), global(2));
        // Another home, or a container with the same address and user.
        assert_eq!(take(&Home::new(), &option), global(3));
        let javas = [0; 3].map(|_| Java::start(&host, &server));
        assert_eq!(javas.each_ref().map(|java| java.worker), [1, 4, 5]);
        assert_eq!(take(&host, &format!("{option} --worker-dir other")), global(2));
    }
}

#[test]
fn java_is_not_offered_another_folders_fallback() {
    for server in Server::both() {
        let (host, port) = (Home::new(), server.port());
        // The server is out of reach for the first request only.
        let is_first = Mutex::new(true);
        let flaky = answering(move |target| match std::mem::take(&mut *is_first.lock().unwrap()) {
            true => (502, String::new()),
            false => (200, ask(port, &format!("GET {target}"), "").unwrap().body),
        });
        let builder = tallymark::Builder::new().worker_dir(host.path("other")).server(flaky);
        let ids = builder.claim_dir(host.path("")).on_warning(|_| {}).build().unwrap();
        let fallback = format!("{:04}", ids.grants()[0].worker);
        wait_until("the sync", || server.get("/list").contains(&format!(":{fallback}")));
        assert_eq!(server.get(&format!("/list?ipu={}", owner())), "");
    }
}

#[test]
fn java_reusing_our_lock_file_is_no_conflict_and_shows_that_it_uses_the_folder() {
    for server in Server::both() {
        let (host, option) = (Home::new(), format!("--server {}", server.url));
        assert_eq!(take(&host, &option), global(1));
        assert_eq!(Java::start(&host, &server).worker, 1);
        server.assert_no_conflict(1);
        wait_until("Java to be noticed", || {
            assert_eq!(take(&host, &option), global(1));
            host.sh("tallymark doctor").stdout.contains("Java uses this folder")
        });
        assert!(!leads_after_a_crash(&host, &option));
        server.assert_no_conflict(1);
    }
}

#[test]
fn a_worker_id_under_javas_name_is_given_up_if_java_may_have_it() {
    for server in Server::both() {
        let host = Home::new();
        let option = format!("--server {} --worker-dir other", server.url);
        let java = Java::start(&host, &server);
        let exposed = leave_worker_under_javas_name(&host, "other", &server);
        wait_until("it to be given up", || {
            take(&host, &option).2.contains("another worker folder")
        });
        let second = Java::start(&host, &server);
        assert_eq!([java.worker, second.worker], [1, exposed]);
        assert_eq!(take(&host, &option), global(3));
    }
}

#[test]
fn a_worker_id_under_javas_name_is_out_of_its_reach_before_java_comes() {
    // The original cannot change an owner, so there the folder takes another worker id.
    for (server, kept) in Server::both().into_iter().zip([1, 2]) {
        let host = Home::new();
        let option = format!("--server {} --worker-dir other", server.url);
        leave_worker_under_javas_name(&host, "other", &server);
        let listed = format!("/list?ipu={}__tallymark", owner());
        wait_until("the sync", || {
            take(&host, &option).0 == kept && !server.get(&listed).is_empty()
        });
        let javas = [0; 3].map(|_| Java::start(&host, &server));
        assert!(javas.iter().all(|java| java.worker != kept));
        assert_eq!(take(&host, &option), global(kept));
    }
}

#[test]
fn where_java_is_set_up_ids_never_lead_and_sids_need_an_offset() {
    for place in [".idworkers/", ""] {
        let host = Home::new();
        host.out(&format!("mkdir .idworkers; touch {place}idworker-client.properties"));
        assert!(!leads_after_a_crash(&host, "--worker 1"));
        host.sh("tallymark id --worker 1 --format sid").failed(2, "Java is set up");
        assert!(take(&host, "--worker 1 --clock-policy lead").2.contains("never-lead"));
        // Java can use no folder of another name.
        host.out("tallymark id --worker 2 --format sid --worker-dir other");
    }
}

#[test]
fn the_clock_policy_is_an_option_and_a_variable() {
    let host = Home::new();
    host.out("faketime -f +1h tallymark id --worker 1");
    assert!(take(&host, "--worker 1").2.contains("lead the clock"));
    for refused in [
        "tallymark id --worker 1 --clock-policy never-lead",
        "TALLYMARK_CLOCK_POLICY=never-lead:30m tallymark id --worker 1",
    ] {
        host.sh(refused).failed(1, "behind");
    }
    assert_eq!(
        host.sh("timeout 0.3 tallymark id --worker 1 --clock-policy never-lead:2h").status,
        Some(124)
    );
    host.out("TALLYMARK_CLOCK_POLICY=never-lead tallymark id --worker 1 --clock-policy LEAD");
    for bad in ["wait", "lead:1s", "never-lead:5"] {
        host.sh(&format!("tallymark id --clock-policy {bad}")).failed(2, "expected");
    }
}
