use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even after a panic on another thread, so that a cleanup can still run.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
