//! A call, then what a server replies to it. A reply's first line has its status and its headers,
//! parted by `|`, and the rest is its body.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    ops::ControlFlow::Continue,
    sync::LazyLock,
};

use tallymark::{CounterStore, HoldStore, Layout, WindowRequest, WorkerFolder};
use tallymark_file::WorkerFiles;
use tallymark_http::{Allocator, Client, open_store};
use tallymark_std::{Warner, backend::LeaseProvider};

use crate::support::{NOW, lines, pool::ask, scripted::Scripted};

static SERVER: LazyLock<Scripted> = LazyLock::new(|| Scripted::start(serve_connection));
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    Client::new(&format!("http://{}?timeout=50ms", SERVER.address), None).unwrap()
});

pub fn check(input: &[u8]) {
    let (mut client, mut store) = (CLIENT.clone(), open_store(CLIENT.clone()));
    match SERVER.load(&String::from_utf8_lossy(input)) {
        "next" => drop(store.next("n")),
        "stock" => drop(store.stock("n")),
        "hold" => drop(store.create_hold("h", &[("n", 1)], None)),
        "list" => drop(store.list_holds("", &mut |_, _, _| Continue(()))),
        "snapshot" => drop(store.snapshot(|_| Continue(()))),
        "pool" => drop(client.snapshot()),
        "enrol" => drop(client.enrol("AA:01", None, 1000)),
        "lease" => drop(client.acquire(&ask(0, Layout::IDWORKER, NOW))),
        "renew" => assert!(client.renew(&[(7, 1)], None).iter().all(|ends| ends.len() == 1)),
        _ => allocate(client),
    }
}

fn allocate(client: Client) {
    let (root, warner) = (tempfile::tempdir().unwrap(), Warner::new(|_| ()));
    let folder = WorkerFolder::new(Some(root.path()), Some(root.path()), Layout::IDWORKER).unwrap();
    let mut files = WorkerFiles::new(folder.clone(), warner.clone());
    let request = WindowRequest::new(Layout::IDWORKER, NOW, 2000);
    if let Ok(Some(grant)) =
        Allocator::new(client, folder, warner, true).acquire(&mut files, &request)
    {
        assert!((1..1024).contains(&grant.worker) && grant.window.from >= NOW);
    }
}

fn serve_connection(server: &Scripted, mut stream: &TcpStream) -> Option<()> {
    let mut requests = BufReader::new(stream);
    loop {
        let (mut line, mut length) = (String::new(), 0);
        while line != "\r\n" {
            line.clear();
            requests.read_line(&mut line).ok().filter(|&read| read > 0)?;
            length +=
                line.strip_prefix("content-length:").map_or(0, |it| it.trim().parse().unwrap());
        }
        io::copy(&mut requests.by_ref().take(length), &mut io::sink()).ok()?;
        let reply = server.next_reply().unwrap_or("404".into());
        let [head, body] = lines(&reply);
        let (head, length) = (head.replace('|', "\r\n"), body.len());
        let reply = format!("HTTP/1.1 {head}\r\ncontent-length: {length}\r\n\r\n{body}");
        stream.write_all(reply.as_bytes()).ok()?;
    }
}
