use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks, even after a holder panicked: we live in other people's processes, and must not join in.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
