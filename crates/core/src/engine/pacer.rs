//! Hands the scheduled turns of an open loop to the load threads, in order and without a lock.
//!
//! The threads share only the count of the turns that have been taken. The times follow from the
//! seed, so each thread works them out from a copy of the schedule, and passes over the others' turns.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::{Pace, Plan, schedule::Schedule};

/// The bit of [`Taken::in_warm_up`] that says that the count is final.
const ENDED: u64 = 1 << 63;

/// One scheduled turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Slot {
    /// Its place among this client's turns, from 0.
    pub nth: u64,
    /// When it is due, from the start of the load. The warm-up is part of the load.
    pub offset: Duration,
}

/// How many turns all threads have taken. It has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct Taken {
    in_warm_up: AtomicU64,
    /// It goes past the limit, by one for each call that found no turn left.
    in_window: AtomicU64,
}

/// Each thread has a clone, and no two clones hand out the same slot.
#[derive(Clone)]
pub(super) struct Pacer {
    taken: Arc<Taken>,
    warmup: Duration,
    /// The warm-up has a schedule of its own, so that the pace's steps begin with the window.
    warm_up_schedule: Option<Schedule>,
    schedule: Schedule,
    /// How many turns the window may have.
    limit: u64,
}

impl Pacer {
    pub(super) fn new(pace: &Pace, plan: &Plan, turns: Option<u64>) -> Self {
        let warm_up_pace = pace.first_rate().map(|rate| Pace::steady(rate, pace.gaps));
        Self {
            taken: Arc::default(),
            warmup: plan.warmup,
            warm_up_schedule: warm_up_pace.map(|pace| Schedule::new(pace, !plan.seed, plan.share)),
            schedule: Schedule::new(pace.clone(), plan.seed, plan.share),
            limit: turns.unwrap_or(u64::MAX),
        }
    }

    /// Takes the next slot. There is none after the count is reached, or the schedule has ended.
    pub(super) fn next(&mut self) -> Option<Slot> {
        if let Some(slot) = self.next_in_warm_up() {
            return Some(slot);
        }
        let turn = self.taken.in_window.fetch_add(1, Relaxed);
        if turn >= self.limit {
            return None;
        }
        self.schedule.advance_to(turn);
        let nth = (self.taken.in_warm_up.load(Relaxed) & !ENDED) + turn;
        Some(Slot { nth, offset: self.warmup.saturating_add(self.schedule.peek()?) })
    }

    fn next_in_warm_up(&mut self) -> Option<Slot> {
        let schedule = self.warm_up_schedule.as_mut()?;
        let count = &self.taken.in_warm_up;
        while let nth @ ..ENDED = count.load(Relaxed) {
            schedule.advance_to(nth);
            let Some(offset) = schedule.peek().filter(|offset| *offset < self.warmup) else {
                break;
            };
            if count.compare_exchange(nth, nth + 1, Relaxed, Relaxed).is_ok() {
                return Some(Slot { nth, offset });
            }
        }
        self.end_warm_up();
        None
    }

    /// Drops what is left of the warm-up's schedule, for all threads.
    pub(super) fn end_warm_up(&mut self) {
        self.taken.in_warm_up.fetch_or(ENDED, Relaxed);
        self.warm_up_schedule = None;
    }

    pub(super) fn count_is_reached(&self) -> bool {
        self.taken.in_window.load(Relaxed) >= self.limit
    }

    /// How far this clone has followed the schedule. The furthest one has the least to catch up on.
    pub(super) fn progress(&self) -> u64 {
        self.schedule.turns_passed()
    }

    /// Once all threads have ended, takes out the turns that fell due in `window` and that no
    /// thread came for. Returns how many.
    pub(super) fn take_backlog(&mut self, window: Duration) -> u64 {
        let taken = self.taken.in_window.load(Relaxed).min(self.limit);
        self.schedule.advance_to(taken);
        self.schedule.skip_until(window, self.limit - taken)
    }

    /// After the backlog is taken: if the count ended the schedule, when the next turn would have
    /// been due in the window.
    pub(super) fn end_of_count(&self) -> Option<Duration> {
        self.schedule.peek().filter(|_| self.schedule.turns_passed() == self.limit)
    }
}

#[cfg(test)]
mod tests {
    use std::{iter, thread};

    use super::*;
    use crate::{GapDistribution, Share, Step};

    #[test]
    fn the_steps_and_the_count_begin_with_the_window() {
        let steps = vec![Step { rate: 2.0, for_s: Some(1.0) }, Step { rate: 10.0, for_s: None }];
        let plan = Plan { warmup: Duration::from_secs(1), ..Plan::default() };
        let mut pacer = Pacer::new(&Pace::new(steps, GapDistribution::Fixed), &plan, Some(4));

        let slots = iter::from_fn(|| pacer.next());
        let slots: Vec<_> = slots.map(|slot| (slot.nth, slot.offset.as_millis())).collect();
        assert_eq!(slots, [(0, 0), (1, 500), (2, 1000), (3, 1500), (4, 2000), (5, 2100)]);
        assert_eq!(pacer.take_backlog(Duration::MAX), 0);
        assert_eq!(pacer.end_of_count(), Some(Duration::from_millis(1200)));
    }

    #[test]
    fn many_threads_take_the_same_slots_as_one() {
        let take_all = |mut pacer: Pacer| {
            Vec::from_iter(iter::from_fn(|| pacer.next()).inspect(|_| thread::yield_now()))
        };
        for gaps in [GapDistribution::Fixed, GapDistribution::Poisson] {
            let share = Share::new(1, 3).unwrap();
            let plan = Plan { warmup: Duration::from_secs(1), share, ..Plan::default() };
            let new = || Pacer::new(&Pace::steady(900.0, gaps), &plan, Some(500));
            let shared = new();
            let threads = Vec::from_iter(
                iter::repeat_n(shared, 64).map(|pacer| thread::spawn(move || take_all(pacer))),
            );
            let mut slots = Vec::from_iter(threads.into_iter().flat_map(|it| it.join().unwrap()));
            slots.sort_by_key(|slot| slot.nth);
            assert!(slots.len() > 700);
            assert_eq!(slots, take_all(new()));
        }
    }
}
