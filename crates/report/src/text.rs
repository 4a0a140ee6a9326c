//! The report on one screen: throughput, latency, nodes, errors, and the client's own cost.

use std::fmt::{self, Write};

use objload_core::{
    Drain, Report,
    report::{ClientRow, Ending, Latency, Node, Stats},
};

use crate::{
    Table,
    units::{bytes, count, figure, gigabytes, optional, per_second, percent, plain, throughput},
};

/// The most rows of one kind that are shown; the JSON has them all.
const ROWS: usize = 8;

/// The report for a terminal.
pub fn text(report: &Report) -> String {
    let mut out = String::new();
    let sections = [headline, latency, operations, epochs, nodes, matrix, errors, clients, notes];
    for section in sections {
        let mut part = String::new();
        if section(report, &mut part).is_ok() && !part.is_empty() {
            out += if out.is_empty() { "" } else { "\n" };
            out += &part;
        }
    }
    out
}

fn headline(report: &Report, out: &mut String) -> fmt::Result {
    let total = &report.total;
    writeln!(
        out,
        "Throughput  {}, {} requests/s",
        throughput(total.bytes_per_s),
        per_second(total.requests_per_s)
    )?;
    let ending = match report.ending {
        Ending::Cancelled => ", interrupted",
        Ending::Unreachable => ", given up: no server could be reached",
        _ => "",
    };
    writeln!(
        out,
        "Window      {} in {:.2} s{ending}",
        bytes(total.bytes.delivered()),
        report.window_s
    )?;
    let [ok, failed, unfinished] =
        [total.requests.ok, total.requests.failed, total.requests.unfinished].map(count);
    let share = match total.requests.failed_share() {
        Some(share) if share > 0.0 => format!(" ({})", percent(share, 1.0)),
        _ => String::new(),
    };
    write!(
        out,
        "Requests    {ok} ok, {failed} failed{share}, {unfinished} unfinished; {} connections opened",
        count(total.connections_opened)
    )?;
    if total.retries > 0 {
        write!(out, ", {} requests sent again on a new one", count(total.retries))?;
    }
    writeln!(out)?;
    if total.redirects > 0 {
        let times = &total.latency_ms;
        let all = total.requests.finished().saturating_add(total.requests.unfinished);
        writeln!(
            out,
            "Redirects   {} of requests; {} ms a hop, {} of request time",
            percent(total.redirected as f64, all as f64),
            optional(times.redirect.mean()),
            percent(
                times.redirect.sum(),
                (times.redirect.sum() + total.busy_s * 1e3).max(times.failed.sum())
            ),
        )?;
    }
    if let Some(pace) = &report.pace {
        writeln!(
            out,
            "Pace        {}/s offered, {}/s achieved, backlog {}; the client {} its schedule (lag p99 {} ms)",
            per_second(pace.offered_per_s),
            per_second(pace.started as f64 / report.window_s),
            count(pace.backlog),
            if pace.client_fell_behind() { "fell behind" } else { "kept" },
            optional(pace.lag_ms.percentile(99.0)),
        )?;
    }
    Ok(())
}

fn latency(report: &Report, out: &mut String) -> fmt::Result {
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
    let own = report.timings_ms.iter().map(|(name, times)| (name.as_str(), times));
    known
        .into_iter()
        .chain(own)
        .filter(|(_, times)| times.count() > 0)
        .for_each(|(name, times)| row(name, times));
    write!(out, "{table}")
}

fn stats_table(title: &str, extra: &[&str]) -> Table {
    Table::new([title, "GB/s", "ok", "failed", "p50 ms", "p99 ms"].iter().chain(extra))
}

fn stats_row(name: &str, stats: &Stats) -> impl Iterator<Item = String> + use<> {
    let [p50, p99] =
        [50.0, 99.0].map(|percent| optional(stats.latency_ms.total.percentile(percent)));
    [
        name.into(),
        gigabytes(stats.bytes_per_s),
        count(stats.requests.ok),
        count(stats.requests.failed),
        p50,
        p99,
    ]
    .into_iter()
}

