//! What happened over the course of the run.

use objload_core::{
    Report,
    report::{Ending, Finding, FindingKind, Latency, Node, Point},
};

use super::{lower_median, quantile};
use crate::units::{count, figure, optional, per_second, percent, speed};

/// A rate for each interval in which all clients were loading: of bytes if there were any.
struct Course<'a> {
    points: Vec<(&'a Point, f64)>,
    of_bytes: bool,
}

impl<'a> Course<'a> {
    /// `None` if the plan itself changes the load over time.
    fn of(report: &'a Report, node: Option<&Node>) -> Option<Self> {
        let present = || report.clients.iter().filter(|client| client.lost.is_none());
        let from = present().map(|client| client.start_s).fold(0.0, f64::max);
        let to = present().map(|client| client.start_s + client.window_s).fold(f64::MAX, f64::min);
        let of_bytes = report.total.bytes_per_s > 0.0;
        let rate = |index: usize, point: &Point| match (node.map(|node| &node.timeline), of_bytes) {
            (None, true) => point.bytes_per_s,
            (None, false) => point.requests_per_s,
            (Some(counts), true) => counts.bytes[index] as f64 / point.duration_s,
            (Some(counts), false) => counts.ok[index] as f64 / point.duration_s,
        };
        let points =
            report.timeline.iter().enumerate().map(|(index, point)| (point, rate(index, point)));
        let points =
            points.filter(|(point, _)| (from..to).contains(&(point.t_s + point.duration_s / 2.0)));
        report.plan["pace"]["steps"][1]
            .is_null()
            .then(|| Self { points: points.collect(), of_bytes })
    }

    fn rates(&self) -> impl Iterator<Item = f64> {
        self.points.iter().map(|(_, rate)| *rate)
    }

    fn show(&self, rate: f64) -> String {
        if self.of_bytes { speed(rate) } else { format!("{} requests/s", per_second(rate)) }
    }
}

/// The longest stall of the whole run, or else of each node.
pub(super) fn stalls(report: &Report) -> Vec<Finding> {
    if let Some(finding) = stall(report, None) {
        return vec![finding];
    }
    // A node that is sometimes asked nothing has gaps of no meaning.
    let always_asked = report.nodes.iter().filter(|node| node.idle_share < 0.05);
    always_asked.filter_map(|node| Some(stall(report, Some(node))?.about(&node.address))).collect()
}

fn stall(report: &Report, node: Option<&Node>) -> Option<Finding> {
    let (course, stats) =
        (Course::of(report, node)?, node.map_or(&report.total, |node| &node.stats));
    let low = (quantile(course.rates(), 0.75)? / 4.0).max(quantile(course.rates(), 1.0)? / 100.0);
    let usual = lower_median(course.rates().filter(|&rate| rate > low))?;
    let begun = &course.points[course.rates().position(|rate| rate > low)?..];
    let end_of = |(point, _): &(&Point, f64)| point.t_s + point.duration_s;
    let last_s = end_of(begun.last()?);
    // The last requests of a counted run thin out by themselves.
    let dips = begun.split(|(_, rate)| *rate > low).filter(|dip| {
        dip.last().is_some_and(|last| report.ending != Ending::Finished || end_of(last) < last_s)
    });
    let dip = dips.max_by_key(|dip| dip.len())?;
    let (from_s, to_s) = (dip.first()?.0.t_s, end_of(dip.last()?));
    // Slow replies that come together leave gaps, and so does a low rate.
    let between_replies_s = 1.5e-3 * stats.latency_ms.total.percentile(90.0).unwrap_or(0.0);
    let between_turns_s = report.pace.as_ref().map_or(0.0, |pace| 20.0 / pace.offered_per_s);
    (to_s - from_s >= between_replies_s.max(between_turns_s).max(0.45)).then(|| {
        let who = node.map_or("The run".into(), |node| format!("Node {}", node.address));
        let end = match to_s < last_s {
            true => format!("and recovered after {:.2} s", to_s - from_s),
            false => "and did not recover".into(),
        };
        let depth = dip.iter().map(|(_, rate)| *rate).fold(low, f64::min);
        Finding::new(
            FindingKind::Stall,
            format!("{who} stalled at {from_s:.2} s, {end}"),
            format!("It fell from a usual {} to {}.", course.show(usual), course.show(depth)),
            "Look in the servers' logs at that time for a restart, a garbage collection or an eviction.",
        )
    })
}

