//! The low-water mark: how many bytes must be waiting before the kernel wakes us.

use std::{
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use super::kernel;

/// Below this, setting and resetting the mark costs more than the wake-ups that it saves.
const SMALLEST: u64 = 32 * 1024;
const FIRST: u64 = 256 * 1024;
const LARGEST: u64 = 4 * 1024 * 1024;
/// The mark doubles if it fills faster than the first of these, and halves if slower than the second.
const FILL_TIMES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_millis(200));
/// On a longer path the receive window limits the rate, and unread bytes would take from it.
const NEAR: Duration = Duration::from_millis(1);

pub(super) struct Mark {
    in_force: u64,
    /// What suits the connection's rate.
    suited: u64,
    largest: Option<u64>,
    filling_since: Instant,
    filled: u64,
}

impl Mark {
    pub(super) fn new() -> Self {
        Self { in_force: 1, suited: FIRST, largest: None, filling_since: Instant::now(), filled: 0 }
    }

    pub(super) fn hides_bytes(&self) -> bool {
        self.in_force > 1
    }

    /// Sets the mark for a wait in which at least `coming` bytes will arrive.
    pub(super) fn set(&mut self, socket: BorrowedFd, coming: u64) {
        let mark = if coming < SMALLEST { 1 } else { coming.min(self.suited) };
        if mark != self.in_force && kernel::set_low_water_mark(socket, mark as u32) {
            self.in_force = mark;
        }
    }

    /// Notes that `count` bytes were taken at `now`, and scales the mark to that rate.
    pub(super) fn took(&mut self, socket: BorrowedFd, count: usize, now: Instant) {
        self.filled += count as u64;
        let waited = now.saturating_duration_since(self.filling_since);
        if waited > FILL_TIMES.1 {
            self.suited = (self.suited / 2).max(SMALLEST);
        } else if self.filled < self.suited {
            return;
        } else if waited < FILL_TIMES.0 {
            let by_path = || if kernel::tcp_info(socket).min_rtt < NEAR { LARGEST } else { FIRST };
            self.suited = (self.suited * 2).min(*self.largest.get_or_insert_with(by_path));
        }
        (self.filling_since, self.filled) = (now, 0);
    }
}
