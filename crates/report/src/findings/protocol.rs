//! Costs in HTTP and TCP themselves.

use objload_core::{
    Report,
    report::{Finding, FindingKind, Tcp},
};

use crate::units::{count, optional, percent, speed};

pub(super) fn throttled(report: &Report) -> Option<Finding> {
    let times = |status| report.total.statuses.get(&status).copied().unwrap_or(0);
    let (refused, all) =
        (times(429) as f64 + times(503) as f64, report.total.requests.finished() as f64);
    (refused >= (all / 1000.0).max(3.0)).then(|| {
        Finding::new(
            FindingKind::Throttled,
            format!("The server turned away {} of the requests as too many", percent(refused, all)),
            format!("{} replies were 503 and {} were 429. None was retried.", count(times(503)), count(times(429))),
            "Find the rate that it accepts with `objload sweep --by rate --require 'errors<0.1%'`, or spread the keys over more prefixes.",
        )
    })
}

pub(super) fn retransmits(report: &Report) -> Option<Finding> {
    type LostOfAll = fn(&Tcp) -> (u64, u64);
    let directions: [(LostOfAll, &str); 2] = [
        (|tcp| (tcp.out_of_order, tcp.segments_in), "received segments came out of order"),
        (|tcp| (tcp.retransmitted, tcp.segments_out), "sent segments were sent again"),
    ];
    directions.into_iter().find_map(|(counts, what)| {
        let (lost, all) = counts(&report.total.tcp);
        let worst = report.nodes.iter().max_by_key(|node| counts(&node.stats.tcp).0)?;
        (lost >= (all / 100).max(50)).then(|| {
            Finding::new(
                FindingKind::Retransmits,
                "The network is losing or reordering packets".into(),
                format!(
                    "{} of the {} {what}; {} of those were with {}.",
                    percent(lost as f64, all as f64),
                    count(all),
                    percent(counts(&worst.stats.tcp).0 as f64, lost as f64),
                    worst.address
                ),
                "Check the drop counters of the switches and interfaces. If it goes away at a lower -c, their buffers overflow.",
            )
        })
    })
}

pub(super) fn redirect_cost(report: &Report) -> Option<Finding> {
    let (total, share) = (&report.total, redirect_share(report));
    (share >= 0.2 && total.redirects >= 10).then(|| {
        Finding::new(
            FindingKind::RedirectCost,
            format!("Redirects took {} of the requests' time", percent(share, 1.0)),
            format!(
                "{} redirects took {} ms each; the node that had the object then took {} ms.",
                count(total.redirects),
                optional(total.latency_ms.redirect.mean()),
                optional(total.latency_ms.service.mean())
            ),
            "Go straight to the owners with `objload single` or `objload paired`, to see the workers without them.",
        )
    })
}

/// The share of all requests' time that went to hops that ended in a redirect.
pub(crate) fn redirect_share(report: &Report) -> f64 {
    let times = &report.total.latency_ms;
    times.redirect.sum()
        / (times.redirect.sum() + report.total.busy_s * 1e3).max(times.failed.sum())
}

pub(super) fn no_keepalive(report: &Report) -> Option<Finding> {
    let total = &report.total;
    // A connection that closed on a failure is told among the errors.
    let closes = total.closes.iter().filter(|(reason, _)| *reason != "failure");
    let closed = closes.clone().map(|(_, &times)| times as f64).sum::<f64>();
    let (reason, _) = closes.max_by_key(|(_, times)| **times)?;
    let (cause, advice) = match reason.as_str() {
        "server_asked" => (
            "the server asked for it",
            "Turn on keep-alive in the server or its proxy, and raise its limit of requests on a connection.",
        ),
        "server_closed_idle" => (
            "the server closed them between requests",
            "Raise the server's idle timeout, and its limit on connections.",
        ),
        "client_asked" => (
            "the plan asked for it",
            "Leave out --no-keepalive, unless the cost of connections is what you want to measure.",
        ),
        "client_descriptors" => (
            "the client needed their descriptors",
            "Raise the hard limit on open files, or lower -c.",
        ),
        "upload_cut" => (
            "the server answered before it had read an upload",
            "Send uploads to a node that takes them without a redirect.",
        ),
        _ => (
            "the server sent bytes that nobody asked for",
            "Check the Content-Length of its replies.",
        ),
    };
    let hops = total.requests.finished() as f64 + total.redirects as f64;
    (closed >= (0.2 * hops).max(10.0)).then(|| {
        Finding::new(
            FindingKind::NoKeepalive,
            format!("Connections were seldom used again: {cause}"),
            format!(
                "{} were opened for {} exchanges, at {} ms each.",
                count(total.connections_opened),
                count(hops as u64),
                optional(total.latency_ms.connect.mean())
            ),
            advice,
        )
    })
}

pub(super) fn connection_cap(report: &Report) -> Option<Finding> {
    let times = &report.total.latency_ms;
    let (fastest, median) = (times.per_mib.percentile(1.0)?, times.per_mib.percentile(50.0)?);
    let at_once = report.total.busy_s / report.window_s;
    // A fixed wait before each reply also makes all requests alike.
    let waits =
        times.first_byte.mean().zip(times.total.mean()).is_some_and(|(wait, all)| wait > all / 4.0);
    (times.per_mib.count() >= 8 && at_once >= 1.8 && !waits && median <= 1.05 * fastest).then(|| {
        let [fastest, median] = [fastest, median].map(|ms| speed(f64::from(1 << 20) * 1e3 / ms));
        Finding::new(
            FindingKind::PerConnectionCap,
            format!("Each connection seems to be held to {fastest}"),
            format!("With {at_once:.0} at once, the median transfer ran at {median}, and the fastest 1% were no faster. One limit, shared exactly evenly, looks the same."),
            "Double -c. If throughput doubles, the cap is real: a server's rate limit, a limit on each flow, or the TCP window.",
        )
    })
}
