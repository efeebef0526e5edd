//! Makes a fork wait for work that a child could not recover from, and tidies up before it.

use std::sync::{Mutex, PoisonError, RwLock, RwLockReadGuard};

use super::{Process, locked};

/// Closed first, as whoever is inside may need to pass the other gate.
static CALLING_A_STORE: RwLock<()> = RwLock::new(());
static IN_A_LIBRARY: RwLock<()> = RwLock::new(());
static BEFORE_FORK: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

/// Holds off forks until it is dropped. A thread must not take a second one, or fork meanwhile.
#[derive(Debug)]
#[must_use]
pub struct NoFork(#[expect(dead_code, reason = "held for its drop")] RwLockReadGuard<'static, ()>);

pub(crate) fn while_calling_a_store() -> NoFork {
    enter(&CALLING_A_STORE)
}

/// For the time inside a library whose state a child must not inherit in mid-call.
pub fn while_in_a_library() -> NoFork {
    enter(&IN_A_LIBRARY)
}

impl NoFork {
    /// Has `close` called before each fork, while no thread is inside a library.
    pub fn before_each_fork(&self, close: fn()) {
        locked(&BEFORE_FORK).push(close);
    }
}

fn enter(gate: &'static RwLock<()>) -> NoFork {
    // Installs the fork handlers.
    Process::current();
    NoFork(gate.read().unwrap_or_else(PoisonError::into_inner))
}

#[cfg(unix)]
pub(super) type Closed = [std::sync::RwLockWriteGuard<'static, ()>; 2];

#[cfg(unix)]
pub(super) fn close() -> Closed {
    let gates = [&CALLING_A_STORE, &IN_A_LIBRARY];
    let closed = gates.map(|gate| gate.write().unwrap_or_else(PoisonError::into_inner));
    locked(&BEFORE_FORK).iter().for_each(|close| close());
    closed
}
