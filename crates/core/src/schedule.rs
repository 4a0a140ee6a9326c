//! The times at which one client's turns are due. They follow from the pace and the seed alone,
//! so a late wake-up never shifts them, and the members of a fleet agree on them.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::Exp1;

use crate::{GapDistribution, Pace, Share};

/// [`Schedule::skip_until`] draws at most this many random gaps, and takes the rest at their mean.
/// Past this many, the two differ by less than 0.1%.
const MAX_GAPS_DRAWN: u64 = 1 << 22;

/// The times of a share's turns, from the start of the schedule.
#[derive(Clone)]
pub(crate) struct Schedule {
    pace: Pace,
    rng: Xoshiro256PlusPlus,
    /// A share has every `stride`th turn of the whole schedule.
    stride: u64,
    /// Where the next turn lies, in mean gaps. Counting gaps, not seconds, keeps fixed ones exact.
    position: f64,
    /// How many of the share's turns lie before that.
    turns_passed: u64,
}

impl Schedule {
    pub(crate) fn new(pace: Pace, seed: u64, share: Share) -> Self {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut schedule =
            Self { pace, rng, stride: share.count(), position: 0.0, turns_passed: 0 };
        schedule.pass_gaps(share.index());
        schedule
    }

    /// The time of the next turn, which is left in the schedule.
    pub(crate) fn peek(&self) -> Option<Duration> {
        self.pace.time_at(self.position)
    }

    pub(crate) fn turns_passed(&self) -> u64 {
        self.turns_passed
    }

    /// Passes over turns until the next is the share's number `turn`. It never goes back.
    pub(crate) fn advance_to(&mut self, turn: u64) {
        let turns = turn.saturating_sub(self.turns_passed);
        self.pass_gaps(turns * self.stride);
        self.turns_passed += turns;
    }

    /// Skips the turns that are due before `end`, up to `most` of them, and returns how many.
    /// It takes a bounded time, though a long run at a rate that was not served leaves billions.
    pub(crate) fn skip_until(&mut self, end: Duration, most: u64) -> u64 {
        let drawn =
            if self.pace.gaps == GapDistribution::Fixed { 0 } else { MAX_GAPS_DRAWN / self.stride };
        let mut skipped = 0;
        while skipped < most.min(drawn) && self.peek().is_some_and(|due| due < end) {
            self.pass_gaps(self.stride);
            skipped += 1;
        }

        // A binary search finds how many more fit at the mean gap.
        let position_after = |turns: u64| self.position + turns as f64 * self.stride as f64;
        let mut fitting = 0;
        let mut too_many = most - skipped;
        while fitting < too_many {
            let middle = fitting.midpoint(too_many);
            if self.pace.time_at(position_after(middle)).is_some_and(|due| due < end) {
                fitting = middle + 1;
            } else {
                too_many = middle;
            }
        }
        self.position = position_after(fitting);
        self.turns_passed += skipped + fitting;
        skipped + fitting
    }

    fn pass_gaps(&mut self, count: u64) {
        match self.pace.gaps {
            GapDistribution::Fixed => self.position += count as f64,
            GapDistribution::Poisson => {
                for _ in 0..count {
                    self.position += self.rng.sample::<f64, _>(Exp1);
                }
            }
            GapDistribution::Uniform(spread) => {
                for _ in 0..count {
                    self.position += 1.0 + spread * self.rng.random_range(-1.0..1.0);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Step;

    impl Iterator for Schedule {
        type Item = Duration;

        fn next(&mut self) -> Option<Duration> {
            let due = self.peek();
            self.advance_to(self.turns_passed + 1);
            due
        }
    }

    fn within(pace: &Pace, share: Share, seconds: u64) -> Vec<Duration> {
        let end = Duration::from_secs(seconds);
        Schedule::new(pace.clone(), 7, share).take_while(|due| *due < end).collect()
    }

    fn steps(steps: &[(f64, f64)], gaps: GapDistribution) -> Pace {
        let step = |&(rate, seconds): &(f64, f64)| Step { rate, for_s: Some(seconds) };
        Pace::new(steps.iter().map(step).collect(), gaps)
    }

    #[test]
    fn every_kind_of_gap_keeps_the_mean_rate() {
        assert_eq!(
            within(&Pace::steady(100.0, GapDistribution::Fixed), Share::WHOLE, 10).len(),
            1000
        );
        for gaps in [GapDistribution::Poisson, GapDistribution::Uniform(1.0)] {
            let turns = within(&Pace::steady(10_000.0, gaps), Share::WHOLE, 10).len();
            assert!((99_000..101_000).contains(&turns), "{gaps:?}: {turns}");
        }
    }

    #[test]
    fn steps_follow_each_other_and_start_over() {
        let pace = steps(&[(10.0, 1.0), (100.0, 2.0)], GapDistribution::Fixed);
        assert_eq!([1, 3, 4].map(|s| within(&pace, Share::WHOLE, s).len()), [10, 210, 220]);
    }

    #[test]
    fn a_step_of_zero_is_a_pause() {
        let pace =
            steps(&[(0.0, 1.0), (10.0, 1.0), (0.0, 1.0), (10.0, 1.0)], GapDistribution::Fixed);
        let counts = [1, 2, 3, 4, 5].map(|s| within(&pace, Share::WHOLE, s).len());
        assert_eq!(counts, [0, 10, 10, 20, 20]);
        assert!(steps(&[(0.0, 1.0)], GapDistribution::Fixed).check(Duration::ZERO).is_err());
    }

    #[test]
    fn the_shares_of_a_fleet_make_up_the_whole_schedule() {
        let given = Pace::at(Vec::from_iter((0..40).map(|k| Duration::from_millis(k * k))));
        for pace in [Pace::steady(500.0, GapDistribution::Poisson), given] {
            let mut shared: Vec<_> =
                (0..3).flat_map(|i| within(&pace, Share::new(i, 3).unwrap(), 2)).collect();
            shared.sort();
            assert_eq!(shared, within(&pace, Share::WHOLE, 2));
        }
    }

    #[test]
    fn skipping_counts_the_turns_that_walking_does() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for round in 0..200 {
            let gaps =
                [GapDistribution::Fixed, GapDistribution::Poisson, GapDistribution::Uniform(0.5)]
                    [round % 3];
            let mut step = || (rng.random_range(1.0..300.0), rng.random_range(0.01..2.0));
            let pace = steps(&[step(), (0.0, 0.3), step()], gaps);
            let clients = rng.random_range(1..9);
            let share = Share::new(rng.random_range(0..clients), clients).unwrap();
            let most = rng.random_range(0..600);

            let walked = within(&pace, share, 5).len() as u64;
            let skipped = Schedule::new(pace, 7, share).skip_until(Duration::from_secs(5), most);
            assert_eq!(skipped, walked.min(most), "round {round}");
        }
    }

    #[test]
    fn twelve_hours_of_backlog_are_counted_without_walking_them() {
        for (gaps, tolerance) in [(GapDistribution::Fixed, 0), (GapDistribution::Poisson, 20_000)] {
            let mut schedule = Schedule::new(Pace::steady(500_000.0, gaps), 7, Share::WHOLE);
            let turns = schedule.skip_until(Duration::from_secs(12 * 3600), u64::MAX);
            assert!(turns.abs_diff(21_600_000_000) <= tolerance, "{gaps:?}: {turns}");
        }
    }
}
