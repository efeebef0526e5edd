//! Lets concurrent callers share a commit.
//!
//! A blocking caller that finds the store idle runs its requests itself. All others join a commit
//! group. A helper thread runs the groups in turn, and wakes each group's callers with one system call.

use std::{
    collections::VecDeque,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    task::Waker,
    thread,
    time::Duration,
};

use tallymark_core::{Request, StoreError};

use super::{Answer, MAX_BATCH, owned::OwnedRequests};
use crate::{Error, ErrorKind, backend::Backend, os::locked};

const HELPER_LINGERS_FOR: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Queue(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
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
    requests: OwnedRequests,
    shared_answers: Arc<SharedAnswers>,
}

/// Where a commit group's answers appear.
#[derive(Debug, Default)]
struct SharedAnswers {
    answers: OnceLock<Vec<Answer>>,
    tasks: Mutex<Vec<Waker>>,
}

/// A caller's place in a group. Dropping it does not take the requests back.
pub(super) struct Ticket {
    shared_answers: Arc<SharedAnswers>,
    places: Range<usize>,
}

impl Queue {
    pub fn run(&self, backend: &Arc<dyn Backend>, requests: &[Request<'_>]) -> Vec<Answer> {
        let mut state = locked(&self.0.state);
        if state.runner != Runner::Nobody {
            let ticket = state.join(backend, requests);
            drop(state);
            return ticket.shared_answers.answers.wait()[ticket.places].to_vec();
        }
        state.runner = Runner::Caller;
        drop(state);
        let answers = run_guarded(&**backend, requests);
        self.hand_over(locked(&self.0.state));
        answers
    }

    #[cfg(feature = "tokio")]
    pub fn submit(&self, backend: &Arc<dyn Backend>, requests: &[Request<'_>]) -> Ticket {
        let mut state = locked(&self.0.state);
        let ticket = state.join(backend, requests);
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
                group.run();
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
    fn join(&mut self, backend: &Arc<dyn Backend>, requests: &[Request<'_>]) -> Ticket {
        if self.groups.back().is_none_or(|last| last.requests.len() + requests.len() > MAX_BATCH) {
            let (requests, shared_answers) = Default::default();
            self.groups.push_back(CommitGroup {
                backend: backend.clone(),
                requests,
                shared_answers,
            });
        }
        let last = self.groups.len() - 1;
        let group = &mut self.groups[last];
        let first = group.requests.len();
        requests.iter().for_each(|request| group.requests.push(request));
        Ticket { shared_answers: group.shared_answers.clone(), places: first..group.requests.len() }
    }
}

impl CommitGroup {
    fn run(self) {
        let Self { backend, requests, shared_answers } = self;
        let answers = requests.lend(|requests| run_guarded(&*backend, requests));
        drop(backend);
        shared_answers.answers.get_or_init(|| answers);
        let tasks = std::mem::take(&mut *locked(&shared_answers.tasks));
        tasks.into_iter().for_each(Waker::wake);
    }
}

#[cfg(feature = "tokio")]
impl Future for Ticket {
    type Output = Vec<Answer>;

    fn poll(
        self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Vec<Answer>> {
        // Locked first, so that answers cannot appear between the look and the waker's arrival.
        let mut tasks = locked(&self.shared_answers.tasks);
        let Some(answers) = self.shared_answers.answers.get() else {
            tasks.push(context.waker().clone());
            return std::task::Poll::Pending;
        };
        std::task::Poll::Ready(answers[self.places.clone()].to_vec())
    }
}

/// One answer for each request, even if the backend panics, so that nobody waits for ever.
pub(super) fn run_guarded(backend: &dyn Backend, requests: &[Request<'_>]) -> Vec<Answer> {
    let mut answers = catch_unwind(AssertUnwindSafe(|| backend.run(requests))).unwrap_or_default();
    answers.resize_with(requests.len(), unanswered);
    answers
}

pub(super) fn unanswered() -> Answer {
    let message = "the store gave no answer; the change may or may not have been applied";
    Err(StoreError::Store(Error::new(ErrorKind::OutcomeUnknown, message)))
}
