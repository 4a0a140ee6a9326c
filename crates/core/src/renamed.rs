//! The names that version 0.1.0 gave to items that have been renamed since.

#![allow(deprecated)]

use crate::{Control, Plan, Progress};

// Rust cannot alias a trait, and an enum's variants cannot be imported through a type alias. So
// these three are imports under the old name, for which the compiler gives no warning.
#[deprecated(note = "renamed to `BodyHandling`")]
pub use crate::BodyHandling as Take;
#[deprecated(note = "renamed to `GapDistribution`")]
pub use crate::GapDistribution as Gaps;
#[deprecated(note = "renamed to `StoreProtocol`")]
pub use crate::StoreProtocol as Dialect;

/// The earlier name of [`DedicatedConnection`](crate::DedicatedConnection).
#[deprecated(note = "renamed to `DedicatedConnection`")]
pub type Link = crate::DedicatedConnection;

/// The earlier name of [`LiveCounts`](crate::LiveCounts).
#[deprecated(note = "renamed to `LiveCounts`")]
pub type Live = crate::LiveCounts;

/// The earlier name of [`UploadSlice`](crate::UploadSlice).
#[deprecated(note = "renamed to `UploadSlice`")]
pub type Piece<'a> = crate::UploadSlice<'a>;

/// The earlier name of [`ResolveOverride`](crate::ResolveOverride).
#[deprecated(note = "renamed to `ResolveOverride`")]
pub type Pin = crate::ResolveOverride;

impl Control {
    /// The earlier name of [`send_progress`](Self::send_progress).
    #[deprecated(note = "renamed to `send_progress`")]
    pub fn tell(&self, event: Progress) {
        self.send_progress(event);
    }

    /// The earlier name of [`for_side_task`](Self::for_side_task).
    #[deprecated(note = "renamed to `for_side_task`")]
    pub fn aside(&self) -> Self {
        self.for_side_task()
    }
}

impl Plan {
    /// The earlier name of [`raise_concurrency_limit`](Self::raise_concurrency_limit).
    #[deprecated(note = "renamed to `raise_concurrency_limit`")]
    pub fn most_concurrency() -> usize {
        Self::raise_concurrency_limit()
    }
}
