//! The summary of an access log as one page.

use maud::{Markup, PreEscaped, html};
use objload_core::report::{CachePoint, TracePoint, TraceSummary};

use super::{
    charts::{WIDTH, legend},
    page::{document, lines, marked_table, section},
};
use crate::{
    plot::{Axis, Plot},
    table::Table,
    trace,
    units::{Unit, count},
};

/// The summary of an access log, as an HTML page that needs no other file.
pub fn trace_html(summary: &TraceSummary) -> String {
    let table = |table: Table| marked_table(&table, |_| false);
    let body = html! {
        p.soft { "objload trace" }
        h1 { (trace::answer(summary)) }
        (lines(trace::headline(summary).into_iter().chain(trace::caveats(summary))))
        @if let Some(rows) = trace::curve(summary) {
            (section("Hit ratio by cache size", html! { (curve(&summary.curve)) (table(rows)) }))
        }
        @if summary.timeline.len() > 1 { (section("Rate over time", timelines(summary))) }
        (section("Operations", table(trace::operations(summary))))
        @if let Some(rows) = trace::sizes(summary) { (section("Sizes", table(rows))) }
        (section("Keys", table(trace::hottest(summary))))
    };
    document(
        &format!("objload: a log of {} requests", count(summary.requests)),
        PreEscaped(""),
        body,
    )
}

fn curve(points: &[CachePoint]) -> Markup {
    let sizes = || points.iter().map(|point| point.cache_bytes as f64);
    let unit = Unit::suiting(sizes());
    let least = sizes().fold(f64::MAX, f64::min) / unit.size;
    let most = sizes().fold(0.0, f64::max) / unit.size;
    let plot = Plot {
        x: Axis::logarithmic(&format!("cache size, {}B", unit.prefix), least, most),
        y: Axis::up_to("% served from the cache", 100.0),
        width: WIDTH,
    };
    let line = |class: &str, ratio: fn(&CachePoint) -> f64| {
        let places =
            || points.iter().map(|it| (it.cache_bytes as f64 / unit.size, 100.0 * ratio(it)));
        html! {
            polyline.(class) points=(plot.points(places())) {}
            @for (x, y) in places().map(|it| plot.place(it)) { circle.(class) cx=(x) cy=(y) r="3" {} }
        }
    };
    let both = html! { (line("c1", |it| it.hit_ratio)) (line("c0", |it| it.byte_hit_ratio)) };
    html! {
        (plot.draw("Hit ratio by cache size", both))
        (legend([("c1".into(), "reads".into()), ("c0".into(), "their bytes".into())]))
    }
}

fn timelines(summary: &TraceSummary) -> Markup {
    let unit = Unit::suiting(summary.timeline.iter().map(|it| it.bytes as f64 / it.duration_s));
    html! {
        (timeline(summary, "c1", "requests/s", |point| point.requests as f64))
        @if summary.bytes > 0 {
            (timeline(summary, "c0", &unit.per_second(), |point| point.bytes as f64 / unit.size))
        }
    }
}

fn timeline(
    summary: &TraceSummary,
    class: &str,
    name: &str,
    amount: impl Fn(&TracePoint) -> f64,
) -> Markup {
    let (unit, unit_s) = trace::time_unit(summary.duration_s);
    let mut outline = vec![(0.0, 0.0)];
    for point in &summary.timeline {
        let rate = amount(point) / point.duration_s;
        outline.extend([point.t_s, point.t_s + point.duration_s].map(|t_s| (t_s / unit_s, rate)));
    }
    outline.push((summary.duration_s / unit_s, 0.0));
    let plot = Plot {
        x: Axis::up_to(unit, summary.duration_s / unit_s),
        y: Axis::up_to(name, 1.08 * outline.iter().map(|(_, rate)| *rate).fold(0.0, f64::max)),
        width: WIDTH,
    };
    plot.draw(
        &format!("{name} over time"),
        html! { polygon.(class) points=(plot.points(outline)) {} },
    )
}
