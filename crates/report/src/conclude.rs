//! Adds the answers to a report: findings, checks, and a sweep's knee.

use objload_core::{
    Report,
    report::{Ending, FindingKind, Pacing, Sweep, SweepBy, SweepStep},
};

use crate::{
    Requirement,
    findings::{findings, unknown_limit},
};

/// Within this share of a sweep's highest rate, more load is taken to gain nothing.
const NEAR_PEAK: f64 = 0.9;

/// Draws the findings of `report` anew, and holds it against `requirements`; without any, against
/// those that it was saved with. A sweep takes the figures of the highest step that meets them, or
/// else of its knee, or else of its fastest step.
pub fn conclude(report: &mut Report, requirements: &[Requirement]) {
    let Some(mut sweep) = report.sweep.take() else {
        report.findings = findings(report);
        if !requirements.is_empty() {
            report.requirements = requirements.iter().map(|it| it.check(report)).collect();
        }
        return;
    };
    sweep.steps.iter_mut().for_each(|step| conclude(&mut step.report, requirements));
    refute_caps(&mut sweep);
    // A step that was cut short is shown, and decides nothing.
    let whole: Vec<_> =
        sweep.steps.iter().filter(|step| step.report.ending != Ending::Cancelled).collect();

    let meets = |step: &SweepStep| {
        let checks = &step.report.requirements;
        !checks.is_empty() && checks.iter().all(|check| check.met)
    };
    let fastest = whole.iter().copied().max_by(|a, b| work(a).total_cmp(&work(b)));
    let unloaded_ms =
        whole.first().and_then(|step| step.report.total.latency_ms.total.min()).unwrap_or(0.0);
    let knee = match sweep.by {
        SweepBy::Rate => whole
            .iter()
            .position(|step| falls_short(step, unloaded_ms))
            .and_then(|first| first.checked_sub(1)),
        _ => whole
            .iter()
            .position(|step| fastest.is_some_and(|peak| work(step) >= NEAR_PEAK * work(peak))),
    };
    // If only the last step is near the peak, the curve may still be rising.
    let knee = knee
        .filter(|&index| index + 1 < whole.len() && work(whole[index]) > 0.0)
        .map(|index| whole[index]);
    let best = whole.iter().copied().rfind(|step| meets(step));
    (sweep.knee, sweep.best) = (knee.map(|step| step.level), best.map(|step| step.level));
    if let Some(shown) = best.or(knee).or(fastest).or(sweep.steps.last()) {
        (sweep.shown, *report) = (shown.level, shown.report.clone());
    }
    for finding in report.findings.iter_mut().filter(|it| it.kind == FindingKind::UnknownLimit) {
        finding.advice = "If the steps stop rising and none names a client, the limit is the cluster's or the network's.".into();
    }
    report.sweep = Some(sweep);
}

/// What a sweep tries to raise: bytes a second, or requests where there are no bodies.
pub(crate) fn work(step: &SweepStep) -> f64 {
    let total = &step.report.total;
    if total.bytes_per_s > 0.0 { total.bytes_per_s } else { total.requests_per_s }
}

/// Whether a paced step served less than its rate. Requests that an idle cluster, which takes
/// `unloaded_ms`, could not have ended either do not count against it.
fn falls_short(SweepStep { report, .. }: &SweepStep, unloaded_ms: f64) -> bool {
    let due = |pace: &Pacing| pace.offered_per_s * (report.window_s - unloaded_ms / 1e3);
    report
        .pace
        .as_ref()
        .is_some_and(|pace| (report.total.requests.ok as f64 + 1.0) < 0.95 * due(pace))
}

/// One run cannot tell a cap on each connection from an even share of one limit; the next step can.
fn refute_caps(sweep: &mut Sweep) {
    for index in (1..sweep.steps.len()).filter(|_| sweep.by == SweepBy::Concurrency) {
        let [lower, higher] = &mut sweep.steps[index - 1..=index] else { continue };
        if work(higher) / work(lower) < (higher.level / lower.level).sqrt() {
            for report in [&mut lower.report, &mut higher.report] {
                report.findings.retain(|it| it.kind != FindingKind::PerConnectionCap);
                report.findings.extend(unknown_limit(report, &report.findings));
            }
        }
    }
}
