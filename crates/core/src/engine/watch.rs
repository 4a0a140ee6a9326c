//! Waiting without a timer for each request. A client says here what it waits for, and its shard
//! looks at all of them a few times a second.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::pin,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

#[derive(Default)]
pub(super) struct Watch {
    waker: RefCell<Option<Waker>>,
    deadline: Cell<Option<Instant>>,
    /// Whether bytes may be moving that only a look at the socket would show.
    unseen: Cell<bool>,
    nudged: Cell<bool>,
}

impl Watch {
    /// Gives what follows `patience` from `now`.
    pub(super) fn allow(&self, patience: Option<Duration>, now: Instant) {
        self.deadline.set(patience.map(|patience| now + patience));
    }

    pub(super) fn rest(&self) {
        self.deadline.set(None);
        self.unseen.set(false);
    }

    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        self.deadline.get().is_some_and(|deadline| now >= deadline)
    }

    /// Waits until `poll` is ready, or (`None`) until the shard wants the socket looked at.
    pub(super) async fn wait<T>(
        &self,
        unseen: bool,
        mut poll: impl FnMut(&mut Context) -> Poll<T>,
    ) -> Option<T> {
        self.unseen.set(unseen);
        poll_fn(|cx| {
            if self.nudged.take() {
                return Poll::Ready(None);
            }
            let ready = poll(cx);
            if ready.is_pending() {
                self.waker
                    .borrow_mut()
                    .get_or_insert_with(|| cx.waker().clone())
                    .clone_from(cx.waker());
            }
            ready.map(Some)
        })
        .await
    }

    /// The output of `future`, or `None` if the deadline passes first.
    pub(super) async fn bound<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        loop {
            let output = self.wait(false, |cx| future.as_mut().poll(cx)).await;
            if output.is_some() || self.is_overdue(Instant::now()) {
                return output;
            }
        }
    }

    /// Wakes the client if it is overdue, or if this is a `sweep` and it may have unseen bytes.
    pub(super) fn inspect(&self, now: Instant, sweep: bool) {
        if (sweep && self.unseen.get()) || self.is_overdue(now) {
            self.nudged.set(true);
            self.waker.borrow().iter().for_each(Waker::wake_by_ref);
        }
    }
}
