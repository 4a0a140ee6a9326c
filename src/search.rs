//! Searches for the most accelerators that meet the requirements.

use std::time::Duration;

use objload_core::{
    Control, Error, Plan, Progress, Report, Scenario,
    report::{Ending, SweepBy},
};
use objload_fleet::{Fleet, run_on};
use objload_report::{Requirement, conclude};

/// A search over the trials of a scenario.
#[derive(Clone)]
pub(crate) struct Search<S> {
    /// The scenario with so many accelerators.
    pub with_accelerators: fn(&S, u64) -> S,
    /// The most that a prepared scenario can run on so many clients.
    pub max_accelerators: fn(&S, u64) -> u64,
    /// What a trial must meet if the caller requires nothing.
    pub default_requirements: Vec<Requirement>,
    /// How long a trial runs if the caller has not said.
    pub default_duration: Option<Duration>,
}

impl<S: Scenario> Search<S> {
    /// Runs the trials, and returns them as a sweep whose best step is the answer. A trial that
    /// fails or is cut short ends the search, since it does not say on which side the answer lies.
    pub(crate) async fn run(
        &self,
        scenario: &S,
        plan: &Plan,
        fleet: Option<&Fleet>,
        requirements: &[Requirement],
        control: &Control,
    ) -> Result<Report, S::Error> {
        let requirements = self.requirements(requirements);
        let clients = fleet.map_or(1, |fleet| fleet.clients.len() as u64);
        let mut bounds = Bounds::new(clients, (self.max_accelerators)(scenario, clients));
        let mut plan = plan.clone();
        let mut control = control.clone();
        let mut trials = Vec::new();
        let mut stopped = None;
        while let Some(count) = bounds.next() {
            let done = trials.len() as u64;
            control.send_progress(Progress::Step { what: "trials".into(), done, total: None });
            let trial = (self.with_accelerators)(scenario, count);
            let mut report = match run_on(fleet, &trial, &plan, &control).await {
                Ok(report) => report,
                Err(error) if trials.is_empty() => return Err(error),
                Err(error) => {
                    stopped = Some(format!("the trial of {count} could not run: {error}"));
                    break;
                }
            };
            conclude(&mut report, requirements);
            bounds.record(count, report.requirements.iter().all(|check| check.met));
            control.send_progress(Progress::Notice(outcome(count, &report)));
            let was_cut_short = report.has_failed_job() || report.ending == Ending::Cancelled;
            trials.push((count as f64, report));
            if was_cut_short {
                stopped = Some(format!("the trial of {count} was cut short"));
                break;
            }
            // With one seed, each trial would read the samples that the one before it had warmed.
            plan.seed = plan.seed.wrapping_add(1);
            control.start = None;
        }

        trials.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut report = Report::of_sweep(SweepBy::Accelerators, trials).ok_or(Error::Cancelled)?;
        if let Some(sweep) = &mut report.sweep {
            sweep.stopped = stopped;
        }
        conclude(&mut report, requirements);
        Ok(report)
    }

    /// What it searches for, as JSON.
    pub(crate) fn describe(&self, requirements: &[Requirement]) -> serde_json::Value {
        let required =
            Vec::from_iter(self.requirements(requirements).iter().map(|it| it.to_string()));
        serde_json::json!({ "by": SweepBy::Accelerators, "require": required })
    }

    fn requirements<'a>(&'a self, given: &'a [Requirement]) -> &'a [Requirement] {
        if given.is_empty() { &self.default_requirements } else { given }
    }
}

/// How the trial of `count` accelerators did against its requirements.
fn outcome(count: u64, report: &Report) -> String {
    let checks = report.requirements.iter().map(|check| {
        let verb = if check.met { "meets" } else { "misses" };
        format!("{verb} {} ({})", check.require, check.message)
    });
    format!("the trial of {count} {}", Vec::from_iter(checks).join(", "))
}

/// Doubles the count until it is too high, and then halves the gap.
struct Bounds {
    least: u64,
    most: u64,
    highest_met: Option<u64>,
    lowest_missed: Option<u64>,
}

impl Bounds {
    fn new(least: u64, most: u64) -> Self {
        Self { least, most, highest_met: None, lowest_missed: None }
    }

    /// The count to try next, or `None` once the answer is known.
    fn next(&self) -> Option<u64> {
        match (self.highest_met, self.lowest_missed) {
            (None, None) => Some(self.least),
            (None, Some(_)) => None,
            (Some(met), None) => (met < self.most).then(|| self.most.min(2 * met)),
            (Some(met), Some(missed)) => (missed - met > 1).then(|| met.midpoint(missed)),
        }
    }

    fn record(&mut self, count: u64, has_met: bool) {
        if has_met {
            self.highest_met = Some(count);
        } else {
            self.lowest_missed = Some(count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_answer_is_found_in_few_trials() {
        for capacity in 0..1100 {
            let mut bounds = Bounds::new(3, 1000);
            let mut trials = 0;
            while let Some(count) = bounds.next() {
                bounds.record(count, count <= capacity);
                trials += 1;
            }
            assert_eq!(bounds.highest_met, (capacity >= 3).then_some(capacity.min(1000)));
            assert!(trials <= 18, "{trials} trials for {capacity}");
        }
    }
}
