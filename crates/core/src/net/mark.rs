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
/// The mark doubles if it fills faster than this.
const FAST_FILL: Duration = Duration::from_millis(50);
/// The mark halves if it fills more slowly than this.
const SLOW_FILL: Duration = Duration::from_millis(200);
/// Unread bytes take from the receive window. Unless it is this many times the mark, the sender
/// stalls for a round trip each time, and the kernel sees no reason to widen it.
const WINDOW_PER_MARK: u64 = 3;

pub(super) struct Mark {
    /// The mark that the socket has now.
    current: u64,
    /// The mark that suits the connection's rate.
    target: u64,
    /// The largest mark that the receive window has room for.
    window_limit: u64,
    /// The largest mark that the kernel will make room for.
    kernel_limit: u64,
    filling_since: Instant,
    filled: u64,
    /// Whether the next read ends a wait for the server, which says nothing of the connection's rate.
    awaits_server: bool,
}

impl Mark {
    pub(super) fn new() -> Self {
        Self {
            current: 1,
            target: FIRST,
            window_limit: 1,
            kernel_limit: LARGEST,
            filling_since: Instant::now(),
            filled: 0,
            awaits_server: true,
        }
    }

    /// Whether bytes can arrive without waking the thread.
    pub(super) fn hides_bytes(&self) -> bool {
        self.current > 1
    }

    /// Sets the mark for a wait in which at least `coming` bytes will arrive.
    pub(super) fn set(&mut self, socket: BorrowedFd, coming: u64) {
        self.awaits_server = coming == 0;
        let wanted = if coming < SMALLEST { 1 } else { coming.min(self.target) };
        if wanted.min(self.kernel_limit) > self.window_limit {
            self.widen_window(socket);
        }
        let mark = wanted.min(self.window_limit);
        if mark != self.current && kernel::set_low_water_mark(socket, mark as u32) {
            self.current = mark;
        }
    }

    /// Widens the receive window by briefly setting a large mark: the kernel makes room for a mark,
    /// and keeps that room afterwards. `SO_RCVBUF` would turn the kernel's automatic tuning off.
    fn widen_window(&mut self, socket: BorrowedFd) {
        let asked = self.target * WINDOW_PER_MARK;
        kernel::set_low_water_mark(socket, asked as u32);
        self.current = kernel::low_water_mark(socket).into();
        self.window_limit = (self.current / WINDOW_PER_MARK).max(1);
        if self.current < asked {
            self.kernel_limit = self.window_limit;
        }
    }

    /// Notes that `count` bytes were taken at `now`, and scales the mark to that rate.
    pub(super) fn record_read(&mut self, count: usize, now: Instant) {
        if std::mem::take(&mut self.awaits_server) {
            self.filling_since = now;
            self.filled = 0;
        }
        self.filled += count as u64;
        let waited = now.saturating_duration_since(self.filling_since);
        if waited > SLOW_FILL {
            self.target = (self.target / 2).max(SMALLEST);
        } else if self.filled < self.target {
            return;
        } else if waited < FAST_FILL {
            self.target = (self.target * 2).min(self.kernel_limit);
        }
        self.filling_since = now;
        self.filled = 0;
    }
}

#[cfg(test)]
mod tests {
    use std::os::{fd::AsFd, unix::net::UnixStream};

    use super::*;

    #[test]
    fn the_mark_follows_the_rate_of_bodies_and_not_the_wait_for_them() {
        let (socket, _peer) = UnixStream::pair().unwrap();
        let target_after = |wait: Duration, transfer: Duration| {
            let mut mark = Mark::new();
            let mut now = Instant::now();
            for _ in 0..8 {
                mark.set(socket.as_fd(), 0);
                now += wait;
                mark.record_read(8 << 10, now);
                now += transfer;
                mark.record_read(1 << 20, now);
            }
            mark.target
        };
        let (short, long) = (Duration::from_millis(1), Duration::from_secs(1));
        assert!(target_after(long, short) >= 1 << 20);
        assert_eq!(target_after(short, long), SMALLEST);
    }
}
