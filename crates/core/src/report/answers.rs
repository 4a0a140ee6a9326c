//! What `objload-report` concludes from the figures. It is saved with them, for scripts.

use serde::{Deserialize, Serialize};

use super::Report;

/// A conclusion drawn from a report. Its words may change between versions; its kind will not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was found.
    pub kind: FindingKind,
    /// The node or client that it is about.
    pub subject: Option<String>,
    /// The symptom.
    pub message: String,
    /// The figures that show it.
    pub evidence: String,
    /// What to try.
    pub advice: String,
}

impl Finding {
    /// A finding about the whole run.
    pub fn new(kind: FindingKind, message: String, evidence: String, advice: &str) -> Self {
        Self { kind, subject: None, message, evidence, advice: advice.into() }
    }

    /// The same finding, about one node or client.
    pub fn about(self, subject: &str) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }
}

/// The things that can be found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// A load thread was saturated.
    ClientCpu,
    /// A client ran near the speed of its interface.
    ClientLink,
    /// A client got less than the others from the same nodes.
    SlowClient,
    /// A node failed far more often than the others.
    FailingNode,
    /// A node was slower than the others.
    SlowNode,
    /// A node was given much more than an even share.
    Skew,
    /// The server asked the client to slow down.
    Throttled,
    /// Throughput fell away for a time.
    Stall,
    /// Some requests were still under way long after all others would have ended.
    StuckRequests,
    /// TCP lost segments.
    Retransmits,
    /// Redirects took much of the time.
    RedirectCost,
    /// Connections were seldom used again.
    NoKeepalive,
    /// Every transfer ran at one rate.
    PerConnectionCap,
    /// Requests did not start when they were due.
    RateMissed,
    /// The run got faster as it went.
    ColdCache,
    /// There was too little to judge.
    ShortRun,
    /// The evidence names no limit.
    UnknownLimit,
    /// A kind that a later version saved.
    #[serde(other)]
    Other,
}

/// How a report did against one requirement.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The requirement, such as `p99<50ms`.
    pub require: String,
    /// Whether it was met.
    pub met: bool,
    /// The figure that it was held against, in words.
    pub message: String,
    /// The nodes that missed it, if it is for every node.
    pub nodes: Vec<String>,
}

/// The same load at rising levels. The report that holds it repeats one step's figures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sweep {
    /// What rose.
    pub by: SweepBy,
    /// The level past which more load gains little. `None` if the steps do not show one.
    pub knee: Option<f64>,
    /// The highest level that met every requirement.
    pub best: Option<f64>,
    /// The level whose figures the enclosing report has.
    pub shown: f64,
    /// Why the next step could not be run, if one could not.
    pub stopped: Option<String>,
    /// The steps, from the lowest.
    pub steps: Vec<SweepStep>,
}

/// What rises in a sweep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SweepBy {
    /// Requests at once, on each client.
    Concurrency,
    /// Requests a second, over all clients.
    Rate,
}

/// One run of a sweep.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SweepStep {
    /// Its concurrency or rate.
    pub level: f64,
    /// What it measured.
    pub report: Report,
}

impl Report {
    /// The report of a sweep, with the figures of its last step. `None` without steps.
    pub fn of_sweep(by: SweepBy, steps: Vec<(f64, Report)>) -> Option<Self> {
        let (shown, last) = steps.last()?.clone();
        let steps = steps.into_iter().map(|(level, report)| SweepStep { level, report }).collect();
        Some(Self {
            sweep: Some(Sweep { by, knee: None, best: None, stopped: None, shown, steps }),
            ..last
        })
    }
}
