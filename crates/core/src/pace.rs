//! When turns are due in an open loop. The schedule follows from the plan alone, so a late
//! wake-up never shifts it, and every member of a fleet computes the same one.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use crate::{Error, Share};

const MAX_RATE: f64 = 1e7;

/// A schedule of turns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pace {
    /// The rates, one after the other. After the last they start over.
    pub steps: Vec<Step>,
    /// How the gaps vary about their mean.
    pub gaps: Gaps,
}

/// A rate, held for a time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Turns a second, over all shares.
    pub rate: f64,
    /// For how many seconds; `None` is for good.
    pub for_s: Option<f64>,
}

/// How the gaps between turns vary about their mean.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gaps {
    /// Not at all.
    Fixed,
    /// Exponentially, as with independent users.
    Poisson,
    /// Evenly, by up to this fraction of the mean either way.
    Uniform(f64),
}

impl Pace {
    /// The given steps, with the given gaps.
    pub fn new(steps: Vec<Step>, gaps: Gaps) -> Self {
        Self { steps, gaps }
    }

    /// One rate for the whole run.
    pub fn steady(rate: f64, gaps: Gaps) -> Self {
        Self::new(vec![Step { rate, for_s: None }], gaps)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let sound = |step: &Step| {
            (1e-4..=MAX_RATE).contains(&step.rate) && step.for_s.is_none_or(|time| time >= 1e-3)
        };
        if self.steps.is_empty() || !self.steps.iter().all(sound) {
            return Err(Error::invalid(
                "a rate must be from 0.0001 to 10,000,000 a second, and last at least 1 ms",
            ));
        }
        match self.gaps {
            Gaps::Uniform(spread) if !(0.0..=1.0).contains(&spread) => {
                Err(Error::invalid("the spread of uniform gaps must be from 0 to 1"))
            }
            _ => Ok(()),
        }
    }

    /// The times at which the turns of `share` are due, from the start of the load.
    pub(crate) fn schedule(&self, seed: u64, share: Share) -> Schedule {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut schedule =
            Schedule { pace: self.clone(), rng, share, step: 0, step_start: 0.0, turns: 0.0 };
        (0..share.index()).for_each(|_| schedule.advance());
        schedule
    }
}

pub(crate) struct Schedule {
    pace: Pace,
    rng: Xoshiro256PlusPlus,
    share: Share,
    step: usize,
    step_start: f64,
    /// Mean gaps since the step began. Counting these, not seconds, keeps fixed gaps exact.
    turns: f64,
}

impl Schedule {
    fn advance(&mut self) {
        self.turns += match self.pace.gaps {
            Gaps::Fixed => 1.0,
            Gaps::Poisson => self.rng.sample(Exp1),
            Gaps::Uniform(spread) => 1.0 + spread * self.rng.random_range(-1.0..1.0),
        };
        while let Step { rate, for_s: Some(time) } = self.pace.steps[self.step]
            && self.turns >= rate * time
        {
            self.turns -= rate * time;
            self.step_start += time;
            self.step = (self.step + 1) % self.pace.steps.len();
        }
    }
}

impl Iterator for Schedule {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let due = self.step_start + self.turns / self.pace.steps[self.step].rate;
        (0..self.share.count()).for_each(|_| self.advance());
        Duration::try_from_secs_f64(due).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within(pace: &Pace, share: Share, seconds: u64) -> Vec<Duration> {
        pace.schedule(7, share).take_while(|due| *due < Duration::from_secs(seconds)).collect()
    }

    #[test]
    fn every_kind_of_gap_keeps_the_mean_rate() {
        assert_eq!(within(&Pace::steady(100.0, Gaps::Fixed), Share::WHOLE, 10).len(), 1000);
        for gaps in [Gaps::Poisson, Gaps::Uniform(1.0)] {
            let turns = within(&Pace::steady(10_000.0, gaps), Share::WHOLE, 10).len();
            assert!((99_000..101_000).contains(&turns), "{gaps:?}: {turns}");
        }
    }

    #[test]
    fn steps_follow_each_other_and_start_over() {
        let steps =
            [(10.0, 1.0), (100.0, 2.0)].map(|(rate, time)| Step { rate, for_s: Some(time) });
        let pace = Pace::new(steps.into(), Gaps::Fixed);
        assert_eq!([1, 3, 4].map(|s| within(&pace, Share::WHOLE, s).len()), [10, 210, 220]);
    }

    #[test]
    fn the_shares_of_a_fleet_make_up_the_whole_schedule() {
        let pace = Pace::steady(500.0, Gaps::Poisson);
        let mut shared: Vec<_> =
            (0..3).flat_map(|i| within(&pace, Share::new(i, 3).unwrap(), 2)).collect();
        shared.sort();
        assert_eq!(shared, within(&pace, Share::WHOLE, 2));
    }
}
