//! The clock of the steps, and the account of where their time went. It reads no clock itself.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use objload_core::report::{NodeWait, StepTimes, TrainClient};

use super::queue::Arrival;

/// Later epochs count in the totals, but get no row.
const MAX_EPOCH_ROWS: u64 = 100;
/// A run that would have more stretches joins them in pairs.
const MAX_STRETCHES: usize = 20;

/// One step, once every accelerator of every client has its batch.
pub(super) struct Step {
    pub epoch: u64,
    pub compute: Duration,
    /// The last part of this client's batches.
    pub last: Arrival,
    /// When this client learned that all clients had theirs.
    pub all_ready: Instant,
}

/// All accelerators meet after each step, so a step ends one compute time after the last of them
/// has its batch. The next begins at that very time, and not when our timer has fired, so the
/// timer's errors do not add up.
pub(super) struct Ledger {
    /// When the next step begins.
    next: Instant,
    /// The epoch of the latest step.
    epoch: u64,
    barrier_round_trip: Duration,
    steps_per_stretch: u64,
    account: TrainClient,
    /// The steps that waited for each node, and for how long.
    nodes: BTreeMap<String, (u64, Duration)>,
}

impl Ledger {
    pub(super) fn new(start: Instant, barrier_round_trip: Duration) -> Self {
        Self {
            next: start,
            epoch: 0,
            barrier_round_trip,
            steps_per_stretch: 1,
            account: TrainClient::default(),
            nodes: BTreeMap::new(),
        }
    }

    /// When the next step begins.
    pub(super) fn next_step_at(&self) -> Instant {
        self.next
    }

    /// Counts `step`, and returns how long it waited. The first only fills the queue, and is left
    /// out as MLPerf Storage leaves it out.
    pub(super) fn add(&mut self, step: Step) -> Option<Duration> {
        let wait = step.all_ready.saturating_duration_since(self.next);
        let late = step.last.at.saturating_duration_since(self.next);
        self.next += wait + step.compute;
        self.epoch = step.epoch;
        self.account.steps += 1;
        if self.account.steps == 1 {
            self.account.first_wait_s = wait.as_secs_f64();
            return None;
        }

        self.add_times(step.compute, wait);
        self.account.late_s += late.as_secs_f64();
        let overhead = wait.min(late.min(step.last.own_delay) + self.barrier_round_trip);
        self.account.overhead_s += overhead.as_secs_f64();
        if let Some(node) = step.last.slowest_node.filter(|_| !late.is_zero()) {
            let (steps, waited) = self.nodes.entry(node).or_default();
            *steps += 1;
            *waited += late;
        }
        Some(wait)
    }

    /// Counts the wait of a step whose batches had not come when the window closed at `end`.
    /// Without it, a store that stalls for good would look perfect.
    pub(super) fn add_unfinished_wait(&mut self, end: Instant) {
        if self.account.steps > 0 {
            let wait = end.saturating_duration_since(self.next);
            self.add_times(Duration::ZERO, wait);
            self.account.late_s += wait.as_secs_f64();
        }
    }

    pub(super) fn into_account(mut self) -> TrainClient {
        for (node, (steps, waited)) in self.nodes {
            self.account.nodes.push(NodeWait::new(node, steps, waited.as_secs_f64()));
        }
        self.account
    }

    fn add_times(&mut self, compute: Duration, wait: Duration) {
        let mut times = StepTimes::default();
        times.compute_s = compute.as_secs_f64();
        times.waited_s = wait.as_secs_f64();
        self.account.total.add(times);
        self.current_stretch().add(times);
        if self.epoch < MAX_EPOCH_ROWS {
            self.account.epochs.resize(self.epoch as usize + 1, StepTimes::default());
            self.account.epochs[self.epoch as usize].add(times);
        }
    }

    /// The stretch of the latest step. The stretches begin with the second.
    fn current_stretch(&mut self) -> &mut StepTimes {
        let earlier_steps = self.account.steps.saturating_sub(2);
        let stretches = &mut self.account.stretches;
        if earlier_steps == self.steps_per_stretch * MAX_STRETCHES as u64 {
            let join = |pair: &[StepTimes]| {
                let mut joined = pair[0];
                joined.add(pair[1]);
                joined
            };
            *stretches = stretches.chunks_exact(2).map(join).collect();
            self.steps_per_stretch *= 2;
        }
        let index = (earlier_steps / self.steps_per_stretch) as usize;
        stretches.resize(index + 1, StepTimes::default());
        &mut stretches[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_has_few_stretches_of_equally_many_steps() {
        let start = Instant::now();
        let mut ledger = Ledger::new(start, Duration::ZERO);
        for _ in 0..=100 {
            let last = Arrival { at: start, slowest_node: None, own_delay: Duration::ZERO };
            ledger.add(Step { epoch: 0, compute: Duration::from_secs(1), last, all_ready: start });
        }
        let stretches = ledger.into_account().stretches;
        let computed = Vec::from_iter(stretches.iter().map(|it| it.compute_s));
        assert_eq!(computed, [[8.0; 12].as_slice(), &[4.0]].concat());
    }

    #[test]
    fn every_second_after_the_first_step_is_compute_or_wait() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut ledger = Ledger::new(start, Duration::from_secs(1));
        // The steps compute from 50, 60, 75 and 90. The last waits only for another client.
        let steps = [(0, 50, 50, "a"), (0, 51, 52, "a"), (1, 74, 75, "b"), (1, 80, 90, "a")];
        let waits = steps.map(|(epoch, own, all, node)| {
            let own_delay = Duration::from_secs(2);
            let last = Arrival { at: at(own), slowest_node: Some(node.into()), own_delay };
            let step = Step { epoch, compute: Duration::from_secs(10), last, all_ready: at(all) };
            ledger.add(step).map(|wait| wait.as_secs())
        });
        assert_eq!(waits, [None, Some(0), Some(5), Some(5)]);
        ledger.add_unfinished_wait(at(120));

        let account = ledger.into_account();
        assert_eq!((account.total.compute_s, account.total.waited_s), (30.0, 30.0));
        assert_eq!((account.first_wait_s, account.late_s, account.overhead_s), (50.0, 24.0, 4.0));
        assert_eq!(account.nodes, [NodeWait::new("b".into(), 1, 4.0)]);
        let epochs = Vec::from_iter(account.epochs.iter().map(StepTimes::utilization));
        assert_eq!(epochs, [Some(1.0), Some(0.4)]);
    }
}
