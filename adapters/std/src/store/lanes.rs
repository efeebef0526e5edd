//! Queues the calls that wait for a locked row apart from all others, with one queue for each row.

use std::{
    collections::HashMap,
    ops::ControlFlow::{self, Break, Continue},
    sync::Mutex,
    time::Instant,
};

use super::queue::{Queue, WeakQueue};
use crate::{
    backend::{Call, CallAnswer},
    os::locked,
};

#[derive(Debug, Default)]
pub(super) struct Lanes(Mutex<HashMap<String, WeakQueue>>);

impl Lanes {
    /// Gives the caller's answer, or the queue in which the call waits next. `since` is when it first did.
    pub fn follow(
        &self,
        call: Call<'_>,
        answer: CallAnswer,
        since: &mut Option<Instant>,
    ) -> ControlFlow<CallAnswer, Queue> {
        let CallAnswer::Locked(row) = answer else { return Break(answer) };
        if since.get_or_insert_with(Instant::now).elapsed() >= row.timeout {
            return Break(call.failed(row.error));
        }
        let mut lanes = locked(&self.0);
        if let Some(queue) = lanes.get(&*row.id).and_then(WeakQueue::upgrade) {
            return Continue(queue);
        }
        lanes.retain(|_, queue| queue.upgrade().is_some());
        let queue = Queue::behind(row.id.clone());
        lanes.insert(row.id.to_string(), queue.downgrade());
        Continue(queue)
    }
}
