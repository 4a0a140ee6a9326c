//! Ends a run when its throughput is known well enough, or when too many requests have failed.

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{progress::TickCounts, stability::relative_margin};
use crate::{
    ErrorLimit, Plan, Report,
    report::{Ending, Stability},
};

/// The newest ticks are left out, because some threads and clients have yet to report them.
const UNSETTLED_TICKS: u64 = 2;
/// Stability is judged once a second.
const TICKS_PER_LOOK: u64 = 4;
/// Past this many samples, neighbours are joined, so that a long run takes no more memory.
const MAX_SAMPLES: usize = 4096;

/// Holds the counts of all threads and clients against [`Plan::until_stable`] and
/// [`Plan::max_errors`]. [`run`](crate::run) has one of its own; a fleet's coordinator has one for
/// all its members.
#[derive(Debug)]
pub struct EarlyStop {
    ticks: UnboundedReceiver<TickCounts>,
    max_errors: Option<ErrorLimit>,
    begun: u64,
    failed: u64,
    stability: Option<Stability>,
    samples: Vec<Sample>,
    ticks_per_sample: u64,
    next_look: u64,
    ending: Option<Ending>,
}

#[derive(Debug, Default, Clone, Copy)]
struct Sample {
    bytes: f64,
    ok: f64,
}

impl EarlyStop {
    /// Returns it with the sender that the counts are to be given to.
    pub fn new(plan: &Plan) -> (Self, UnboundedSender<TickCounts>) {
        let (sender, ticks) = unbounded_channel();
        let early_stop = Self {
            ticks,
            max_errors: plan.max_errors,
            begun: 0,
            failed: 0,
            stability: plan.until_stable.map(Stability::unknown),
            samples: Vec::new(),
            ticks_per_sample: 1,
            next_look: TICKS_PER_LOOK + UNSETTLED_TICKS,
            ending: None,
        };
        (early_stop, sender)
    }

    /// Follows the counts until `load` has ended, and calls `stop` if it should end early.
    pub async fn watch<T>(&mut self, load: impl Future<Output = T>, stop: impl Fn(Ending)) -> T {
        let mut load = std::pin::pin!(load);
        loop {
            tokio::select! {
                biased;
                Some(counts) = self.ticks.recv() => self.add(counts),
                output = &mut load => {
                    while let Ok(counts) = self.ticks.try_recv() {
                        self.add(counts);
                    }
                    return output;
                }
            }
            if let Some(ending) = self.ending {
                stop(ending);
            }
        }
    }

    /// Why the run was to end early, if it was.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// Says in `report` how closely the throughput came to be known.
    pub fn add_to(&self, report: &mut Report) {
        report.stability = self.stability;
    }

    fn add(&mut self, counts: TickCounts) {
        if self.ending.is_some() {
            return;
        }
        self.failed = self.failed.saturating_add(counts.failed);
        self.begun = self.begun.saturating_add_signed(counts.begun);
        if self.max_errors.is_some_and(|limit| limit.is_surely_exceeded(self.failed, self.begun)) {
            self.ending = Some(Ending::TooManyErrors);
        } else if self.stability.is_some() {
            self.add_sample(counts);
            if counts.tick >= self.next_look {
                self.next_look = counts.tick.saturating_add(TICKS_PER_LOOK);
                self.judge_stability(counts.tick - UNSETTLED_TICKS);
            }
        }
    }

    fn add_sample(&mut self, counts: TickCounts) {
        while counts.tick / self.ticks_per_sample >= MAX_SAMPLES as u64 {
            let join = |pair: &[Sample]| Sample {
                bytes: pair.iter().map(|sample| sample.bytes).sum(),
                ok: pair.iter().map(|sample| sample.ok).sum(),
            };
            self.samples = self.samples.chunks(2).map(join).collect();
            self.ticks_per_sample *= 2;
        }
        let index = (counts.tick / self.ticks_per_sample) as usize;
        if index >= self.samples.len() {
            self.samples.resize(index + 1, Sample::default());
        }
        self.samples[index].bytes += counts.bytes as f64;
        self.samples[index].ok += counts.ok as f64;
    }

    fn judge_stability(&mut self, settled_ticks: u64) {
        let Some(stability) = &mut self.stability else { return };
        let settled = &self.samples[..(settled_ticks / self.ticks_per_sample) as usize];
        let has_bodies = settled.iter().any(|sample| sample.bytes > 0.0);
        let work = |sample: &Sample| if has_bodies { sample.bytes } else { sample.ok };
        let margin = relative_margin(&Vec::from_iter(settled.iter().map(work)));
        stability.margin_percent = margin.map(|share| 100.0 * share);
        stability.reached =
            stability.margin_percent.is_some_and(|margin| margin <= stability.target_percent);
        if stability.reached {
            self.ending = Some(Ending::Stable);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn until_stable() -> EarlyStop {
        EarlyStop::new(&Plan { until_stable: Some(2.0), ..Plan::default() }).0
    }

    #[test]
    fn it_is_the_sum_over_all_threads_that_must_be_steady() {
        let mut early_stop = until_stable();
        let ended_at = (0..100).find(|&tick| {
            for thread in 0..64 {
                let bytes = if (tick / 16 + thread) % 2 == 0 { 1000 } else { 0 };
                early_stop.add(TickCounts { tick, bytes, ..TickCounts::default() });
            }
            early_stop.ending().is_some()
        });
        assert_eq!((ended_at, early_stop.ending()), (Some(42), Some(Ending::Stable)));
    }

    #[test]
    fn a_long_run_that_never_settles_keeps_few_samples() {
        let mut early_stop = until_stable();
        for tick in (0..1_000_000).step_by(500) {
            early_stop.add(TickCounts { tick, ok: tick, ..TickCounts::default() });
        }
        assert!(early_stop.ending().is_none() && early_stop.samples.len() <= MAX_SAMPLES);
        assert!(early_stop.stability.unwrap().margin_percent.unwrap() > 10.0);
    }
}
