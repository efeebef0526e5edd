//! The server's process.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::UdpSocket,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
};

use serde_json::Value;
use tallymark_redis_rig::{free_port, wait_until};

use super::http::{Response, ask};
use crate::support::Home;

/// Killed when dropped.
pub struct Serving {
    pub port: u16,
    pub url: String,
    command: Command,
    child: Option<Child>,
    log: PathBuf,
    _claim: UdpSocket,
}

impl Serving {
    /// With `--first`, so that ids do not lead the clock.
    pub fn start(home: &Home, options: &str) -> Self {
        Self::start_under("", home, options)
    }

    /// `wrapper` is a command that becomes the program.
    pub fn start_under(wrapper: &str, home: &Home, options: &str) -> Self {
        Self::start_exactly(wrapper, home, &format!("--first {options}"))
    }

    /// With no option but the port and these.
    pub fn start_exactly(wrapper: &str, home: &Home, options: &str) -> Self {
        let (port, _claim) = free_port();
        let mut command = home.command(&format!(
            "exec {wrapper} tallymark serve --port {port} {options} 2>>log-{port}"
        ));
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        let (url, log) = (format!("http://127.0.0.1:{port}"), home.path(&format!("log-{port}")));
        let mut serving = Self { port, url, command, child: None, log, _claim };
        serving.restart();
        serving
    }

    pub fn restart(&mut self) {
        self.kill();
        let child = self.child.insert(self.command.spawn().unwrap());
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert!(
            line.ends_with(&format!(":{}\n", self.port)),
            "{:?}",
            fs::read_to_string(&self.log)
        );
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.pid());
        assert!(Command::new("bash").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.take().unwrap().wait().unwrap()
    }

    pub fn stop(&mut self) {
        self.signal("TERM");
        assert!(self.wait().success());
    }

    /// The lines of its log that have this message. Every line must be JSON.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let text = fs::read_to_string(&self.log).unwrap();
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).expect(line));
        lines.filter(|line| line["message"] == message).collect()
    }

    /// `request` is a method and a path, then perhaps headers on further lines.
    #[track_caller]
    pub fn ask(&self, request: &str, body: &str) -> Response {
        ask(self.port, request, body).unwrap()
    }

    /// The body of a reply that must be a success.
    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        self.ask(&format!("GET {path}"), "").ok().body
    }

    #[track_caller]
    pub fn json(&self, request: &str, body: &str) -> Value {
        self.ask(request, body).ok().json()
    }

    /// The state of a worker id in the pool.
    pub fn state_of(&self, worker: u32) -> String {
        let pool = self.json("GET /v1/workers", "");
        let entry = pool["workers"].as_array().unwrap().iter().find(|it| it["worker"] == worker);
        entry.map_or("free", |entry| entry["state"].as_str().unwrap()).into()
    }

    /// The worker ids that are on lease, in rising order.
    pub fn leased(&self) -> Vec<u64> {
        let pool = self.json("GET /v1/workers", "");
        let leased =
            pool["workers"].as_array().unwrap().iter().filter(|it| it["state"] == "leased");
        leased.map(|it| it["worker"].as_u64().unwrap()).collect()
    }

    pub fn wait_for_readiness(&self, status: u16) {
        wait_until("/readyz", || self.ask("GET /readyz", "").status == status);
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.kill();
    }
}
