//! An HTTP client that sends exactly what it is given.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use serde_json::Value;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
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
    send(port, request, body.as_bytes())
}

pub fn post_bytes(port: u16, path: &str, body: &[u8]) -> Response {
    send(port, &format!("POST {path}"), body).unwrap()
}

fn send(port: u16, request: &str, body: &[u8]) -> io::Result<Response> {
    let (line, headers) = request.split_once('\n').unwrap_or((request, ""));
    let mut headers: String = headers.lines().map(|header| format!("{header}\r\n")).collect();
    if !headers.contains("Host:") {
        headers += &format!("Host: 127.0.0.1:{port}\r\n");
    }
    let mut stream = connect(port)?;
    let head = format!("{line} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    stream.write_all(&[head.as_bytes(), body].concat())?;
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
        body: String::from_utf8_lossy(&body).into(),
    })
}
