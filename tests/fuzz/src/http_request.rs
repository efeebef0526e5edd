//! A request to a real server: the method and the path, one header, then the body, a line each. It
//! must answer, with no fault of its own.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    sync::{LazyLock, mpsc},
    thread,
};

use tallymark::Sqlite;
use tallymark_server::{Server, Settings};
use tallymark_wire::Problem;

use crate::support::lines;

/// Enough of a stream of ids.
const MAX_READ: u64 = 1 << 14;
/// With these it would rightly wait for more.
const FRAMING: [&str; 3] = ["content-length", "expect", "transfer-encoding"];

static SERVER: LazyLock<SocketAddr> = LazyLock::new(start);

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let [target, header, body] = lines(&text);
    if header.is_empty() || FRAMING.iter().any(|name| header.to_lowercase().contains(name)) {
        return;
    }
    let [target, header] = [target, header].map(|line| line.replace('\r', ""));
    let head = format!(
        "{target} HTTP/1.1\r\nconnection: close\r\n{header}\r\ncontent-length: {}",
        body.len()
    );
    let (mut stream, mut reply) = (TcpStream::connect(*SERVER).unwrap(), Vec::new());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    stream.take(MAX_READ).read_to_end(&mut reply).unwrap();

    let reply = String::from_utf8_lossy(&reply);
    let (head, body) = reply.split_once("\r\n\r\n").expect("a reply");
    assert!(head.starts_with("HTTP/1.1 ") && !head.starts_with("HTTP/1.1 500"), "{reply}");
    if head.contains("problem+json") && !body.is_empty() {
        let Problem { code, .. } = serde_json::from_str(body).unwrap();
        assert!(Problem::codes().any(|known| known == code) && code != "failed", "{reply}");
    }
}

fn start() -> SocketAddr {
    let (sender, address) = mpsc::channel();
    thread::spawn(move || {
        let (folder, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
        let store = Sqlite::new(folder.path().join("store.db")).without_sync().open().unwrap();
        settings.listen.set_port(0);
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
            async {
                let server = Server::bind(store, settings).await.unwrap();
                sender.send(server.address()).unwrap();
                server.run(std::future::pending()).await;
            },
        );
    });
    address.recv().unwrap()
}
