//! The tables of a report, for the terminal and the page alike.

use std::collections::BTreeSet;

use objload_core::{
    Drain, Report,
    report::{ClientRow, Epoch, FindingKind, Latency, Node, Stats, Sweep, SweepBy, SweepStep},
};

use crate::{
    Table,
    units::{count, figure, gigabytes, optional, per_second, percent},
};

pub(crate) fn latency(report: &Report) -> Table {
    let times = &report.total.latency_ms;
    let mut table = Table::new(["Latency ms", "min", "mean", "p50", "p90", "p99", "p99.9", "max"]);
    let mut row = |name: &str, times: &Latency| {
        let percentiles = [50.0, 90.0, 99.0, 99.9].map(|percent| times.percentile(percent));
        let figures =
            [times.min(), times.mean()].into_iter().chain(percentiles).chain([times.max()]);
        table.row([name.to_owned()].into_iter().chain(figures.map(optional)));
    };
    row("total", &times.total);
    let known =
        [("first byte", &times.first_byte), ("connect", &times.connect), ("failed", &times.failed)];
    // As a rule they are only the last few, and younger than those that ended.
    let outlasting = Some(("unfinished", &times.unfinished))
        .filter(|(_, ages)| ages.max() > times.total.max().map(|ms| 2.0 * ms));
    let own = report.timings_ms.iter().map(|(name, times)| (name.as_str(), times));
    known
        .into_iter()
        .chain(outlasting)
        .chain(own)
        .filter(|(_, times)| times.count() > 0)
        .for_each(|(name, times)| row(name, times));
    table
}

fn stats_table(title: &str, extra: &[&str]) -> Table {
    Table::new([title, "GB/s", "ok", "failed", "p50 ms", "p99 ms"].iter().chain(extra))
}

fn stats_row(name: &str, stats: &Stats) -> impl Iterator<Item = String> + use<> {
    let [p50, p99] =
        [50.0, 99.0].map(|percent| optional(stats.latency_ms.total.percentile(percent)));
    let [ok, failed] = [stats.requests.ok, stats.requests.failed].map(count);
    [name.into(), gigabytes(stats.bytes_per_s), ok, failed, p50, p99].into_iter()
}

/// `None` if there is only one kind.
pub(crate) fn operations(report: &Report) -> Option<Table> {
    let mut table = stats_table("Operation", &["requests/s"]);
    for (name, stats) in &report.operations {
        table.row(stats_row(name, stats).chain([per_second(stats.requests_per_s)]));
    }
    (report.operations.len() > 1).then_some(table)
}

/// The first `most` epochs, if several were asked for.
pub(crate) fn epochs(report: &Report, most: usize) -> Option<Table> {
    let mut table = stats_table("Epoch", &["seconds"]);
    for Epoch { epoch, start_s, end_s, stats, .. } in report.epochs.iter().take(most) {
        table.row(stats_row(&epoch.to_string(), stats).chain([figure(end_s - start_s)]));
    }
    (report.epochs.len() > 1 && !report.plan["workload"]["selection"]["epochs"].is_null())
        .then_some(table)
}

pub(crate) fn nodes(report: &Report, nodes: &[&Node]) -> Table {
    let mut table = stats_table("Node", &["share", "redirects"]);
    for Node { address, stats, .. } in nodes {
        let share = percent(stats.bytes_per_s, report.total.bytes_per_s);
        table.row(stats_row(address, stats).chain([share, count(stats.redirects)]));
    }
    table
}

/// The nodes and clients that a finding or a missed requirement names.
pub(crate) fn blamed(report: &Report) -> BTreeSet<&str> {
    let found = report.findings.iter().filter_map(|finding| finding.subject.as_ref());
    found
        .chain(report.requirements.iter().flat_map(|check| &check.nodes))
        .map(String::as_str)
        .collect()
}

/// The blamed nodes, then those that fail most, then the slowest.
pub(crate) fn worst_first(report: &Report) -> Vec<&Node> {
    let blamed = blamed(report);
    let mut nodes: Vec<_> = report.nodes.iter().collect();
    nodes.sort_by_cached_key(|Node { address, stats, .. }| {
        let median = stats.latency_ms.service.percentile(50.0).unwrap_or(f64::MAX);
        // Numbers that are not negative sort as their bits do.
        let [failing, median] =
            [stats.requests.failed_share().unwrap_or(0.0), median].map(f64::to_bits);
        std::cmp::Reverse((blamed.contains(address.as_str()), failing, median))
    });
    nodes
}

pub(crate) fn clients<'a>(clients: impl IntoIterator<Item = &'a ClientRow>) -> Table {
    let mut table =
        Table::new(["Client", "GB/s", "node", "CPU s", "GB/CPU s", "threads", "busiest", "drain"]);
    for client in clients {
        let Some(drain) = client.drain else {
            table.row([&client.name, "lost"]);
            continue;
        };
        let per_cpu =
            (client.cpu_s > 0.0).then(|| client.bytes_per_s * client.window_s / client.cpu_s / 1e9);
        table.row([
            client.name.clone(),
            gigabytes(client.bytes_per_s),
            match &client.nodes[..] {
                [only] => only.address.clone(),
                nodes => format!("{} nodes", nodes.len()),
            },
            figure(client.cpu_s),
            optional(per_cpu),
            client.threads.to_string(),
            percent(client.busiest_thread, 1.0),
            if drain == Drain::Discard { "discard" } else { "copy" }.into(),
        ]);
    }
    table
}

pub(crate) fn sweep(sweep: &Sweep) -> Table {
    let required = sweep.steps.iter().any(|step| !step.report.requirements.is_empty());
    let extra = ["requests/s", "finding", if required { "required" } else { "" }];
    let mut table = stats_table(level_name(sweep), &extra);
    for SweepStep { level, report, .. } in &sweep.steps {
        let mut kinds = report.findings.iter().map(|finding| finding.kind);
        let finding =
            kinds.find(|kind| ![FindingKind::UnknownLimit, FindingKind::ShortRun].contains(kind));
        let met = report.requirements.iter().map(|check| check.met).min();
        table.row(stats_row(&level.to_string(), &report.total).chain([
            per_second(report.total.requests_per_s),
            finding.map_or("-".into(), kind_name),
            met.map_or("", |met| if met { "met" } else { "missed" }).into(),
        ]));
    }
    table
}

pub(crate) fn level_name(sweep: &Sweep) -> &'static str {
    if sweep.by == SweepBy::Rate { "Rate" } else { "Concurrency" }
}

/// The kind as the JSON has it.
pub(crate) fn kind_name(kind: FindingKind) -> String {
    serde_json::json!(kind).as_str().unwrap_or_default().into()
}
