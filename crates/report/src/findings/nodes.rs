//! Which node is to blame.
//!
//! In a closed loop, requests pile up at whichever node has the most to do, and all nodes end with
//! the same throughput. Neither latency nor throughput alone tells a slow node from a busy one; its
//! rate during the time that it had work does.

use objload_core::{
    Report,
    report::{Finding, FindingKind, Node},
};

use super::{clients::is_saturated, is_paired, lower_median, upper_median};
use crate::units::{count, figure, per_second, percent, plain, speed};

/// From this many times the usual share, a node's load is uneven.
const UNEVEN: f64 = 1.5;

/// The nodes that did more than redirect.
pub(crate) fn serving(report: &Report) -> impl Iterator<Item = &Node> + Clone {
    report.nodes.iter().filter(|node| serves(node))
}

/// Each node that served or failed, and its share of failures. For one that served nothing, it is
/// a share of its redirects too: else a gateway's one error would be all of its requests.
pub(crate) fn failure_shares(
    report: &Report,
) -> impl Iterator<Item = (&Node, Option<f64>)> + Clone {
    report.nodes.iter().filter_map(|node| match node.stats.requests {
        requests if serves(node) => Some((node, requests.failed_share())),
        requests if requests.failed == 0 => None,
        requests => Some((
            node,
            Some(requests.failed as f64 / (requests.failed as f64 + node.stats.redirects as f64)),
        )),
    })
}

fn serves(Node { stats, .. }: &Node) -> bool {
    stats.redirects == 0 || stats.requests.ok > 0 || stats.bytes.delivered() > 0
}

fn asked(node: &Node) -> f64 {
    node.stats.requests.finished() as f64 + node.stats.requests.unfinished as f64
}

/// What a node's speed is judged by.
struct Speed {
    bytes_per_s: f64,
    /// Bytes and requests a second, while it had work.
    active: [f64; 2],
    /// The mean and the median time of a request.
    ms: [f64; 2],
    idle_share: f64,
}

impl Speed {
    fn of(Node { stats, idle_share, .. }: &Node) -> Self {
        let begun = stats.requests.ok as f64 + stats.requests.unfinished as f64;
        let mean = stats.busy_s * 1e3 / begun;
        Self {
            bytes_per_s: stats.bytes_per_s,
            active: [stats.bytes_per_s, stats.requests_per_s].map(|rate| rate / (1.0 - idle_share)),
            ms: [mean, stats.latency_ms.service.percentile(50.0).unwrap_or(mean)],
            idle_share: *idle_share,
        }
    }

    fn usual(all: &[Self]) -> Option<Self> {
        let high = |figure: fn(&Self) -> f64| upper_median(all.iter().map(figure));
        let low = |figure: fn(&Self) -> f64| lower_median(all.iter().map(figure));
        Some(Self {
            bytes_per_s: low(|it| it.bytes_per_s)
                .filter(|&rate| rate > 0.0)
                .or(high(|it| it.bytes_per_s))?,
            active: [high(|it| it.active[0])?, high(|it| it.active[1])?],
            ms: [low(|it| it.ms[0])?, low(|it| it.ms[1])?],
            idle_share: high(|it| it.idle_share)?,
        })
    }
}

fn is_slow(node: &Node, own: &Speed, usual: &Speed) -> bool {
    let times = &node.stats.latency_ms.service;
    let samples = times.count() as f64;
    let enough = node.stats.busy_s >= 0.25 && (samples >= 10.0 || own.ms[0] >= 1e3);
    // It moved far more than the others, which therefore never showed what they can do.
    let loaded_more = usual.bytes_per_s > 0.0 && own.bytes_per_s >= UNEVEN * usual.bytes_per_s;
    // Others that never rest are at their own limits, and then a smaller gap is telling.
    let (rate_gap, time_gap) = if usual.idle_share < 0.05 { (1.3, 1.3) } else { (1.6, 1.5) };
    let works_slower = (0..2).all(|unit| own.active[unit] * rate_gap <= usual.active[unit])
        && usual.active != [0.0; 2];
    // Four standard errors below its median.
    let surely = times.percentile((50.0 - 200.0 / samples.sqrt()).max(0.0)).unwrap_or(own.ms[0]);
    let none_ends = usual.active[1] == 0.0;
    let takes_longer =
        none_ends || (own.ms[0] >= time_gap * usual.ms[0] && surely >= time_gap * usual.ms[1]);
    let always_late =
        times.percentile(1.0).is_some_and(|fastest| fastest >= 4.0 * usual.ms[1].max(0.25));
    enough && !loaded_more && ((works_slower && takes_longer) || always_late)
}

