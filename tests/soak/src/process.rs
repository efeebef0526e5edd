use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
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
}

impl Process {
    pub fn start(mut command: Command, books: Option<Arc<Mutex<Books>>>) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        let mut process = Self { command, books, running: None };
        process.restart();
        process
    }

    pub fn restart(&mut self) {
        self.kill();
        let (mut child, books) = (self.command.spawn().unwrap(), self.books.clone());
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let note =
            move |line: String| books.iter().for_each(|books| books.lock().unwrap().note(&line));
        self.running = Some((child, thread::spawn(move || lines.for_each(note))));
    }

    pub fn kill(&mut self) {
        let Some((mut child, reader)) = self.running.take() else { return };
        if let (Some(status), Some(books)) = (child.try_wait().unwrap(), &self.books) {
            books.lock().unwrap().note(&format!("a client ended by itself: {status}"));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        reader.join().unwrap();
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
