//! Two clients on each kind of store, a PostgreSQL, a Redis and a server, all on one small disk.

use std::{
    env, fs,
    net::UdpSocket,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
    time::Duration,
};

use tallymark::{
    CounterStore, SystemClock,
    redis::{Pool, PoolSettings},
};
use tallymark_postgres_rig::Server as Postgres;
use tallymark_redis_rig::{Server as Redis, free_port, wait_until};

use crate::{
    books::{Books, UNITS},
    process::Process,
};

pub struct Kind {
    pub name: &'static str,
    pub url: String,
    /// Kinds that share a worker folder share an id space.
    pub id_space: usize,
    pub books: Arc<Mutex<Books>>,
}

pub struct Fleet {
    pub kinds: Vec<Kind>,
    pub clients: Vec<Process>,
    pub server: Process,
    pub postgres: Postgres,
    pub redis: Redis,
    clock: PathBuf,
    _port: UdpSocket,
}

impl Fleet {
    /// Temporary files go to the small disk; `aside` is on another.
    pub fn start(aside: &Path, only_postgres: bool) -> Self {
        let (disk, clock, (port, _port)) = (env::temp_dir(), aside.join("clock"), free_port());
        check_that_the_clock_moves(&clock);
        let redis =
            Redis::start("appendonly yes\nappendfsync always\nauto-aof-rewrite-percentage 0");
        let mut pool = PoolSettings::default();
        pool.lease_time = Some(Duration::from_secs(1));
        Pool::at(&redis.url()).unwrap().init(&pool).unwrap();

        let program = env::current_exe().unwrap().with_file_name("tallymark");
        let postgres =
            Postgres::start("wal_keep_size = 0\nmin_wal_size = 2MB\nmax_wal_size = 16MB");
        let mut init = on_a_wrong_clock(&program, &clock);
        init.args(["postgres", "init", "--lease-time=1s", &postgres.url()]);
        assert!(init.output().unwrap().status.success(), "{init:?}");

        let mut serve = on_a_wrong_clock(&program, &clock);
        serve.args(["serve", "--lease-time=1s", "--log-level=off", &format!("--port={port}")]);
        serve.arg(format!("--store=sqlite:{}/server.db", disk.display()));
        let server = Process::start(serve, None);

        let kind = |name, id_space, url| Kind { name, url, id_space, books: Arc::default() };
        let mut kinds = vec![
            kind("PostgreSQL", 0, format!("{}?timeout=1s", postgres.url())),
            kind("files", 1, format!("file:{}/files", disk.display())),
            kind("SQLite", 1, format!("sqlite:{}/store.db", disk.display())),
            kind("Redis", 2, format!("{}?timeout=1s", redis.url())),
            kind("server", 3, format!("http://127.0.0.1:{port}?timeout=1s")),
        ];
        kinds.truncate(if only_postgres { 1 } else { kinds.len() });
        let mut clients = Vec::new();
        for Kind { name, url, books, .. } in &kinds {
            wait_until(name, || tallymark::open(url).unwrap().init("s", UNITS, true).is_ok());
            // The server's clients take one kind of worker id each.
            let sources = match *name {
                "PostgreSQL" | "Redis" => ["TALLYMARK_LEASE"; 2].map(Some),
                "server" => [Some("TALLYMARK_LEASE"), Some("TALLYMARK_SERVER")],
                _ => [None; 2],
            };
            for source in sources {
                let mut client = on_a_wrong_clock(&env::current_exe().unwrap(), &clock);
                client.arg(crate::ACTOR).env("TALLYMARK_STORE", url).env("TALLYMARK_LANES", "8");
                let home = disk.join(if source.is_some() { "fleet" } else { "host" });
                client
                    .env("TALLYMARK_WORKER_DIR", &home)
                    .env("TALLYMARK_CLAIM_DIR", aside.join(home.file_name().unwrap()));
                client.envs(
                    source
                        .into_iter()
                        .flat_map(|it| [(it, &**url), ("TALLYMARK_REQUIRE_SCOPE", "global")]),
                );
                clients.push(Process::start(client, Some(books.clone())));
            }
        }
        Self { kinds, clients, server, postgres, redis, clock, _port }
    }

    /// For the clients and the server. The databases keep the true time, as libfaketime cannot run Redis.
    pub fn set_clock_behind(&self, ms: u64) {
        let draft = self.clock.with_extension("draft");
        fs::write(&draft, format!("-{}.{:03}", ms / 1000, ms % 1000)).unwrap();
        fs::rename(draft, &self.clock).unwrap();
    }
}

/// Leaves it right.
fn check_that_the_clock_moves(clock: &Path) {
    fs::write(clock, "-3600.500").unwrap();
    let told = on_a_wrong_clock("/bin/date".as_ref(), clock).arg("+%s").output().unwrap().stdout;
    let told: u64 = str::from_utf8(&told).unwrap().trim().parse().unwrap();
    assert!(
        (3600..3660).contains(&(SystemClock::read().0 / 1000 - told)),
        "libfaketime has no effect"
    );
    fs::write(clock, "+0").unwrap();
}

pub fn on_a_wrong_clock(program: &Path, clock: &Path) -> Command {
    let found = Command::new("faketime")
        .args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"])
        .output()
        .unwrap();
    let mut command = Command::new(program);
    command.env_clear().env("LD_PRELOAD", str::from_utf8(&found.stdout).unwrap().trim());
    command.env("FAKETIME_TIMESTAMP_FILE", clock).current_dir(clock.parent().unwrap());
    command.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    command
}
