use serde::{Deserialize, Serialize};

use super::{
    Bytes, Latency, Requests, Series, Stats, Tcp,
    stats::{Merge, merge_by_field},
};
use crate::{Drain, Share};

/// What one server did: the bytes that it served, and the redirects that it issued.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Node {
    /// `host:port`. Where a name has several addresses, the host is the address.
    pub address: String,
    /// Its figures.
    #[serde(flatten)]
    pub stats: Stats,
    /// The share of the window in which it had no request to work on. Over several threads or
    /// clients it is an estimate, which takes them to be independent.
    pub idle_share: f64,
    /// Its counts for each entry of the report's timeline.
    pub timeline: Series,
}

/// One client of a run. Its rates are over its own window.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClientRow {
    /// Its host name, or the name that it was launched by.
    pub name: String,
    /// Unique to this client's run, so that it cannot be merged twice.
    pub id: String,
    /// Its part of the work, as `[I, N]`.
    pub rank: Option<Share>,
    /// Its throughput.
    pub bytes_per_s: f64,
    /// The CPU time of its load threads during the window.
    pub cpu_s: f64,
    /// The part of that spent in the kernel.
    pub system_cpu_s: f64,
    /// The share of the window for which its busiest load thread ran.
    pub busiest_thread: f64,
    /// The same, with the time for which the thread was ready and had no core.
    pub thread_demand: f64,
    /// Its load threads.
    pub threads: usize,
    /// Its concurrency.
    pub concurrency: usize,
    /// `discard` if the kernel dropped the bodies that were large enough, else `copy`.
    /// `None` if the client was lost.
    pub drain: Option<Drain>,
    /// The stated speed of the interfaces that it used.
    pub link_bits_per_s: Option<f64>,
    /// When its window opened, from the start of the report's.
    pub start_s: f64,
    /// The length of its window.
    pub window_s: f64,
    /// How far its wall clock was ahead of the coordinator's.
    pub clock_offset_s: Option<f64>,
    /// Why its results are missing, if they are.
    pub lost: Option<String>,
    /// What it got from each node.
    pub nodes: Vec<Cell>,
}

impl ClientRow {
    /// The row of a client that gave no results.
    pub fn lost(name: &str, cause: &str) -> Self {
        Self { name: name.into(), lost: Some(cause.into()), ..Self::default() }
    }
}

/// What one client got from one node.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cell {
    /// The node.
    pub address: String,
    /// The throughput.
    pub bytes_per_s: f64,
    /// Requests by how they ended.
    pub requests: Requests,
    /// Bytes by class.
    pub bytes: Bytes,
    /// See [`Stats::busy_s`].
    pub busy_s: f64,
    /// The kernel's counts.
    pub tcp: Tcp,
}

/// One pass over the keys. Its rates are over its own span.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Epoch {
    /// From 1. The last row also holds all later epochs.
    pub epoch: u64,
    /// When its first request began.
    pub start_s: f64,
    /// When its last request ended.
    pub end_s: f64,
    /// Its requests, their bytes and their latency.
    #[serde(flatten)]
    pub stats: Stats,
}

/// How a schedule was kept.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pacing {
    /// Turns that fell due in the window.
    pub offered: u64,
    /// The same, over the time in which they fell due.
    pub offered_per_s: f64,
    /// That time, if a count ended the schedule. Otherwise it is the window.
    pub offered_for_s: Option<f64>,
    /// Those of them that began.
    pub started: u64,
    /// Those still waiting when the window closed. They have no latency sample.
    pub backlog: u64,
    /// How late the turns began that had a connection free: the client's own delay.
    pub lag_ms: Latency,
    /// How late the turns began that had to wait for a connection.
    pub queued_ms: Latency,
}

merge_by_field!(Pacing: offered, started, lag_ms, queued_ms);

impl Pacing {
    /// Whether more than one turn in a hundred began over 10 ms late though a connection was free.
    pub fn client_fell_behind(&self) -> bool {
        self.lag_ms.percentile(99.0).is_some_and(|lag| lag > 10.0)
    }
}

/// One interval of the window.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// When it begins.
    pub t_s: f64,
    /// How long it is.
    pub duration_s: f64,
    /// Its throughput.
    pub bytes_per_s: f64,
    /// Its successful requests a second.
    pub requests_per_s: f64,
    /// Its failed requests.
    pub failed: u64,
}
