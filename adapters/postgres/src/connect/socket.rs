//! A TCP or Unix socket for someone else's process, which has its own uses for signals.

use std::{
    io::{self, ErrorKind, Read},
    net::Shutdown,
    time::{Duration, Instant},
};

use socket2::{SockAddr, SockRef, TcpKeepalive, Type};
#[cfg(unix)]
use tallymark_std::os::PrivateFile;
use tokio_postgres::Config;

/// How long one system call waits. Looking at the deadline between calls spares setting a timeout
/// for each.
const TICK: Duration = Duration::from_millis(20);

#[cfg(unix)]
const NO_SIGPIPE: i32 = libc::MSG_NOSIGNAL;
#[cfg(not(unix))]
const NO_SIGPIPE: i32 = 0;

/// A forked child closes its copy at once. Otherwise the session of a parent that died would live
/// on, and keep its locks.
#[cfg(unix)]
pub(super) struct Socket(PrivateFile);
#[cfg(not(unix))]
pub(super) struct Socket(socket2::Socket);

impl Socket {
    pub fn connect(address: &SockAddr, config: &Config, deadline: Instant) -> io::Result<Self> {
        let open = || socket2::Socket::new(address.domain(), Type::STREAM, None);
        #[cfg(unix)]
        let opened = Self(PrivateFile::open(|| Ok(std::os::fd::OwnedFd::from(open()?).into()))?);
        #[cfg(not(unix))]
        let opened = Self(open()?);
        let (socket, left) = (opened.get()?, deadline.saturating_duration_since(Instant::now()));
        socket.connect_timeout(address, left.max(TICK))?;
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        if !address.is_unix() {
            set_tcp_options(&socket, config)?;
        }
        Ok(opened)
    }

    /// Gives `None` if a tick passed, or a signal came, before anything was sent.
    pub fn send(&self, bytes: &[u8]) -> io::Result<Option<usize>> {
        unless_waiting(self.get()?.send_with_flags(bytes, NO_SIGPIPE))
    }

    /// Gives `None` if a tick passed, or a signal came, before anything arrived.
    pub fn receive(&self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        unless_waiting((&*self.get()?).read(buffer))
    }

    /// Whether it is open and has nothing to read. An idle server speaks only to say goodbye.
    pub fn is_quiet(&self) -> bool {
        let peek = |socket: SockRef<'_>| {
            let buffer = &mut [std::mem::MaybeUninit::uninit()];
            #[cfg(unix)]
            return socket.recv_with_flags(buffer, libc::MSG_PEEK | libc::MSG_DONTWAIT);
            #[cfg(not(unix))]
            {
                let peeked = socket.set_nonblocking(true).and_then(|()| socket.peek(buffer));
                socket.set_nonblocking(false).and(peeked)
            }
        };
        self.get().and_then(peek).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    pub fn hang_up(&self) {
        _ = self.get().and_then(|socket| socket.shutdown(Shutdown::Both));
    }

    #[cfg(unix)]
    fn get(&self) -> io::Result<SockRef<'_>> {
        match self.0.is_inherited() {
            true => Err(io::Error::other("the connection is the parent process's")),
            false => Ok(SockRef::from(&*self.0)),
        }
    }

    #[cfg(not(unix))]
    fn get(&self) -> io::Result<SockRef<'_>> {
        Ok(SockRef::from(&self.0))
    }
}

fn set_tcp_options(socket: &socket2::Socket, config: &Config) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(config.get_tcp_user_timeout().copied())?;
    if !config.get_keepalives() {
        return Ok(());
    }
    let mut keepalive = TcpKeepalive::new().with_time(config.get_keepalives_idle());
    if let Some(interval) = config.get_keepalives_interval() {
        keepalive = keepalive.with_interval(interval);
    }
    if let Some(count) = config.get_keepalives_retries().filter(|count| *count > 0) {
        keepalive = keepalive.with_retries(count);
    }
    socket.set_tcp_keepalive(&keepalive)
}

fn unless_waiting(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(None)
        }
        // Windows' word for it. Elsewhere it means that the connection is dead.
        Err(error) if cfg!(windows) && error.kind() == ErrorKind::TimedOut => Ok(None),
        outcome => outcome.map(Some),
    }
}
