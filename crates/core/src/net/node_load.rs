//! How many requests a node has under way, as all load threads see it together.
//!
//! A request that shared its node with twenty others cannot be compared with one that had the
//! node to itself. This measures the sharing for each request, with one atomic operation at its
//! start and two at its end, and no lock.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// The low bits of the state count the requests under way.
const DEPTH_BITS: u32 = 24;

#[derive(Debug)]
pub(crate) struct NodeLoad {
    origin: Instant,
    /// Above the count is the sum of all end times less the sum of all start times, in
    /// microseconds. Adding the count times the present time gives the integral of the count.
    state: AtomicU64,
    /// When the latest successful request began and ended, in wrapping microseconds.
    latest_success: AtomicU64,
}

/// The start of one request at a node.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Arrival {
    at_us: u64,
    integral: u64,
}

/// How a successful request stood to the one that ended before it at the same node.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Succession {
    /// The time since that one ended, or since this one began if that is later.
    pub gap: Duration,
    /// Whether both were under way together.
    pub overlapped: bool,
    /// Whether that one began later, and still ended first.
    pub overtaken: bool,
}

impl NodeLoad {
    pub(crate) fn new(origin: Instant) -> Self {
        Self { origin, state: AtomicU64::new(0), latest_success: AtomicU64::new(0) }
    }

    pub(crate) fn arrive(&self, now: Instant) -> Arrival {
        let at_us = self.microseconds(now);
        let before = self.state.fetch_add(1u64.wrapping_sub(at_us << DEPTH_BITS), Relaxed);
        Arrival { at_us, integral: integral(before, at_us) }
    }

    /// Returns the mean number of requests that were under way since `arrival`, its own included.
    pub(crate) fn leave(&self, arrival: Arrival, now: Instant) -> f64 {
        let at_us = self.microseconds(now);
        let before = self.state.fetch_add((at_us << DEPTH_BITS).wrapping_sub(1), Relaxed);
        let request_us =
            integral(before, at_us).wrapping_sub(arrival.integral) as i64 >> DEPTH_BITS;
        (request_us as f64 / at_us.saturating_sub(arrival.at_us).max(1) as f64).max(1.0)
    }

    pub(crate) fn succeed(&self, arrival: Arrival, now: Instant) -> Succession {
        let start = arrival.at_us as u32;
        let end = self.microseconds(now) as u32;
        let previous = self.latest_success.swap(u64::from(start) << 32 | u64::from(end), Relaxed);
        let after_start = |time: u32| i64::from(time.wrapping_sub(start) as i32);
        let previous_end = after_start(previous as u32);
        let gap_us = (after_start(end) - previous_end.max(0)).max(0);
        Succession {
            gap: Duration::from_micros(gap_us as u64),
            overlapped: previous_end > 0,
            overtaken: after_start((previous >> 32) as u32) > 0,
        }
    }

    fn microseconds(&self, now: Instant) -> u64 {
        now.saturating_duration_since(self.origin).as_micros() as u64
    }
}

/// The integral of the count up to `at_us`. It stays in the high bits, where it wraps by itself.
fn integral(state: u64, at_us: u64) -> u64 {
    let depth = state & ((1 << DEPTH_BITS) - 1);
    (state - depth).wrapping_add(depth.wrapping_mul(at_us) << DEPTH_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_and_order_are_right_however_long_the_run_has_been() {
        let origin = Instant::now();
        for days in [0, 1, 13, 300] {
            let at =
                |ms: u64| origin + Duration::from_secs(days * 86_400) + Duration::from_millis(ms);
            let load = NodeLoad::new(origin);
            let long = load.arrive(at(0));
            let short = load.arrive(at(10));
            assert_eq!(load.leave(short, at(30)), 2.0);
            load.succeed(short, at(30));
            assert_eq!(load.leave(long, at(40)), 1.5);
            let Succession { gap, overlapped, overtaken } = load.succeed(long, at(40));
            assert_eq!((gap.as_millis(), overlapped, overtaken), (10, true, true));

            let alone = load.arrive(at(100));
            assert_eq!(load.leave(alone, at(105)), 1.0);
            let Succession { gap, overlapped, overtaken } = load.succeed(alone, at(105));
            assert_eq!((gap.as_millis(), overlapped, overtaken), (5, false, false));
        }
    }
}
