//! The rate at which turns start in an open loop.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Error, Share};

const RATES: std::ops::RangeInclusive<f64> = 1e-4..=1e7;

/// When turns are due, however fast the server answers.
///
/// ```
/// use objload_core::{GapDistribution, Pace, Plan};
///
/// let mut plan = Plan::default();
/// plan.pace = Some(Pace::steady(500.0, GapDistribution::Poisson));
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pace {
    /// The rates, one after the other, from the opening of the window. After the last they start
    /// over. A warm-up runs at the first rate that is above 0.
    pub steps: Vec<Step>,
    /// How the gaps between turns vary about their mean.
    pub gaps: GapDistribution,
    /// The time of each turn, which takes the place of the steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) times: Option<Arc<[Duration]>>,
    /// The share that has all of those times to itself, if they are not the whole run's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    owner: Option<Share>,
}

/// A rate, held for a time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Turns a second, over all clients. A rate of 0 is a pause.
    pub rate: f64,
    /// How many seconds the step lasts. `None` means until the run ends.
    pub for_s: Option<f64>,
}

/// How the gaps between turns vary about their mean.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapDistribution {
    /// All gaps are equal.
    Fixed,
    /// The gaps are exponentially distributed, as with many independent users.
    Poisson,
    /// The gaps are spread evenly, by up to this fraction of the mean either way.
    Uniform(f64),
}

impl Pace {
    /// Goes through `steps` in order.
    pub fn new(steps: Vec<Step>, gaps: GapDistribution) -> Self {
        Self { steps, gaps, times: None, owner: None }
    }

    /// Keeps one rate for the whole run.
    pub fn steady(rate: f64, gaps: GapDistribution) -> Self {
        Self::new(vec![Step { rate, for_s: None }], gaps)
    }

    /// Makes turn number `k` due at `times[k]` after the window opens, and ends the run after the
    /// last of them. The times must be in rising order, and the plan must have no warm-up.
    pub fn at(times: impl Into<Arc<[Duration]>>) -> Self {
        Self { times: Some(times.into()), ..Self::new(Vec::new(), GapDistribution::Fixed) }
    }

    /// Like [`at`](Self::at), for a client that knows only its own times, and may have none. Its
    /// turn [`share.number(n)`](Share::number) is due at `times[n]`. `share` must be the plan's.
    pub fn of_share(times: impl Into<Arc<[Duration]>>, share: Share) -> Self {
        Self { owner: Some(share), ..Self::at(times) }
    }

    /// How many turns `share` has, if their times are given.
    pub(crate) fn given_turns(&self, share: Share) -> Option<u64> {
        let count = self.times.as_ref()?.len() as u64;
        Some(if self.owner.is_some() { count } else { share.of(count) })
    }

    /// If the times are given, when one more turn would be due after their mean gap.
    pub(crate) fn end_of_given_times(&self) -> Option<Duration> {
        let times @ [first, .., last] = self.times.as_deref()? else { return None };
        last.checked_add((*last - *first).div_f64((times.len() - 1) as f64))
    }

    /// Whether the plan itself makes the load rise and fall over the run.
    pub fn varies(&self) -> bool {
        self.times.is_some() || self.steps.len() > 1
    }

    pub(crate) fn check(&self, warmup: Duration) -> Result<(), Error> {
        match &self.times {
            Some(_) if !warmup.is_zero() => {
                Err(Error::invalid("a pace of given times cannot have a warm-up"))
            }
            Some(times) if (times.is_empty() && self.owner.is_none()) || !times.is_sorted() => {
                Err(Error::invalid("a pace needs at least one time, and its times in rising order"))
            }
            Some(_) => Ok(()),
            None => self.check_steps(),
        }
    }

    fn check_steps(&self) -> Result<(), Error> {
        let is_valid = |step: &Step| {
            (step.rate == 0.0 || RATES.contains(&step.rate))
                && step.for_s.is_none_or(|seconds| seconds >= 1e-3 && seconds.is_finite())
        };
        if !self.steps.iter().all(is_valid) || self.first_rate().is_none() {
            return Err(Error::invalid(
                "a rate must be from 0.0001 to 10,000,000 a second, and last at least 1 ms; \
                 a step of 0 is a pause between others",
            ));
        }
        match self.gaps {
            GapDistribution::Uniform(spread) if !(0.0..=1.0).contains(&spread) => {
                Err(Error::invalid("the spread of uniform gaps must be from 0 to 1"))
            }
            _ => Ok(()),
        }
    }

    /// The first rate above 0 that a run can reach.
    pub(crate) fn first_rate(&self) -> Option<f64> {
        let step = self.steps.iter().find(|step| step.rate > 0.0 || step.for_s.is_none())?;
        (step.rate > 0.0).then_some(step.rate)
    }

    /// The pace for a report, which has no room for millions of times.
    pub(crate) fn describe(&self) -> serde_json::Value {
        match &self.times {
            Some(times) => serde_json::json!({ "given_times": times.len() }),
            None => serde_json::json!(self),
        }
    }

    /// The time that lies `position` mean gaps into the schedule, if the schedule gets that far.
    pub(crate) fn time_at(&self, mut position: f64) -> Option<Duration> {
        if let Some(times) = &self.times {
            return times
                .get(position as usize / self.owner.map_or(1, Share::count) as usize)
                .copied();
        }
        let mut start_s = 0.0;
        if let Some(cycle_s) = self.steps.iter().map(|step| step.for_s).sum::<Option<f64>>() {
            let per_cycle: f64 = self.steps.iter().flat_map(Step::turns).sum();
            start_s = position.div_euclid(per_cycle) * cycle_s;
            position = position.rem_euclid(per_cycle);
        }
        for step in &self.steps {
            match step.turns().zip(step.for_s) {
                Some((turns, seconds)) if position >= turns => {
                    position -= turns;
                    start_s += seconds;
                }
                _ => return Duration::try_from_secs_f64(start_s + position / step.rate).ok(),
            }
        }
        // Rounding has put the position at the very end of a cycle.
        Duration::try_from_secs_f64(start_s).ok()
    }
}

impl Step {
    /// How many turns the step holds on average, if it ends.
    fn turns(&self) -> Option<f64> {
        self.for_s.map(|seconds| seconds * self.rate)
    }
}
