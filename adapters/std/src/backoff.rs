use std::{
    thread,
    time::{Duration, Instant},
};

/// The pauses between attempts. Each is twice the one before, up to a limit.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    next: Duration,
    shortest: Duration,
    longest: Duration,
    started: Instant,
}

impl Backoff {
    /// Begins with the shortest pause.
    pub fn new(shortest: Duration, longest: Duration) -> Self {
        Self { next: shortest, shortest, longest, started: Instant::now() }
    }

    /// For calls over a network. The first retry is immediate, as a new connection often suffices.
    pub fn for_network() -> Self {
        let pauses = Self::new(Duration::from_millis(1), Duration::from_millis(200));
        Self { next: Duration::ZERO, ..pauses }
    }

    /// The next pause, for a caller that does its own waiting.
    pub fn next_pause(&mut self) -> Duration {
        let later = (self.next * 2).clamp(self.shortest, self.longest);
        std::mem::replace(&mut self.next, later)
    }

    /// Sleeps until the next attempt. False, at once, if `timeout` has passed since the first.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        let left = timeout.saturating_sub(self.started.elapsed());
        thread::sleep(self.next_pause().min(left));
        !left.is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_limit_and_never_outlast_the_timeout() {
        let mut backoff = Backoff::for_network();
        let pauses = [(); 11].map(|()| backoff.next_pause().as_millis());
        assert_eq!(pauses, [0, 1, 2, 4, 8, 16, 32, 64, 128, 200, 200]);

        let (mut slow, timeout) =
            (Backoff::new(Duration::from_secs(900), Duration::MAX), Duration::from_millis(5));
        slow.wait(timeout);
        assert!(!slow.wait(timeout));
    }
}
