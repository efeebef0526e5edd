use std::{
    fs::{self, File},
    io::Write,
    net::UdpSocket,
    path::PathBuf,
    process::Command,
    thread,
};

use postgres::{Client, NoTls, SimpleQueryMessage};

use crate::{
    free_port,
    sandbox::{Sandbox, run, signal, unprivileged},
    template, url_of, wait_until,
};

/// `wal_keep_size` lets a standby start from the template, and replay all that came after it.
const QUICK: &str = "fsync = off\nfull_page_writes = off\nshared_buffers = 16MB\njit = off
wal_keep_size = 1GB\nwal_retrieve_retry_interval = 20ms\ndynamic_shared_memory_type = mmap";

/// Has the superuser `postgres`, who needs no password, and the one database `postgres`. It is
/// killed when it is dropped, or when this process ends.
pub struct Server {
    pub port: u16,
    sandbox: Sandbox,
    /// Keeps other tests off the port, also while the server is down.
    _claim: UdpSocket,
}

impl Server {
    /// `settings` are lines of `postgresql.conf`. It does not sync unless they say `fsync = on`.
    pub fn start(settings: &str) -> Self {
        Self::prepare(settings).started()
    }

    /// One that has not started yet, so that [`write`](Self::write) can give it files.
    pub fn prepare(settings: &str) -> Self {
        let sandbox = Sandbox::new();
        template::copy_to(&sandbox.folder.join("data"));
        Self::configured(sandbox, &format!("{QUICK}\n{settings}"))
    }

    /// One as `initdb` makes it, which syncs, and has `template1`. It is slow to start, and can
    /// have no standby.
    pub fn with_defaults(settings: &str) -> Self {
        let sandbox = Sandbox::new();
        run(&mut template::initdb(&sandbox.folder.join("data")));
        Self::configured(sandbox, settings).started()
    }

    pub fn started(mut self) -> Self {
        self.restart();
        self
    }

    /// Such as `psql`, of the same version as the servers.
    pub fn program(name: &str) -> PathBuf {
        template::program(name)
    }

    /// It has no query.
    pub fn url(&self) -> String {
        url_of(&[self.port])
    }

    pub fn socket_folder(&self) -> PathBuf {
        self.sandbox.folder.clone()
    }

    /// Of a file in the data folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox.folder.join("data").join(name)
    }

    /// Writes a file in the data folder, such as `pg_hba.conf` or `server.key`.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.sandbox.write(&format!("data/{name}"), contents.as_ref());
    }

    pub fn log(&self) -> String {
        self.sandbox.log()
    }

    /// The superuser's, over the Unix socket.
    pub fn try_client(&self) -> Result<Client, postgres::Error> {
        let mut config = Client::configure();
        config.host_path(&self.sandbox.folder).port(self.port).user("postgres").connect(NoTls)
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        self.try_client().unwrap()
    }

    /// Runs statements, and returns the first column of the last row as text, or else "".
    pub fn try_run(&self, sql: &str) -> Result<String, postgres::Error> {
        let last =
            self.try_client()?.simple_query(sql)?.into_iter().rev().find_map(|it| match it {
                SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
                _ => None,
            });
        Ok(last.unwrap_or_default())
    }

    #[track_caller]
    pub fn run(&self, sql: &str) -> String {
        self.try_run(sql).unwrap()
    }

    /// Waits until the SQL `condition` is true.
    #[track_caller]
    pub fn wait_for(&self, condition: &str) {
        let (mut client, query) = (self.client(), format!("SELECT ({condition}) IS TRUE"));
        wait_until(condition, || client.query_one(&query, &[]).unwrap().get(0));
    }

    /// Changes a setting of a running server, for good.
    pub fn set(&self, name: &str, value: &str) {
        self.configure(&format!("{name} = '{value}'"));
        let loaded = self.run("SELECT pg_conf_load_time()");
        signal("HUP", &[self.sandbox.id().expect("a running server")]);
        // A new session has the time of the postmaster, which tells its children as it reloads.
        wait_until("a reload", || self.run("SELECT pg_conf_load_time()") != loaded);
    }

    /// Sets the clock of the store in `schema` to `offset_ms` from the real time, or stops it at
    /// `frozen_ms` if that is not 0. The store's tables must exist.
    pub fn set_clock(&self, schema: &str, offset_ms: i64, frozen_ms: i64) {
        let real = "floor(extract(epoch FROM clock_timestamp()) * 1000)";
        let now = match frozen_ms {
            0 => format!("{real} + {offset_ms}"),
            _ => frozen_ms.to_string(),
        };
        self.run(&format!(
            "CREATE OR REPLACE FUNCTION \"{schema}\".now_ms() RETURNS bigint LANGUAGE sql \
             AS 'SELECT ({now})::bigint'"
        ));
    }

    /// SIGSTOP, to all of its processes.
    pub fn freeze(&self) {
        self.sandbox.freeze();
    }

    pub fn thaw(&self) {
        self.sandbox.thaw();
    }

    /// SIGKILL, to all of its processes.
    pub fn kill(&mut self) {
        if self.sandbox.id().is_none() {
            return;
        }
        let shared_memory = self.lock_file_line(6);
        self.sandbox.kill();
        // A killed server leaves its System V segment behind, and a machine has only so many.
        if let Some(id) = shared_memory.split_whitespace().nth(1) {
            let _ = Command::new("ipcrm").args(["-m", id]).output();
        }
    }

    /// A fast shutdown, as `pg_ctl stop` does it.
    pub fn stop(&mut self) {
        self.sandbox.end_by("INT");
    }

    /// Kills it if it is running, and returns when it takes connections again.
    pub fn restart(&mut self) {
        self.kill();
        let lock_file = self.path("postmaster.pid");
        let _ = fs::remove_file(&lock_file);
        let mut postgres = unprivileged(template::program("postgres"));
        let is_ready = || fs::read_to_string(&lock_file).is_ok_and(|it| it.contains("\nready"));
        self.sandbox.start(postgres.args(["-D", "data"]), is_ready);
    }

    fn lock_file_line(&self, index: usize) -> String {
        let lines = fs::read_to_string(self.path("postmaster.pid")).unwrap_or_default();
        lines.lines().nth(index).unwrap_or_default().to_owned()
    }

    fn configured(sandbox: Sandbox, settings: &str) -> Self {
        let (port, _claim) = free_port();
        let server = Self { port, sandbox, _claim };
        server.configure(&format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{}'\n\
             cluster_name = 'server_{port}'\n{settings}",
            server.sandbox.folder.display()
        ));
        server
    }

    fn configure(&self, lines: &str) {
        let mut file = File::options().append(true).open(self.path("postgresql.conf")).unwrap();
        file.write_all(format!("{lines}\n").as_bytes()).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.log();
            let lines = Vec::from_iter(log.lines());
            let end = lines[lines.len().saturating_sub(20)..].join("\n");
            eprintln!("The log of the server on port {} ends:\n{end}", self.port);
        }
        self.kill();
    }
}
