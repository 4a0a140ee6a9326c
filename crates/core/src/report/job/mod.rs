//! The results of jobs, which answer in a user's units, such as the time to save a checkpoint.

mod checkpoint;
mod kind;
mod model;
mod replay;
mod train;

use serde::{Deserialize, Serialize};

pub use checkpoint::{CheckpointClient, CheckpointResult, CheckpointRound, RankTime};
pub use kind::JobStatus;
use kind::Kind;
pub use model::{ModelClient, ModelEpoch, ModelRank, ModelResult, Sharing};
pub use replay::{ReplayClient, ReplayResult, Shortfall};
pub use train::{NodeWait, StepTimes, TrainClient, TrainResult};

/// What a job measured, beside its requests. Its answers are `None` unless the whole job was done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum JobResult {
    /// Ranks read a model.
    Model(ModelResult),
    /// Ranks saved a checkpoint together, and restored it.
    Checkpoint(CheckpointResult),
    /// Emulated accelerators trained on a dataset.
    Train(TrainResult),
    /// The requests of an access log were sent again.
    Replay(ReplayResult),
}

impl JobResult {
    /// What is known about a job of any kind.
    pub fn status(&self) -> &JobStatus {
        match self {
            Self::Model(job) => job.status(),
            Self::Checkpoint(job) => job.status(),
            Self::Train(job) => job.status(),
            Self::Replay(job) => job.status(),
        }
    }

    pub(super) fn status_mut(&mut self) -> &mut JobStatus {
        match self {
            Self::Model(job) => job.status_mut(),
            Self::Checkpoint(job) => job.status_mut(),
            Self::Train(job) => job.status_mut(),
            Self::Replay(job) => job.status_mut(),
        }
    }

    pub(super) fn derive(&mut self, is_whole: bool) {
        match self {
            Self::Model(job) => job.derive(is_whole),
            Self::Checkpoint(job) => job.derive(is_whole),
            Self::Train(job) => job.derive(is_whole),
            Self::Replay(job) => job.derive(is_whole),
        }
    }

    /// Adds another client's part of the same job. It returns false, and changes nothing, if
    /// `other` is of another job.
    pub(super) fn merge(&mut self, other: Self) -> bool {
        match (self, other) {
            (Self::Model(own), Self::Model(other)) if own.belongs_with(&other) => own.merge(other),
            (Self::Checkpoint(own), Self::Checkpoint(other)) if own.belongs_with(&other) => {
                own.merge(other);
            }
            (Self::Train(own), Self::Train(other)) if own.belongs_with(&other) => own.merge(other),
            (Self::Replay(own), Self::Replay(other)) if own.belongs_with(&other) => {
                own.merge(other)
            }
            _ => return false,
        }
        true
    }
}
