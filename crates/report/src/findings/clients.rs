//! Whether the number is the client's rather than the cluster's.

use std::collections::BTreeMap;

use objload_core::{
    Report,
    report::{Cell, ClientRow, Finding, FindingKind},
};

use super::{lower_median, upper_median};
use crate::units::{figure, percent, speed};

/// Clients at the limit of a core or of their interface.
pub(super) fn saturated(report: &Report) -> Vec<Finding> {
    let clients = || report.clients.iter();
    clients().filter_map(cpu).chain(clients().filter_map(|client| link(report, client))).collect()
}

pub(super) fn is_saturated(report: &Report, client: &ClientRow) -> bool {
    cpu(client).or_else(|| link(report, client)).is_some()
}

fn cpu(client: &ClientRow) -> Option<Finding> {
    let waited = client.thread_demand - client.busiest_thread;
    let advice = if waited > 0.2 {
        "Give objload cores of its own: stop other work on that host, or lower --threads."
    } else {
        "Add --threads if that host has idle cores, or spread the load with --clients."
    };
    // The kernel's account is too coarse for a shorter window.
    (client.thread_demand >= 0.9 && client.window_s >= 0.2).then(|| {
        let message = format!(
            "Client {} ran out of CPU, so the cluster may be faster than this",
            client.name
        );
        let evidence = format!(
            "Its busiest load thread ran for {} of the window, and waited for a core for {}.",
            percent(client.busiest_thread, 1.0),
            percent(waited, 1.0)
        );
        Finding::new(FindingKind::ClientCpu, message, evidence, advice).about(&client.name)
    })
}

fn link(report: &Report, client: &ClientRow) -> Option<Finding> {
    let link = client.link_bits_per_s?;
    // Reads and writes each have a direction of the link to themselves.
    let writes = report
        .operations
        .iter()
        .filter(|(name, _)| ["put", "put_part", "post"].contains(&name.as_str()));
    let sent = writes.map(|(_, stats)| stats.bytes_per_s).sum::<f64>() / report.total.bytes_per_s;
    let used = client.bytes_per_s * 8.0 * sent.max(1.0 - sent) / link;
    // Far above it, the stated speed is not the true one, as on many virtual interfaces.
    (0.85..=1.05).contains(&used).then(|| {
        Finding::new(
            FindingKind::ClientLink,
            format!(
                "Client {} filled its link, so the cluster may be faster than this",
                client.name
            ),
            format!("Bodies alone took {} of its {} Gbps.", percent(used, 1.0), figure(link / 1e9)),
            "Spread the load with --clients, or over more interfaces with --bind.",
        )
        .about(&client.name)
    })
}

/// Clients that took longer than the others did for the same bytes from the same nodes.
pub(super) fn slow(report: &Report) -> Vec<Finding> {
    fn cells(client: &ClientRow) -> impl Iterator<Item = &Cell> {
        client.nodes.iter().filter(|cell| cell.bytes.delivered() > 0)
    }
    let mut costs = BTreeMap::<&str, Vec<f64>>::new();
    for cell in report.clients.iter().flat_map(cells) {
        costs.entry(&cell.address).or_default().push(cell.busy_s / cell.bytes.delivered() as f64);
    }
    let shared = costs.into_iter().filter(|(_, costs)| costs.len() > 1);
    let usual_cost: BTreeMap<_, _> =
        shared.filter_map(|(node, costs)| Some((node, lower_median(costs)?))).collect();
    let present = || report.clients.iter().filter(|client| client.lost.is_none());
    let per_lane = |client: &ClientRow| client.bytes_per_s / client.concurrency as f64;
    let usual_per_lane = upper_median(present().map(per_lane));
    let judge = |client: &ClientRow| {
        let (mut taken_s, mut usual_s, mut requests) = (0.0, 0.0, 0.0);
        for cell in cells(client) {
            if let Some(cost) = usual_cost.get(cell.address.as_str()) {
                taken_s += cell.busy_s;
                usual_s += cost * cell.bytes.delivered() as f64;
                requests += cell.requests.ok as f64;
            }
        }
        let enough = taken_s >= 0.5 && (requests >= 10.0 || taken_s >= requests);
        let behind = report.pace.is_some() || per_lane(client) * 1.3 <= usual_per_lane?;
        (enough && behind && taken_s >= 1.5 * usual_s).then(|| {
            Finding::new(
                FindingKind::SlowClient,
                format!("Client {} is slow", client.name),
                format!(
                    "It got {}, and took {:.1} times as long for each byte as other clients did from the same nodes.",
                    speed(client.bytes_per_s),
                    taken_s / usual_s
                ),
                "Check that host's link, MTU and other work, or leave it out of --clients.",
            )
            .about(&client.name)
        })
    };
    present().filter_map(judge).collect()
}
