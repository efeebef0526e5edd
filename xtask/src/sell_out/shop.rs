//! The server, the commands that reach it, and a radio that loses and repeats messages.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Command, Stdio},
};

use crate::{
    programs,
    run::{Outcome, in_words},
};

/// Ends its process when it is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The program, in the test's folder, and the server that it started.
pub struct Shop<'a> {
    folder: &'a Path,
    pub url: String,
}

impl<'a> Shop<'a> {
    pub fn serve(folder: &'a Path) -> Outcome<(Running, Self)> {
        let (mut shop, log) = (Self { folder, url: String::new() }, folder.join("server.log"));
        let mut serve =
            shop.command("serve --listen 127.0.0.1 --port 0 --first --store sqlite:shop.db");
        let serve = serve.stdout(Stdio::piped()).stderr(fs::File::create(&log).map_err(in_words)?);
        let mut server = Running(serve.spawn().map_err(in_words)?);
        // It prints its URL once it listens.
        match server.0.stdout.as_mut().and_then(|it| BufReader::new(it).lines().next()) {
            Some(url) => shop.url = url.map_err(in_words)?,
            None => {
                let log = fs::read_to_string(log).map_err(in_words)?;
                return Err(format!("the server did not start:\n{log}"));
            }
        }
        Ok((server, shop))
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = programs::command("tallymark");
        command
            .args(arguments.split(' '))
            .current_dir(self.folder)
            .env("TALLYMARK_DIR", self.folder);
        command
    }

    /// Its output, or `None` if the rules refused.
    fn attempt(&self, arguments: &str, input: &[u8]) -> Outcome<Option<Vec<u8>>> {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(in_words)?;
        child.stdin.take().map(|mut it| it.write_all(input)).transpose().map_err(in_words)?;
        let ran = child.wait_with_output().map_err(in_words)?;
        match ran.status.code() {
            Some(0) => Ok(Some(ran.stdout)),
            Some(3) => Ok(None),
            _ => Err(format!("`{arguments}` failed: {}", String::from_utf8_lossy(&ran.stderr))),
        }
    }

    pub fn run(&self, arguments: &str, input: &[u8]) -> Outcome<Vec<u8>> {
        self.attempt(arguments, input)?.ok_or(format!("`{arguments}` was refused"))
    }

    pub fn on_server(&self, arguments: &str) -> Outcome<String> {
        let printed = self.run(&format!("{arguments} --store {}", self.url), b"")?;
        Ok(String::from_utf8_lossy(&printed).trim().into())
    }

    /// Whether it got one ticket from `store`.
    pub fn buy(&self, store: &str) -> Outcome<bool> {
        let is_reserved =
            self.attempt(&format!("stock reserve tickets 1 --store {store}"), b"")?.is_some();
        if is_reserved {
            self.run(&format!("stock complete tickets 1 --store {store}"), b"")?;
        }
        Ok(is_reserved)
    }
}

/// Carries a device's messages, and most of them badly.
#[derive(Default)]
pub struct Radio {
    reports: Vec<Vec<u8>>,
    answers: Vec<Vec<u8>>,
}

impl Radio {
    /// The answer that arrives after this report was sent, if one does.
    pub fn send(&mut self, shop: &Shop<'_>, report: Vec<u8>) -> Outcome<Option<Vec<u8>>> {
        self.reports.push(report);
        // How old the report is that reaches the server, and the answer that comes back.
        let (report_age, answer_age) = match self.reports.len() % 7 {
            2 => (None, None),
            3 => (Some(0), None),
            4 => (None, Some(0)),
            5 => (Some(3), Some(0)),
            0 => (None, Some(3)),
            _ => (Some(0), Some(0)),
        };
        if let Some(report) = report_age.and_then(|age| self.reports.iter().nth_back(age)) {
            self.answers.push(shop.run(&format!("device answer --store {}", shop.url), report)?);
        }
        Ok(answer_age.and_then(|age| self.answers.iter().nth_back(age).cloned()))
    }
}
