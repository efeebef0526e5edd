use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU16, Ordering::SeqCst},
    },
    thread,
};

/// Stands between a client and a real server, and loses what it is told to. To an HTTP server,
/// a POST counts as a script.
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mischief {
    #[default]
    None,
    /// Lets this many scripts run, and closes the connection in place of each reply.
    CutReplies(u32),
    /// The same, for the next that has this word in it.
    CutReplyTo(&'static str),
    /// The same, for all that have this word in them.
    CutEachReplyTo(&'static str),
    /// Lets the next script run, and sends this in place of its reply.
    ReplaceReply(&'static str),
    /// Lets the next script run, and says nothing more on that connection.
    SwallowReply,
    /// Keeps the next script back until [`Proxy::deliver_late`], and closes the connection.
    DelayRequest,
    /// Closes every connection.
    Outage,
}

#[derive(Default)]
struct Shared {
    target: AtomicU16,
    mischief: Mutex<Mischief>,
    delayed: Mutex<Vec<u8>>,
}

impl Proxy {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared { target: port.into(), ..Shared::default() });
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.relay(&client));
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn set(&self, mischief: Mischief) {
        *self.shared.mischief.lock().unwrap() = mischief;
    }

    /// Whether what was set has happened.
    pub fn is_calm(&self) -> bool {
        *self.shared.mischief.lock().unwrap() == Mischief::None
    }

    /// For connections made from now on.
    pub fn point_to(&self, port: u16) {
        self.shared.target.store(port, SeqCst);
    }

    pub fn deliver_late(&self) {
        let (mut server, delayed) =
            (self.shared.connect().unwrap(), self.shared.delayed.lock().unwrap());
        assert!(!delayed.is_empty());
        server.write_all(&delayed).and_then(|()| server.read_exact(&mut [0])).unwrap();
    }
}

impl Shared {
    fn connect(&self) -> io::Result<TcpStream> {
        TcpStream::connect(("127.0.0.1", self.target.load(SeqCst)))
    }

    fn relay(&self, client: &TcpStream) -> io::Result<()> {
        let (server, [cuts, swallows]) = (&self.connect()?, &[false, false].map(AtomicBool::new));
        let pump = |mut from: &TcpStream, pass: &dyn Fn(&[u8]) -> bool| {
            let mut bytes = vec![0; 1 << 16];
            while matches!(from.read(&mut bytes), Ok(len @ 1..) if pass(&bytes[..len])) {}
            let _ = [client, server].map(|stream| stream.shutdown(Shutdown::Both));
        };
        let replacement = Mutex::new(None::<&str>);
        let reply = |bytes: &[u8]| {
            if let Some(text) = *replacement.lock().unwrap() {
                let _ = { client }.write_all(text.as_bytes());
                return false;
            }
            !cuts.load(SeqCst) && (swallows.load(SeqCst) || { client }.write_all(bytes).is_ok())
        };
        let request = |bytes: &[u8]| {
            let has = |word: &str| bytes.windows(word.len()).any(|part| part == word.as_bytes());
            let is_a_call = has("POST /") || has("EVALSHA");
            let mut mischief = self.mischief.lock().unwrap();
            match (*mischief, is_a_call) {
                (Mischief::Outage, _) => return false,
                (Mischief::CutReplies(count), true) => {
                    cuts.store(true, SeqCst);
                    *mischief =
                        if count > 1 { Mischief::CutReplies(count - 1) } else { Mischief::None };
                }
                (Mischief::CutReplyTo(word), true) if has(word) => {
                    cuts.store(true, SeqCst);
                    *mischief = Mischief::None;
                }
                (Mischief::CutEachReplyTo(word), true) if has(word) => cuts.store(true, SeqCst),
                (Mischief::ReplaceReply(text), true) => {
                    (*replacement.lock().unwrap(), *mischief) = (Some(text), Mischief::None);
                }
                (Mischief::SwallowReply, true) => {
                    swallows.store(true, SeqCst);
                    *mischief = Mischief::None;
                }
                (Mischief::DelayRequest, true) => {
                    (*self.delayed.lock().unwrap(), *mischief) = (bytes.to_vec(), Mischief::None);
                    return false;
                }
                _ => {}
            }
            { server }.write_all(bytes).is_ok()
        };
        thread::scope(|scope| {
            scope.spawn(|| pump(server, &reply));
            pump(client, &request);
        });
        Ok(())
    }
}
