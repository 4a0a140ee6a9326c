//! What load threads record as they go, kept apart so that none of them waits for another.

use std::sync::{
    Mutex, MutexGuard,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use thread_local::ThreadLocal;

use crate::lock::lock;

/// A `T` for each thread. A lane stays on its thread, so a turn sees the same one throughout.
#[derive(Debug, Default)]
pub(crate) struct PerThread<T: Send> {
    values: ThreadLocal<Slot<T>>,
    threads: AtomicUsize,
}

/// The alignment keeps two threads' values out of one cache line. The lock is contended only by
/// [`PerThread::take_all`], after the run.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Slot<T>(Mutex<T>);

impl<T: Default + Send> PerThread<T> {
    /// The value of the calling thread.
    pub(crate) fn local(&self) -> MutexGuard<'_, T> {
        let slot = self.values.get_or(|| {
            self.threads.fetch_add(1, Relaxed);
            Slot::default()
        });
        lock(&slot.0)
    }

    /// How many threads have asked for their value.
    pub(crate) fn threads(&self) -> usize {
        self.threads.load(Relaxed)
    }

    /// Takes the values of all threads, those that have ended included.
    pub(crate) fn take_all(&self) -> Vec<T> {
        self.values.iter().map(|slot| std::mem::take(&mut *lock(&slot.0))).collect()
    }
}
