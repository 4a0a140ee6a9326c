//! The low-water mark: how many bytes must be waiting before the kernel wakes us.

use std::{
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use super::kernel;

/// Below this, setting and resetting the mark costs more than the wake-ups that it saves.
const SMALLEST: u64 = 32 * 1024;
const FIRST: u64 = 256 * 1024;
pub(crate) const LARGEST: u64 = 4 * 1024 * 1024;
/// The mark doubles if it fills faster than the first of these, and halves if slower than the second.
const FILL_TIMES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_millis(200));
/// Unread bytes take from the receive window. Unless it is this many times the mark, the sender
/// stalls for a round trip each time, and the kernel sees no reason to widen it.
const WINDOW_PER_MARK: u64 = 3;

pub(super) struct Mark {
    in_force: u64,
    /// What suits the connection's rate.
    suited: u64,
    /// The largest mark that the window has room for, and the largest that it can be given room for.
    fitting: u64,
    largest: u64,
    filling_since: Instant,
    filled: u64,
}

impl Mark {
    pub(super) fn new() -> Self {
        Self {
            in_force: 1,
            suited: FIRST,
            fitting: 1,
            largest: LARGEST,
            filling_since: Instant::now(),
            filled: 0,
        }
    }

    pub(super) fn hides_bytes(&self) -> bool {
        self.in_force > 1
    }

    /// Sets the mark for a wait in which at least `coming` bytes will arrive.
    pub(super) fn set(&mut self, socket: BorrowedFd, coming: u64) {
        let wanted = if coming < SMALLEST { 1 } else { coming.min(self.suited) };
        if wanted.min(self.largest) > self.fitting {
            self.widen_window(socket);
        }
        let mark = wanted.min(self.fitting);
        if mark != self.in_force && kernel::set_low_water_mark(socket, mark as u32) {
            self.in_force = mark;
        }
    }

    /// The kernel widens the window to hold a mark, and leaves it so. A size set with `SO_RCVBUF`
    /// would end its own tuning.
    fn widen_window(&mut self, socket: BorrowedFd) {
        let asked = self.suited * WINDOW_PER_MARK;
        kernel::set_low_water_mark(socket, asked as u32);
        self.in_force = kernel::low_water_mark(socket).into();
        self.fitting = (self.in_force / WINDOW_PER_MARK).max(1);
        if self.in_force < asked {
            self.largest = self.fitting;
        }
    }

    /// Notes that `count` bytes were taken at `now`, and scales the mark to that rate.
    pub(super) fn took(&mut self, count: usize, now: Instant) {
        self.filled += count as u64;
        let waited = now.saturating_duration_since(self.filling_since);
        if waited > FILL_TIMES.1 {
            self.suited = (self.suited / 2).max(SMALLEST);
        } else if self.filled < self.suited {
            return;
        } else if waited < FILL_TIMES.0 {
            self.suited = (self.suited * 2).min(self.largest);
        }
        (self.filling_since, self.filled) = (now, 0);
    }
}
