//! The system calls that strace saw, and a disk that loses whatever they did not sync.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use tallymark_redis_rig::wait_until;

use crate::support::Home;

/// One finished call, and the lines of the trace where it began and ended.
pub struct Call {
    began: usize,
    ended: usize,
    pub name: String,
    pub rest: String,
}

/// What a power cut could lose, by path, with the line where it was last changed.
#[derive(Debug, Default)]
pub struct Unsynced {
    contents: BTreeMap<String, usize>,
    names: BTreeMap<String, usize>,
    created: BTreeSet<String>,
    named_too_early: Vec<String>,
}

/// Those that succeeded. A result counts from its start, and anything else from its end.
pub fn calls(home: &Home) -> Vec<Call> {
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
    pub fn is_sync(&self) -> bool {
        self.name.ends_with("sync")
    }

    pub fn result(&self) -> &str {
        self.rest.rsplit(" = ").next().unwrap()
    }

    /// Of its descriptor.
    pub fn path(&self) -> &str {
        self.rest.split(['<', '>']).nth(1).unwrap_or("")
    }

    /// The file that it writes, gives a name to, or removes.
    pub fn changed(&self) -> Option<String> {
        match &*self.name {
            "write" | "pwrite64" => Some(self.path().into()),
            "rename" | "renameat" | "renameat2" => Some(self.quoted(1)),
            "unlink" | "unlinkat" => Some(self.quoted(0)),
            _ => None,
        }
    }

    pub fn prints(&self) -> bool {
        self.name == "write" && self.rest.starts_with("(1<")
    }

    /// The paths that it names.
    fn quoted(&self, which: usize) -> String {
        self.rest.split('"').nth(1 + 2 * which).unwrap().into()
    }
}

impl Unsynced {
    /// As a process leaves it that is killed between its write to this file and the sync.
    pub fn with_a_write_to(path: &str) -> Self {
        Self { contents: [(path.into(), 0)].into(), ..Self::default() }
    }

    pub fn follow(&mut self, call: &Call) {
        let is_earlier = |changed: &usize| *changed < call.began;
        match &*call.name {
            "write" | "pwrite64" => _ = self.contents.insert(call.path().into(), call.ended),
            "mkdir" | "mkdirat" => _ = self.names.insert(call.quoted(0), call.ended),
            // Only this file means something by its absence.
            "unlink" | "unlinkat" if call.quoted(0).ends_with("/suspended") => {
                self.names.insert(call.quoted(0), call.ended);
            }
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

    pub fn has_writes_to(&self, path: &str) -> bool {
        self.contents.contains_key(path)
    }

    /// Whether it is a file with this ending whose content, name and folders are all durable.
    pub fn keeps(&self, path: &str, ending: &str) -> bool {
        let mut doubtful = self.names.keys().chain(&self.named_too_early);
        let is_named = !doubtful.any(|name| Path::new(path).starts_with(name));
        path.ends_with(ending) && is_named && !self.has_writes_to(path)
    }
}
