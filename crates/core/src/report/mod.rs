//! The result of a run: plain data that can be saved, opened and merged exactly.

mod answers;
mod latency;
mod merge;
mod rows;
pub(crate) mod series;
pub(crate) mod stats;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use answers::{Check, Finding, FindingKind, Sweep, SweepBy, SweepStep};
pub use latency::Latency;
pub use rows::{Cell, ClientRow, Epoch, Node, Pacing, Point};
pub use series::Series;
pub use stats::{Bytes, Latencies, Requests, Stats, Tcp};

use crate::Error;
use series::Grid;

/// The version of the JSON layout. Fields are added without a new version, and never removed.
pub const SCHEMA: u32 = 1;

const WINDOWS_S: std::ops::RangeInclusive<f64> = 1e-9..=1e10;

/// Why a run ended. A merged report has the last of these that any of its parts has.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
}

/// Everything that a run measured.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// See [`SCHEMA`].
    pub schema: u32,
    /// The version of objload that made it.
    pub version: String,
    /// The wall time at which the window opened. It labels and aligns, and measures nothing.
    pub started_unix_s: f64,
    /// The length of the window.
    pub window_s: f64,
    /// Why the run ended.
    pub ending: Ending,
    /// The figures of the whole run.
    #[serde(flatten)]
    pub total: Stats,
    /// The first failure of each kind, in words.
    pub error_examples: BTreeMap<String, String>,
    /// What a reader must know to trust the figures.
    pub notes: Vec<String>,
    /// Conclusions, once drawn by `objload-report`.
    pub findings: Vec<Finding>,
    /// How it did against each requirement.
    pub requirements: Vec<Check>,
    /// A row for each node that was spoken to, by address.
    pub nodes: Vec<Node>,
    /// A row for each client.
    pub clients: Vec<ClientRow>,
    /// The figures of each kind of operation.
    pub operations: BTreeMap<String, Stats>,
    /// A row for each pass over the keys.
    pub epochs: Vec<Epoch>,
    /// How the schedule was kept, if there was one.
    pub pace: Option<Pacing>,
    /// The workload's own counts.
    pub counters: BTreeMap<String, u64>,
    /// The workload's own times, such as those of whole sessions.
    pub timings_ms: BTreeMap<String, Latency>,
    /// The window, interval by interval.
    pub timeline: Vec<Point>,
    /// How the run was made, without secrets.
    pub plan: serde_json::Value,
    /// All steps, if this is one step of a sweep.
    pub sweep: Option<Sweep>,
}

impl Report {
    /// Opens a saved report, and refuses one that is damaged or from a newer schema.
    pub fn from_json(json: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Version {
            schema: u32,
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::Report(format!("not a whole objload report: {cause}"))
        };
        let parsed = serde_json::from_slice::<Self>(json);
        let schema = match &parsed {
            Ok(report) => report.schema,
            Err(_) => {
                serde_json::from_slice(json).map_or(SCHEMA, |version: Version| version.schema)
            }
        };
        if schema > SCHEMA {
            return Err(Error::Report(format!(
                "the report has schema {schema} and this objload reads up to {SCHEMA}; upgrade objload"
            )));
        }
        let report = parsed.map_err(|error| damaged(&error))?;
        report.fault().map_or(Ok(report), |fault| Err(damaged(&fault)))
    }

    /// The report as one line of JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a report has only string keys")
    }

    /// Whether any load got through: a request succeeded, or a body was on its way at the end.
    pub fn succeeded(&self) -> bool {
        self.total.requests.ok > 0 || self.total.bytes.unfinished > 0
    }

    fn fault(&self) -> Option<&'static str> {
        if !WINDOWS_S.contains(&self.window_s) || !(0.0..=1e10).contains(&self.started_unix_s) {
            return Some("its window is impossible");
        }
        let len = Grid::of(self.window_s).len;
        if self.timeline.len() != len || !self.nodes.iter().all(|node| node.timeline.has_len(len)) {
            return Some("its timeline does not fit its window");
        }
        if !self.nodes.is_sorted_by(|a, b| a.address < b.address) {
            return Some("its nodes are repeated or out of order");
        }
        if let Some(Sweep { steps, .. }) = &self.sweep {
            let rising = steps.is_sorted_by(|a, b| a.level < b.level)
                && steps.first().is_some_and(|step| step.level > 0.0);
            if !rising || steps.iter().any(|step| step.report.sweep.is_some()) {
                return Some("the steps of its sweep are missing or out of order");
            }
            if let Some(fault) = steps.iter().find_map(|step| step.report.fault()) {
                return Some(fault);
            }
        }
        self.clients.is_empty().then_some("it names no client")
    }

    /// Computes the rates and the timeline from the counts.
    pub(crate) fn derive(&mut self) {
        let (window_s, grid) = (self.window_s, Grid::of(self.window_s));
        let nodes = self.nodes.iter_mut().map(|node| &mut node.stats);
        nodes.chain(self.operations.values_mut()).for_each(|stats| stats.set_window(window_s));
        self.total.set_window(window_s);
        for epoch in &mut self.epochs {
            epoch.stats.set_window((epoch.end_s - epoch.start_s).max(*WINDOWS_S.start()));
        }
        if let Some(pace) = &mut self.pace {
            pace.offered_per_s = pace.offered as f64 / pace.offered_for_s.unwrap_or(window_s);
            pace.backlog = pace.offered.saturating_sub(pace.started);
        }
        let mut sum = Series::zeros(grid.len);
        self.nodes.iter().for_each(|node| sum.add(&node.timeline, |index| index));
        let point = |index: usize| {
            let t_s = index as f64 * grid.interval_s;
            let duration_s = if index + 1 == grid.len { window_s - t_s } else { grid.interval_s };
            let [bytes_per_s, requests_per_s] =
                [sum.bytes[index], sum.ok[index]].map(|n| n as f64 / duration_s);
            Point { t_s, duration_s, bytes_per_s, requests_per_s, failed: sum.failed[index] }
        };
        self.timeline = (0..grid.len).map(point).collect();
    }
}
