use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpStream, UdpSocket},
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use serde_json::Value;
use tallymark_redis_rig::{free_port, wait_until};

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

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Serving {
    pub fn start(home: &Home, options: &str) -> Self {
        let (port, _claim) = free_port();
        let mut command =
            home.command(&format!("exec tallymark serve --port {port} {options} 2>>log-{port}"));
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

    pub fn wait_for_readiness(&self, status: u16) {
        wait_until("/readyz", || self.ask("GET /readyz", "").status == status);
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Response {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{self:?}");
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }

    #[track_caller]
    pub fn is_problem(&self, status: u16, code: &str) -> Value {
        assert!(self.head.contains("content-type: application/problem+json"), "{self:?}");
        let problem = self.json();
        let is_it = self.status == status && problem["status"] == status && problem["code"] == code;
        assert!(is_it, "expected {status} {code}: {self:?}");
        problem
    }
}

pub fn connect(port: u16) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    Ok(stream)
}

pub fn ask(port: u16, request: &str, body: &str) -> io::Result<Response> {
    let (line, headers) = request.split_once('\n').unwrap_or((request, ""));
    let mut headers: String = headers.lines().map(|header| format!("{header}\r\n")).collect();
    if !headers.contains("Host:") {
        headers += &format!("Host: 127.0.0.1:{port}\r\n");
    }
    let mut stream = connect(port)?;
    stream.write_all(
        format!("{line} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
            .as_bytes(),
    )?;
    read_response(&stream)
}

pub fn read_response(stream: &TcpStream) -> io::Result<Response> {
    let mut reader = BufReader::new(stream);
    let line = |reader: &mut BufReader<_>| {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        line.strip_suffix("\r\n")
            .map(str::to_lowercase)
            .ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))
    };
    let (mut head, mut body) = (String::new(), Vec::new());
    while !head.ends_with("\n\n") {
        head += &(line(&mut reader)? + "\n");
    }
    let mut take = |reader: &mut BufReader<_>, length: usize| {
        let start = body.len();
        body.resize(start + length, 0);
        reader.read_exact(&mut body[start..])
    };
    if let Some(length) = head.lines().find_map(|header| header.strip_prefix("content-length:")) {
        take(&mut reader, length.trim().parse().unwrap())?;
    } else {
        while let length @ 1.. = usize::from_str_radix(&line(&mut reader)?, 16).unwrap() {
            take(&mut reader, length).and_then(|()| line(&mut reader))?;
        }
    }
    Ok(Response {
        status: head[9..12].parse().unwrap(),
        head,
        body: String::from_utf8(body).unwrap(),
    })
}

#[track_caller]
pub fn assert_distinct<T: Ord>(mut values: Vec<T>, at_least: usize) {
    values.sort_unstable();
    assert!(values.len() >= at_least, "only {} values", values.len());
    assert!(values.is_sorted_by(|a, b| a < b), "a value was repeated");
}

/// Runs `work` on each of `count` threads at once.
pub fn racing<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (ready, work) = (&std::sync::Barrier::new(count), &work);
    std::thread::scope(|scope| {
        let race = |at| scope.spawn(move || (ready.wait(), work(at)).1);
        (0..count).map(race).collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).collect()
    })
}
