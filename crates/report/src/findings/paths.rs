//! Finds a slow client, and a slow path between one client and one node.
//!
//! Each client's requests to a node are compared with the other clients' requests of the same kind
//! to the same node. They met the same queue there, so a difference lies in the client or the path.

use std::collections::BTreeMap;

use objload_core::{
    Report,
    report::{ClientNodeStats, ClientRow, Finding, FindingKind},
};

use super::statistics::{Effect, lower_median, times_as_slow};
use crate::units::{percent, speed};

const SMALLEST_RATIO: f64 = 1.3;
/// Requests that are under way together are not independent, so the variance is taken as larger.
const DEPENDENCE: f64 = 2.0;
/// The variance of log time that is assumed where a report holds only totals.
const ASSUMED_VARIANCE: f64 = 0.25;

/// One client's requests to one node, beside the other clients' to that node.
struct Path<'a> {
    stats: &'a ClientNodeStats,
    effect: Effect,
}

/// A slow client or path.
pub(super) struct Fault<'a> {
    pub finding: Finding,
    /// For a path, its node, and the logarithm of how much slower it makes that node look.
    pub node: Option<(&'a str, f64)>,
}

/// Sums over one client's requests of one kind to one node, or over several clients'.
#[derive(Debug, Default, Clone, Copy)]
struct Group {
    count: f64,
    bytes: f64,
    log_time: f64,
    spread: f64,
    freedom: f64,
}

type GroupKey<'a> = (&'a str, &'a str, u8);

pub(super) fn faults(report: &Report) -> Vec<Fault<'_>> {
    if report.clients.len() < 2 {
        return Vec::new();
    }
    let cells = || report.clients.iter().flat_map(|client| &client.nodes);
    let timed: f64 = cells().flat_map(|cell| &cell.times).map(|row| row.count as f64).sum();
    let all_are_timed = report.clients.iter().all(|client| {
        client.lost.is_some() || client.nodes.iter().any(|cell| !cell.times.is_empty())
    });
    let uses_times = all_are_timed && timed >= report.total.requests.unfinished as f64;
    let mut totals = BTreeMap::<GroupKey, Group>::new();
    for (key, group) in cells().flat_map(|cell| groups(cell, uses_times)) {
        totals.entry(key).or_default().add(group, 1.0);
    }

    let path_count = cells().count();
    let mut faults = Vec::new();
    for client in &report.clients {
        let path =
            |stats| Some(Path { stats, effect: effect_of(&groups(stats, uses_times), &totals)? });
        let paths: Vec<_> = client.nodes.iter().filter_map(path).collect();
        faults.extend(slow_client(report, client, &paths));
        faults.extend(slow_path(report, client, &paths, path_count));
    }
    faults
}

impl Group {
    fn add(&mut self, other: Self, sign: f64) {
        self.count += sign * other.count;
        self.bytes += sign * other.bytes;
        self.log_time += sign * other.log_time;
        self.spread += sign * other.spread;
        self.freedom += sign * other.freedom;
    }
}

/// The cell's rows, or without `uses_times` one group for the time that each byte took.
fn groups(cell: &ClientNodeStats, uses_times: bool) -> Vec<(GroupKey<'_>, Group)> {
    if uses_times {
        let rows = cell.times.iter().filter(|row| row.count > 0);
        return Vec::from_iter(rows.map(|row| {
            let group = Group {
                count: row.count as f64,
                bytes: row.bytes as f64,
                log_time: row.log_time.sum,
                spread: row.log_time.spread(row.count),
                freedom: row.count as f64 - 1.0,
            };
            ((cell.address.as_str(), row.operation.as_str(), row.size_group), group)
        }));
    }
    let count = cell.requests.ok as f64 + cell.requests.unfinished as f64;
    let log_time = count * (cell.busy_s / cell.bytes.delivered() as f64).ln();
    let group = Group { count, log_time, ..Group::default() };
    Vec::from_iter(log_time.is_finite().then_some(((cell.address.as_str(), "", 0), group)))
}

fn effect_of(own: &[(GroupKey, Group)], totals: &BTreeMap<GroupKey, Group>) -> Option<Effect> {
    let mut weights = 0.0;
    let mut log_ratio = 0.0;
    let mut log_size_ratio = 0.0;
    let mut variance = 0.0;
    for (key, own) in own {
        let all = totals[key];
        let mut others = all;
        others.add(*own, -1.0);
        if others.count < 0.5 {
            continue;
        }
        let samples = 1.0 / (1.0 / own.count + 1.0 / others.count);
        let weight = samples * (all.log_time / all.count / 2.0).exp();
        let size = |group: &Group| 1.0 + group.bytes / group.count;
        weights += weight;
        log_ratio += weight * (own.log_time / own.count - others.log_time / others.count);
        log_size_ratio += weight * (size(own) / size(&others)).ln();
        variance +=
            weight.powi(2) * (all.spread + 2.0 * ASSUMED_VARIANCE) / (all.freedom + 2.0) / samples;
    }
    // A larger object takes no less time, and at most more in proportion.
    let size_effect = log_size_ratio / weights / 2.0;
    let effect = Effect {
        estimate: log_ratio / weights - size_effect,
        error: (DEPENDENCE * variance).sqrt() / weights,
        bias_below: size_effect.abs(),
        bias_above: size_effect.abs(),
    };
    effect.least(1.0).is_finite().then_some(effect)
}

