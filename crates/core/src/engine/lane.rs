//! The loop itself: wait for a turn, take it, and again.

use std::{
    rc::Rc,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::Ordering::{Relaxed, SeqCst},
    },
    time::{Duration, Instant},
};

use super::{Client, shard::Shard};
use crate::{Turn, Workload, pace::Schedule};

/// The longest pause of a lane that reaches no server. Without one, it would spin.
const MAX_PAUSE: Duration = Duration::from_millis(100);

pub(super) async fn lane<W: Workload>(shard: Rc<Shard>, workload: Arc<W>) {
    let (shared, mut client) = (&shard.shared, Client::new(shard.clone()));
    while !shard.stopping.get() && !shared.exhausted.load(Relaxed) {
        let next = match &shared.schedule {
            Some(schedule) => {
                await_due(&shard, schedule).await.map(|(warming, due)| (warming, Some(due)))
            }
            None => await_turn(&shard, client.misses).await.map(|warming| (warming, None)),
        };
        let Some((warming, due)) = next else { break };
        client.due = due;
        let number = shared.plan.share.number(shared.turns_begun.fetch_add(1, Relaxed));
        if workload.perform(Turn { number, warming }, &mut client).await.is_break() {
            shared.exhausted.store(true, Relaxed);
        }
        if warming {
            shared.warm_turns.fetch_sub(1, SeqCst);
        }
        if due.is_some() {
            shard.lanes.release();
        }
        // A turn that fails without waiting must not starve the clock.
        tokio::task::coop::consume_budget().await;
    }
}

/// In a closed loop: whether the next turn is one of the warm-up; `None` if there is none.
async fn await_turn(shard: &Shard, misses: u32) -> Option<bool> {
    let warming = shard.join_warm_up();
    if !warming {
        shard.await_window().await;
        shard.shared.claim_turn().then_some(())?;
    }
    if misses > 1 {
        tokio::time::sleep(MAX_PAUSE.min(Duration::from_millis(1 << misses.min(8)))).await;
    }
    Some(warming)
}

/// The same with a pace, and when the turn was due.
async fn await_due(shard: &Shard, schedule: &Mutex<Schedule>) -> Option<(bool, Instant)> {
    let plan = &shard.shared.plan;
    // One lane at a time holds the alarm, so that turns begin in order.
    let mut alarm = shard.alarm.lock().await;
    let (offset, due, warming) = loop {
        let offset = schedule.lock().unwrap_or_else(PoisonError::into_inner).next()?;
        if offset >= plan.warmup {
            shard.await_window().await;
            shard.shared.claim_turn().then_some(())?;
        }
        if plan.duration.is_some_and(|time| offset >= plan.warmup + time) {
            return std::future::pending().await;
        }
        let due = shard.start.get() + offset;
        alarm.sleep_until(due).await;
        let warming = offset < plan.warmup && shard.join_warm_up();
        // The warm-up's backlog is not among the turns that were asked for.
        if warming || offset >= plan.warmup || !shard.shared.is_counted {
            break (offset, due, warming);
        }
    };
    shard.lanes.occupy();
    let mut tally = shard.tally.borrow_mut();
    let pace = tally.report.pace.get_or_insert_default();
    pace.started += u64::from(offset >= plan.warmup);
    let lateness =
        if shard.lanes.were_all_busy_after(due) { &mut pace.queued_ms } else { &mut pace.lag_ms };
    lateness.record(due.elapsed());
    Some((warming, due))
}