pub(super) fn stuck(report: &Report) -> Option<Finding> {
    let times = &report.total.latency_ms;
    let longest_ended = times.total.max()?;
    let far_longer = (5.0 * longest_ended).max(1e3);
    let stuck = times
        .unfinished
        .buckets()
        .filter(|(age, _)| *age >= far_longer)
        .map(|(_, count)| count as f64)
        .sum::<f64>();
    (stuck > 0.0 && times.total.count() >= 20).then(|| {
        Finding::new(
            FindingKind::StuckRequests,
            "Some requests ran far longer than any that ended, and are not in the latency".into(),
            format!(
                "When the window closed there were {stuck:.0}, the oldest after {} ms. The longest that ended took {} ms.",
                optional(times.unfinished.max()),
                figure(longest_ended)
            ),
            "Lower --timeout to count requests that hang as failures, or run for longer if some objects are that large.",
        )
    })
}

pub(super) fn cold_cache(report: &Report) -> Option<Finding> {
    Some(Finding::new(
        FindingKind::ColdCache,
        "The run began cold, so its figures mix a cold and a warm cluster".into(),
        slow_first_epoch(report).or_else(|| rising(report))?,
        "Add --warmup to measure it warm, or use --epochs to see the passes apart.",
    ))
}

fn slow_first_epoch(report: &Report) -> Option<String> {
    let [first, second] =
        report.epochs.first_chunk()?.each_ref().map(|it| &it.stats.latency_ms.service);
    let slower = |figure: fn(&Latency) -> Option<f64>| {
        figure(first)
            .zip(figure(second))
            .is_some_and(|(cold, warm)| cold >= (2.0 * warm).max(warm + 5.0))
    };
    let enough = first.count().min(second.count()) >= 10;
    (enough && slower(Latency::mean) && slower(|times| times.percentile(50.0))).then(|| {
        format!(
            "The first read of a key took {} ms, and a later one {} ms.",
            optional(first.mean()),
            optional(second.mean())
        )
    })
}

fn rising(report: &Report) -> Option<String> {
    let course = Course::of(report, None)?;
    let third = course.points.len() / 3;
    let part = |index: usize| course.rates().skip(index * third).take(third);
    let (early, late) = (lower_median(part(0))?, lower_median(part(2))?);
    let settles = report.total.latency_ms.total.percentile(90.0)? / 1e3 < report.window_s / 10.0;
    let enough = third >= 3 && settles && report.total.requests.ok >= 100;
    let apart = quantile(part(0), 0.75)? < quantile(part(2), 0.25)?;
    (enough && apart && late >= 1.5 * early).then(|| {
        format!(
            "It rose from {} in the first third of the window to {} in the last.",
            course.show(early),
            course.show(late)
        )
    })
}

pub(super) fn rate_missed(report: &Report) -> Option<Finding> {
    let pace = report.pace.as_ref()?;
    let piled_up = pace.backlog > (pace.offered / 100).max(2);
    // A counted run starts every request in the end, however late.
    let queued = pace.queued_ms.count() > pace.started / 2
        && pace.queued_ms.percentile(50.0)
            > report.total.latency_ms.service.percentile(50.0).map(|ms| ms.max(10.0));
    let advice = match pace.client_fell_behind() {
        true => {
            "The client was late with a connection free: give it more --threads, or a host of its own."
        }
        false => {
            "Every connection was busy: raise -c. If that does not help, the rate is past the cluster's limit."
        }
    };
    (piled_up || queued || (pace.client_fell_behind() && pace.started >= 100)).then(|| {
        Finding::new(
            FindingKind::RateMissed,
            "Requests did not start when they were due".into(),
            format!(
                "{} of them had to wait for a connection, {} ms at the median, and {} never began. The client's own lag was {} ms at p99.",
                percent(pace.queued_ms.count() as f64, pace.offered as f64),
                figure(pace.queued_ms.percentile(50.0).unwrap_or(0.0)),
                count(pace.backlog),
                optional(pace.lag_ms.percentile(99.0))
            ),
            advice,
        )
    })
}

pub(super) fn short_run(report: &Report) -> Option<Finding> {
    let at_once = report.total.busy_s / report.window_s;
    (report.window_s < 2.9 || (report.total.requests.ok as f64) < (2.0 * at_once).max(20.0)).then(
        || {
            Finding::new(
                FindingKind::ShortRun,
                "The run is too short to rely on".into(),
                format!(
                    "{} requests ended well in {:.2} s, with {at_once:.0} at once.",
                    count(report.total.requests.ok),
                    report.window_s
                ),
                "Run for 30 s or more, and until each connection has finished several requests.",
            )
        },
    )
}
