//! A client that asks again and again, on a thread of its own.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use tallymark_redis_rig::wait_until;

/// It stops when dropped, once its last answer is in the books.
pub struct Load {
    counts: Arc<Counts>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Counts {
    asked: AtomicU64,
    served: AtomicU64,
    stops: AtomicBool,
}

impl Load {
    /// `ask` returns whether it was served.
    pub fn start(mut ask: impl FnMut() -> bool + Send + 'static) -> Self {
        let counts = Arc::<Counts>::default();
        let shared = counts.clone();
        let thread = thread::spawn(move || {
            while !shared.stops.load(SeqCst) {
                shared.served.fetch_add(ask().into(), SeqCst);
                shared.asked.fetch_add(1, SeqCst);
                thread::sleep(Duration::from_millis(1));
            }
        });
        Self { counts, thread: Some(thread) }
    }

    /// Waits until it has been served this many more times.
    pub fn is_served(&self, times: u64) {
        let before = self.counts.served.load(SeqCst);
        wait_until("a client to be served", || self.counts.served.load(SeqCst) > before + times);
    }

    /// Waits for a few more requests, and returns whether the last of them were all refused.
    pub fn is_refused(&self) -> bool {
        let ask = |times| {
            let before = self.counts.asked.load(SeqCst);
            wait_until("a client to ask", || self.counts.asked.load(SeqCst) >= before + times);
            self.counts.served.load(SeqCst)
        };
        ask(1) == ask(2)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.counts.stops.store(true, SeqCst);
        self.thread.take().map(JoinHandle::join).transpose().unwrap();
    }
}
