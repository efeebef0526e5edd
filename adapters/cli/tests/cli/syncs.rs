//! kill -9 does not lose the page cache, so these replay a system-call trace on a disk that loses
//! whatever was not synced, and look at that disk as each result is given.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use tallymark::{Id, Layout};
use tallymark_redis_rig::wait_until;

use crate::{
    devices::{credential, report},
    server::{http::post_bytes, rig::Serving},
    support::Home,
};

const STRACE: &str = "strace -D -f -y -s 200 -o trace -e trace=%file,%desc,sendto";

/// One finished call, and the lines of the trace where it began and ended.
struct Call {
    began: usize,
    ended: usize,
    name: String,
    rest: String,
}

/// What a power cut could lose, by path, with the line where it was last changed.
#[derive(Debug, Default)]
struct Unsynced {
    contents: BTreeMap<String, usize>,
    names: BTreeMap<String, usize>,
    created: BTreeSet<String>,
    named_too_early: Vec<String>,
}

#[test]
fn a_change_on_the_command_line_is_printed_only_once_it_is_durable() {
    for (store, ending) in
        [("file:a/b", [".counter", ".stock"]), ("sqlite:a/b/db", ["/db", "/db-wal"])]
    {
        let home = Home::new();
        // The first creates folders and files, and the others find them there.
        for command in ["counter next n", "counter next n", "stock init s 5", "stock reserve s 1"] {
            home.out(&format!("{STRACE} tallymark {command} --json --store {store}"));
            assert_each_result_is_durable(&home, "write", "(1<", &ending, 1);
        }
    }
}

