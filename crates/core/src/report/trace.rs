//! What an access log says about its traffic. Unlike a report, it comes from no run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::latency::Latency;

/// The traffic in an access log, and how well a cache would serve it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TraceSummary {
    /// See [`SCHEMA`](super::SCHEMA).
    pub schema: u32,
    /// The names of the formats that its files have.
    pub formats: Vec<String>,
    /// The lines that are successful requests for objects.
    pub requests: u64,
    /// The lines that were left out.
    pub skipped: u64,
    /// Those lines by cause.
    pub left_out: Vec<LeftOut>,
    /// The distinct keys.
    pub objects: u64,
    /// What the requests read and wrote, as far as the log says.
    pub bytes: u64,
    /// The sum of the objects' sizes, as far as the log says.
    pub unique_bytes: u64,
    /// The size of a cache that holds everything that is read.
    pub working_set_bytes: u64,
    /// The time of the first request on the log's own clock, which as a rule starts in 1970.
    pub started_s: f64,
    /// From the first request to the last, or to the end of its second if stamps have no fraction.
    pub duration_s: f64,
    /// The requests in the busiest second.
    pub peak_requests_per_s: u64,
    /// The figures of `get`, `head`, `put` and `delete`, if there are any.
    pub operations: BTreeMap<String, TraceOperation>,
    /// The reads and writes by how many bytes they moved, from small to large.
    pub sizes: Vec<SizeClass>,
    /// The log, interval by interval.
    pub timeline: Vec<TracePoint>,
    /// The keys with the most requests.
    pub hottest: Vec<HotKey>,
    /// The size of the pages that are cached. It is `None` if objects are cached whole.
    pub page_bytes: Option<u64>,
    /// The hit ratios of LRU caches, from small to large. It is empty if nothing is read.
    pub curve: Vec<CachePoint>,
    /// The hit ratios of a cache that never evicts.
    pub unlimited: Option<CachePoint>,
    /// What a reader must know to trust the figures.
    pub notes: Vec<String>,
}

/// The lines of a log that were left out for one cause.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LeftOut {
    /// The cause in a word or two, such as `unreadable`.
    pub cause: String,
    /// How many lines.
    pub lines: u64,
    /// The file and number of the first, and what is wrong with it. The line itself is not
    /// quoted, because it may hold hosts and credentials.
    pub first: String,
}

/// A log's requests of one kind.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TraceOperation {
    /// How many there are.
    pub requests: u64,
    /// What they moved.
    pub bytes: u64,
    /// How long they took, if the log says.
    pub latency_ms: Latency,
}

/// The requests that moved more bytes than those of the class before, and at most `up_to_bytes`.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SizeClass {
    /// A power of ten.
    pub up_to_bytes: u64,
    /// How many there are.
    pub requests: u64,
    /// What they moved.
    pub bytes: u64,
}

/// One interval of a log.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TracePoint {
    /// When it begins, from the first request.
    pub t_s: f64,
    /// How long it is.
    pub duration_s: f64,
    /// The requests that began in it.
    pub requests: u64,
    /// What they moved.
    pub bytes: u64,
}

/// A key that is often asked for.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HotKey {
    /// The key.
    pub key: String,
    /// Its requests of all kinds.
    pub requests: u64,
    /// What they moved.
    pub bytes: u64,
}

/// How an LRU cache of one size, which starts empty, serves a log's reads.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CachePoint {
    /// Its size.
    pub cache_bytes: u64,
    /// The share of the reads that it serves whole, from 0 to 1.
    pub hit_ratio: f64,
    /// The share of their bytes that it serves, from 0 to 1.
    pub byte_hit_ratio: f64,
}
