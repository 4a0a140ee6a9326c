//! Two reports side by side, and whether they differ by more than each run wavered.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use objload_core::{
    Report,
    report::{Ending, FindingKind, Node, Point},
};
use serde::Serialize;

use crate::{
    Table, failure,
    summary::settings,
    text::lines,
    units::{optional, per_second, percent, speed},
};

/// Neighbouring intervals rise and fall together, so they are pooled into this many samples.
const BATCHES: usize = 10;
/// Student's t for 95%, from 2 samples to [`BATCHES`].
const T: [f64; BATCHES - 1] = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26];
/// However steady two runs were, they are not known to be more alike than this.
const LEAST_NOISE: f64 = 0.02;
/// A run that wavers by more than this share could hide a change that matters.
const MOST_NOISE: f64 = 0.2;
const NODES_SHOWN: usize = 12;

/// How a new report differs from an old one. It displays as a table.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The figures of the whole run.
    pub figures: Vec<Change>,
    /// The throughput of each node, the largest loss first.
    pub nodes: Vec<Change>,
    /// Why the two may not be comparable.
    pub warnings: Vec<String>,
}

/// One figure in both reports.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The figure, or the node.
    pub name: String,
    /// Its value before.
    pub old: Option<f64>,
    /// Its value after.
    pub new: Option<f64>,
    /// New over old.
    pub ratio: Option<f64>,
    /// How far the ratio may be off either way, at 95% confidence.
    pub uncertainty: Option<f64>,
    /// What that amounts to.
    pub verdict: Verdict,
}

/// What a change amounts to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Better, beyond the noise.
    Better,
    /// Worse, beyond the noise.
    Worse,
    /// Within the noise.
    Noise,
    /// A report lacks the figure, or is too short or too unsteady to tell.
    Unknown,
}

/// A value, and how far it may be off.
#[derive(Clone, Copy)]
struct Estimate {
    value: f64,
    error: Option<f64>,
}

/// A figure of a whole run.
struct Figure {
    name: &'static str,
    label: &'static str,
    more_is_better: bool,
    estimate: fn(&Report) -> Option<Estimate>,
    show: fn(f64) -> String,
}

const FIGURES: [Figure; 5] = [
    Figure {
        name: "bytes_per_s",
        label: "throughput",
        more_is_better: true,
        estimate: |it| Some(throughput(it)),
        show: speed,
    },
    Figure {
        name: "requests_per_s",
        label: "requests/s",
        more_is_better: true,
        estimate: |it| Some(request_rate(it)),
        show: per_second,
    },
    Figure {
        name: "p50_ms",
        label: "p50 ms",
        more_is_better: false,
        estimate: |it| latency(it, 0.5),
        show: crate::units::figure,
    },
    Figure {
        name: "p99_ms",
        label: "p99 ms",
        more_is_better: false,
        estimate: |it| latency(it, 0.99),
        show: crate::units::figure,
    },
    Figure {
        name: "failed_share",
        label: "failed",
        more_is_better: false,
        estimate: failed_share,
        show: |share| percent(share, 1.0),
    },
];

/// Compares two reports. The noise is that within each run; from day to day there may be more.
pub fn compare(old: &Report, new: &Report) -> Comparison {
    let figure = |it: &Figure| Change::new(it.name, [old, new].map(it.estimate), it.more_is_better);
    let mut by_node = BTreeMap::<&str, [Option<Estimate>; 2]>::new();
    for (side, report) in [old, new].into_iter().enumerate() {
        for node in &report.nodes {
            by_node.entry(&node.address).or_default()[side] = Some(node_throughput(report, node));
        }
    }
    let mut nodes =
        Vec::from_iter(by_node.into_iter().map(|(address, both)| Change::new(address, both, true)));
    let rank = |change: &Change| change.new.map_or(0.0, |_| change.ratio.unwrap_or(f64::MAX));
    nodes.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    Comparison {
        figures: FIGURES.iter().map(figure).collect(),
        nodes,
        warnings: warnings(old, new),
    }
}

impl Change {
    fn new(name: &str, [old, new]: [Option<Estimate>; 2], more_is_better: bool) -> Self {
        let both = old.zip(new);
        let ratio = both.map(|(old, new)| new.value / old.value).filter(|ratio| ratio.is_finite());
        let judge = |(old, new): (Estimate, Estimate)| {
            let (old_error, new_error) = (old.error?, new.error?);
            let least = LEAST_NOISE * old.value.max(new.value);
            let noise = (old_error * ratio.unwrap_or(1.0)).hypot(new_error).max(least);
            let verdict = match new.value - old.value {
                gain if gain.abs() <= old_error.hypot(new_error).max(least) => {
                    let wide = gain != 0.0 && more_is_better && noise > MOST_NOISE * old.value;
                    if wide { Verdict::Unknown } else { Verdict::Noise }
                }
                gain if (gain > 0.0) == more_is_better => Verdict::Better,
                _ => Verdict::Worse,
            };
            Some((ratio.map(|_| noise / old.value), verdict))
        };
        let (uncertainty, verdict) = both.and_then(judge).unwrap_or((None, Verdict::Unknown));
        let [old, new] = [old, new].map(|side| side.map(|it| it.value));
        Self { name: name.into(), old, new, ratio, uncertainty, verdict }
    }

