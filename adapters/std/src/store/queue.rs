//! Lets concurrent callers share a commit.
//!
//! A blocking caller that finds the store idle runs its requests itself. All others join a commit
//! group. A helper thread runs the groups in turn, and wakes each group's callers with one system call.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
    task::Waker,
    thread,
    time::Duration,
};

use super::{MAX_BATCH, owned::OwnedCalls};
use crate::{
    backend::{BACKLOG_PAUSE, Backend, Call, CallAnswer, unanswered},
    os::locked,
};

const HELPER_LINGERS_FOR: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Queue(Arc<Shared>);

#[derive(Debug)]
pub(super) struct WeakQueue(Weak<Shared>);

#[derive(Debug, Default)]
struct Shared {
    /// The locked row that all of its calls wait for.
    row: Option<Arc<str>>,
    state: Mutex<State>,
    helper_wanted: Condvar,
}

#[derive(Debug, Default)]
struct State {
    runner: Runner,
    helper_lives: bool,
    groups: VecDeque<CommitGroup>,
}

/// Who has the backend.
#[derive(Debug, Default, PartialEq)]
enum Runner {
    #[default]
    Nobody,
    Caller,
    Helper,
}

#[derive(Debug)]
struct CommitGroup {
    /// Here and not with the helper, so that an idle helper does not keep the store open.
    backend: Arc<dyn Backend>,
    calls: OwnedCalls,
    shared_answers: Arc<SharedAnswers>,
}

/// Where a commit group's answers appear.
#[derive(Debug, Default)]
struct SharedAnswers {
    answers: OnceLock<Vec<CallAnswer>>,
    tasks: Mutex<Vec<Waker>>,
}

/// A caller's place in a group. Dropping it does not take the requests back.
pub(super) struct Ticket {
    shared_answers: Arc<SharedAnswers>,
    place: usize,
}

impl WeakQueue {
    pub fn upgrade(&self) -> Option<Queue> {
        self.0.upgrade().map(Queue)
    }
}

impl Queue {
    pub fn behind(row: Arc<str>) -> Self {
        Self(Arc::new(Shared { row: Some(row), ..Shared::default() }))
    }

    pub fn downgrade(&self) -> WeakQueue {
        WeakQueue(Arc::downgrade(&self.0))
    }

    pub fn run(&self, backend: &Arc<dyn Backend>, call: Call<'_>) -> CallAnswer {
        let mut state = locked(&self.0.state);
        if state.runner != Runner::Nobody {
            let ticket = state.join(backend, call);
            drop(state);
            return ticket.shared_answers.answers.wait()[ticket.place].clone();
        }
        state.runner = Runner::Caller;
        drop(state);
        let answer = run_guarded(&**backend, self.0.row.as_deref(), &[call]).swap_remove(0);
        self.hand_over(locked(&self.0.state));
        answer
    }

    #[cfg(feature = "tokio")]
    pub fn submit(&self, backend: &Arc<dyn Backend>, call: Call<'_>) -> Ticket {
        let mut state = locked(&self.0.state);
        let ticket = state.join(backend, call);
        if state.runner == Runner::Nobody {
            self.hand_over(state);
        }
        ticket
    }

    fn hand_over(&self, mut state: MutexGuard<'_, State>) {
        if state.groups.is_empty() {
            state.runner = Runner::Nobody;
            return;
        }
        state.runner = Runner::Helper;
        let helper_lives = std::mem::replace(&mut state.helper_lives, true);
        drop(state);
        if helper_lives {
            return self.0.helper_wanted.notify_one();
        }
        let shared = self.0.clone();
        let helper = thread::Builder::new().name("tallymark-store".into());
        if helper.spawn(move || shared.help(HELPER_LINGERS_FOR)).is_err() {
            self.0.help(Duration::ZERO);
        }
    }
}

impl Shared {
    fn help(&self, linger: Duration) {
        let mut state = locked(&self.state);
        while state.runner == Runner::Helper {
            while let Some(group) = state.groups.pop_front() {
                drop(state);
                group.run(self.row.as_deref());
                state = locked(&self.state);
            }
            state.runner = Runner::Nobody;
            let is_unwanted = |state: &mut State| state.runner != Runner::Helper;
            let waited = self.helper_wanted.wait_timeout_while(state, linger, is_unwanted);
            (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
        state.helper_lives = false;
    }
}

impl State {
    fn join(&mut self, backend: &Arc<dyn Backend>, call: Call<'_>) -> Ticket {
        let count = call.requests().len();
        if self.groups.back().is_none_or(|last| last.calls.request_count() + count > MAX_BATCH) {
            let (calls, shared_answers) = Default::default();
            self.groups.push_back(CommitGroup { backend: backend.clone(), calls, shared_answers });
        }
        let last = self.groups.len() - 1;
        let group = &mut self.groups[last];
        Ticket { shared_answers: group.shared_answers.clone(), place: group.calls.push(&call) }
    }
}

impl CommitGroup {
    fn run(self, row: Option<&str>) {
        let Self { backend, calls, shared_answers } = self;
        let answers = calls.lend(|calls| run_guarded(&*backend, row, calls));
        drop(backend);
        shared_answers.answers.get_or_init(|| answers);
        let tasks = std::mem::take(&mut *locked(&shared_answers.tasks));
        tasks.into_iter().for_each(Waker::wake);
    }
}

#[cfg(feature = "tokio")]
impl Future for Ticket {
    type Output = CallAnswer;

    fn poll(
        self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context<'_>,
    ) -> std::task::Poll<CallAnswer> {
        // Locked first, so that answers cannot appear between the look and the waker's arrival.
        let mut tasks = locked(&self.shared_answers.tasks);
        let Some(answers) = self.shared_answers.answers.get() else {
            tasks.push(context.waker().clone());
            return std::task::Poll::Pending;
        };
        std::task::Poll::Ready(answers[self.place].clone())
    }
}

pub(super) fn run_alone(backend: &dyn Backend, call: Call<'_>) -> CallAnswer {
    run_guarded(backend, None, &[call]).swap_remove(0)
}

/// An answer that fits each call, even if the backend panics, so that nobody waits for ever.
fn run_guarded(backend: &dyn Backend, row: Option<&str>, calls: &[Call<'_>]) -> Vec<CallAnswer> {
    let run = || row.map_or_else(|| backend.run_calls(calls), |row| backend.run_behind(row, calls));
    let mut answers = catch_unwind(AssertUnwindSafe(run)).unwrap_or_default();
    answers.truncate(calls.len());
    answers.extend(calls[answers.len()..].iter().map(|call| call.failed(unanswered())));
    for (call, answer) in calls.iter().zip(&mut answers).filter(|(call, answer)| !call.fits(answer))
    {
        *answer = call.failed(unanswered());
    }
    // A postponed call comes straight back, and other processes want the store too.
    if answers.iter().any(|answer| matches!(answer, CallAnswer::Postponed)) {
        thread::sleep(BACKLOG_PAUSE);
    }
    answers
}
