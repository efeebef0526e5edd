//! `tallymark serve` beside an empty axum handler, each in a process of its own.

use std::{
    io::{BufRead, BufReader},
    ops::Range,
    path::Path,
    process::{Child, Command, Stdio},
};

use axum::{Router, routing::post, serve::ListenerExt};

use crate::{
    callers::in_turns,
    load::{Load, SECRET},
    pipe::peak_megabytes,
    report::{Target, median, quantile, row},
};

/// Makes the benchmark's own program the peer.
pub const EMPTY_SERVER: &str = "--empty-server";
/// Each has a named token, and the load has the last one's.
const TEAMS: usize = 50;
const PEER: &str = "empty axum handler";

pub struct Running(Child, String);

pub fn run(scratch: &Path) {
    let peer = Running::start(Command::new(std::env::current_exe().unwrap()).arg(EMPTY_SERVER));
    let store = format!("sqlite:{}/store.db", scratch.display());
    let config = scratch.join("tokens.toml");
    let token = |team| {
        let secret = if team == TEAMS { SECRET.into() } else { format!("{team:048}") };
        format!("[tokens.team-{team}]\nrole = 'use'\nprefixes = 'bench'\nsecret = '{secret}'\n")
    };
    std::fs::write(&config, (1..=TEAMS).map(token).collect::<String>()).unwrap();
    let flags = ["--lanes", "32", "--first", "--config", config.to_str().unwrap()];
    let ours = Running::serve(&store, &flags);

    let [mut empty, mut ids, mut counter] = [&peer, &ours, &ours].map(Running::load);
    let [empty_rate, id_rate, counter_rate] = in_turns([
        &mut || {
            let (seconds, replies) = empty.round("/", |_| ());
            replies.len() as f64 / seconds / 1e3
        },
        &mut || distinct(ids.round("/v1/id", |body| in_quotes(body, 3))) / 1e3,
        &mut || count_on(&mut counter, "bench"),
    ]);
    let empty_p99 = (PEER, quantile(empty.latencies, 0.99));
    for (work, rate, load, least) in [
        ("HTTP, one id a request", id_rate, ids, 0.9),
        ("HTTP, synced counter", counter_rate, counter, 0.4),
    ] {
        row(work, "k/s", rate, (PEER, empty_rate), Target::AtLeast(least));
        row("its p99", "ms", quantile(load.latencies, 0.99), empty_p99, Target::ReportOnly);
    }

    let mut streams = ours.load();
    let rates = (0..9).map(|_| distinct(streams.round("/v1/ids?count=100000", lines)) / 1e6);
    row(
        "HTTP, streamed ids, 32 lanes",
        "M/s",
        median(rates.collect()),
        ("the layout's cap", 32.0 * 2.048),
        // The goal is 20 million a second.
        Target::AtLeast(0.31),
    );
    row(
        "the server's peak memory",
        "MB",
        ours.peak_megabytes(),
        ("limit", 64.0),
        Target::AtMost(1.0),
    );
}

pub fn serve_nothing() {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        println!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        axum::serve(listener, Router::new().route("/", post(async || ())).into_make_service())
            .await
            .unwrap();
    });
}

/// Thousands of a counter's values a second, in one round.
pub fn count_on(load: &mut Load, name: &str) -> f64 {
    distinct(load.round(&format!("/v1/counters/{name}/next"), |body| in_quotes(body, 7))) / 1e3
}

/// Values a second, once it is seen that no two are equal.
fn distinct((seconds, mut ranges): (f64, Vec<Range<u64>>)) -> f64 {
    ranges.sort_unstable_by_key(|range| range.start);
    assert!(ranges.is_sorted_by(|a, b| a.end <= b.start), "a value was repeated");
    ranges.iter().map(|range| range.end - range.start).sum::<u64>() as f64 / seconds
}

fn in_quotes(body: &[u8], part: usize) -> Range<u64> {
    let value = number(body.split(|&byte| byte == b'"').nth(part).unwrap());
    value..value + 1
}

/// A chunk has consecutive ids, which its length bears out.
fn lines(chunk: &[u8]) -> Range<u64> {
    let width = chunk.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    let [first, last] = [0, chunk.len() - width].map(|at| number(&chunk[at..at + width - 1]));
    assert_eq!((last + 1 - first) as usize * width, chunk.len());
    first..last + 1
}

fn number(digits: &[u8]) -> u64 {
    str::from_utf8(digits).unwrap().parse().unwrap()
}

impl Running {
    pub fn serve(store: &str, flags: &[&str]) -> Self {
        let mut serve = Command::new(std::env::current_exe().unwrap().with_file_name("tallymark"));
        serve.env_clear().args(["serve", "--port", "0", "--log-level", "warn", "--store", store]);
        Self::start(serve.args(flags))
    }

    pub fn load(&self) -> Load {
        Load::on(&self.1)
    }

    pub fn address(&self) -> &str {
        &self.1
    }

    pub fn peak_megabytes(&self) -> f64 {
        peak_megabytes(self.0.id())
    }

    fn start(command: &mut Command) -> Self {
        let mut running = Self(command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        let url = BufReader::new(running.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        running.1 = url.trim_start_matches("http://").into();
        running
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
