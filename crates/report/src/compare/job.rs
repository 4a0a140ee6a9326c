//! The answers of two jobs, side by side.

use objload_core::Report;
use serde::Serialize;

use super::{
    change::Change,
    estimate::{Estimate, of_samples},
};
use crate::job::{Compared, Measure, view_of};

/// A search near its threshold may end on either of two counts. With this error in each report, a
/// difference of one is within the noise, and one of two is not.
const LEAST_COUNT_ERROR: f64 = 0.75;

/// One answer of a job in both reports, such as the time to save a checkpoint.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct JobChange {
    /// Its values, and whether they differ by more than the rounds of each job do.
    #[serde(flatten)]
    pub change: Change,
    #[serde(skip)]
    pub(super) label: &'static str,
    #[serde(skip)]
    pub(super) unit: Measure,
}

impl Compared {
    /// Its value with its noise, for comparisons of reports and of suites alike.
    pub(crate) fn estimate(&self) -> Option<Estimate> {
        let mut estimate = of_samples(self.value?, self.samples.iter().copied());
        if self.unit == Measure::Count {
            estimate.error = estimate.error.map(|error| error.max(LEAST_COUNT_ERROR));
        }
        Some(estimate)
    }
}

/// Each answer that either report's job has.
pub(super) fn job_changes(old: &Report, new: &Report) -> Vec<JobChange> {
    let both =
        [old, new].map(|report| view_of(report).map(|it| it.compared(report)).unwrap_or_default());
    let mut changes = Vec::<JobChange>::new();
    for &Compared { name, label, unit, .. } in both.iter().flatten() {
        if changes.iter().any(|it| it.change.name == name) {
            continue;
        }
        let estimates =
            both.each_ref().map(|figures| figures.iter().find(|it| it.name == name)?.estimate());
        let change = Change::new(name, estimates, unit != Measure::Seconds);
        changes.push(JobChange { change, label, unit });
    }
    changes
}
