//! Conclusions from a report. Each rule asks for more evidence than chance gives, and so a mild
//! fault goes unnamed rather than a healthy part being blamed.

mod clients;
mod course;
mod nodes;
mod protocol;

use objload_core::{
    Report,
    report::{Finding, FindingKind},
};

pub(crate) use nodes::{failure_shares, serving};
pub(crate) use protocol::redirect_share;

/// What the figures of `report` show, the weightiest first.
pub(crate) fn findings(report: &Report) -> Vec<Finding> {
    if !report.succeeded() {
        return protocol::throttled(report).into_iter().collect();
    }
    let mut found = clients::saturated(report);
    let client_bound = !found.is_empty();
    found.extend(clients::slow(report));
    found.extend(nodes::failing(report));
    found.extend(nodes::slow(report));
    found.extend(nodes::skew(report));
    found.extend(protocol::throttled(report));
    found.extend(course::stalls(report));
    found.extend(course::stuck(report));
    found.extend(protocol::retransmits(report));
    found.extend(protocol::redirect_cost(report));
    found.extend(protocol::no_keepalive(report));
    found.extend(protocol::connection_cap(report).filter(|_| !client_bound));
    found.extend(course::rate_missed(report));
    found.extend(course::cold_cache(report));
    found.extend(course::short_run(report));
    found.extend(unknown_limit(report, &found));
    found
}

/// Says so if the load was free to go faster and nothing in `found` tells why it did not.
pub(crate) fn unknown_limit(report: &Report, found: &[Finding]) -> Option<Finding> {
    use FindingKind::*;
    let explains = |finding: &Finding| {
        !matches!(finding.kind, FailingNode | Stall | RateMissed | ColdCache | ShortRun)
    };
    let held_back = report.pace.is_some() && !found.iter().any(|it| it.kind == RateMissed);
    let demand = report.clients.iter().map(|client| client.thread_demand).fold(0.0, f64::max);
    (report.succeeded() && !held_back && !found.iter().any(explains)).then(|| {
        Finding::new(
            UnknownLimit,
            "What limited the run is unknown".into(),
            format!("No node or client stands out, and the busiest load thread needed {:.0}% of a core.", demand * 100.0),
            "Raise the load with `objload sweep`. Where throughput stops rising and no client is named, the limit is the cluster's or the network's.",
        )
    })
}

/// The median; of two middle values the lower, so that one high value of two stands out.
fn lower_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The median; of two middle values the higher, so that one low value of two stands out.
fn upper_median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    lower_median(values.into_iter().map(|value| -value)).map(|value| -value)
}

fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().filter(|value| !value.is_nan()).collect();
    let place = (values.len().checked_sub(1)? as f64 * share) as usize;
    Some(*values.select_nth_unstable_by(place, f64::total_cmp).1)
}

fn is_paired(report: &Report) -> bool {
    report.plan["pattern"] == "paired"
}
