//! The report as one page, with no script and nothing to fetch.

mod charts;
mod heat_map;
mod plot;

use std::time::{Duration, UNIX_EPOCH};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use objload_core::{
    Report,
    report::{Ending, Finding, FindingKind},
};

use crate::{
    Table, failure, summary, tables,
    units::{count, figure, gigabytes, optional, per_second, plain},
};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// More findings of one kind than this are folded away.
const FINDINGS_OF_A_KIND: usize = 3;

/// The report as a page that needs no other file.
pub fn html(report: &Report) -> String {
    let (tone, verdict) = verdict(report);
    let began = UNIX_EPOCH + Duration::from_secs(report.started_unix_s.clamp(0.0, 1e10) as u64);
    let began = humantime::format_rfc3339_seconds(began);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "objload: " (gigabytes(report.total.bytes_per_s)) " GB/s, " (began) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                p.soft { "objload " (plain(&report.version)) " · " (began) }
                h1.(tone) { (plain(&verdict)) }
                (tiles(report))
                (lines(summary::requirements(report)))
                (findings(report))
                (figures(report))
                (section("How the run was made", html! {
                    (lines(summary::settings(report)))
                }))
            }
        }
    };
    page.into_string()
}

/// The one thing that a reader should know, and how grave it is.
fn verdict(report: &Report) -> (&'static str, String) {
    let missed = report.requirements.iter().find(|check| !check.met);
    let found = report.findings.iter().find(|finding| finding.kind != FindingKind::UnknownLimit);
    let level = report
        .sweep
        .as_ref()
        .map_or(String::new(), |sweep| format!(" at {}", summary::flag(sweep, sweep.shown)));
    match (failure(report), missed, found) {
        (Some(cause), ..) => ("bad", format!("The run failed: {cause:.200}")),
        _ if report.ending == Ending::Cancelled => {
            ("warn", format!("Interrupted after {:.1} s", report.window_s))
        }
        (_, Some(check), _) => {
            ("bad", format!("Missed {}{level}: {}", check.require, check.message))
        }
        _ if !report.requirements.is_empty() => {
            ("good", format!("Every requirement is met{level}"))
        }
        (.., Some(finding)) => ("warn", finding.message.clone()),
        _ if report.total.requests.failed > 0 => {
            ("warn", format!("{} requests failed", count(report.total.requests.failed)))
        }
        _ => ("good", "No node or client stands out".into()),
    }
}

fn tiles(Report { total, .. }: &Report) -> Markup {
    let [p50, p99] =
        [50.0, 99.0].map(|percent| optional(total.latency_ms.total.percentile(percent)));
    let tiles = [
        ("GB/s", gigabytes(total.bytes_per_s)),
        ("Gbps", figure(total.bytes_per_s * 8e-9)),
        ("requests/s", per_second(total.requests_per_s)),
        ("ms at p50", p50),
        ("ms at p99", p99),
        ("failed", count(total.requests.failed)),
    ];
    html! { .tiles { @for (unit, value) in tiles { div { b { (value) } span.soft { (unit) } } } } }
}

fn findings(report: &Report) -> Markup {
    let card = |finding: &Finding| {
        html! {
            .finding {
                h3 { (plain(&finding.message)) " " code { (tables::kind_name(finding.kind)) } }
                p { (plain(&finding.evidence)) }
                p.soft {
                @for (index, part) in plain(&finding.advice).split('`').enumerate() {
                    @if index % 2 == 1 { code { (part) } } @else { (part) }
                }
            }
            }
        }
    };
    html! {
        @for alike in report.findings.chunk_by(|a, b| a.kind == b.kind) {
            @let (first, rest) = alike.split_at(alike.len().min(FINDINGS_OF_A_KIND));
            @for finding in first { (card(finding)) }
            @if !rest.is_empty() {
                details { summary { (rest.len()) " more like that" } @for finding in rest { (card(finding)) } }
            }
        }
    }
}

fn figures(report: &Report) -> Markup {
    let (nodes, errors) = (tables::worst_first(report), summary::errors(report));
    let table = |table: Table| self::table(report, &table);
    html! {
        @if let Some(sweep) = &report.sweep {
            (section("Sweep", html! {
                (charts::sweep(sweep)) (table(tables::sweep(sweep))) (lines(summary::sweep(report, sweep)))
            }))
        }
        (section("Throughput over time", html! {
            (charts::timeline(report, &nodes))
            (lines(summary::headline(report).into_iter().chain(summary::notes(report))))
        }))
        (section("Latency", html! { (charts::latency(report, &nodes)) (table(tables::latency(report))) }))
        @if !errors.is_empty() { (section("Errors", lines(errors))) }
        @if let Some(operations) = tables::operations(report) { (section("Operations", table(operations))) }
        @if let Some(epochs) = tables::epochs(report, usize::MAX) { (section("Epochs", table(epochs))) }
        (section(&format!("Nodes ({}), the worst first", nodes.len()), table(tables::nodes(report, &nodes))))
        (section("Clients", html! { (heat_map::heat_map(report)) (table(tables::clients(&report.clients))) }))
    }
}

fn section(title: &str, content: Markup) -> Markup {
    html! { section { h2 { (title) } (content) } }
}

fn lines<L: AsRef<str>>(lines: impl IntoIterator<Item = (L, String)>) -> Markup {
    html! { dl { @for (label, text) in lines { dt { (plain(label.as_ref())) } dd { (plain(&text)) } } } }
}

fn table(report: &Report, table: &Table) -> Markup {
    let ((heading, rows), blamed) = (table.parts(), tables::blamed(report));
    html! {
        .rows { table {
            thead { tr { @for cell in heading { th { (cell) } } } }
            tbody { @for row in rows {
                tr.blamed[row.first().is_some_and(|name| blamed.contains(name.as_str()))] { @for cell in row { td { (cell) } } }
            } }
        } }
    }
}
