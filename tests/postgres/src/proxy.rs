use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU16, Ordering::SeqCst},
    },
    thread,
};

use crate::{url_of, wait_until};

/// Stands between a client and a real server, and loses what it is told to. It cannot read TLS.
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

/// All but `Outage` happen once, to the next request that has a `COMMIT` in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mischief {
    #[default]
    None,
    /// Lets it commit, and closes the connection in place of the reply.
    CutReply,
    /// The same, and an outage begins.
    CutReplyThenOutage,
    /// Lets it commit, and says nothing more on that connection.
    SwallowReply,
    /// Closes the connection in place of passing it on.
    CutRequest,
    /// The same, and an outage begins.
    CutRequestThenOutage,
    /// Closes the client's side, and keeps the request back until [`Proxy::deliver_late`].
    DelayRequest,
    /// Closes every connection that says anything.
    Outage,
}

#[derive(Default)]
struct Shared {
    target: AtomicU16,
    mischief: Mutex<Mischief>,
    is_delaying: AtomicBool,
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
        url_of(&[self.port])
    }

    pub fn set(&self, mischief: Mischief) {
        *self.shared.mischief.lock().unwrap() = mischief;
    }

    /// What is still to happen.
    pub fn mischief(&self) -> Mischief {
        *self.shared.mischief.lock().unwrap()
    }

    /// For connections made from now on.
    pub fn point_to(&self, port: u16) {
        self.shared.target.store(port, SeqCst);
    }

    pub fn deliver_late(&self) {
        assert!(self.shared.is_delaying.swap(false, SeqCst), "no request was kept back");
    }
}

impl Shared {
    /// What is to be done to this request.
    fn judge(&self, request: &[u8]) -> Mischief {
        let mut planned = self.mischief.lock().unwrap();
        let mischief = *planned;
        *planned = match mischief {
            Mischief::Outage => Mischief::Outage,
            _ if !has_commit(request) => return Mischief::None,
            Mischief::CutReplyThenOutage | Mischief::CutRequestThenOutage => Mischief::Outage,
            _ => Mischief::None,
        };
        self.is_delaying.fetch_or(mischief == Mischief::DelayRequest, SeqCst);
        mischief
    }

    fn relay(&self, client: &TcpStream) -> io::Result<()> {
        let server = &TcpStream::connect(("127.0.0.1", self.target.load(SeqCst)))?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let [mutes, cuts] = &[false, false].map(AtomicBool::new);
        let pump = |mut from: &TcpStream, pass: &dyn Fn(&[u8]) -> bool| {
            let mut bytes = vec![0; 1 << 16];
            while matches!(from.read(&mut bytes), Ok(len @ 1..) if pass(&bytes[..len])) {}
            let _ = [client, server].map(|stream| stream.shutdown(Shutdown::Both));
        };
        // Replies to earlier statements may come first. The commit's own says that the session is idle.
        let reply = |bytes: &[u8]| match mutes.load(SeqCst) {
            true => !(cuts.load(SeqCst) && bytes.ends_with(b"Z\0\0\0\x05I")),
            false => { client }.write_all(bytes).is_ok(),
        };
        let request = |bytes: &[u8]| {
            match self.judge(bytes) {
                Mischief::None => {}
                Mischief::Outage | Mischief::CutRequest | Mischief::CutRequestThenOutage => {
                    return false;
                }
                Mischief::SwallowReply => mutes.store(true, SeqCst),
                Mischief::CutReply | Mischief::CutReplyThenOutage => {
                    [cuts, mutes].iter().for_each(|flag| flag.store(true, SeqCst));
                }
                Mischief::DelayRequest => {
                    mutes.store(true, SeqCst);
                    let _ = client.shutdown(Shutdown::Both);
                    wait_until("the late delivery", || !self.is_delaying.load(SeqCst));
                    // Only the server's side closes now, once it has run the request.
                    let _ = { server }.write_all(bytes).and(server.shutdown(Shutdown::Write));
                    let _ = io::copy(&mut { server }, &mut io::sink());
                    return false;
                }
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

fn has_commit(bytes: &[u8]) -> bool {
    let has = |text: &[u8]| bytes.windows(text.len()).any(|part| part.eq_ignore_ascii_case(text));
    // The second is a transaction by itself.
    has(b"COMMIT\0") || has(b".count_up(")
}
