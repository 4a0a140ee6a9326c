//! aisloader counts a multipart upload as one PUT, while the engine counts each part.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use objload_core::LiveCounts;
use objload_stores::WriteOutcome;

/// The objects that were written in parts since they were last counted.
#[derive(Default)]
pub struct MultipartObjects(Mutex<LiveCounts>);

impl MultipartObjects {
    pub fn record(&self, outcome: &WriteOutcome) {
        let mut object = LiveCounts::default();
        if let &WriteOutcome::Stored { multipart_time: Some(latency), .. } = outcome {
            object.ok = 1;
            object.latency_sum = latency;
            object.latency_range = Some((latency, latency));
            let bin = LiveCounts::BOUNDS_S.partition_point(|&bound| bound < latency.as_secs_f64());
            object.latency_counts[bin] = 1;
        } else {
            object.failed = 1;
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).add(&object);
    }

    /// Rewrites `counts` so that parts give only their bytes to the PUTs, and whole objects give the
    /// count and the latency.
    pub fn count_as_puts(&self, counts: &mut Vec<LiveCounts>) {
        for parts in counts.iter_mut().filter(|row| row.operation == "put_part") {
            parts.operation = "put".into();
            parts.ok = 0;
            parts.failed = 0;
            parts.latency_sum = Duration::ZERO;
            parts.latency_range = None;
            parts.latency_counts.fill(0);
        }
        let mut objects =
            std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if objects.ok + objects.failed > 0 {
            objects.operation = "put".into();
            counts.push(objects);
        }
    }
}
