//! What all sessions of a run share.

use std::{
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::settings::Sessions;

/// The length of the intervals in which rates are sampled.
pub const SAMPLE: Duration = Duration::from_secs(5);

/// Connections that are opened closer together than this belong to one burst.
const BACK_TO_BACK: Duration = Duration::from_micros(100);

pub(super) struct RunState {
    pub settings: Sessions,
    began: OnceLock<Instant>,
    connections: Mutex<ConnectionGauge>,
    calls_made: AtomicU64,
}

impl RunState {
    pub(super) fn new(settings: Sessions) -> Self {
        Self {
            settings,
            began: OnceLock::new(),
            connections: Mutex::default(),
            calls_made: AtomicU64::new(0),
        }
    }

    /// When the first turn began. The first call sets it.
    pub(super) fn began(&self) -> Instant {
        *self.began.get_or_init(Instant::now)
    }

    pub(super) fn connections(&self) -> MutexGuard<'_, ConnectionGauge> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn next_call_number(&self) -> u64 {
        self.calls_made.fetch_add(1, Relaxed)
    }

    pub(super) fn has_targets_left(&self) -> bool {
        self.settings.targets.at(self.calls_made.load(Relaxed)).is_some()
    }

    /// The name of the counter that starts with `prefix`, for the present sample.
    pub(super) fn sample_counter(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.began().elapsed().as_secs() / SAMPLE.as_secs())
    }
}

#[derive(Default)]
pub(super) struct ConnectionGauge {
    open: u64,
    pub most_open: u64,
    last_opened: Option<Instant>,
    burst: u64,
    pub longest_burst: u64,
}

impl ConnectionGauge {
    pub(super) fn opened(&mut self, now: Instant) {
        let continues_burst = self.last_opened.is_some_and(|last| now - last < BACK_TO_BACK);
        self.last_opened = Some(now);
        self.burst = if continues_burst { self.burst + 1 } else { 1 };
        self.longest_burst = self.longest_burst.max(self.burst);
        self.open += 1;
        self.most_open = self.most_open.max(self.open);
    }

    pub(super) fn closed(&mut self) {
        self.open -= 1;
    }
}
