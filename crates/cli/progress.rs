//! The progress bar. It is drawn only on a terminal.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use objload_core::{Live, Progress};
use objload_report::units::{bytes, count, per_second, throughput};

use crate::exit::warn;

/// The live rate is over about this long.
const SPAN: Duration = Duration::from_secs(2);

pub struct Display {
    bar: ProgressBar,
    quiet: bool,
    load: Option<Load>,
}

struct Load {
    duration: Option<Duration>,
    turns: Option<u64>,
    total: Live,
    /// Recent times, with the bytes and the requests up to each.
    history: VecDeque<(Instant, u64, u64)>,
    began: Instant,
}

impl Display {
    pub fn new(quiet: bool) -> Self {
        Self {
            bar: if quiet { ProgressBar::hidden() } else { ProgressBar::no_length() },
            quiet,
            load: None,
        }
    }

    pub fn show(&mut self, event: Progress) {
        match event {
            Progress::Notice(text) if !self.quiet => self.bar.suspend(|| warn(&text)),
            Progress::Step { what, done, total } => {
                self.load = None;
                self.draw(
                    total.map(|total| done as f64 / total as f64),
                    format!("{what}: {}", count(done)),
                );
            }
            Progress::Transfer { done, total } => {
                let text = format!(
                    "{}, {}",
                    bytes(done),
                    throughput(done as f64 / self.bar.elapsed().as_secs_f64())
                );
                self.draw(total.map(|total| done as f64 / total as f64), text);
            }
            // Each member of a fleet says so, for its own part.
            Progress::Started { duration, turns } => match &mut self.load {
                Some(load) => load.turns = load.turns.zip(turns).map(|(all, more)| all + more),
                None => {
                    let (began, total) = (Instant::now(), Live::default());
                    self.load = Some(Load {
                        duration,
                        turns,
                        total,
                        history: [(began, 0, 0)].into(),
                        began,
                    });
                }
            },
            Progress::Load(counts) if !self.bar.is_hidden() => {
                if let Some((done, text)) = self.load.as_mut().and_then(|load| load.update(&counts))
                {
                    self.draw(done, text);
                }
            }
            _ => {}
        }
    }

    fn draw(&self, done: Option<f64>, text: String) {
        let template = if done.is_some() {
            "{bar:20} {percent:>3}% {wide_msg}"
        } else {
            "{spinner} {wide_msg}"
        };
        self.bar.set_style(
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
        );
        self.bar.update(|state| {
            state.set_len(1000);
            state.set_pos((done.unwrap_or(0.0).min(1.0) * 1000.0) as u64);
        });
        self.bar.set_message(text);
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Load {
    fn update(&mut self, counts: &[Live]) -> Option<(Option<f64>, String)> {
        // Threads report in a burst. What came before the first of a burst is a whole interval.
        let (now, before) = (Instant::now(), self.total.clone());
        counts.iter().for_each(|live| self.total.add(live));
        let &(latest, ..) = self.history.back()?;
        if now - latest < Duration::from_millis(150) {
            *self.history.back_mut()? = (latest, self.total.bytes, self.total.ok);
            return None;
        }
        let &(from, bytes, ok) = self.history.front()?;
        self.history.retain(|(time, ..)| now - *time <= SPAN);
        self.history.push_back((now, self.total.bytes, self.total.ok));
        let seconds = (latest - from).as_secs_f64().max(1e-3);
        let by_time = self.duration.map(|duration| (now - self.began).div_duration_f64(duration));
        let by_count =
            self.turns.map(|turns| (self.total.ok + self.total.failed) as f64 / turns as f64);
        let text = format!(
            "{}, {} requests/s, {} failed",
            throughput((before.bytes - bytes) as f64 / seconds),
            per_second((before.ok - ok) as f64 / seconds),
            count(self.total.failed)
        );
        Some((by_time.into_iter().chain(by_count).reduce(f64::max), text))
    }
}
