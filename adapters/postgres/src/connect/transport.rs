//! Runs the driver's futures on the calling thread.
//!
//! The driver reads and writes buffers. Only when it can go no further is the socket used, so all
//! that it has to say goes out in one write.

use std::{
    collections::VecDeque,
    io::{self, BufRead},
    mem,
    pin::{Pin, pin},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
    time::Instant,
};

use tallymark_std::os::locked;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::socket::Socket;

const CHUNK_BYTES: usize = 64 << 10;

pub(super) struct Transport {
    pub socket: Socket,
    shared: Arc<Shared>,
    chunk: Box<[u8]>,
}

/// The driver's end of a [`Transport`].
pub(super) struct Stream(Arc<Shared>);

#[derive(Default)]
struct Shared {
    buffers: Mutex<Buffers>,
    is_woken: AtomicBool,
}

#[derive(Default)]
struct Buffers {
    incoming: VecDeque<u8>,
    outgoing: Vec<u8>,
    is_at_end: bool,
}

impl Transport {
    pub fn new(socket: Socket) -> (Self, Stream) {
        let shared = Arc::<Shared>::default();
        (
            Self { socket, shared: shared.clone(), chunk: vec![0; CHUNK_BYTES].into() },
            Stream(shared),
        )
    }

    /// Runs a future that waits for nothing but this transport's stream.
    pub fn run<T>(&mut self, deadline: Instant, future: impl Future<Output = T>) -> io::Result<T> {
        let (mut future, waker) = (pin!(future), Waker::from(self.shared.clone()));
        loop {
            self.shared.is_woken.store(false, Relaxed);
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Ok(output);
            }
            if !self.shared.is_woken.load(Relaxed) && !self.flush(deadline)? {
                until(deadline, || self.receive())?;
            }
        }
    }

    /// Sends what the driver wrote, and says whether anything arrived meanwhile.
    pub fn flush(&mut self, deadline: Instant) -> io::Result<bool> {
        let mut outgoing = mem::take(&mut locked(&self.shared.buffers).outgoing);
        let (mut rest, mut has_received) = (&outgoing[..], false);
        until(deadline, || {
            while !rest.is_empty() {
                match self.socket.send(rest)? {
                    Some(sent) => rest = &rest[sent..],
                    // The server may have stopped reading until its earlier replies are taken.
                    None if self.receive()? => {
                        has_received = true;
                        while self.receive()? {}
                    }
                    None => return Ok(false),
                }
            }
            Ok(true)
        })?;
        outgoing.clear();
        outgoing.shrink_to(CHUNK_BYTES);
        locked(&self.shared.buffers).outgoing = outgoing;
        Ok(has_received)
    }

    /// Waits briefly, and says whether the driver has something new to read.
    fn receive(&mut self) -> io::Result<bool> {
        let Some(count) = self.socket.receive(&mut self.chunk)? else { return Ok(false) };
        let mut buffers = locked(&self.shared.buffers);
        if mem::replace(&mut buffers.is_at_end, count == 0) {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "connection closed"));
        }
        buffers.incoming.extend(&self.chunk[..count]);
        Ok(true)
    }
}

/// The last attempt begins after the deadline, so that a process that was stopped for a while still
/// finds its reply.
fn until(deadline: Instant, mut attempt: impl FnMut() -> io::Result<bool>) -> io::Result<()> {
    loop {
        let is_late = Instant::now() >= deadline;
        if attempt()? {
            return Ok(());
        }
        if is_late {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "it did not answer in time"));
        }
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_woken.store(true, Relaxed);
    }
}

impl AsyncRead for Stream {
    /// Keeps no waker, as [`Transport::run`] polls again after each read.
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Buffers { incoming, is_at_end, .. } = &mut *locked(&self.0.buffers);
        if incoming.is_empty() && !*is_at_end {
            incoming.shrink_to(CHUNK_BYTES);
            return Poll::Pending;
        }
        let bytes = incoming.fill_buf()?;
        let count = bytes.len().min(buffer.remaining());
        buffer.put_slice(&bytes[..count]);
        incoming.consume(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        locked(&self.0.buffers).outgoing.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