#[test]
fn the_server_replies_only_once_a_change_is_durable() {
    let home = Home::new();
    let mut server = Serving::start_under(STRACE, &home, "--store sqlite:a/b/db --lease-time 1h");
    let requests = [
        ("POST /v1/counters/c/next", ""),
        ("PUT /v1/stocks/s", r#"{"units":5}"#),
        ("PUT /v1/holds/h", r#"{"items":[{"name":"s","units":1}]}"#),
        ("POST /v1/holds/h/complete", ""),
        ("POST /v1/batch", r#"{"operations":[{"op":"counter_next","name":"c","key":"k"}]}"#),
        ("POST /v1/leases", ""),
        ("PUT /v1/devices/d", ""),
        ("GET /inc?ipu=a", ""),
        ("GET /sync?ipu=a&ids=0099", ""),
    ];
    requests.iter().for_each(|(request, body)| drop(server.ask(request, body).ok()));
    server.stop();
    assert_each_result_is_durable(&home, "sendto", "200 OK", &["/db", "/db-wal"], requests.len());
}

/// A repeat too, as the first answer may have been lost before its totals were durable.
#[test]
fn a_device_is_answered_only_once_its_totals_are_durable() {
    let (home, endings) = (Home::new(), ["/db", "/db-wal"]);
    let store = "--store sqlite:a/b/db";
    for command in ["stock init tickets 99", "device add d -o key", "device allot d tickets=20"] {
        home.out(&format!("tallymark {command} {store}"));
    }
    let key = credential(&home, "key");
    for totals in [[0, 0, 0], [20, 3, 0], [20, 3, 0]] {
        fs::write(home.path("report"), report(&key, 1, totals)).unwrap();
        home.out(&format!("{STRACE} tallymark device answer {store} < report > answer"));
        assert_each_result_is_durable(&home, "write", "(1<", &endings, 1);
    }
    let mut server = Serving::start_under(STRACE, &home, &format!("{store} --lease-time 1h"));
    for totals in [[23, 5, 0], [23, 5, 0], [25, 5, 4]] {
        post_bytes(server.port, "/v1/devices/sync", &report(&key, 1, totals)).ok();
    }
    server.stop();
    assert_each_result_is_durable(&home, "sendto", "200 OK", &endings, 3);
}

#[test]
fn an_id_is_printed_only_inside_a_window_that_is_durable() {
    let home = Home::new();
    // Over three seconds, so the window is extended.
    let ids = home.out(&format!("{STRACE} tallymark id -n 400000 --layout js53 --worker 4"));
    let (mut disk, mut written, mut durable, mut printed) = (Unsynced::default(), 0, vec![0], 0);
    for call in calls(&home) {
        disk.follow(&call);
        if let Some((_, until)) =
            call.rest.split_once(" until=").filter(|_| call.name == "pwrite64")
        {
            written = until.split(' ').next().unwrap().parse().unwrap();
        } else if call.name == "write" && call.rest.starts_with("(1<") {
            printed += call.result().parse::<usize>().unwrap();
            let last: Id = ids[..printed].lines().next_back().unwrap().parse().unwrap();
            assert!(Layout::JS53.decode(last).unwrap().time.0 < durable[durable.len() - 1]);
        }
        if written > durable[durable.len() - 1] && disk.keeps(call.path(), "/0004") {
            durable.push(written);
        }
    }
    assert!(printed == ids.len() && durable.len() >= 3, "{printed} bytes, windows {durable:?}");
}

/// Also shows that it would notice if the syncs of files, or those of folders, were left out.
#[track_caller]
fn assert_each_result_is_durable(
    home: &Home,
    name: &str,
    text: &str,
    endings: &[&str],
    count: usize,
) {
    let calls = calls(home);
    let durable_results = |is_left_out: &dyn Fn(&Call) -> bool| {
        let (mut disk, mut written, mut durable) = (Unsynced::default(), Vec::new(), 0);
        for call in calls.iter().filter(|call| !is_left_out(call)) {
            if call.name == "pwrite64" && endings.iter().any(|it| call.path().ends_with(it)) {
                written.push(call.path());
            } else if call.name == name && call.rest.contains(text) {
                durable += usize::from(
                    !written.is_empty() && written.iter().all(|path| disk.keeps(path, "")),
                );
                written.clear();
            }
            disk.follow(call);
        }
        durable
    };
    assert_eq!(
        durable_results(&|_| false),
        count,
        "{}",
        fs::read_to_string(home.path("trace")).unwrap()
    );
    assert_eq!(durable_results(&|call| call.is_sync() && !Path::new(call.path()).is_dir()), 0);
    if calls.iter().any(|call| call.name.starts_with("rename")) {
        assert_eq!(durable_results(&|call| call.is_sync() && Path::new(call.path()).is_dir()), 0);
    }
}

/// Those that succeeded. A result counts from its start, and anything else from its end.
fn calls(home: &Home) -> Vec<Call> {
    let read = || fs::read_to_string(home.path("trace")).unwrap();
    wait_until("strace to end", || {
        let trace = read();
        let first = trace.split(' ').next();
        trace.lines().any(|line| line.contains("+++ exited") && line.split(' ').next() == first)
    });
    let (trace, mut unfinished, mut calls) = (read(), BTreeMap::new(), Vec::new());
    for (ended, line) in trace.lines().enumerate() {
        let (thread, line) = line.split_once(' ').map(|(thread, it)| (thread, it.trim())).unwrap();
        if let Some(start) = line.strip_suffix(" <unfinished ...>") {
            unfinished.insert(thread, (ended, start));
            continue;
        }
        let (began, text) = match line.split_once(" resumed>").filter(|_| line.starts_with("<..."))
        {
            Some((_, end)) => {
                unfinished.remove(thread).map(|(at, it)| (at, format!("{it}{end}"))).unwrap()
            }
            None => (ended, line.to_owned()),
        };
        let Some(at) = text.find('(') else { continue };
        calls.push(Call { began, ended, name: text[..at].into(), rest: text[at..].into() });
    }
    calls.retain(|call| !call.result().starts_with(['-', '?']));
    calls.sort_by_key(|call| if call.name.starts_with("write") { call.began } else { call.ended });
    calls
}

impl Call {
    fn is_sync(&self) -> bool {
        self.name.ends_with("sync")
    }

    fn result(&self) -> &str {
        self.rest.rsplit(" = ").next().unwrap()
    }

    /// Of its descriptor.
    fn path(&self) -> &str {
        self.rest.split(['<', '>']).nth(1).unwrap_or("")
    }

    /// The paths that it names.
    fn quoted(&self, which: usize) -> String {
        self.rest.split('"').nth(1 + 2 * which).unwrap().into()
    }
}

impl Unsynced {
    fn follow(&mut self, call: &Call) {
        let is_earlier = |changed: &usize| *changed < call.began;
        match &*call.name {
            "write" | "pwrite64" => _ = self.contents.insert(call.path().into(), call.ended),
            "mkdir" | "mkdirat" => _ = self.names.insert(call.quoted(0), call.ended),
            "unlink" | "unlinkat" => _ = self.created.remove(&call.quoted(0)),
            // SQLite opens its log in this way for each connection.
            "open" | "openat"
                if call.rest.contains("O_CREAT") && self.created.insert(call.quoted(0)) =>
            {
                self.names.insert(call.quoted(0), call.ended);
            }
            "rename" | "renameat" | "renameat2" => {
                // No later sync helps: until then, a power cut could leave the name on an empty file.
                if self.contents.remove(&call.quoted(0)).is_some() {
                    self.named_too_early.push(call.quoted(1));
                }
                self.names.insert(call.quoted(1), call.ended);
            }
            "fsync" | "fdatasync" => {
                self.contents.retain(|path, at| path != call.path() || !is_earlier(at));
                let folder = Some(Path::new(call.path()));
                self.names.retain(|path, at| Path::new(path).parent() != folder || !is_earlier(at));
            }
            _ => {}
        }
    }

    /// Whether it is a file with this ending whose content, name and folders are all durable.
    fn keeps(&self, path: &str, ending: &str) -> bool {
        let mut doubtful = self.names.keys().chain(&self.named_too_early);
        let is_named = !doubtful.any(|name| Path::new(path).starts_with(name));
        path.ends_with(ending) && is_named && !self.contents.contains_key(path)
    }
}
