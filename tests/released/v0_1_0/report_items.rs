//! Every documented item of `objload-report` 0.1.0, with the type that it had.

use std::{
    fmt::Debug, fmt::Display, net::SocketAddr, panic::RefUnwindSafe, panic::UnwindSafe,
    str::FromStr, time::Duration,
};

use objload_core::{Live, Progress, report::Report};
use objload_report::{
    Change, Comparison, Requirement, RequirementError, Verdict, compare, conclude, failure, html,
    live::Counts, live::Interval, live::Intervals, live::News, live::Prometheus, live::Statsd,
    text,
};
use serde::Serialize;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{sendable, typed};

fn change_fields(it: &mut Change) {
    let _: &mut String = &mut it.name;
    let _: &mut Option<f64> = &mut it.old;
    let _: &mut Option<f64> = &mut it.new;
    let _: &mut Option<f64> = &mut it.ratio;
    let _: &mut Option<f64> = &mut it.uncertainty;
    let _: &mut Verdict = &mut it.verdict;
}

implements!(Change: Clone + Debug + RefUnwindSafe + Send + Serialize + Sync + Unpin + UnwindSafe);

fn comparison_fields(it: &mut Comparison) {
    let _: &mut Vec<Change> = &mut it.figures;
    let _: &mut Vec<Change> = &mut it.nodes;
    let _: &mut Vec<String> = &mut it.warnings;
}

implements!(Comparison: Clone + Debug + Display + RefUnwindSafe + Send + Serialize + Sync + Unpin
    + UnwindSafe);

implements!(Counts: Clone + Debug + Default + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn counts_add<'a>(it: &mut Counts, counts: impl IntoIterator<Item = &'a Live>) {
    it.add(counts)
}

fn counts_rows(it: &Counts) -> impl Iterator<Item = &Live> {
    it.rows()
}

fn counts_of(it: &Counts, operation: &str) -> Live {
    it.of(operation)
}

fn interval_fields(it: &mut Interval) {
    let _: &mut Counts = &mut it.counts;
    let _: &mut Duration = &mut it.length;
}

implements!(Interval: Clone + Debug + Default + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

implements!(Intervals: Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

fn intervals_new(events: UnboundedReceiver<Progress>, every: Duration) -> Intervals {
    Intervals::new(events, every)
}

async fn intervals_next(it: &mut Intervals) -> Option<News> {
    sendable(it.next()).await
}

fn news_variants(it: News) -> News {
    use objload_report::live::News::*;
    match it {
        Event(value) => Event(typed::<Progress>(value)),
        Interval(value) => Interval(typed::<objload_report::live::Interval>(value)),
        other => other,
    }
}

implements!(News: Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

implements!(Prometheus: Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

async fn prometheus_listen(address: &str) -> std::io::Result<Prometheus> {
    sendable(Prometheus::listen(address)).await
}

fn prometheus_address(it: &Prometheus) -> SocketAddr {
    it.address()
}

fn prometheus_add(it: &Prometheus, counts: &[Live]) {
    it.add(counts)
}

implements!(Requirement: Clone + Debug + FromStr<Err = RequirementError> + PartialEq + RefUnwindSafe
    + Send + Sync + Unpin + UnwindSafe);

implements!(RequirementError: Clone + Debug + Display + RefUnwindSafe + Send + Sync + Unpin
    + UnwindSafe + std::error::Error);

implements!(Statsd: Debug + RefUnwindSafe + Send + Sync + Unpin + UnwindSafe);

async fn statsd_new(address: &str, prefix: &[&str]) -> std::io::Result<Statsd> {
    sendable(Statsd::new(address, prefix)).await
}

async fn statsd_is_refused(it: &Statsd) -> bool {
    sendable(it.is_refused()).await
}

fn statsd_send(it: &Statsd, lines: impl IntoIterator<Item = impl Display>) {
    it.send(lines)
}

fn statsd_send_interval(it: &Statsd, interval: &Interval) {
    it.send_interval(interval)
}

fn verdict_variants(it: Verdict) -> Verdict {
    use objload_report::Verdict::*;
    match it {
        Better => Better,
        Worse => Worse,
        Noise => Noise,
        Unknown => Unknown,
        other => other,
    }
}

implements!(Verdict: Clone + Copy + Debug + Eq + PartialEq + RefUnwindSafe + Send + Serialize + Sync
    + Unpin + UnwindSafe);

fn call_compare(old: &Report, new: &Report) -> Comparison {
    compare(old, new)
}

fn call_conclude(report: &mut Report, requirements: &[Requirement]) {
    conclude(report, requirements)
}

fn call_failure(report: &Report) -> Option<String> {
    failure(report)
}

fn call_html(report: &Report) -> String {
    html(report)
}

fn call_text(report: &Report) -> String {
    text(report)
}
