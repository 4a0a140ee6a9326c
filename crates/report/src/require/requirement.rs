//! A requirement, and how a report is checked against it.

use std::{fmt, str::FromStr};

use objload_core::{
    Report,
    report::{Check, Event, Node, Stats},
};

use super::{
    figure::Figure,
    parse::{Expression, FIGURES, Relation, RequirementError, event_number, parse},
    scope::{self, EVERY_NODE, scope_name},
};
use crate::{
    drill,
    findings::{failure_shares, serving},
    job::{JobFigure, view_of},
};

/// The scopes that are known without being named.
const STANDARD_SCOPES: [&str; 7] = [EVERY_NODE, "get", "put", "head", "post", "delete", "list"];
const NO_SAMPLES: &str = "no samples";

/// A bound on one figure, written `[SCOPE.]FIGURE<VALUE`: `p99<50ms`, `node.throughput>1GB/s`.
///
/// The figures are `throughput`, `rate`, `errors`, `min`, `mean`, `max` and percentiles such as
/// `p99.9`; `first_byte.` may come before a time. The signs are `<`, `<=`, `>`, `>=` and `=`. A job
/// has some of `ready`, `utilization`, `save`, `restore` and `on_time`, which take no scope. A drill
/// has `recovery`, which is that of every event, or with a scope such as `event2` that of one.
///
/// Without a scope the figure is the whole run's. The scope `node` stands for every node. Any other
/// is the name of a span, an operation or a timing, with `_` for each space.
/// [`parse`](str::parse) takes only `node`, `get`, `put`, `head`, `post` and `delete`, so that a
/// mistyped scope is found before the load. [`with_scopes`](Self::with_scopes) and
/// [`with_any_scope`](Self::with_any_scope) take others. [`conclude`](crate::conclude) checks a
/// report against requirements.
///
/// ```
/// use objload_report::Requirement;
///
/// let latency: Requirement = "get.p99 < 50ms".parse()?;
/// assert_eq!(latency.to_string(), "get.p99<50ms");
/// assert!("nodes.p99<1s".parse::<Requirement>().is_err());
/// let steps = Requirement::with_scopes("training_step.errors=0", &["training step"])?;
/// # Ok::<(), objload_report::RequirementError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Requirement {
    text: String,
    expression: Expression,
    allows_unfinished: bool,
}

impl FromStr for Requirement {
    type Err = RequirementError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::with_scopes(text, &[])
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Requirement {
    /// Reads a requirement whose scope may also be one of `scopes`: the names of a workload's own
    /// spans, operations and timings.
    ///
    /// # Errors
    ///
    /// If `text` is not a requirement, or has an unknown scope.
    pub fn with_scopes(text: &str, scopes: &[&str]) -> Result<Self, RequirementError> {
        let requirement = Self::with_any_scope(text)?;
        let known: Vec<_> = STANDARD_SCOPES.iter().chain(scopes).map(|it| scope_name(it)).collect();
        match &requirement.expression.scope {
            Some(scope) if !known.contains(scope) && requirement.events_needed() == 0 => {
                Err(RequirementError(format!(
                    "there is no scope {scope:?}; the scopes are {}, and {FIGURES}",
                    known.join(", ")
                )))
            }
            _ => Ok(requirement),
        }
    }

    /// Reads a requirement with any scope. A report that lacks the scope misses the requirement,
    /// with a message that lists the scopes it has.
    ///
    /// # Errors
    ///
    /// If `text` is not a requirement.
    pub fn with_any_scope(text: &str) -> Result<Self, RequirementError> {
        let text: String = text.split_whitespace().collect();
        Ok(Self { expression: parse(&text)?, text, allows_unfinished: false })
    }

    /// Lets a bound on `errors` hold although no request has ended, if data was moving. Otherwise a
    /// sound store misses it whenever the objects are too large for the window. The scope `node`
    /// is not affected.
    #[must_use]
    pub fn allowing_unfinished(self) -> Self {
        Self { allows_unfinished: true, ..self }
    }

    /// The name of its figure, if that is one that only a job has, such as `save`.
    pub fn job_figure(&self) -> Option<&'static str> {
        match self.expression.figure {
            Figure::Job(figure) => Some(figure.name()),
            _ => None,
        }
    }

    /// How many events a run must have for it to be checked. Only `recovery` needs any.
    pub fn events_needed(&self) -> usize {
        match self.expression.figure {
            Figure::Recovery => {
                self.expression.scope.as_deref().and_then(event_number).unwrap_or(1)
            }
            _ => 0,
        }
    }

    pub(crate) fn check(&self, report: &Report) -> Check {
        let figure = self.expression.figure;
        if let Figure::Job(figure) = figure {
            return self.check_job(report, figure);
        }
        match self.expression.scope.as_deref() {
            _ if figure == Figure::Recovery => self.check_recovery(report),
            None => self.check_value(self.value_in(&report.total), "requests"),
            Some(EVERY_NODE) => self.check_nodes(report),
            Some(name) => match scope::find(report, name, figure) {
                Ok(scoped) => self.check_value(self.value_in(&scoped.stats), scoped.counted()),
                Err(reason) => {
                    let mut check = self.check_value(None, "");
                    check.message = format!("{NO_SAMPLES}: {reason}");
                    check
                }
            },
        }
    }

