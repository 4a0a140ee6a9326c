//! Counts over time, in intervals that grow longer as the run does.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The shortest interval. Times within a run are counted in these.
pub(crate) const TICK: Duration = Duration::from_millis(250);

/// The lengths that a window can have.
pub(crate) const WINDOWS_S: std::ops::RangeInclusive<f64> = 1e-9..=1e10;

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
    /// The requests that were under way at the end of each quarter of a second, added up. It is
    /// empty in a report that version 0.1.0 saved.
    #[serde(default)]
    pub pending: Vec<u64>,
}

impl Series {
    fn columns(&self) -> [&Vec<u64>; 4] {
        [&self.bytes, &self.ok, &self.failed, &self.pending]
    }

    fn columns_mut(&mut self) -> [&mut Vec<u64>; 4] {
        [&mut self.bytes, &mut self.ok, &mut self.failed, &mut self.pending]
    }

    pub(crate) fn has_len(&self, len: usize) -> bool {
        [&self.bytes, &self.ok, &self.failed].iter().all(|column| column.len() == len)
            && [0, len].contains(&self.pending.len())
    }

    pub(crate) fn zeros(len: usize) -> Self {
        Self { bytes: vec![0; len], ok: vec![0; len], failed: vec![0; len], pending: vec![0; len] }
    }

    pub(crate) fn grow(&mut self, len: usize) {
        for column in self.columns_mut() {
            column.resize(len, 0);
        }
    }

    /// Joins each `factor` neighbouring intervals into one.
    pub(crate) fn coarsen(&mut self, factor: usize) {
        if factor > 1 {
            for column in self.columns_mut() {
                *column = column.chunks(factor).map(|counts| counts.iter().sum()).collect();
            }
        }
    }

    /// Adds the counts of `other`, whose intervals are `interval_s` long and begin at `offset_s`,
    /// to this series, which lies on `grid`.
    pub(crate) fn add_resampled(
        &mut self,
        grid: Grid,
        other: &Self,
        interval_s: f64,
        offset_s: f64,
    ) {
        for (into, from) in self.columns_mut().into_iter().zip(other.columns()) {
            for (index, &count) in from.iter().enumerate() {
                let start_s = offset_s + index as f64 * interval_s;
                if interval_s > grid.interval_s {
                    grid.spread(into, count, start_s, start_s + interval_s);
                } else {
                    let sum = &mut into[grid.index_at(start_s + interval_s / 2.0)];
                    *sum = sum.saturating_add(count);
                }
            }
        }
    }
}

/// The intervals of a window. All have one length, except for the last.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grid {
    pub interval_s: f64,
    pub len: usize,
    window_s: f64,
}

impl Grid {
    /// Saved reports are checked against this, so the grid of a window must never change.
    pub(crate) fn of(window_s: f64) -> Self {
        // A last sliver would give a wild rate, so it joins the interval before it.
        let count = |interval_s: f64| ((window_s / interval_s).round() as u64).max(1);
        let interval_s =
            TICK.as_secs_f64() * ticks_per_interval(count(TICK.as_secs_f64()) - 1) as f64;
        Self { interval_s, len: count(interval_s) as usize, window_s }
    }

    fn index_at(self, time_s: f64) -> usize {
        ((time_s / self.interval_s) as usize).min(self.len - 1)
    }

    pub(crate) fn end_of(self, index: usize) -> f64 {
        if index + 1 == self.len { self.window_s } else { (index + 1) as f64 * self.interval_s }
    }

    /// Shares `count` out over the intervals from `start_s` to `end_s`, by their lengths. Putting
    /// it all in one of them would leave the others empty, and draw a stall that never happened.
    fn spread(self, column: &mut [u64], count: u64, start_s: f64, end_s: f64) {
        let end_s = end_s.min(self.window_s);
        let last = self.index_at(end_s.max(start_s));
        let mut given = 0;
        for (index, sum) in column.iter_mut().enumerate().take(last).skip(self.index_at(start_s)) {
            let share_so_far = (self.end_of(index) - start_s) / (end_s - start_s);
            let given_so_far = ((count as f64 * share_so_far).round() as u64).min(count);
            *sum = sum.saturating_add(given_so_far - given);
            given = given_so_far;
        }
        column[last] = column[last].saturating_add(count - given);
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
