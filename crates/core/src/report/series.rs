//! Counts over time, in intervals that grow longer as the run does.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The shortest interval. Times within a run are counted in these.
pub(crate) const TICK: Duration = Duration::from_millis(250);

/// A run has up to 40 intervals until they are a second long, and then up to 1,024.
pub(crate) fn ticks_per_interval(last_tick: u64) -> u64 {
    match last_tick {
        ..40 => 1,
        40..80 => 2,
        _ => (last_tick / 1024 + 1).next_power_of_two().max(4),
    }
}

/// One node's counts for each entry of the report's timeline.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Series {
    /// Bytes that count as throughput.
    pub bytes: Vec<u64>,
    /// Requests that succeeded.
    pub ok: Vec<u64>,
    /// Requests that failed.
    pub failed: Vec<u64>,
}

impl Series {
    fn columns(&self) -> [&Vec<u64>; 3] {
        [&self.bytes, &self.ok, &self.failed]
    }

    fn columns_mut(&mut self) -> [&mut Vec<u64>; 3] {
        [&mut self.bytes, &mut self.ok, &mut self.failed]
    }

    pub(crate) fn has_len(&self, len: usize) -> bool {
        self.columns().iter().all(|column| column.len() == len)
    }

    pub(crate) fn zeros(len: usize) -> Self {
        Self { bytes: vec![0; len], ok: vec![0; len], failed: vec![0; len] }
    }

    pub(crate) fn grow(&mut self, len: usize) {
        self.columns_mut().into_iter().for_each(|column| column.resize(len, 0));
    }

    /// Adds each entry of `other` at the place that `place` gives it, or else at the last.
    pub(crate) fn add(&mut self, other: &Self, place: impl Fn(usize) -> usize) {
        for (into, from) in self.columns_mut().into_iter().zip(other.columns()) {
            let Some(last) = into.len().checked_sub(1) else { continue };
            for (index, count) in from.iter().enumerate() {
                let sum = &mut into[place(index).min(last)];
                *sum = sum.saturating_add(*count);
            }
        }
    }
}

/// The intervals of a window: all of one length, but for the last.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grid {
    pub interval_s: f64,
    pub len: usize,
}

impl Grid {
    pub(crate) fn of(window_s: f64) -> Self {
        // A last sliver would give a wild rate, so it joins the interval before it.
        let count = |interval_s: f64| ((window_s / interval_s).round() as u64).max(1);
        let interval_s =
            TICK.as_secs_f64() * ticks_per_interval(count(TICK.as_secs_f64()) - 1) as f64;
        Self { interval_s, len: count(interval_s) as usize }
    }

    /// Where the entries of a series belong that has intervals of `interval_s` and starts at `offset_s`.
    pub(crate) fn place(self, interval_s: f64, offset_s: f64) -> impl Fn(usize) -> usize + Copy {
        move |index| ((offset_s + (index as f64 + 0.5) * interval_s) / self.interval_s) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeline_is_bounded_however_long_the_run() {
        let shape = |window_s| (Grid::of(window_s).interval_s, Grid::of(window_s).len);
        assert_eq!(
            [0.001, 3.001, 30.001, 600.0].map(shape),
            [(0.25, 1), (0.25, 12), (1.0, 30), (1.0, 600)]
        );
        assert!((512..=1024).contains(&Grid::of(3e7).len));
    }
}
