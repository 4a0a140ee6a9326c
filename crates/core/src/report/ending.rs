//! Why a run ended.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// Why a run ended. A graver ending compares as greater, and a merged report has the gravest that
/// any of its parts has.
// A program may have cast these to numbers, so new ones go at the end.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The count, the epochs or the work ran out.
    #[default]
    Finished,
    /// The time was up.
    Deadline,
    /// No connection could be made.
    Unreachable,
    /// The caller cancelled it.
    Cancelled,
    /// The throughput was known as closely as [`Plan::until_stable`](crate::Plan) asked.
    Stable,
    /// More requests failed than [`Plan::max_errors`](crate::Plan) allows.
    TooManyErrors,
    /// A workload panicked. [`Facts::panic`](super::Facts::panic) has the message.
    Panicked,
}

impl Ending {
    fn gravity(self) -> u8 {
        match self {
            Self::Finished => 0,
            Self::Deadline => 1,
            Self::Stable => 2,
            Self::Unreachable => 3,
            Self::TooManyErrors => 4,
            Self::Cancelled => 5,
            Self::Panicked => 6,
        }
    }
}

impl Ord for Ending {
    fn cmp(&self, other: &Self) -> Ordering {
        self.gravity().cmp(&other.gravity())
    }
}

impl PartialOrd for Ending {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
