//! Cuts the counts of a run into intervals.

use std::time::Duration;

use objload_core::Progress;
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep_until},
};

use super::counts::Counts;

/// How often a load thread reports.
const REPORT_PERIOD: Duration = Duration::from_millis(250);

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
    /// `None` until the first counts arrive.
    current: Option<OpenInterval>,
}

/// The interval that is being counted.
#[derive(Debug, Clone, Copy)]
struct OpenInterval {
    start: Instant,
    /// When its latest counts arrived.
    end: Instant,
    /// When it is to be handed out.
    due: Instant,
}

impl Intervals {
    /// Reads `events`, and cuts intervals of `every`, which should be whole seconds.
    pub fn new(events: UnboundedReceiver<Progress>, every: Duration) -> Self {
        Self {
            events,
            every: every.max(REPORT_PERIOD),
            counts: Counts::default(),
            started: Instant::now(),
            current: None,
        }
    }

    /// Waits for the next event or interval, or returns `None` when every sender is gone.
    /// It may be cancelled without loss.
    pub async fn next(&mut self) -> Option<News> {
        loop {
            let due = self.current.map(|interval| interval.due);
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
                    // Threads report together, so an interval is cut between two of their reports.
                    let start = self.started.max(now - REPORT_PERIOD);
                    let due = start + self.every + REPORT_PERIOD / 2;
                    self.current.get_or_insert(OpenInterval { start, end: now, due }).end = now;
                    self.counts.add(counts);
                }
                _ => {}
            }
            return Some(News::Event(event));
        }
    }

    /// Begins the next interval, and returns the current one unless no counts arrived in it.
    fn cut(&mut self) -> Option<News> {
        let OpenInterval { start, end, due } = self.current?;
        self.current = Some(OpenInterval { start: end, end, due: due + self.every });
        if end <= start {
            return None;
        }
        let interval = Interval { counts: self.counts.clone(), length: end - start };
        self.counts.reset();
        Some(News::Interval(interval))
    }
}
