//! Links that allow bursts, as a token bucket does.
//!
//! Such a link serves a request many times faster after a rest. So the less a node has to do, the
//! faster it seems, and the busiest of several equal nodes seems slow. What each can keep up shows
//! in its costliest requests, which found the bucket empty.

use super::{
    profile::{Profile, Spread},
    statistics::Effect,
};

/// In a queue, time grows at most in proportion to depth. A slope above this comes from bursts.
const STEEPEST_QUEUE: f64 = 1.15;
/// The sustained cost is looked for around this quantile, which a few stragglers do not move.
const SUSTAINED_QUANTILE: f64 = 0.95;
/// Requests count as sustained if the logarithm of their cost is this near to that quantile.
const SUSTAINED_SPAN: f64 = 0.55;
/// If a smaller share of the requests is there, those too may have had part of a burst.
const TRUSTED_SHARE: f64 = 0.15;
/// How far the histogram's bins can move a logarithm, and how far it is doubted below that share.
const BIN_DOUBT: f64 = 0.1;
const RARE_DOUBT: f64 = 0.4;

/// The requests that got no burst.
struct Sustained {
    /// The mean logarithm of their time for each byte, divided by their depth.
    log_cost: f64,
    count: f64,
    share: f64,
}

/// Whether time surely grew faster with depth than any queue makes it. Only large objects can tell,
/// because a small one that waits behind a large one also takes many times as long.
pub(super) fn has_bursts(profile: &Profile) -> bool {
    let Spread { freedom, time, depth, time_by_depth, .. } = profile.spread_of_large_objects();
    let slope = time_by_depth / depth;
    let error = ((time - slope * time_by_depth) / freedom / depth).sqrt();
    slope - 3.0 * error > STEEPEST_QUEUE
}

/// How much slower `own` is than `others` at the speed that each can keep up.
pub(super) fn sustained_effect(own: &Profile, others: &Profile) -> Option<Effect> {
    let class = own.heaviest_class()?;
    let own = sustained(own.log_costs(class))?;
    let others = sustained(others.log_costs(class))?;
    Some(Effect {
        estimate: own.log_cost - others.log_cost,
        error: SUSTAINED_SPAN / 2.0 * (1.0 / own.count + 1.0 / others.count).sqrt(),
        bias_below: if others.share < TRUSTED_SHARE { RARE_DOUBT } else { BIN_DOUBT },
        bias_above: BIN_DOUBT,
    })
}

/// `bins` are logarithms of a cost, each with its number of requests.
fn sustained(mut bins: Vec<(f64, f64)>) -> Option<Sustained> {
    bins.sort_by(|a, b| a.0.total_cmp(&b.0));
    let all: f64 = bins.iter().map(|(_, count)| count).sum();
    let mut passed = 0.0;
    let &(anchor, _) = bins.iter().find(|(_, count)| {
        passed += count;
        passed >= SUSTAINED_QUANTILE * all
    })?;
    bins.retain(|(log_cost, _)| (log_cost - anchor).abs() <= SUSTAINED_SPAN);
    let count: f64 = bins.iter().map(|(_, count)| count).sum();
    let sum: f64 = bins.iter().map(|(log_cost, count)| log_cost * count).sum();
    (count > 0.0).then(|| Sustained { log_cost: sum / count, count, share: count / all })
}
