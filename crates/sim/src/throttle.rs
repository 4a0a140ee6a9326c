//! Limits the speed of a worker or of one reply.

use std::time::Duration;

use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

/// Holds all who share it to a number of bytes a second.
pub(crate) struct Throttle {
    bytes_per_s: f64,
    catch_up: Duration,
    free_at: Mutex<Instant>,
}

impl Throttle {
    pub(crate) fn new(bytes_per_s: f64, catch_up: Duration) -> Self {
        Self { bytes_per_s, catch_up, free_at: Instant::now().into() }
    }

    /// How many bytes to send at a time, which is about two milliseconds' worth.
    pub(crate) fn portion(&self) -> u64 {
        (self.bytes_per_s / 500.0).ceil() as u64
    }

    /// Waits until `bytes` more may be sent.
    pub(crate) async fn admit(&self, bytes: usize) {
        let mut free_at = self.free_at.lock().await;
        let due = (*free_at).max(Instant::now() - self.catch_up)
            + Duration::from_secs_f64(bytes as f64 / self.bytes_per_s);
        *free_at = due;
        drop(free_at);
        if due > Instant::now() {
            sleep_until(due).await;
        }
    }
}
