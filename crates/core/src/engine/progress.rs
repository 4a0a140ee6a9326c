//! What a run tells its caller while it goes on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// An event of a run, which [`Control::progress`](crate::Control::progress) receives.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// A step before or after the load, such as listing, has come this far.
    Step {
        /// What is being done.
        what: String,
        /// How many items are done.
        done: u64,
        /// Of how many, if that is known.
        total: Option<u64>,
    },
    /// Work that is made of many loads has come to the next. This names it, and it holds for the
    /// events that follow.
    Stage(String),
    /// A download has come this far.
    Transfer {
        /// The bytes that have arrived.
        done: u64,
        /// The size of the object, if that is known.
        total: Option<u64>,
    },
    /// Something that the user should hear now.
    Notice(String),
    /// The load starts.
    Started {
        /// How long it will last at most, warm-up included.
        duration: Option<Duration>,
        /// How many turns it will take at most.
        turns: Option<u64>,
    },
    /// What one load thread has seen since its last such event, warm-up included.
    Load(Vec<LiveCounts>),
    /// What a member of a fleet tells its coordinator, which alone can decide to end the run early.
    Tick(TickCounts),
    /// A client's window has opened, after any warm-up.
    WindowOpened,
    /// That window has closed. A cleanup may follow.
    WindowClosed,
}

/// What one load thread has seen in a quarter of a second of the window.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct TickCounts {
    /// Which quarter of a second it is, from 0.
    pub(super) tick: u64,
    /// Bytes that count as throughput, less earlier ones whose request has now failed.
    pub(super) bytes: i64,
    pub(super) ok: u64,
    pub(super) failed: u64,
    /// The change in the number of requests that have finished or are under way.
    pub(super) begun: i64,
}

impl TickCounts {
    pub(super) fn of(tick: u64, counts: &[LiveCounts]) -> Self {
        let mut sum = Self { tick, ..Self::default() };
        for live in counts {
            sum.bytes += live.bytes as i64 - live.bytes_withdrawn as i64;
            sum.ok += live.ok;
            sum.failed += live.failed;
            sum.begun += (live.ok + live.failed) as i64 + live.pending;
        }
        sum
    }
}

/// The latest counts for one operation on one node.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LiveCounts {
    /// The node's address.
    pub node: String,
    /// The operation.
    pub operation: String,
    /// Requests that succeeded.
    pub ok: u64,
    /// Requests that failed.
    pub failed: u64,
    /// Requests that the node redirected.
    #[serde(default)]
    pub redirects: u64,
    /// Body bytes that moved without a fault so far.
    pub bytes: u64,
    /// Bytes that an earlier event had in `bytes`, and whose request then failed or was redirected.
    pub bytes_withdrawn: u64,
    /// The change in the number of requests under way.
    pub pending: i64,
    /// The summed latency of the successful requests.
    pub latency_sum: Duration,
    /// The shortest and the longest of them.
    pub latency_range: Option<(Duration, Duration)>,
    /// How many of them took up to each of [`LiveCounts::BOUNDS_S`], and more than the one before.
    pub latency_counts: [u64; 16],
    /// The summed phases of those that were traced: of the first hop, and of the hops after it.
    pub trace: Option<Box<[Phases; 2]>>,
}

/// The parts of a hop, one after the other.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Phases {
    /// Until there was a connection.
    pub connect: Duration,
    /// Until the request's head was written.
    pub head: Duration,
    /// Until its body was.
    pub upload: Duration,
    /// Until the first byte of the reply.
    pub wait: Duration,
    /// Until the last.
    pub download: Duration,
}

impl Phases {
    pub(super) fn add(&mut self, other: &Self) {
        self.connect += other.connect;
        self.head += other.head;
        self.upload += other.upload;
        self.wait += other.wait;
        self.download += other.download;
    }
}

impl LiveCounts {
    /// The bounds of `latency_counts`, in seconds.
    pub const BOUNDS_S: [f64; 16] = [
        2.5e-4,
        5e-4,
        1e-3,
        2.5e-3,
        5e-3,
        0.01,
        0.025,
        0.05,
        0.1,
        0.25,
        0.5,
        1.0,
        2.5,
        5.0,
        10.0,
        f64::INFINITY,
    ];

    /// Counts one request that succeeded after `latency`.
    pub fn succeed(&mut self, latency: Duration) {
        self.ok += 1;
        self.latency_sum += latency;
        self.widen(latency, latency);
        let seconds = latency.as_secs_f64();
        self.latency_counts[Self::BOUNDS_S.partition_point(|&bound| bound < seconds)] += 1;
    }

    /// Adds the counts of `other`, whatever its node and operation.
    pub fn add(&mut self, other: &Self) {
        self.ok += other.ok;
        self.failed += other.failed;
        self.redirects += other.redirects;
        self.bytes += other.bytes;
        self.bytes_withdrawn += other.bytes_withdrawn;
        self.pending += other.pending;
        self.latency_sum += other.latency_sum;
        if let Some(hops) = &other.trace {
            self.add_trace(hops);
        }
        if let Some((min, max)) = other.latency_range {
            self.widen(min, max);
        }
        for (sum, count) in self.latency_counts.iter_mut().zip(other.latency_counts) {
            *sum += count;
        }
    }

    pub(super) fn add_trace(&mut self, hops: &[Phases; 2]) {
        for (sum, hop) in self.trace.get_or_insert_default().iter_mut().zip(hops) {
            sum.add(hop);
        }
    }

    /// The bytes that count as throughput.
    pub fn delivered(&self) -> u64 {
        self.bytes.saturating_sub(self.bytes_withdrawn)
    }

    fn widen(&mut self, min: Duration, max: Duration) {
        let (old_min, old_max) = self.latency_range.unwrap_or((min, max));
        self.latency_range = Some((old_min.min(min), old_max.max(max)));
    }
}
