//! A TCP or Unix stream for someone else's process, which has its own uses for signals.

use std::{
    io::{self, ErrorKind, IoSlice, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    time::{Duration, Instant},
};

use socket2::{Domain, SockAddr, Type};

use crate::address::Host;

/// A process that was stopped for longer than its timeout still looks for the reply once.
const LAST_LOOK: Duration = Duration::from_millis(1);

/// Each read or write waits for at most its timeout, however many signals arrive.
pub(crate) struct Socket {
    stream: TcpStream,
    timeout: Duration,
}

impl Socket {
    pub fn connect(host: &Host, timeout: Duration) -> io::Result<Self> {
        let Some(port) = host.port else {
            let stream = unix_stream(&host.name, timeout)?;
            return set_timeouts(&stream, timeout).map(|()| Self { stream, timeout });
        };
        let mut failure = io::Error::new(ErrorKind::NotFound, "its name has no address");
        for address in (&*host.name, port).to_socket_addrs()? {
            match TcpStream::connect_timeout(&address, timeout) {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    set_timeouts(&stream, timeout)?;
                    return Ok(Self { stream, timeout });
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// The system never restarts a call on a socket that has a timeout, not even with `SA_RESTART`
    /// or after SIGCONT. Simply calling again would start the timeout anew each time.
    fn through_signals(
        &self,
        mut call: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let is_interrupted = |outcome: &io::Result<_>| {
            outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::Interrupted)
        };
        let (started, mut outcome) = (Instant::now(), call(&self.stream));
        if !is_interrupted(&outcome) {
            return outcome;
        }
        let mut left = self.timeout;
        while is_interrupted(&outcome) && !left.is_zero() {
            left = self.timeout.saturating_sub(started.elapsed());
            set_timeouts(&self.stream, left.max(LAST_LOOK))?;
            outcome = call(&self.stream);
        }
        set_timeouts(&self.stream, self.timeout)?;
        if is_interrupted(&outcome) { Err(ErrorKind::TimedOut.into()) } else { outcome }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.through_signals(|mut stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.through_signals(|mut stream| stream.write(bytes))
    }

    /// For rustls. The stream's own raises SIGPIPE on a broken connection, and its `write` does not.
    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.write(&parts.iter().map(|part| &**part).collect::<Vec<_>>().concat())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// std's own cannot connect with a timeout. Once connected, a `TcpStream`'s calls serve any stream.
fn unix_stream(path: &str, timeout: Duration) -> io::Result<TcpStream> {
    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.connect_timeout(&SockAddr::unix(path)?, timeout)?;
    Ok(socket.into())
}

fn set_timeouts(stream: &TcpStream, timeout: Duration) -> io::Result<()> {
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))
}
