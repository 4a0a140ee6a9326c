//! What a request cost a node that several clients shared.
//!
//! Each client sees only its own requests, so nobody has measured the node's queue. Its mean length
//! follows from Little's law. What that means for the time that the node spent on each request
//! depends on whether it served them all at once or one after another.

use objload_core::{
    Report,
    report::{ClassTimes, Node},
};

/// In one queue, a new request finds the one at the front partly done. How much of that one's time
/// it saves is a half if all take equally long, and nothing if their times vary as much as their mean.
const SAVED_AT_THE_FRONT: f64 = 0.25;

/// The queue at a node, if it has one at all.
#[derive(Debug, Clone, Copy)]
pub(super) struct SharedQueue {
    /// How many times as long as the node spent on it a mean request took.
    pub depth: f64,
    /// If requests were served in order, the part of a mean gap that went to other clients.
    others_turn_s: Option<f64>,
}

impl SharedQueue {
    pub(super) fn at(report: &Report, node: &Node, clients: usize, is_in_order: bool) -> Self {
        let sum = |figure: fn(&ClassTimes) -> f64| -> f64 {
            node.classes.iter().map(|row| figure(&row.times)).sum()
        };
        let total_s = sum(|it| it.wait_s + it.transfer_s);
        let successes = sum(|it| it.count as f64);
        // The requests that the window cut off are not among those times. Side by side they had
        // about half of their service, and in one queue none.
        let cut_off = if is_in_order { 0.0 } else { node.stats.requests.unfinished as f64 };
        let served = 1.0 + cut_off / 2.0 / successes;
        let under_way = served * total_s / report.window_s;

        // One long pile-up, as at the start of a run, raises the mean a lot and keeps the node busy
        // only a little longer. The share of the time in which a client had a request there is free
        // of that, and gives the length of a steady queue.
        let kept_busy_s = sum(|it| it.shared_s).max(sum(|it| it.gap_s.sum));
        let kept_busy = (kept_busy_s / report.window_s / clients as f64).min(0.999);
        let steady = under_way.min(clients as f64 * kept_busy / (1.0 - kept_busy));

        // A request does not find itself there, which matters when there are only a few in all.
        let lanes: f64 = report.clients.iter().map(|client| client.concurrency as f64).sum();
        let found = steady * (1.0 - 1.0 / lanes.max(2.0));
        let saved = if is_in_order { SAVED_AT_THE_FRONT * found / (1.0 + found) } else { 0.0 };
        let depth = (1.0 + found - saved) * under_way / steady;
        let others_turn_s = (sum(|it| it.gap_s.sum) - total_s / depth) / successes;
        Self { depth, others_turn_s: is_in_order.then_some(others_turn_s) }
    }

    /// The time that the node spent on a request that took `time_s`, and that ended `gap_s` after
    /// its client's previous one.
    pub(super) fn service_s(self, time_s: f64, gap_s: f64) -> f64 {
        self.others_turn_s.map_or(time_s / self.depth, |others_s| gap_s - others_s)
    }
}