fn operations(report: &Report, out: &mut String) -> fmt::Result {
    if report.operations.len() < 2 {
        return Ok(());
    }
    let mut table = stats_table("Operation", &["requests/s"]);
    for (name, stats) in &report.operations {
        table.row(stats_row(name, stats).chain([per_second(stats.requests_per_s)]));
    }
    write!(out, "{table}")
}

fn epochs(report: &Report, out: &mut String) -> fmt::Result {
    if report.epochs.len() < 2 || report.plan["workload"]["selection"]["epochs"].is_null() {
        return Ok(());
    }
    let mut table = stats_table("Epoch", &["seconds"]);
    for epoch in report.epochs.iter().take(ROWS) {
        table.row(
            stats_row(&epoch.epoch.to_string(), &epoch.stats)
                .chain([figure(epoch.end_s - epoch.start_s)]),
        );
    }
    write!(out, "{table}{}", rest(report.epochs.len(), "epochs"))
}

fn nodes(report: &Report, out: &mut String) -> fmt::Result {
    let mut shown: Vec<&Node> = report.nodes.iter().collect();
    if shown.len() > ROWS {
        // The most failures first, then the slowest; the fastest is kept to compare them with.
        let median =
            |node: &Node| node.stats.latency_ms.service.percentile(50.0).unwrap_or(f64::MAX);
        let failing = |node: &Node| node.stats.requests.failed_share().unwrap_or(0.0);
        shown.sort_by(|a, b| {
            failing(b).total_cmp(&failing(a)).then(median(b).total_cmp(&median(a)))
        });
        shown.drain(ROWS - 1..report.nodes.len() - 1);
    }
    let mut table = stats_table("Node", &["share", "redirects"]);
    for Node { address, stats, .. } in shown {
        let share = percent(stats.bytes_per_s, report.total.bytes_per_s);
        table.row(stats_row(address, stats).chain([share, count(stats.redirects)]));
    }
    write!(out, "{table}{}", rest(report.nodes.len(), "nodes, between the worst and the best"))
}

/// Client by node: a low row is a bad client or link, and a low column a bad server.
fn matrix(report: &Report, out: &mut String) -> fmt::Result {
    if report.nodes.len() < 2
        || report.clients.len() < 2
        || report.clients.iter().all(|client| client.nodes.len() < 2)
    {
        return Ok(());
    }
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
    write!(out, "{table}")
}

fn errors(report: &Report, out: &mut String) -> fmt::Result {
    let mut kinds: Vec<_> = report.total.errors.iter().collect();
    kinds.sort_by_key(|(_, times)| std::cmp::Reverse(**times));
    for (kind, times) in kinds.iter().take(ROWS) {
        let example = report.error_examples.get(*kind).map_or("", String::as_str);
        let label = if kind.starts_with("client_") { "Own limit" } else { "Error" };
        writeln!(
            out,
            "{label:11} {} x {}, such as {:.400}",
            count(**times),
            plain(kind),
            plain(example)
        )?;
    }
    write!(out, "{}", rest(kinds.len(), "kinds of error"))
}

fn clients(report: &Report, out: &mut String) -> fmt::Result {
    let mut table =
        Table::new(["Client", "GB/s", "node", "CPU s", "GB/CPU s", "threads", "busiest", "drain"]);
    for client in slowest_clients(report) {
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
    write!(out, "{table}{}", rest(report.clients.len(), "clients, all faster"))
}

fn slowest_clients(report: &Report) -> Vec<&ClientRow> {
    let mut clients: Vec<_> = report.clients.iter().collect();
    if clients.len() > ROWS {
        clients.sort_by(|a, b| a.bytes_per_s.total_cmp(&b.bytes_per_s));
        clients.truncate(ROWS);
    }
    clients
}

fn notes(report: &Report, out: &mut String) -> fmt::Result {
    if let Some(removed) = report.counters.get("cleaned_up") {
        writeln!(out, "Cleanup     {} objects deleted", count(*removed))?;
    } else if let Some(prefix) = report.plan["workload"]["written_to"].as_str() {
        writeln!(out, "Written to  {}", plain(prefix))?;
    }
    report.notes.iter().try_for_each(|note| writeln!(out, "Note        {}", plain(note)))
}

fn rest(all: usize, what: &str) -> String {
    if all > ROWS {
        format!("and {} more {what}; --json has them\n", all - ROWS)
    } else {
        String::new()
    }
}
