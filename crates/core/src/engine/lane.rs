//! The loop itself: wait for a turn, take it, and again.

use std::{
    rc::Rc,
    sync::{Arc, PoisonError, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::{Client, shard::Shard};
use crate::{Turn, Workload};

/// The longest pause of a lane that reaches no server. Without one, it would spin.
const MAX_PAUSE: Duration = Duration::from_millis(100);

/// `free_since` is when this lane could first have taken a turn.
pub(super) async fn lane<W: Workload>(shard: Rc<Shard>, workload: Arc<W>, mut free_since: Instant) {
    let (shared, mut client) = (&shard.shared, Client::new(shard.clone()));
    while !shard.stopping.get() && !shared.exhausted.load(Relaxed) {
        if shared.schedule.is_some() {
            client.due = await_due(&shard, free_since).await;
            if client.due.is_none() {
                break;
            }
        } else if !shared.claim_turn() {
            break;
        } else if client.misses > 1 {
            tokio::time::sleep(MAX_PAUSE.min(Duration::from_millis(1 << client.misses.min(8))))
                .await;
        }
        let number = shared.plan.share.number(shared.turns_begun.fetch_add(1, Relaxed));
        let flow =
            workload.perform(Turn { number, warming: shard.is_warming() }, &mut client).await;
        if shard.is_warming() {
            shared.return_turn();
        }
        if flow.is_break() {
            shared.exhausted.store(true, Relaxed);
        }
        if shared.schedule.is_some() {
            free_since = Instant::now();
            shard.free_lanes.update(|free| free + 1);
        }
        // A turn that fails without waiting must not starve the clock.
        tokio::task::coop::consume_budget().await;
    }
}

/// Waits for the next turn of the schedule, and returns when it was due.
async fn await_due(shard: &Shard, free_since: Instant) -> Option<Instant> {
    // One lane at a time holds the alarm, so that turns begin in order.
    let mut alarm = shard.alarm.lock().await;
    let schedule = shard.shared.schedule.as_ref().filter(|_| shard.shared.claim_turn())?;
    let offset = schedule.lock().unwrap_or_else(PoisonError::into_inner).next()?;
    let due = shard.start + offset;
    if shard.shared.plan.duration.is_some_and(|time| offset >= shard.shared.plan.warmup + time) {
        return std::future::pending().await;
    }
    alarm.sleep_until(due).await;
    shard.free_lanes.update(|free| free - 1);
    if shard.free_lanes.get() == 0 {
        shard.lane_wanted.notify_one();
    }
    let mut tally = shard.tally.borrow_mut();
    let pace = tally.report.pace.get_or_insert_default();
    pace.started += u64::from(offset >= shard.shared.plan.warmup);
    if free_since <= due { &mut pace.lag_ms } else { &mut pace.queued_ms }.record(due.elapsed());
    Some(due)
}
