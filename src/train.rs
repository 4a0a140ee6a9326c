//! What a load of a training run can do beyond other loads.

use std::time::Duration;

use objload_patterns::train::Train;

use crate::{load::Load, search::Search};

const SHORTEST_TRIAL: Duration = Duration::from_secs(10);
/// With this many steps for each reader, what the first step prefetches adds at most 2%.
const STEPS_FOR_EACH_READER: u32 = 50;

impl Load<Train> {
    /// Searches for the most accelerators that meet the requirements, in place of running a given
    /// number. Without requirements, the utilization must reach [`Train::threshold`].
    ///
    /// The report is a sweep of the trials, and has the figures of the best. Unless the load has a
    /// duration or epochs, a trial lasts 50 steps for each reader, and at least 10 seconds.
    pub fn most_accelerators(mut self) -> Self {
        let train = &self.scenario;
        let steps = STEPS_FOR_EACH_READER.saturating_mul(train.readers as u32);
        let trial = train.compute.saturating_mul(steps).max(SHORTEST_TRIAL);
        let fed = format!("utilization>={:.0}%", 100.0 * train.threshold());
        self.search = Some(Search {
            with_accelerators: |train, accelerators| {
                let mut trial = train.clone();
                trial.accelerators = accelerators;
                trial
            },
            max_accelerators: Train::max_accelerators,
            default_requirements: Vec::from_iter(fed.parse().ok()),
            default_duration: train.epochs.is_none().then_some(trial),
        });
        self
    }
}
