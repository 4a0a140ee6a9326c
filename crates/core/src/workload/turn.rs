use std::time::Instant;

/// One call of [`Workload::perform`](crate::Workload::perform).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Turn {
    /// Counts from 0, and is unique over all threads and clients. With a pace, it is the turn's
    /// place in the schedule.
    pub number: u64,
    /// Whether the turn begins during the warm-up, before the window opens.
    pub warming: bool,
    /// The lane that takes the turn, from 0 to one less than the plan's concurrency. A lane takes
    /// one turn at a time, always on the same thread.
    pub lane: usize,
    /// When the pace scheduled the turn. It is `None` without a pace.
    pub due: Option<Instant>,
}

impl Turn {
    /// Makes a turn of lane 0, inside the window and without a pace, to test a workload with.
    pub fn new(number: u64) -> Self {
        Self { number, warming: false, lane: 0, due: None }
    }
}
