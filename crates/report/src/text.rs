//! The report on one screen. The findings come last, where the eye is when a run ends.

use objload_core::{
    Report,
    report::{ClientRow, Node},
};

use crate::{
    Table,
    summary::{self, Line},
    tables,
    units::{gigabytes, per_second, plain, speed},
};

/// The most rows of one kind that are shown; the JSON has them all.
const ROWS: usize = 8;
const FINDINGS_OF_A_KIND: usize = 3;
const LABEL_WIDTH: usize = 12;
const WIDTH: usize = 100;
const SPARKS: usize = 48;

/// The report for a terminal.
pub fn text(report: &Report) -> String {
    let errors = summary::errors(report);
    let sections = [
        report.sweep.as_ref().map(|sweep| {
            format!("{}\n{}", tables::sweep(sweep), lines(summary::sweep(report, sweep)))
        }),
        Some(lines(summary::headline(report).into_iter().chain(sparkline(report)))),
        Some(tables::latency(report).to_string()),
        tables::operations(report).map(|table| table.to_string()),
        tables::epochs(report, ROWS)
            .map(|table| format!("{table}{}", rest(report.epochs.len(), "epochs"))),
        Some(nodes(report)),
        matrix(report).map(|table| table.to_string()),
        Some(lines(errors.iter().take(ROWS).cloned()) + &rest(errors.len(), "kinds of error")),
        Some(
            tables::clients(slowest_clients(report)).to_string()
                + &rest(report.clients.len(), "clients, all faster"),
        ),
        Some(lines(summary::notes(report))),
        Some(findings(report)),
        Some(lines(summary::requirements(report))),
    ];
    Vec::from_iter(sections.into_iter().flatten().filter(|section| !section.is_empty())).join("\n")
}

pub(crate) fn lines(lines: impl IntoIterator<Item = Line>) -> String {
    lines
        .into_iter()
        .map(|(label, text)| format!("{label:LABEL_WIDTH$}{}\n", plain(&text)))
        .collect()
}

fn sparkline(report: &Report) -> Option<Line> {
    let of_bytes = report.total.bytes_per_s > 0.0;
    let parts = report.timeline.chunks(report.timeline.len().div_ceil(SPARKS).max(1));
    let rates = Vec::from_iter(parts.map(|part| {
        let rates = part.iter().map(|it| if of_bytes { it.bytes_per_s } else { it.requests_per_s });
        rates.sum::<f64>() / part.len() as f64
    }));
    let (low, high) =
        (rates.iter().copied().reduce(f64::min)?, rates.iter().copied().reduce(f64::max)?);
    let spark = |rate: &f64| "_▁▂▃▄▅▆▇█".chars().nth((rate / high * 8.0).ceil() as usize);
    let show = |rate| if of_bytes { speed(rate) } else { format!("{}/s", per_second(rate)) };
    (rates.len() >= 4 && high > 0.0).then(|| {
        (
            "Timeline",
            format!(
                "{}  {} to {}",
                String::from_iter(rates.iter().filter_map(spark)),
                show(low),
                show(high)
            ),
        )
    })
}

fn nodes(report: &Report) -> String {
    let mut shown: Vec<&Node> = report.nodes.iter().collect();
    if shown.len() > ROWS {
        shown = tables::worst_first(report);
        // The best is kept to compare the others with.
        shown.drain(ROWS - 1..report.nodes.len() - 1);
    }
    tables::nodes(report, &shown).to_string()
        + &rest(report.nodes.len(), "nodes, between the worst and the best")
}

/// Client by node: a low row is a bad client or link, and a low column a bad server.
fn matrix(report: &Report) -> Option<Table> {
    let mut columns: Vec<&Node> = report.nodes.iter().collect();
    if columns.len() > ROWS {
        columns.sort_by(|a, b| a.stats.bytes_per_s.total_cmp(&b.stats.bytes_per_s));
        columns.truncate(ROWS);
    }
    let mut table =
        Table::new(["GB/s"].into_iter().chain(columns.iter().map(|node| node.address.as_str())));
    for client in slowest_clients(report) {
        let cell = |node: &&Node| client.nodes.iter().find(|cell| cell.address == node.address);
        let rates = columns
            .iter()
            .map(|node| cell(node).map_or("-".into(), |cell| gigabytes(cell.bytes_per_s)));
        table.row([client.name.clone()].into_iter().chain(rates));
    }
    (report.clients.len() > 1 && report.clients.iter().any(|client| client.nodes.len() > 1))
        .then_some(table)
}

fn slowest_clients(report: &Report) -> Vec<&ClientRow> {
    let mut clients: Vec<_> = report.clients.iter().collect();
    if clients.len() > ROWS {
        clients.sort_by(|a, b| a.bytes_per_s.total_cmp(&b.bytes_per_s));
        clients.truncate(ROWS);
    }
    clients
}

fn findings(report: &Report) -> String {
    let mut shown = Vec::new();
    for alike in report.findings.chunk_by(|a, b| a.kind == b.kind) {
        for finding in alike.iter().take(FINDINGS_OF_A_KIND) {
            shown.push(("Finding", format!("{}.", finding.message)));
            for text in [&finding.evidence, &finding.advice] {
                shown.extend(
                    textwrap::wrap(&plain(text), WIDTH - LABEL_WIDTH)
                        .into_iter()
                        .map(|line| ("", line.into())),
                );
            }
        }
        if let Some(more @ 1..) = alike.len().checked_sub(FINDINGS_OF_A_KIND) {
            shown.push(("Finding", format!("And {more} more like that; --json has them.")));
        }
    }
    lines(shown)
}

fn rest(all: usize, what: &str) -> String {
    if all > ROWS {
        format!("and {} more {what}; --json has them\n", all - ROWS)
    } else {
        String::new()
    }
}
