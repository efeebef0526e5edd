use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::books::Books;

/// A program that is killed and started again. What it prints goes into its books, if it has any.
pub struct Process {
    command: Command,
    books: Option<Arc<Mutex<Books>>>,
    running: Option<(Child, JoinHandle<()>)>,
    ranges: Arc<AtomicU64>,
    /// How it ended, if it ever did so by itself.
    pub crash: Option<ExitStatus>,
}

impl Process {
    pub fn start(mut command: Command, books: Option<Arc<Mutex<Books>>>) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        let mut process =
            Self { command, books, running: None, ranges: Arc::default(), crash: None };
        process.restart();
        process
    }

    pub fn restart(&mut self) {
        self.kill();
        let (mut child, books) = (self.command.spawn().unwrap(), self.books.clone());
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let ranges = self.ranges.clone();
        let note = move |line: String| {
            ranges.fetch_add(line.starts_with("ids ").into(), Relaxed);
            books.iter().for_each(|books| books.lock().unwrap().note(&line));
        };
        self.running = Some((child, thread::spawn(move || lines.for_each(note))));
    }

    pub fn kill(&mut self) {
        let Some((mut child, reader)) = self.running.take() else { return };
        self.crash = self.crash.or(child.try_wait().unwrap());
        child.kill().and_then(|()| child.wait()).unwrap();
        reader.join().unwrap();
        // libfaketime had no chance to, and they would trip the next process with this id.
        for name in ["sem.faketime_sem", "faketime_shm"] {
            let _ = std::fs::remove_file(format!("/dev/shm/{name}_{}", child.id()));
        }
    }

    /// How many ranges of ids it has printed, over all of its lives.
    pub fn ranges(&self) -> u64 {
        self.ranges.load(Relaxed)
    }

    pub fn signal(&self, signal: Signal) {
        if let Some((child, _)) = &self.running {
            kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
