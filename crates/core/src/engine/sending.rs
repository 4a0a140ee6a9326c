//! How much of a request has been written, and how much of its body the peer has acknowledged.

use super::{connection::Connection, tracker::Tracker};
use crate::Failure;

pub(super) struct Sending {
    head_length: u64,
    /// The length of the head and the body together.
    total_length: u64,
    pub written: u64,
    /// The bytes of the body that the peer has acknowledged. They have been counted.
    acknowledged: u64,
    /// Why the writing stopped short, if the socket failed.
    pub failure: Option<Failure>,
}

impl Sending {
    pub(super) fn new(head_length: u64, total_length: u64) -> Self {
        Self { head_length, total_length, written: 0, acknowledged: 0, failure: None }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.written == self.total_length
    }

    pub(super) fn body_written(&self) -> u64 {
        self.written.saturating_sub(self.head_length)
    }

    /// The bytes of the body that have not been counted yet.
    pub(super) fn unconfirmed(&self) -> u64 {
        self.total_length - self.head_length - self.acknowledged
    }

    /// Counts what the peer has newly acknowledged, and returns whether there was any.
    pub(super) fn count_acknowledged(
        &mut self,
        connection: &Connection,
        tracker: &mut Tracker,
    ) -> bool {
        if self.unconfirmed() == 0 {
            return false;
        }
        let arrived = self.written.saturating_sub(connection.stream.unacknowledged());
        let new = arrived.saturating_sub(self.head_length + self.acknowledged);
        self.acknowledged += new;
        tracker.count_good(new);
        new > 0
    }
}
