//! Tracks how many of a shard's lanes are busy in an open loop, to tell why a turn began late.

use std::{cell::Cell, time::Instant};

use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct Occupancy {
    /// How many more lanes may be started.
    unstarted: Cell<usize>,
    free: Cell<usize>,
    /// The last time at which every lane was busy and no more could be started.
    last_full: Cell<Option<Instant>>,
    needed: Notify,
}

impl Occupancy {
    pub(super) fn set_limit(&self, lanes: usize) {
        self.unstarted.set(lanes);
    }

    /// Waits until one more lane is both needed and allowed.
    pub(super) async fn another_is_needed(&self) {
        match self.unstarted.get() {
            0 => std::future::pending().await,
            _ => self.needed.notified().await,
        }
    }

    pub(super) fn add(&self) {
        self.unstarted.update(|lanes| lanes - 1);
        self.free.update(|lanes| lanes + 1);
    }

    pub(super) fn occupy(&self) {
        self.free.update(|lanes| lanes - 1);
        if self.free.get() == 0 {
            self.needed.notify_one();
        }
    }

    pub(super) fn release(&self) {
        if self.free.get() == 0 && self.unstarted.get() == 0 {
            self.last_full.set(Some(Instant::now()));
        }
        self.free.update(|lanes| lanes + 1);
    }

    /// Whether a turn that was `due` had to wait for a lane. If not, the client itself was late.
    pub(super) fn were_all_busy_after(&self, due: Instant) -> bool {
        self.last_full.get().is_some_and(|full| full > due)
    }
}