pub(super) fn slow(report: &Report) -> Vec<Finding> {
    let speeds: Vec<_> = serving(report).map(Speed::of).collect();
    let Some(usual) = Speed::usual(&speeds).filter(|_| speeds.len() > 1) else { return Vec::new() };
    let mut slow: Vec<_> =
        serving(report).zip(speeds).filter(|(node, own)| is_slow(node, own, &usual)).collect();
    slow.sort_by(|(_, a), (_, b)| b.ms[0].total_cmp(&a.ms[0]));
    let finding = |(node, own): (&Node, Speed)| {
        let mut readers = report
            .clients
            .iter()
            .filter(|client| client.nodes.iter().any(|cell| cell.address == node.address));
        let (message, advice) = match (readers.next(), readers.next()) {
            (Some(only), None) if report.clients.len() > 1 => match is_saturated(report, only) {
                true => return None,
                false => (
                    format!(
                        "Node {} is slow, or else its only client, {}, is",
                        node.address, only.name
                    ),
                    "Load that node from another client with `objload single`, to tell the two apart.",
                ),
            },
            _ => (
                format!("Node {} is slow", node.address),
                "Load it alone with `objload single`, and check its disks, CPU and link.",
            ),
        };
        let rate = |it: &Speed| match usual.active[0] > 0.0 {
            true => speed(it.active[0]),
            false => format!("{} requests/s", per_second(it.active[1])),
        };
        let evidence = format!(
            "It took {}{} ms a request and served {} while it had work; the median node took {} ms and served {}.",
            if node.stats.requests.unfinished > node.stats.requests.ok { "over " } else { "" },
            figure(own.ms[0]),
            rate(&own),
            figure(usual.ms[0]),
            rate(&usual)
        );
        Some(Finding::new(FindingKind::SlowNode, message, evidence, advice).about(&node.address))
    };
    slow.into_iter().filter_map(finding).collect()
}

pub(super) fn failing(report: &Report) -> Vec<Finding> {
    let usual = lower_median(failure_shares(report).filter_map(|(_, share)| share));
    let judge = |(Node { address, stats, .. }, share): (&Node, Option<f64>)| {
        let (share, usual) = (share?, usual?);
        let servers = stats.errors.iter().filter(|(kind, _)| !kind.starts_with("client_"));
        let (kind, &times) = servers.max_by_key(|(_, times)| **times)?;
        (times >= 10 && share >= (10.0 * usual).max(0.01)).then(|| {
            Finding::new(
                FindingKind::FailingNode,
                format!("Node {address} fails more often than the others"),
                format!("{} of its requests failed, most with {}; at the median node {} did.", percent(share, 1.0), plain(kind), percent(usual, 1.0)),
                "Read that node's log. Failed requests are in neither the throughput nor the latency.",
            )
            .about(address)
        })
    };
    failure_shares(report).filter_map(judge).collect()
}

pub(super) fn skew(report: &Report) -> Option<Finding> {
    // In pairs each node is asked as much as it can take, whatever it holds.
    let nodes = serving(report).filter(|_| !is_paired(report));
    let usual_requests = lower_median(nodes.clone().map(asked))?;
    let beyond_chance = UNEVEN.max(1.0 + 5.0 / usual_requests.sqrt());
    let fullest = |amount: fn(&Node) -> f64| {
        let node = nodes.clone().max_by(|a, b| amount(a).total_cmp(&amount(b)))?;
        let ratio =
            amount(node) / lower_median(nodes.clone().map(amount)).filter(|&usual| usual > 0.0)?;
        (ratio >= beyond_chance).then_some((node, ratio))
    };
    // A node that is slow or fails delivers less, and that makes no other node's objects large.
    let size = |node: &Node| node.stats.bytes.ok as f64 / node.stats.requests.ok.max(1) as f64;
    let (node, share, evidence) = match (fullest(asked), fullest(size)) {
        (Some((node, ratio)), _) => (
            node,
            format!("got {} of the requests", percent(asked(node), nodes.clone().map(asked).sum())),
            format!(
                "It got {} requests, {ratio:.1} times as many as the median node.",
                count(asked(node) as u64)
            ),
        ),
        (None, Some((node, ratio))) => (
            node,
            format!(
                "served {} of the bytes",
                percent(node.stats.bytes_per_s, report.total.bytes_per_s)
            ),
            format!("Its objects are {ratio:.1} times as large as the median node's."),
        ),
        (None, None) => return None,
    };
    let message = format!("The load is uneven: node {} {share}", node.address);
    let advice = "Read more keys, or check their placement with `objload owners`. `objload paired` loads all nodes alike.";
    Some(Finding::new(FindingKind::Skew, message, evidence, advice).about(&node.address))
}
