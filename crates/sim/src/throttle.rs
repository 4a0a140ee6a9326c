use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

/// How much lost time is made up for. Timers fire late, and the rate must hold all the same.
const CATCH_UP: Duration = Duration::from_millis(20);

/// Holds all who share it to a number of bytes a second.
pub(crate) struct Throttle {
    bytes_per_s: f64,
    free_at: Mutex<Instant>,
}

impl Throttle {
    pub(crate) fn new(bytes_per_s: f64) -> Self {
        Self { bytes_per_s, free_at: Instant::now().into() }
    }

    /// About two milliseconds' worth.
    pub(crate) fn portion(&self) -> u64 {
        (self.bytes_per_s / 500.0).ceil() as u64
    }

    pub(crate) async fn admit(&self, bytes: usize) {
        let mut free_at = self.free_at.lock().await;
        let due = (*free_at).max(Instant::now() - CATCH_UP)
            + Duration::from_secs_f64(bytes as f64 / self.bytes_per_s);
        *free_at = due;
        drop(free_at);
        if due > Instant::now() {
            sleep_until(due).await;
        }
    }
}
