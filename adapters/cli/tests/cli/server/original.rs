//! Our client, against a stand-in that gives the replies of idworker's original server.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use super::client::{global, leave_java_file, owner, take};
use crate::support::Home;

/// Answers each request by its path and query, and gives its URL.
pub fn answering(reply: impl Fn(&str) -> (u16, String) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                continue;
            };
            let (status, body) = reply(target);
            let head =
                format!("Content-Type: text/html; charset=UTF-8\r\nContent-Length: {}", body.len());
            let _ = write!(stream, "HTTP/1.0 {status} X\r\n{head}\r\n\r\n{body}");
        }
    });
    url
}

fn original(inc: (u16, &'static str), list: String) -> String {
    let url = answering(move |target| match target.split('?').next().unwrap() {
        "/see" => (200, "0000".into()),
        "/inc" => (inc.0, inc.1.into()),
        "/sync" => (200, target.split("ids=").nth(1).unwrap().into()),
        "/list" if target.contains("ipu=") => (200, String::new()),
        "/list" => (200, list.clone()),
        _ => (200, "bad request".into()),
    });
    format!("--server {url}")
}

#[test]
fn its_allocations_and_its_word_on_javas_files_are_taken() {
    let owners = format!("10.9.9.9.other:0300;{0}:0301,0300;{0}__tallymark:0042", owner());
    let (server, host) = (original((200, "0042"), owners), Home::new());
    assert_eq!(take(&host, &server), global(42));

    let host = Home::new();
    for worker in ["0300", "0301"] {
        leave_java_file(&host, worker);
    }
    let (worker, scope, said) = take(&host, &server);
    assert!((worker, &*scope) == (301, "global") && said.contains("worker id 300"), "{said}");
}

#[test]
fn its_errors_are_errors_whatever_their_status() {
    let owners = format!("10.9.9.9.other:0007;{}__tallymark:0000,0007", owner());
    for (inc, said) in [
        ((200, "ipu is required"), "ipu is required"),
        ((200, "bad request"), "bad request"),
        ((200, ""), "not a worker id"),
        ((200, "0001,0002"), "not a worker id"),
        ((500, "<html>worker ids are used-up</html>"), "no worker id is free"),
        ((302, ""), "302"),
        ((200, "0000"), "is free on this host"),
        ((200, "0007"), "is free on this host"),
    ] {
        let ran = Home::new().sh(&format!("tallymark id {}", original(inc, owners.clone())));
        assert_eq!(ran.failed(1, said).stdout, "");
    }
    let url = original((200, ""), owners).replace("--server", "");
    Home::new()
        .sh(&format!("tallymark id --lease {url}"))
        .failed(1, "does not answer as a Tallymark server");
}
