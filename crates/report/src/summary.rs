//! The labelled lines of a report, for the terminal and the page alike.

use std::collections::BTreeMap;

use objload_core::{
    Report,
    report::{Ending, Sweep, SweepBy},
};
use serde_json::Value;

use crate::{
    findings::redirect_share,
    units::{bytes, count, optional, per_second, percent, throughput},
};

pub(crate) type Line = (&'static str, String);

pub(crate) fn headline(report: &Report) -> Vec<Line> {
    let total = &report.total;
    let ending = match report.ending {
        Ending::Cancelled => ", interrupted",
        Ending::Unreachable => ", given up: no server could be reached",
        _ => "",
    };
    let mut lines = vec![
        (
            "Throughput",
            format!(
                "{}, {} requests/s",
                throughput(total.bytes_per_s),
                per_second(total.requests_per_s)
            ),
        ),
        (
            "Window",
            format!("{} in {:.2} s{ending}", bytes(total.bytes.delivered()), report.window_s),
        ),
        ("Requests", requests(report)),
    ];
    if total.redirects > 0 {
        let all = total.requests.finished().saturating_add(total.requests.unfinished);
        lines.push((
            "Redirects",
            format!(
                "{} of requests; {} ms a hop, {} of request time",
                percent(total.redirected as f64, all as f64),
                optional(total.latency_ms.redirect.mean()),
                percent(redirect_share(report), 1.0),
            ),
        ));
    }
    if let Some(pace) = &report.pace {
        lines.push(("Pace", format!(
            "{}/s offered, {}/s achieved, backlog {}; the client {} its schedule (lag p99 {} ms)",
            per_second(pace.offered_per_s),
            per_second((pace.started as f64 / report.window_s).min(pace.offered_per_s)),
            count(pace.backlog),
            if pace.client_fell_behind() { "fell behind" } else { "kept" },
            optional(pace.lag_ms.percentile(99.0)),
        )));
    }
    lines
}

fn requests(Report { total, .. }: &Report) -> String {
    let [ok, failed, unfinished, opened] = [
        total.requests.ok,
        total.requests.failed,
        total.requests.unfinished,
        total.connections_opened,
    ]
    .map(count);
    let share = match total.requests.failed_share() {
        Some(share) if share > 0.0 => format!(" ({})", percent(share, 1.0)),
        _ => String::new(),
    };
    let retries = match total.retries {
        0 => String::new(),
        retries => format!(", {} requests sent again on a new one", count(retries)),
    };
    format!(
        "{ok} ok, {failed} failed{share}, {unfinished} unfinished; {opened} connections opened{retries}"
    )
}

/// A line for each kind of error, the commonest first.
pub(crate) fn errors(report: &Report) -> Vec<Line> {
    let mut kinds: Vec<_> = report.total.errors.iter().collect();
    kinds.sort_by_key(|(_, times)| std::cmp::Reverse(**times));
    let line = |(kind, times): (&String, &u64)| {
        let example = report.error_examples.get(kind).map_or("", String::as_str);
        let label = if kind.starts_with("client_") { "Own limit" } else { "Error" };
        (label, format!("{} x {kind}, such as {example:.400}", count(*times)))
    };
    kinds.into_iter().map(line).collect()
}

pub(crate) fn notes(report: &Report) -> Vec<Line> {
    let cleaned = report
        .counters
        .get("cleaned_up")
        .map(|&removed| ("Cleanup", format!("{} objects deleted", count(removed))));
    let written =
        report.plan["workload"]["written_to"].as_str().map(|prefix| ("Written to", prefix.into()));
    cleaned
        .or(written)
        .into_iter()
        .chain(report.notes.iter().map(|note| ("Note", note.clone())))
        .collect()
}

pub(crate) fn requirements(report: &Report) -> Vec<Line> {
    let checks = report.requirements.iter();
    checks
        .map(|it| {
            (if it.met { "Met" } else { "Missed" }, format!("{}: {}", it.require, it.message))
        })
        .collect()
}

/// The option that gives one level of a sweep.
pub(crate) fn flag(sweep: &Sweep, level: f64) -> String {
    format!("{} {level}", if sweep.by == SweepBy::Rate { "--rate" } else { "-c" })
}

pub(crate) fn sweep(report: &Report, sweep: &Sweep) -> Vec<Line> {
    let flag = |level| flag(sweep, level);
    let knee = match (sweep.knee, sweep.by) {
        (Some(level), SweepBy::Rate) => format!("{}: the next rate was not served", flag(level)),
        (Some(level), _) => {
            format!("{}: the least load within 10% of the highest throughput", flag(level))
        }
        (None, _) => "none between these steps".into(),
    };
    let best = match sweep.best {
        Some(level) => format!("{}: the highest load that meets every requirement", flag(level)),
        None => "no step meets every requirement".into(),
    };
    let mut lines = vec![("Knee", knee)];
    lines.extend((!report.requirements.is_empty()).then_some(("Best", best)));
    lines.extend(sweep.stopped.clone().map(|cause| ("Stopped", cause)));
    lines.push(("Shown", format!("the figures below are those of {}", flag(sweep.shown))));
    lines
}

/// The settings of the plan that have a value, by their dotted names.
pub(crate) fn settings(report: &Report) -> BTreeMap<String, String> {
    fn gather(name: &str, value: &Value, into: &mut BTreeMap<String, String>) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(field, value)| {
                    gather(format!("{name}.{field}").trim_start_matches('.'), value, into)
                });
            }
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            value => {
                drop(into.insert(
                    name.into(),
                    value.as_str().map_or_else(|| value.to_string(), Into::into),
                ))
            }
        }
    }
    let mut settings = BTreeMap::new();
    gather("", &report.plan, &mut settings);
    settings
}
