//! Finds a NIC that does worse than the others of its client, and one that its traffic goes around.

use objload_core::{
    Report,
    report::{ClientRow, Finding, FindingKind, NicRow},
};

use super::{
    clients::is_full,
    statistics::{Effect, times_as_slow},
};
use crate::units::{bytes, count, percent, speed};

const SMALLEST_RATIO: f64 = 1.3;
/// Requests that are under way together are not independent, so the variance is taken as larger.
const DEPENDENCE: f64 = 2.0;
/// The variance of log time that is assumed until there are enough requests to show it.
const ASSUMED_VARIANCE: f64 = 0.25;
/// Some drivers bring their counts up to date only every second or two.
const SHORTEST_WINDOW_S: f64 = 4.5;

pub(super) fn faults(report: &Report) -> Vec<Finding> {
    let mut found = Vec::new();
    for client in report.clients.iter().filter(|client| client.nics.len() > 1) {
        for nic in &client.nics {
            let finding = bypassed(client, nic)
                .or_else(|| failing(report, client, nic))
                .or_else(|| slow(report, client, nic));
            found.extend(finding.map(|it| it.about(&format!("{} of {}", nic.name, client.name))));
        }
    }
    found
}

/// A source address does not choose the way: the routes do, and the neighbours' ARP tables.
fn bypassed(client: &ClientRow, nic: &NicRow) -> Option<Finding> {
    let kernel = nic.kernel_bytes.filter(|_| client.window_s >= SHORTEST_WINDOW_S)?;
    let directions = [
        ("received", nic.body_bytes.received, kernel.received),
        ("sent", nic.body_bytes.sent, kernel.sent),
    ];
    let (verb, ours, counted) =
        directions.into_iter().find(|&(_, ours, counted)| ours > 1 << 20 && counted < ours / 4)?;
    let message =
        format!("The traffic of {} on client {} went by another interface", nic.name, client.name);
    let evidence = format!(
        "Connections from its address {verb} {} of bodies, but the kernel counted {} on it.",
        bytes(ours),
        bytes(counted)
    );
    let advice = "Give --bind the interfaces' names. If they share a subnet, also set the sysctls arp_ignore=1 and arp_announce=2.";
    Some(Finding::new(FindingKind::BypassedNic, message, evidence, advice))
}

/// Whether both reached much the same nodes. Otherwise a difference may lie in the nodes.
fn are_comparable(a: &NicRow, b: &NicRow) -> bool {
    let common = a.nodes.intersection(&b.nodes).count();
    a.name != b.name && 4 * common >= 3 * a.nodes.len().max(b.nodes.len())
}

fn failing(report: &Report, client: &ClientRow, nic: &NicRow) -> Option<Finding> {
    let requests = nic.requests;
    let never_connected = nic.nodes.is_empty();
    let others = client.nics.iter().filter(|other| never_connected || are_comparable(nic, other));
    let best = others.max_by_key(|other| other.requests.ok).filter(|it| it.requests.ok >= 20)?;
    let evidence = if never_connected && client.window_s >= 1.0 {
        let tried = requests.failed.saturating_add(requests.unfinished);
        (tried > 0).then(|| format!("None of its {} requests got a connection", count(tried)))?
    } else {
        let share = requests.failed_share()?;
        let stands_out = share >= 0.01 && share >= 10.0 * best.requests.failed_share()?;
        (stands_out && requests.failed >= 10)
            .then(|| format!("{} of its requests failed", percent(share, 1.0)))?
    };
    let evidence =
        format!("{evidence}, while {} succeeded on {}.", count(best.requests.ok), best.name);
    let message = format!("NIC {} of client {} is failing", nic.name, client.name);
    let advice = "Check its link and its route to the nodes. NICs that share a subnet need the sysctls arp_ignore=1, arp_announce=2 and rp_filter=2.";
    let lost = if never_connected {
        1.0 / (client.nics.len() * report.clients.len()) as f64
    } else {
        requests.failed as f64 / report.total.requests.finished() as f64
    };
    Some(Finding::new(FindingKind::LaggingNic, message, evidence, advice).costing(lost))
}

/// Each NIC has requests under way in proportion to its speed, so on healthy ones they take
/// equally long. It is compared with the median of the others.
fn slow(report: &Report, client: &ClientRow, nic: &NicRow) -> Option<Finding> {
    if nic.requests.ok == 0 || nic.line_rate_share.is_some_and(is_full) {
        return None;
    }
    let mut others = Vec::from_iter(
        client.nics.iter().filter(|other| other.requests.ok > 0 && are_comparable(nic, other)),
    );
    others.sort_by(|a, b| mean_log_time(a).total_cmp(&mean_log_time(b)));
    let typical = others.get(others.len().checked_sub(1)? / 2)?;
    let effect = Effect {
        estimate: mean_log_time(nic) - mean_log_time(typical),
        error: (DEPENDENCE * (variance_of_mean(nic) + variance_of_mean(typical))).sqrt(),
        bias_below: 0.0,
        bias_above: 0.0,
    };
    if !effect.surely_exceeds(SMALLEST_RATIO, client.nics.len() * report.clients.len()) {
        return None;
    }

    let of_line_rate = |share| format!(", {} of its line rate", percent(share, 1.0));
    let evidence = format!(
        "Its requests were {}. It carried {}{}.",
        times_as_slow(effect.ratio(), &format!("those of {}", typical.name)),
        speed(nic.bytes_per_s),
        nic.line_rate_share.map(of_line_rate).unwrap_or_default(),
    );
    let message = format!("NIC {} of client {} lags", nic.name, client.name);
    let advice = "Check its switch port, MTU, error counters and PCIe width, and other work on the CPUs of its threads.";
    let cost = (1.0 - (-effect.estimate).exp()) * nic.busy_s / report.total.busy_s;
    let finding = Finding::new(FindingKind::LaggingNic, message, evidence, advice);
    Some(finding.with_ratio(effect.ratio()).costing(cost))
}

fn mean_log_time(nic: &NicRow) -> f64 {
    nic.log_time.sum / nic.requests.ok as f64
}

fn variance_of_mean(nic: &NicRow) -> f64 {
    let count = nic.requests.ok as f64;
    (nic.log_time.spread(nic.requests.ok) + 2.0 * ASSUMED_VARIANCE) / (count + 1.0) / count
}
