//! Timeouts without a timer for each request. A client notes here what it is waiting for, and its
//! shard checks all of its waiters a few times a second.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::pin,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

#[derive(Default)]
pub(super) struct Waiter {
    waker: RefCell<Option<Waker>>,
    deadline: Cell<Option<Instant>>,
    /// Whether bytes may be moving without waking the task, as they do below the low-water mark.
    has_hidden_bytes: Cell<bool>,
    /// Set by the shard to make the task look at its socket.
    woken_by_shard: Cell<bool>,
}

impl Waiter {
    /// Sets the deadline to `timeout` after `now`.
    pub(super) fn restart_timeout(&self, timeout: Option<Duration>, now: Instant) {
        self.deadline.set(timeout.map(|timeout| now + timeout));
    }

    /// Notes that the client is no longer waiting for anything.
    pub(super) fn clear(&self) {
        self.deadline.set(None);
        self.has_hidden_bytes.set(false);
    }

    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        self.deadline.get().is_some_and(|deadline| now >= deadline)
    }

    /// Waits until `poll` is ready. Returns `None` if the shard wakes the task first.
    pub(super) async fn wait<T>(
        &self,
        has_hidden_bytes: bool,
        mut poll: impl FnMut(&mut Context) -> Poll<T>,
    ) -> Option<T> {
        self.has_hidden_bytes.set(has_hidden_bytes);
        poll_fn(|cx| {
            if self.woken_by_shard.take() {
                return Poll::Ready(None);
            }
            let ready = poll(cx);
            if ready.is_pending() {
                let mut waker = self.waker.borrow_mut();
                waker.get_or_insert_with(|| cx.waker().clone()).clone_from(cx.waker());
            }
            ready.map(Some)
        })
        .await
    }

    /// Returns the output of `future`, or `None` if the deadline passes first.
    pub(super) async fn until_deadline<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        loop {
            let output = self.wait(false, |cx| future.as_mut().poll(cx)).await;
            if output.is_some() || self.is_overdue(Instant::now()) {
                return output;
            }
        }
    }

    /// Wakes the task if it is overdue, or if `flush` is set and it may have hidden bytes.
    pub(super) fn wake_if_needed(&self, now: Instant, flush: bool) {
        if (flush && self.has_hidden_bytes.get()) || self.is_overdue(now) {
            self.woken_by_shard.set(true);
            if let Some(waker) = &*self.waker.borrow() {
                waker.wake_by_ref();
            }
        }
    }
}
