//! The figures of a report that follow from its counts.

use super::{
    ClientNodeStats, ClientRow, Node, PathRow, Point, Report, Series,
    series::{Grid, WINDOWS_S},
};

impl Report {
    /// Computes the rates and the timeline from the counts.
    pub(crate) fn derive_rates(&mut self) {
        let window_s = self.window_s;
        let nodes = self.nodes.iter_mut().map(|node| &mut node.stats);
        for stats in nodes.chain(self.operations.values_mut()).chain([&mut self.total]) {
            stats.set_window(window_s);
        }
        for epoch in &mut self.epochs {
            epoch.stats.set_window((epoch.end_s - epoch.start_s).max(*WINDOWS_S.start()));
        }
        if let Some(pace) = &mut self.pace {
            pace.offered_per_s = pace.offered as f64 / pace.offered_for_s.unwrap_or(window_s);
            pace.backlog = pace.offered.saturating_sub(pace.started);
        }

        let grid = Grid::of(window_s);
        let mut sum = Series::zeros(grid.len);
        for node in &self.nodes {
            sum.add_resampled(grid, &node.timeline, grid.interval_s, 0.0);
        }
        let point = |index: usize| {
            let t_s = index as f64 * grid.interval_s;
            let duration_s = grid.end_of(index) - t_s;
            Point {
                t_s,
                duration_s,
                bytes_per_s: sum.bytes[index] as f64 / duration_s,
                requests_per_s: sum.ok[index] as f64 / duration_s,
                failed: sum.failed[index],
            }
        };
        self.timeline = (0..grid.len).map(point).collect();
    }

    /// Gives the report its one client, whose figures are then the report's own.
    pub(crate) fn set_only_client(&mut self, client: ClientRow) {
        let cell = |Node { address, stats, classes, .. }: &Node| ClientNodeStats {
            address: address.clone(),
            bytes_per_s: stats.bytes_per_s,
            requests: stats.requests,
            bytes: stats.bytes,
            busy_s: stats.busy_s,
            tcp: stats.tcp,
            times: PathRow::of(classes),
        };
        self.clients = vec![ClientRow {
            nodes: self.nodes.iter().map(cell).collect(),
            window_s: self.window_s,
            bytes_per_s: self.total.bytes_per_s,
            ..client
        }];
    }
}
