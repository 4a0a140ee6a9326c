//! One worker: whether it redirects a request, how long it waits, and which fault it injects.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use hyper::{StatusCode, header::LOCATION};
use tokio::time::sleep;

use crate::{
    config::Fault,
    message::{Reply, Request, text, with_header},
    state::State,
    throttle::Throttle,
};

pub(crate) struct Worker {
    pub state: Arc<State>,
    pub index: usize,
    pub throttle: Option<Throttle>,
    pub write_throttle: Option<Throttle>,
}

impl Worker {
    pub(crate) fn new(state: Arc<State>, index: usize) -> Arc<Self> {
        let slowed = state.config.faults.iter().find_map(|fault| match *fault {
            Fault::SlowWorker(worker, rate) if usize::from(worker) == index => Some(rate),
            _ => None,
        });
        let throttle = |rate| Throttle::new(rate, state.config.catch_up);
        Arc::new(Self {
            throttle: slowed.or(state.config.bytes_per_s).map(throttle),
            write_throttle: state
                .config
                .write_bytes_per_s
                .map(|rate| throttle(slowed.unwrap_or(rate))),
            state,
            index,
        })
    }

    /// A redirect to the owner of `key`, unless that is this worker.
    pub(crate) async fn redirect(&self, request: &Request, key: &str) -> Option<Reply> {
        let config = &self.state.config;
        let owner = if config.has(Fault::RedirectLoop) {
            (self.index + 1) % self.state.addresses.len()
        } else if config.has(Fault::Proxy) {
            return None;
        } else {
            Some(self.state.acting_owner(key)).filter(|&owner| owner != self.index)?
        };
        for fault in &config.faults {
            if let Fault::SlowRedirect(wait) = fault {
                sleep(*wait).await;
            }
        }
        let location = format!("http://{}{}", self.state.addresses[owner], request.uri());
        Some(with_header(text(StatusCode::TEMPORARY_REDIRECT, ""), LOCATION, location))
    }

    /// Waits for the configured latency, and returns the fault that is due on this request, if any.
    pub(crate) async fn delay_and_pick_fault(&self, key: &str) -> Option<Fault> {
        let config = &self.state.config;
        let number = self.state.answered.fetch_add(1, Relaxed) + 1;
        let mut wait = config.latency;
        for fault in &config.faults {
            if let Fault::Cold(extra) = fault
                && self.state.warm.lock().await.insert(key.into())
            {
                wait += *extra;
            }
        }
        if !wait.is_zero() {
            sleep(wait).await;
        }
        use Fault::*;
        config.faults.iter().copied().find(|fault| match *fault {
            Truncate(n) | NotFound(n) | SlowDown(n) | Stall(n) | Corrupt(n) => {
                number.is_multiple_of(n)
            }
            _ => false,
        })
    }
}