    fn value_in(&self, stats: &Stats) -> Option<f64> {
        let figure = self.expression.figure;
        let is_of_errors = matches!(figure, Figure::ErrorShare | Figure::ErrorCount);
        let is_under_way = self.allows_unfinished && stats.bytes_per_s > 0.0;
        figure.of(stats).or((is_of_errors && is_under_way).then_some(0.0))
    }

    fn check_value(&self, value: Option<f64>, counted: &str) -> Check {
        let mut check = Check::default();
        check.require = self.text.clone();
        check.met = self.is_met_by(value);
        check.message = match value {
            Some(value) => self.expression.figure.show(value, counted),
            None => NO_SAMPLES.into(),
        };
        check
    }

    fn check_job(&self, report: &Report, figure: JobFigure) -> Check {
        let value = view_of(report).and_then(|job| job.required(figure));
        let mut check = self.check_value(value, "");
        if value.is_none() {
            check.message =
                format!("the report has no finished job that measures {}", figure.name());
        }
        check
    }

    /// A drill whose commands did not all succeed has shown nothing, however calm the load was.
    fn check_recovery(&self, report: &Report) -> Check {
        let only = self.expression.scope.as_deref().and_then(event_number);
        let numbered = || report.events.iter().zip(1..);
        let chosen = numbered().filter(|(_, number)| only.is_none_or(|only| only == *number));
        let excess = |event: &Event| self.excess(event.impact.recovery_s);
        let worst = chosen.max_by(|a, b| excess(a.0).total_cmp(&excess(b.0)));
        let failed = numbered()
            .find_map(|(event, number)| Some((number, event.exit_status.filter(|&it| it != 0)?)));

        let (value, message) = match (failed, report.facts.commands_not_run.first(), worst) {
            (Some((number, status)), ..) => {
                (None, format!("the command of event {number} failed with exit status {status}"))
            }
            (_, Some(command), _) => (None, format!("a command was not run: {command:.100}")),
            (.., None) => (None, "the report has no event to time it from".into()),
            (.., Some((Event { impact, .. }, number))) => {
                (impact.recovery_s, format!("event {number}: {}", drill::recovery(impact)))
            }
        };
        let mut check = self.check_value(value, "");
        check.message = message;
        check
    }

    fn check_nodes(&self, report: &Report) -> Check {
        let values = node_values(report, self.expression.figure);
        let worst = values.iter().max_by(|a, b| self.excess(a.1).total_cmp(&self.excess(b.1)));
        let Some(&(worst_node, worst_value)) = worst else {
            return self.check_value(None, "requests");
        };

        let mut check = self.check_value(worst_value, "requests");
        let misses = values.iter().filter(|(_, value)| !self.is_met_by(*value));
        check.nodes = misses.map(|(node, _)| node.address.clone()).collect();
        check.message += &format!(" on {}, the worst node", worst_node.address);
        if check.nodes.len() > 1 {
            check.message += &format!(" of {} that miss it", check.nodes.len());
        }
        check
    }

    fn is_met_by(&self, value: Option<f64>) -> bool {
        let Some(value) = value else { return false };
        let bound = self.expression.bound;
        match self.expression.relation {
            Relation::Below => value < bound,
            Relation::AtMost => value <= bound,
            Relation::Equal => value == bound,
            Relation::AtLeast => value >= bound,
            Relation::Above => value > bound,
        }
    }

    /// How far `value` is on the wrong side of the bound.
    fn excess(&self, value: Option<f64>) -> f64 {
        let Some(value) = value else { return f64::INFINITY };
        let bound = self.expression.bound;
        match self.expression.relation {
            Relation::Below | Relation::AtMost => value - bound,
            Relation::Above | Relation::AtLeast => bound - value,
            Relation::Equal => (value - bound).abs(),
        }
    }
}

/// The value of `figure` on each node that it applies to. A node that only redirects has no
/// throughput or latency of its own, but it can fail.
fn node_values(report: &Report, figure: Figure) -> Vec<(&Node, Option<f64>)> {
    match figure {
        Figure::ErrorShare => failure_shares(report)
            .map(|(node, share)| (node, share.map(|share| 100.0 * share)))
            .collect(),
        Figure::ErrorCount => {
            failure_shares(report).map(|(node, _)| (node, figure.of(&node.stats))).collect()
        }
        _ => serving(report).map(|node| (node, figure.of(&node.stats))).collect(),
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
            ("p99<.3s", 300.0),
            ("errors=0", 0.0),
            ("save<1m30s", 90.0),
            ("utilization>=90%", 0.9),
            ("rate>5000/s", 5000.0),
        ] {
            assert_eq!(text.parse::<Requirement>().unwrap().expression.bound, bound, "{text}");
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
            "ready<30",
            "utilization>0.9",
            "node.save<1s",
        ] {
            assert!(text.parse::<Requirement>().is_err(), "{text}");
        }
    }
}
