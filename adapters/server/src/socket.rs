//! Notes what a connection is waiting for, so that one look a second finds a slow client and no
//! request needs a timer of its own.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};

/// How long to wait for a request's head, for its body, or for the client to read more of a reply.
pub(crate) const SLOW_SECONDS: u32 = 10;
/// A handler ends its own waits well within this, however short the idle timeout is.
const HANDLING_SECONDS: u32 = 60;
const SMALL_REPLY: usize = 512;

/// Only the connection's own task uses it; the atomics are for `Send`.
#[derive(Debug, Default)]
pub(crate) struct Activity {
    /// Seconds since the state began.
    seconds: AtomicU32,
    has_part_of_a_head: AtomicBool,
    is_handling: AtomicBool,
    is_blocked: AtomicBool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Timeout {
    SlowHead,
    /// It is idle, or does not read.
    Silent,
}

/// It lies beneath TLS, whose buffers would hide a client that does not read.
pub(crate) struct Watched<'a> {
    pub stream: TcpStream,
    pub activity: &'a Activity,
}

impl Activity {
    pub fn set_handling(&self, is_handling: bool) {
        self.is_handling.store(is_handling, Relaxed);
        self.has_part_of_a_head.store(false, Relaxed);
        self.seconds.store(0, Relaxed);
    }

    /// Call it once a second.
    pub fn tick(&self, idle_timeout: Duration) -> Option<Timeout> {
        let seconds = self.seconds.fetch_add(1, Relaxed) + 1;
        if self.is_blocked.load(Relaxed) {
            (seconds > SLOW_SECONDS).then_some(Timeout::Silent)
        } else if self.has_part_of_a_head.load(Relaxed) {
            (seconds > SLOW_SECONDS).then_some(Timeout::SlowHead)
        } else if self.is_handling.load(Relaxed) {
            (seconds > HANDLING_SECONDS).then_some(Timeout::Silent)
        } else {
            // The state began at some time within the first of these seconds.
            (Duration::from_secs((seconds - 1).into()) >= idle_timeout).then_some(Timeout::Silent)
        }
    }

    fn read_some(&self) {
        let is_busy = self.is_handling.load(Relaxed) || self.is_blocked.load(Relaxed);
        if !is_busy && !self.has_part_of_a_head.swap(true, Relaxed) {
            self.seconds.store(0, Relaxed);
        }
    }

    fn wrote<T>(&self, outcome: Poll<T>) -> Poll<T> {
        self.is_blocked.store(outcome.is_pending(), Relaxed);
        if outcome.is_ready() {
            self.has_part_of_a_head.store(false, Relaxed);
            self.seconds.store(0, Relaxed);
        }
        outcome
    }
}

impl AsyncRead for Watched<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        if outcome.is_ready() {
            self.activity.read_some();
        }
        outcome
    }
}

impl AsyncWrite for Watched<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.activity.wrote(Pin::new(&mut self.stream).poll_write(context, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // Joining a small reply costs less than the system's vectored write.
        let mut joined = [0; SMALL_REPLY];
        let mut room = &mut joined[..];
        if parts.iter().all(|part| io::Write::write_all(&mut room, part).is_ok()) {
            let length = SMALL_REPLY - room.len();
            return self.poll_write(context, &joined[..length]);
        }
        self.activity.wrote(Pin::new(&mut self.stream).poll_write_vectored(context, parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
