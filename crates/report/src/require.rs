//! Pass or fail: expressions such as `p99<50ms`.

use std::{cmp::Ordering, str::FromStr};

use objload_core::{
    Report,
    report::{Check, Latency, Stats},
};

use crate::{
    findings::{failure_shares, serving},
    units::{count, figure, per_second, percent, speed},
};

const OPERATIONS: [&str; 5] = ["get", "put", "head", "post", "delete"];

/// A bound on one figure, written `[SCOPE.]FIGURE<VALUE`: `p99<50ms`, `node.throughput>1GB/s`.
#[derive(Debug, Clone, PartialEq)]
pub struct Requirement {
    text: String,
    scope: Scope,
    figure: Figure,
    /// How the figure may compare with the bound.
    allowed: &'static [Ordering],
    bound: f64,
}

/// Why a text is no [`Requirement`].
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct RequirementError(&'static str);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Scope {
    Run,
    EveryNode,
    Operation(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Figure {
    Throughput,
    Rate,
    ErrorShare,
    ErrorCount,
    Time { to_first_byte: bool, statistic: Statistic },
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Statistic {
    Min,
    Mean,
    Percentile(f64),
    Max,
}

impl FromStr for Requirement {
    type Err = RequirementError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        use Ordering::*;
        let text: String = text.split_whitespace().collect();
        let signs: [(_, &[_]); 6] = [
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("<", &[Less]),
            (">", &[Greater]),
            ("==", &[Equal]),
            ("=", &[Equal]),
        ];
        let ((name, value), allowed) = signs
            .into_iter()
            .find_map(|(sign, allowed)| Some((text.split_once(sign)?, allowed)))
            .ok_or(RequirementError(
                "expected a figure, < or >, and a value, in quotes for the shell: 'p99<50ms'",
            ))?;
        let name = name.to_ascii_lowercase();
        let (prefix, rest) = name.split_once('.').unwrap_or_default();
        let (scope, name) = match OPERATIONS.into_iter().find(|operation| *operation == prefix) {
            Some(operation) => (Scope::Operation(operation), rest),
            None if prefix == "node" => (Scope::EveryNode, rest),
            None => (Scope::Run, name.as_str()),
        };
        let (figure, bound) = bounded(name, value).map_err(RequirementError)?;
        Ok(Self { text, scope, figure, allowed, bound })
    }
}

fn bounded(name: &str, value: &str) -> Result<(Figure, f64), &'static str> {
    let number =
        |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    let (figure, bound, expected) = match (name, value.strip_suffix('%')) {
        ("throughput", _) => (
            Figure::Throughput,
            bytes_per_s(value),
            "expected a speed such as 10GB/s, 500MiB/s or 80Gbps",
        ),
        ("rate", _) => (
            Figure::Rate,
            number(value.trim_end_matches("/s")),
            "expected requests a second, such as 5000/s",
        ),
        ("errors", Some(share)) => (
            Figure::ErrorShare,
            number(share).filter(|&share| share <= 100.0),
            "expected a share from 0% to 100%",
        ),
        ("errors", None) => (
            Figure::ErrorCount,
            number(value).filter(|count| count.fract() == 0.0),
            "expected a share such as 0.1%, or a whole number of requests",
        ),
        _ => {
            let of_first_byte = name.strip_prefix("first_byte.");
            let statistic = statistic(of_first_byte.unwrap_or(name)).ok_or(
                "the figures are throughput, rate, errors, min, mean, max and percentiles such as p99 or \
                 first_byte.p99.9; node. or an operation such as get. may come first",
            )?;
            // humantime would read 1M as a month.
            let time = humantime::parse_duration(value).ok().filter(|_| !value.contains('M'));
            let figure = Figure::Time { to_first_byte: of_first_byte.is_some(), statistic };
            (
                figure,
                time.map(|time| time.as_nanos() as f64 / 1e6),
                "expected a time with its unit, such as 50ms or 1.5s",
            )
        }
    };
    Ok((figure, bound.ok_or(expected)?))
}

fn statistic(name: &str) -> Option<Statistic> {
    Some(match name {
        "min" => Statistic::Min,
        "mean" => Statistic::Mean,
        "max" => Statistic::Max,
        "p999" => Statistic::Percentile(99.9),
        "p9999" => Statistic::Percentile(99.99),
        _ => Statistic::Percentile(
            name.strip_prefix('p')?
                .parse()
                .ok()
                .filter(|percent| (0.0..=100.0).contains(percent))?,
        ),
    })
}

/// A capital B is bytes and a small one is bits. Without either, the unit would be a guess.
fn bytes_per_s(text: &str) -> Option<f64> {
    let units = [("B/s", 1.0), ("Bps", 1.0), ("bps", 8.0), ("bit/s", 8.0), ("b/s", 8.0)];
    let (amount, per_byte) = units
        .into_iter()
        .find_map(|(unit, per_byte)| Some((text.strip_suffix(unit)?, per_byte)))?;
    Some(parse_size::parse_size(format!("{amount}B")).ok()? as f64 / per_byte)
}

impl Requirement {
    pub(crate) fn check(&self, report: &Report) -> Check {
        let mut check = Check::default();
        let (value, whose) = match self.scope {
            Scope::Run => (self.figure.of(&report.total), String::new()),
            Scope::Operation("put") => (self.figure.of(&writes(report)), String::new()),
            Scope::Operation(name) => {
                (report.operations.get(name).and_then(|stats| self.figure.of(stats)), String::new())
            }
            Scope::EveryNode => {
                let values = self.figure.by_node(report).into_iter();
                let missing = values.clone().filter(|(value, _)| !self.admits(*value));
                check.nodes = missing.map(|(_, address)| address.clone()).collect();
                let worst =
                    values.max_by(|(a, _), (b, _)| self.excess(*a).total_cmp(&self.excess(*b)));
                let among = match check.nodes.len() {
                    0 | 1 => String::new(),
                    missing => format!(" of {missing} that miss it"),
                };
                worst.map_or((None, String::new()), |(value, address)| {
                    (value, format!(" on {address}, the worst node{among}"))
                })
            }
        };
        check.message = value.map_or("no samples".into(), |value| self.figure.show(value)) + &whose;
        (check.require, check.met) = (self.text.clone(), self.admits(value));
        check
    }

    fn admits(&self, value: Option<f64>) -> bool {
        value.is_some_and(|value| self.allowed.contains(&value.total_cmp(&self.bound)))
    }

    /// How far `value` is on the wrong side of the bound.
    fn excess(&self, value: Option<f64>) -> f64 {
        match (value, self.allowed[0]) {
            (None, _) => f64::INFINITY,
            (Some(value), Ordering::Less) => value - self.bound,
            (Some(value), Ordering::Greater) => self.bound - value,
            (Some(value), Ordering::Equal) => (value - self.bound).abs(),
        }
    }
}

/// The writes as whole objects, whether they went in one piece or in parts.
fn writes(report: &Report) -> Stats {
    let mut all = report.operations.get("put").cloned().unwrap_or_default();
    for (name, stats) in &report.operations {
        if name == "put_part" || name.starts_with("multipart_") {
            all.bytes_per_s += stats.bytes_per_s;
            all.requests.failed = all.requests.failed.saturating_add(stats.requests.failed);
        }
    }
    if let Some(in_parts) = report.timings_ms.get("multipart object") {
        all.requests.ok = all.requests.ok.saturating_add(in_parts.count());
        all.requests_per_s = all.requests.ok as f64 / report.window_s;
        all.latency_ms.total.merge(in_parts);
    }
    all
}

impl Statistic {
    fn of(self, times: &Latency) -> Option<f64> {
        match self {
            Self::Min => times.min(),
            Self::Mean => times.mean(),
            Self::Percentile(percent) => times.percentile(percent),
            Self::Max => times.max(),
        }
    }
}

impl Figure {
    fn by_node(self, report: &Report) -> Vec<(Option<f64>, &String)> {
        match self {
            Self::ErrorShare => failure_shares(report)
                .map(|(node, share)| (share.map(|share| 100.0 * share), &node.address))
                .collect(),
            Self::ErrorCount => failure_shares(report)
                .map(|(node, _)| (self.of(&node.stats), &node.address))
                .collect(),
            _ => serving(report).map(|node| (self.of(&node.stats), &node.address)).collect(),
        }
    }

    fn of(self, stats: &Stats) -> Option<f64> {
        let (requests, times) = (stats.requests, &stats.latency_ms);
        match self {
            Self::Throughput => {
                (requests.ok > 0 || stats.bytes_per_s > 0.0).then_some(stats.bytes_per_s)
            }
            Self::Rate => (requests.finished() > 0).then_some(stats.requests_per_s),
            Self::ErrorShare => (requests.finished() > 0)
                .then(|| 100.0 * requests.failed as f64 / requests.finished() as f64),
            Self::ErrorCount => (requests.finished() > 0).then_some(requests.failed as f64),
            Self::Time { to_first_byte: true, statistic } => statistic.of(&times.first_byte),
            Self::Time { statistic, .. } => {
                // An unfinished request takes at least its age, so it can only raise the figure.
                let mut with_unfinished = times.total.clone();
                with_unfinished.merge(&times.unfinished);
                Some(statistic.of(&times.total)?.max(statistic.of(&with_unfinished)?))
            }
        }
    }

    fn show(self, value: f64) -> String {
        match self {
            Self::Throughput => speed(value),
            Self::Rate => format!("{} requests/s", per_second(value)),
            Self::ErrorShare => format!("{} failed", percent(value, 100.0)),
            Self::ErrorCount => format!("{} failed", count(value as u64)),
            Self::Time { .. } => format!("{} ms", figure(value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_as_engineers_write_them() {
        for (text, bound) in [
            ("throughput>10GB/s", 1e10),
            ("throughput >= 80 Gbps", 1e10),
            ("node.throughput>1.5Gb/s", 1.875e8),
            ("put.throughput>1MiB/s", 1_048_576.0),
            ("P99.9<1.5s", 1500.0),
            ("get.first_byte.p50<=250us", 0.25),
            ("errors<0.1%", 0.1),
            ("errors=0", 0.0),
            ("rate>5000/s", 5000.0),
        ] {
            assert_eq!(text.parse::<Requirement>().unwrap().bound, bound, "{text}");
        }
    }

    #[test]
    fn what_would_need_a_guess_is_refused() {
        for text in [
            "",
            "p99",
            "p99<50",
            "p101<1s",
            "pnan<1s",
            "p99<1M",
            "throughput>10G",
            "errors<0.1",
            "rate>inf",
            "nodes.p99<1s",
            "p99<1s<2s",
        ] {
            assert!(text.parse::<Requirement>().is_err(), "{text}");
        }
    }
}