    fn row(&self, label: &str, show: fn(f64) -> String) -> [String; 5] {
        let [old, new] = [self.old, self.new].map(|value| value.map_or("n/a".into(), show));
        let ratio = match (self.ratio, self.uncertainty) {
            (Some(ratio), Some(uncertainty)) => format!("{ratio:.2} ± {uncertainty:.2}"),
            (ratio, _) => optional(ratio),
        };
        let verdict = match self.verdict {
            Verdict::Better => "better",
            Verdict::Worse => "worse",
            Verdict::Noise => "within the noise",
            Verdict::Unknown => "cannot tell",
        };
        [label.into(), old, new, ratio, verdict.into()]
    }
}

/// `value`, with the error that its rate in each interval shows.
fn of_timeline(value: f64, rates: impl Iterator<Item = f64>) -> Estimate {
    let rates: Vec<_> = rates.collect();
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let means: Vec<_> = rates.chunks(rates.len().div_ceil(BATCHES).max(1)).map(mean).collect();
    let (centre, samples) = (mean(&means), means.len() as f64);
    let variance = means.iter().map(|it| (it - centre).powi(2)).sum::<f64>() / (samples - 1.0);
    Estimate {
        value,
        error: means.len().checked_sub(2).map(|index| T[index] * (variance / samples).sqrt()),
    }
}

fn throughput(report: &Report) -> Estimate {
    of_timeline(report.total.bytes_per_s, report.timeline.iter().map(|point| point.bytes_per_s))
}

fn request_rate(report: &Report) -> Estimate {
    of_timeline(
        report.total.requests_per_s,
        report.timeline.iter().map(|point| point.requests_per_s),
    )
}

fn node_throughput(report: &Report, node: &Node) -> Estimate {
    let rate = |(&bytes, point): (&u64, &Point)| bytes as f64 / point.duration_s;
    of_timeline(node.stats.bytes_per_s, node.timeline.bytes.iter().zip(&report.timeline).map(rate))
}

/// The error is from the ranks that chance could have put there, and from how the rate wavered.
fn latency(report: &Report, quantile: f64) -> Option<Estimate> {
    let (times, rate) = (&report.total.latency_ms.total, request_rate(report));
    let at = |quantile: f64| times.percentile(100.0 * quantile.clamp(0.0, 1.0));
    let (value, spread) =
        (at(quantile)?, 2.0 * (quantile * (1.0 - quantile) / times.count() as f64).sqrt());
    let by_rank = (at(quantile + spread)? - value).max(value - at(quantile - spread)?);
    let error = rate.error.map(|error| by_rank.hypot(value * error / rate.value));
    Some(Estimate { value, error: error.filter(|_| times.count() >= 20) })
}

fn failed_share(report: &Report) -> Option<Estimate> {
    let requests = report.total.requests;
    let error = 2.0 * (requests.failed as f64 + 1.0).sqrt() / requests.finished() as f64;
    Some(Estimate { value: requests.failed_share()?, error: Some(error) })
}

fn warnings(old: &Report, new: &Report) -> Vec<String> {
    let [before, after] = [old, new].map(|report| {
        let mut settings = settings(report);
        settings.insert("clients".into(), report.clients.len().to_string());
        // Each run writes under a prefix of its own.
        settings.remove("workload.written_to");
        settings
    });
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let differing =
        names.into_iter().filter(|&name| before.get(name) != after.get(name)).map(|name| {
            let [was, is] =
                [&before, &after].map(|plan| plan.get(name).map_or("not set", String::as_str));
            format!("the plans differ: {name} was {was:.300}, and is {is:.300}")
        });
    let doubts = [("old", old), ("new", new)].into_iter().flat_map(|(which, report)| {
        use FindingKind::{ClientCpu, ClientLink, ColdCache, ShortRun, Stall, StuckRequests};
        let kinds = [ClientCpu, ClientLink, ColdCache, ShortRun, Stall, StuckRequests];
        let found = kinds
            .map(|kind| Some(report.findings.iter().find(|it| it.kind == kind)?.message.clone()));
        let step = report
            .sweep
            .as_ref()
            .map(|sweep| format!("it is a sweep, and its step at {} is compared", sweep.shown));
        let interrupted = (report.ending == Ending::Cancelled).then(|| "it was interrupted".into());
        [failure(report), interrupted, step]
            .into_iter()
            .chain(found)
            .flatten()
            .map(move |doubt| format!("of the {which} report: {doubt}"))
    });
    differing.chain(doubts).collect()
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(["Figure", "old", "new", "new/old", "change"]);
        self.figures
            .iter()
            .zip(&FIGURES)
            .for_each(|(change, it)| table.row(change.row(it.label, it.show)));
        let mut nodes = Table::new(["Node", "old", "new", "new/old", "change"]);
        self.nodes
            .iter()
            .take(NODES_SHOWN)
            .for_each(|change| nodes.row(change.row(&change.name, speed)));
        write!(f, "{table}\n{nodes}")?;
        if let Some(more @ 1..) = self.nodes.len().checked_sub(NODES_SHOWN) {
            writeln!(f, "and {more} more nodes that lost less; --json has them")?;
        }
        match &self.warnings[..] {
            [] => Ok(()),
            warnings => write!(f, "\n{}", lines(warnings.iter().map(|it| ("Warning", it.clone())))),
        }
    }
}
