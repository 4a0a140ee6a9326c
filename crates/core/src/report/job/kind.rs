//! What every kind of job has, and what each must be able to do.

use serde::{Deserialize, Serialize};

/// What is known about a job of any kind.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct JobStatus {
    /// The factor by which its sizes were shrunk for a trial, if they were.
    pub scale: Option<f64>,
    /// Why it failed, such as a request that still failed after its retries.
    pub failure: Option<String>,
    /// How long it had run by then. Of several clients' failures, the first is kept.
    pub failed_after_s: Option<f64>,
    /// How many times a failed request was made again.
    pub retries: u64,
}

impl JobStatus {
    fn add(&mut self, other: Self) {
        // A later failure may only follow from the first.
        let is_first = self.failure.is_none() || other.failed_after_s < self.failed_after_s;
        if other.failure.is_some() && is_first {
            self.failure = other.failure;
            self.failed_after_s = other.failed_after_s;
        }
        self.retries = self.retries.saturating_add(other.retries);
    }
}

/// The result of one kind of job. It holds what each client measured, and the answers that follow.
pub(super) trait Kind: Sized {
    fn status(&self) -> &JobStatus;

    fn status_mut(&mut self) -> &mut JobStatus;

    /// Whether the two had different settings, so that they cannot be parts of one job.
    fn differs_from(&self, other: &Self) -> bool;

    /// Adds what other clients measured.
    fn add(&mut self, other: Self);

    /// Works out the answers from what was measured. A job that is not whole has none.
    fn derive(&mut self, is_whole: bool);

    fn belongs_with(&self, other: &Self) -> bool {
        self.status().scale == other.status().scale && !self.differs_from(other)
    }

    fn merge(&mut self, other: Self) {
        self.status_mut().add(other.status().clone());
        self.add(other);
    }
}