/// The effect that several paths have in common. Each counts by how well it is known.
fn combine<'a>(effects: impl Iterator<Item = &'a Effect> + Clone) -> Option<Effect> {
    let weight = |effect: &Effect| 1.0 / effect.error.powi(2).max(1e-4);
    let total: f64 = effects.clone().map(weight).sum();
    let mean = |figure: &dyn Fn(&Effect) -> f64| {
        effects.clone().map(|effect| weight(effect) * figure(effect)).sum::<f64>() / total
    };
    (total > 0.0).then(|| Effect {
        estimate: mean(&|it| it.estimate),
        error: mean(&|it| weight(it) / total * it.error.powi(2)).sqrt(),
        bias_below: mean(&|it| it.bias_below),
        bias_above: mean(&|it| it.bias_above),
    })
}

/// The share of all request time that `busy_s` holds beyond what it would have without `effect`.
fn cost(report: &Report, busy_s: f64, effect: Effect) -> f64 {
    (1.0 - (-effect.estimate).exp()) * busy_s / report.total.busy_s
}

fn slow_client(report: &Report, client: &ClientRow, paths: &[Path]) -> Option<Fault<'static>> {
    let effect = combine(paths.iter().map(|path| &path.effect))?;
    let is_slow_with_most =
        lower_median(paths.iter().map(|it| it.effect.estimate))? >= effect.estimate / 3.0;
    if !is_slow_with_most || !effect.surely_exceeds(SMALLEST_RATIO, report.clients.len()) {
        return None;
    }
    let cost = cost(report, paths.iter().map(|path| path.stats.busy_s).sum(), effect);
    let evidence = format!(
        "With the same nodes it is {}, and it got {}. That cost {} of all request time.",
        times_as_slow(effect.ratio(), "the other clients"),
        speed(client.bytes_per_s),
        percent(cost, 1.0),
    );
    let message = format!("Client {} is slow", client.name);
    let advice = "Check that host's link, MTU and other work, or run without it.";
    let finding = Finding::new(FindingKind::SlowClient, message, evidence, advice);
    Some(Fault {
        finding: finding.about(&client.name).with_ratio(effect.ratio()).costing(cost),
        node: None,
    })
}

/// The client's slowest path, if it is slow even beside the client's other paths.
fn slow_path<'a>(
    report: &Report,
    client: &ClientRow,
    paths: &[Path<'a>],
    tests: usize,
) -> Option<Fault<'a>> {
    let worst = paths.iter().max_by(|a, b| a.effect.least(3.0).total_cmp(&b.effect.least(3.0)))?;
    let node = worst.stats.address.as_str();
    let elsewhere =
        combine(paths.iter().filter(|it| it.stats.address != node).map(|it| &it.effect))?;
    // A client that is slow everywhere shows it more at nodes with shorter queues.
    if elsewhere.estimate >= worst.effect.estimate / 3.0 {
        return None;
    }
    let effect = Effect {
        estimate: worst.effect.estimate - elsewhere.estimate.max(0.0),
        error: worst.effect.error.hypot(elsewhere.error),
        ..worst.effect
    };
    if !effect.surely_exceeds(SMALLEST_RATIO, tests) {
        return None;
    }

    let cost = cost(report, worst.stats.busy_s, effect);
    let evidence = format!(
        "With that node the client is {}, though it is not slow with other nodes. That cost {} of all request time.",
        times_as_slow(effect.ratio(), "the other clients"),
        percent(cost, 1.0),
    );
    let message = format!("The path from client {} to node {node} is slow", client.name);
    let advice =
        "Check the links and switch ports between those two, and the route that they take.";
    let finding = Finding::new(FindingKind::SlowPath, message, evidence, advice)
        .about(&format!("{} to {node}", client.name))
        .with_ratio(effect.ratio())
        .costing(cost);
    let at_node = report.nodes.iter().find(|it| it.address == node)?.stats.requests.ok;
    let share_of_node = worst.stats.requests.ok as f64 / at_node.max(1) as f64;
    Some(Fault { finding, node: Some((node, share_of_node * effect.estimate)) })
}
