use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use tallymark::{Builder, Id, Layout, Parts, UnixMillis, Warning};
pub use tallymark_redis_rig::assert_distinct;

/// 2027-01-15T08:00:00Z.
pub const T0: u64 = 1_800_000_000_000;
pub const DAY: u64 = 86_400_000;

/// Four worker ids.
pub fn small_layout() -> Layout {
    "time=42,worker=2,sequence=10,epoch=2020-01-01".parse().unwrap()
}

/// A host of its own: its folders claim worker ids against each other, and against no other test.
pub struct Host {
    root: tempfile::TempDir,
    warnings: Arc<Mutex<Vec<Warning>>>,
    clock: Arc<AtomicU64>,
}

impl Host {
    pub fn new() -> Self {
        let clock = Arc::new(T0.into());
        Self { root: tempfile::tempdir().unwrap(), warnings: Arc::default(), clock }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// On the system clock, in the folder `workers`.
    pub fn builder(&self) -> Builder {
        let warnings = self.warnings.clone();
        Builder::new()
            .worker_dir(self.path("workers"))
            .claim_dir(self.root.path())
            .on_warning(move |warning| warnings.lock().unwrap().push(warning.clone()))
    }

    /// On a clock that stands where [`set_clock`](Self::set_clock) put it.
    pub fn frozen(&self) -> Builder {
        let clock = self.clock.clone();
        self.builder().clock(move || UnixMillis(clock.load(Relaxed)))
    }

    pub fn set_clock(&self, ms: u64) {
        self.clock.store(ms, Relaxed);
    }

    pub fn warned(&self, is_it: impl Fn(&Warning) -> bool) -> usize {
        self.warnings.lock().unwrap().iter().filter(|warning| is_it(warning)).count()
    }

    pub fn state_file(&self, worker: u32) -> PathBuf {
        self.path(&format!("workers/tallymark/{worker:04}"))
    }

    pub fn java_file(&self, worker: u32) -> PathBuf {
        only_file(&self.path("workers"), &format!(".lock.{worker:04}"))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_actor"));
        command.args(arguments).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped());
        command.env("TALLYMARK_WORKER_DIR", self.path("workers"));
        command.env("TALLYMARK_CLAIM_DIR", self.root.path());
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Actor {
        Actor::start(&mut self.command(arguments))
    }
}

/// A running process, killed when dropped.
pub struct Actor {
    pub child: Child,
    output: BufReader<ChildStdout>,
}

impl Actor {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn line(&mut self) -> String {
        (&mut self.output).lines().next().expect("the actor ended early").unwrap()
    }

    pub fn number(&mut self) -> u64 {
        self.line().parse().unwrap()
    }

    /// Sends SIGKILL, and returns the numbers that were not yet read.
    pub fn kill(mut self) -> Vec<u64> {
        self.child.kill().unwrap();
        (&mut self.output).lines().map(|line| line.unwrap().parse().unwrap()).collect()
    }

    /// The lines of a run that ends well by itself.
    pub fn finish(mut self) -> Vec<String> {
        drop(self.child.stdin.take());
        let lines = (&mut self.output).lines().map(Result::unwrap).collect();
        assert!(self.child.wait().unwrap().success());
        lines
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn parts(id: impl Into<Id>) -> Parts {
    Layout::IDWORKER.decode(id.into()).unwrap()
}

pub fn only_file(folder: &Path, ending: &str) -> PathBuf {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found: Vec<_> = paths.filter(|path| path.to_str().unwrap().ends_with(ending)).collect();
    assert_eq!(found.len(), 1, "{found:?}");
    found[0].clone()
}

/// A file as Tallymark writes one: `line` and its checksum, twice.
pub fn record(line: &str) -> String {
    format!("{:511}\n", format!("{line} crc32={:08x}", crc32fast::hash(line.as_bytes()))).repeat(2)
}
