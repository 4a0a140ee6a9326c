//! Follows aisloader's load: a line or an element for each interval, and the last for the whole run.

use std::{fs::File, io::Write, time::Duration};

use objload_core::Progress;
use objload_report::live::{Counts, Intervals, News, Prometheus, Statsd};
use tokio::{
    signal::unix::Signal,
    sync::{mpsc::UnboundedReceiver, oneshot},
};

use super::stats::{self, Span};
use crate::{exit::warn, output::print};

pub struct Watcher {
    /// Standard output if there is none.
    pub file: Option<File>,
    pub json: bool,
    pub every: Option<Duration>,
    pub statsd: Option<Statsd>,
    pub prometheus: Option<Prometheus>,
    pub tracing: bool,
    pub hangup: Signal,
}

impl Watcher {
    /// `window` gives the length of the run once it has ended.
    pub async fn follow(
        mut self,
        events: UnboundedReceiver<Progress>,
        window: oneshot::Receiver<Duration>,
    ) {
        let every = self.every.unwrap_or(Duration::from_secs(10));
        let (mut intervals, mut totals, mut elapsed) =
            (Intervals::new(events, every), Counts::default(), Duration::ZERO);
        self.write(&if self.json { "[".into() } else { stats::heading() });
        loop {
            let news = tokio::select! {
                news = intervals.next() => news,
                _ = self.hangup.recv() => {
                    self.tracing ^= true;
                    let _ = print(if self.tracing { "Detailed latency info is enabled\n" } else { "Detailed latency info is disabled\n" });
                    continue;
                }
            };
            match news {
                None => break,
                Some(News::Event(Progress::Load(counts))) => {
                    totals.add(&counts);
                    self.prometheus.iter().for_each(|it| it.add(&counts));
                }
                Some(News::Interval(interval)) => {
                    elapsed += interval.length;
                    let (span, run) = (
                        Span { counts: &interval.counts, length: interval.length },
                        Span { counts: &totals, length: elapsed },
                    );
                    self.statsd.iter().for_each(|it| it.send(stats::statsd(span, self.tracing)));
                    // What is left at the end of the run shows only in the total.
                    if self
                        .every
                        .is_some_and(|every| span.length + Duration::from_millis(125) >= every)
                    {
                        self.write(&if self.json {
                            stats::json(span) + ","
                        } else {
                            stats::interval_lines(span, run)
                        });
                    }
                }
                Some(_) => {}
            }
        }
        let run = Span { counts: &totals, length: window.await.unwrap_or(elapsed) };
        self.write(&if self.json { stats::json(run) + "\n]\n" } else { stats::final_lines(run) });
        let gauges =
            ["get.throughput:0|g", "get.pending:0|g", "put.throughput:0|g", "put.pending:0|g"];
        self.statsd.iter().for_each(|it| it.send(gauges));
    }

    fn write(&mut self, text: &str) {
        match self.file.as_mut().map(|file| file.write_all(text.as_bytes())) {
            Some(Ok(())) => return,
            Some(Err(error)) => warn(&format!("-stats-output: {error}; the rest is printed")),
            None => {}
        }
        self.file = None;
        let _ = print(text);
    }
}
