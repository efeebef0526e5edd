use std::{
    env,
    fs::{self, OpenOptions},
    hash::{BuildHasher, RandomState},
    io::Write,
    net::{TcpListener, TcpStream, UdpSocket},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use redis::{Connection, FromRedisValue, RedisResult};

use crate::wait_until;

/// Killed when dropped.
pub struct Server {
    pub port: u16,
    command: Command,
    child: Option<Child>,
    folder: tempfile::TempDir,
    /// Keeps other tests off the port, also while the server is down.
    _claim: UdpSocket,
}

impl Server {
    /// `settings` are lines of its configuration, in which `PORT` is its port. It keeps nothing on
    /// disk unless they say so.
    pub fn start(settings: &str) -> Self {
        Self::prepare(settings).started()
    }

    pub fn sentinel(settings: &str) -> Self {
        let mut server = Self::prepare(settings);
        server.command.arg("--sentinel");
        server.started()
    }

    /// For a program that may end without dropping it.
    pub fn ending_with_this_thread() -> Self {
        let mut server = Self::prepare("");
        let redis = std::mem::replace(&mut server.command, Command::new("setpriv"));
        server
            .command
            .args(["--pdeathsig", "KILL"])
            .arg(redis.get_program())
            .args(redis.get_args());
        server.command.current_dir(&server.folder).stdin(Stdio::null()).stdout(Stdio::null());
        server.started()
    }

    /// One whose clock [`set_clock`](Self::set_clock) moves.
    pub fn with_clock() -> Self {
        // That thread sleeps until a time on this clock, so it spins while the clock is behind.
        let mut server = Self::prepare("jemalloc-bg-thread no");
        let (library, clock) = (server.path("clock.so"), server.path("clock"));
        fs::write(&clock, [0; 16]).unwrap();
        let mut compile = Command::new("cc");
        compile.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o"]).arg(&library);
        assert!(
            compile
                .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/clock.c"))
                .status()
                .unwrap()
                .success()
        );
        server.command.env("LD_PRELOAD", library).env("CLOCK_FILE", clock);
        server.started()
    }

    /// Sets it `offset_ms` from the real time, or stops it at `frozen_ms` if that is not 0.
    pub fn set_clock(&self, offset_ms: i64, frozen_ms: i64) {
        let setting = [offset_ms, frozen_ms].map(|ms| (ms * 1000).to_ne_bytes());
        OpenOptions::new()
            .write(true)
            .open(self.path("clock"))
            .unwrap()
            .write_all(setting.as_flattened())
            .unwrap();
        // Valkey looks at the clock only once a millisecond.
        std::thread::sleep(std::time::Duration::from_millis(3));
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn connection(&self) -> RedisResult<Connection> {
        redis::Client::open(self.url())?.get_connection()
    }

    /// Runs a command whose words are separated by spaces.
    pub fn try_run<T: FromRedisValue>(&self, words: &str) -> RedisResult<T> {
        redis::Cmd::new().arg(Vec::from_iter(words.split(' '))).query(&mut self.connection()?)
    }

    #[track_caller]
    pub fn run<T: FromRedisValue>(&self, words: &str) -> T {
        self.try_run(words).unwrap()
    }

    pub fn says(&self, words: &str, text: &str) -> bool {
        self.try_run::<String>(words).is_ok_and(|reply| reply.contains(text))
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        let child = self.child.insert(self.command.spawn().expect("a Redis server to start"));
        let log = self.folder.path().join("log");
        wait_until("the server to listen", || {
            assert!(
                child.try_wait().unwrap().is_none(),
                "it ended: {:?}",
                fs::read_to_string(&log)
            );
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    fn started(mut self) -> Self {
        self.restart();
        self
    }

    fn prepare(settings: &str) -> Self {
        let ((port, _claim), folder) = (free_port(), tempfile::tempdir().unwrap());
        let common =
            "bind 127.0.0.1\nport PORT\nlogfile log\nsave \"\"\nrepl-diskless-sync-delay 0";
        let lines = format!("{common}\n{settings}\n").replace("PORT", &port.to_string());
        fs::write(folder.path().join("redis.conf"), lines).unwrap();
        let mut command =
            Command::new(env::var_os("TALLYMARK_TEST_REDIS").unwrap_or("redis-server".into()));
        command.arg("redis.conf").current_dir(&folder).stdin(Stdio::null()).stdout(Stdio::null());
        Self { port, command, child: None, folder, _claim }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// With the cluster's port, 10,000 above it, and both below those that clients are given.
pub fn free_port() -> (u16, UdpSocket) {
    let random = RandomState::new();
    let claim = |attempt: u32| {
        let port = 12_000 + (random.hash_one(attempt) % 10_000) as u16;
        let claim = UdpSocket::bind(("127.0.0.1", port)).ok()?;
        [port, port + 10_000]
            .iter()
            .all(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
            .then_some((port, claim))
    };
    (0..1000).find_map(claim).expect("a free port")
}
