//! A server on loopback that gives the replies it is told to.

use std::{
    collections::VecDeque,
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use tallymark_std::os::locked;

#[derive(Clone)]
pub struct Scripted {
    pub address: SocketAddr,
    replies: Arc<Mutex<VecDeque<String>>>,
}

impl Scripted {
    /// `serve_connection` serves one connection.
    pub fn start(serve_connection: fn(&Self, &TcpStream) -> Option<()>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), replies: Arc::default() };
        let shared = server.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = shared.clone();
                thread::spawn(move || serve_connection(&server, &stream));
            }
        });
        server
    }

    /// Takes a call's name on the first line, which it returns, then replies parted by empty lines.
    pub fn load<'a>(&self, script: &'a str) -> &'a str {
        let [call, replies] = super::lines(script);
        *locked(&self.replies) = replies.split("\n\n").take(8).map(Into::into).collect();
        call
    }

    pub fn next_reply(&self) -> Option<String> {
        locked(&self.replies).pop_front()
    }
}
