//! Ends the short waits of tasks on time.
//!
//! Tokio's timer rounds up to a millisecond, so a task that waits for the next tick by it alone
//! often sleeps through that tick too. One thread of the blocking pool sleeps for all such tasks.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use tokio::{sync::Notify, task::spawn_blocking, time::timeout};

const TIMER_STEP: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(super) struct Alarm(Arc<Bell>);

#[derive(Debug, Default)]
struct Bell {
    is_set: AtomicBool,
    sleepers: Notify,
}

/// Rings when dropped, so also if the runtime shuts down before it runs.
struct Ringer(Arc<Bell>);

impl Alarm {
    /// A short pause ends at the next ring, or by the runtime's timer if the blocking pool is busy.
    pub async fn sleep(&self, pause: Duration) {
        if pause > TIMER_STEP {
            return tokio::time::sleep(pause).await;
        }
        let rung = self.0.sleepers.notified();
        if !self.0.is_set.swap(true, Ordering::AcqRel) {
            let (ringer, due) = (Ringer(self.0.clone()), Instant::now() + pause);
            spawn_blocking(move || {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                drop(ringer);
            });
        }
        let _ = timeout(pause, rung).await;
    }
}

impl Drop for Ringer {
    fn drop(&mut self) {
        self.0.is_set.store(false, Ordering::Release);
        self.0.sleepers.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tokio::runtime::Builder;

    use super::*;

    #[test]
    fn a_busy_blocking_pool_holds_no_sleeper_up_and_leaves_the_alarm_usable() {
        let alarm = Alarm::default();
        let runtime =
            Builder::new_current_thread().enable_time().max_blocking_threads(1).build().unwrap();
        let (free, freed) = mpsc::channel::<()>();
        runtime.spawn_blocking(move || freed.recv());
        for _ in 0..3 {
            runtime.block_on(alarm.sleep(Duration::from_micros(100)));
            assert!(alarm.0.is_set.load(Ordering::Acquire));
        }
        drop((free, runtime));
        assert!(!alarm.0.is_set.load(Ordering::Acquire));
    }
}
