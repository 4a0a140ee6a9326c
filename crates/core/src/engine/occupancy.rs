//! How many of a shard's lanes are busy in an open loop, and so why a turn began late.

use std::{cell::Cell, time::Instant};

use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct Occupancy {
    unmade: Cell<usize>,
    free: Cell<usize>,
    last_full: Cell<Option<Instant>>,
    wanted: Notify,
}

impl Occupancy {
    pub(super) fn allow(&self, most: usize) {
        self.unmade.set(most);
    }

    /// Waits until one more lane is both needed and allowed.
    pub(super) async fn wanted(&self) {
        match self.unmade.get() {
            0 => std::future::pending().await,
            _ => self.wanted.notified().await,
        }
    }

    pub(super) fn add(&self) {
        self.unmade.update(|unmade| unmade - 1);
        self.free.update(|free| free + 1);
    }

    pub(super) fn occupy(&self) {
        self.free.update(|free| free - 1);
        if self.free.get() == 0 {
            self.wanted.notify_one();
        }
    }

    pub(super) fn release(&self) {
        if self.free.get() == 0 && self.unmade.get() == 0 {
            self.last_full.set(Some(Instant::now()));
        }
        self.free.update(|free| free + 1);
    }

    /// If not, a turn that was `due` had a lane to go to, and its lateness is the client's own.
    pub(super) fn were_all_busy_after(&self, due: Instant) -> bool {
        self.last_full.get().is_some_and(|full| full > due)
    }
}
