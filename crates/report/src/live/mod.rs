//! Metrics while a load runs. They are made from its progress events, away from the load threads.

mod prometheus;
mod statsd;

use std::{collections::BTreeMap, time::Duration};

use objload_core::{Live, Progress};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep_until},
};

pub use prometheus::Prometheus;
pub use statsd::Statsd;

/// How often a load thread reports.
const BEAT: Duration = Duration::from_millis(250);

/// Counts by operation and node.
#[derive(Debug, Default, Clone)]
pub struct Counts(BTreeMap<(String, String), Live>);

impl Counts {
    /// Adds what a [`Progress::Load`] holds.
    pub fn add<'a>(&mut self, counts: impl IntoIterator<Item = &'a Live>) {
        for live in counts {
            let row = self.0.entry((live.operation.clone(), live.node.clone())).or_default();
            (row.operation, row.node) = (live.operation.clone(), live.node.clone());
            row.add(live);
        }
    }

    /// A row for each operation on each node.
    pub fn rows(&self) -> impl Iterator<Item = &Live> {
        self.0.values()
    }

    /// One operation, over all nodes.
    pub fn of(&self, operation: &str) -> Live {
        let mut sum = Live::default();
        self.rows().filter(|row| row.operation == operation).for_each(|row| sum.add(row));
        sum
    }
}

/// A stretch of a run.
#[derive(Debug, Default, Clone)]
#[non_exhaustive]
pub struct Interval {
    /// What happened in it. `pending` is the number of requests under way at its end.
    pub counts: Counts,
    /// How long it was.
    pub length: Duration,
}

/// What [`Intervals`] hands out.
#[derive(Debug)]
#[non_exhaustive]
pub enum News {
    /// An event, as it came.
    Event(Progress),
    /// An interval has ended. The last one of a run may be short.
    Interval(Interval),
}

/// Passes a run's events on, and cuts its counts into intervals.
#[derive(Debug)]
pub struct Intervals {
    events: UnboundedReceiver<Progress>,
    every: Duration,
    counts: Counts,
    started: Instant,
    /// What the counts cover so far, and when they are due; `None` before the first of a run.
    span: Option<(Instant, Instant, Instant)>,
}

impl Intervals {
    /// With intervals of `every`, which should be whole seconds.
    pub fn new(events: UnboundedReceiver<Progress>, every: Duration) -> Self {
        Self {
            events,
            every: every.max(BEAT),
            counts: Counts::default(),
            started: Instant::now(),
            span: None,
        }
    }

    /// `None` when every sender is gone. It may be cancelled without loss.
    pub async fn next(&mut self) -> Option<News> {
        loop {
            let due = self.span.map(|(_, _, due)| due);
            let event = tokio::select! {
                biased;
                event = self.events.recv() => event,
                () = sleep_until(due.unwrap_or(self.started)), if due.is_some() => match self.cut() {
                    Some(interval) => return Some(interval),
                    None => continue,
                },
            };
            let Some(event) = event else { return self.cut() };
            let now = Instant::now();
            match &event {
                Progress::Started { .. } => self.started = now,
                Progress::Load(counts) => {
                    // Threads report together, so an interval is cut between two of their beats.
                    let from = self.started.max(now - BEAT);
                    self.span.get_or_insert((from, now, from + self.every + BEAT / 2)).1 = now;
                    self.counts.add(counts);
                }
                _ => {}
            }
            return Some(News::Event(event));
        }
    }

    fn cut(&mut self) -> Option<News> {
        let (from, to, due) = self.span?;
        self.span = Some((to, to, due + self.every));
        let counts = (to > from).then(|| self.counts.clone())?;
        for row in self.counts.0.values_mut() {
            let old = std::mem::take(row);
            (row.operation, row.node, row.pending) = (old.operation, old.node, old.pending);
        }
        Some(News::Interval(Interval { counts, length: to - from }))
    }
}
