//! The account of one request. However it ends, and if it is dropped too, it is counted once.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use super::tally::{Credit, Tally};
use crate::{Failure, Phases, Request, report::Stats};

/// A download of this size says how fast its connection is; if unfinished, after this long.
const SHOWS_A_RATE: (u64, Duration) = (256 * 1024, Duration::from_secs(1));

/// How a request ended. It has been counted already.
#[derive(Debug, Default, Clone)]
#[non_exhaustive]
pub struct Outcome {
    /// The status of the final reply, if one came.
    pub status: Option<u16>,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
    /// Whether a final reply came whole, whatever its status.
    pub answered: bool,
    /// The bytes of the last hop's request that were written.
    pub sent_bytes: u64,
    /// The bytes of the last hop's reply head.
    pub head_bytes: u64,
    /// The bytes of its content.
    pub body_bytes: u64,
    /// The bytes after its last chunk.
    pub trailer_bytes: u64,
    /// How long it took to open a connection for the last hop, if one was opened.
    pub connect: Option<Duration>,
    /// From sending the last hop to the first byte of its reply.
    pub wait: Duration,
    /// From there to the last byte.
    pub transfer: Duration,
    pub(super) account: Option<usize>,
}

impl Outcome {
    /// The failure as an error.
    pub fn result(self) -> Result<Self, Failure> {
        self.failure.clone().map_or(Ok(self), Err)
    }
}

pub(super) struct Flight<'a> {
    tally: &'a RefCell<Tally>,
    operation: &'a str,
    epoch: Option<u64>,
    payload: bool,
    /// The account of the node that is being spoken to; `None` once the flight is counted.
    account: Option<usize>,
    credit: Credit,
    failed_bytes: u64,
    redirected: bool,
    started: Instant,
    hop_started: Instant,
    pub sent_at: Instant,
    pub first_byte: Option<Instant>,
    /// When bytes last moved.
    pub now: Instant,
    pub outcome: Outcome,
    trace: Option<Box<Trace>>,
}

#[derive(Default)]
struct Trace {
    hops: [Phases; 2],
    /// When this hop's head was written, and when the last of its request was.
    written: Option<(Instant, Instant)>,
}

impl<'a> Flight<'a> {
    pub(super) fn new(
        tally: &'a RefCell<Tally>,
        request: &Request<'a>,
        due: Option<Instant>,
    ) -> Self {
        let now = Instant::now();
        Self {
            tally,
            operation: request.operation,
            epoch: request.epoch,
            payload: request.payload,
            account: None,
            credit: Credit::default(),
            failed_bytes: 0,
            redirected: false,
            started: due.unwrap_or(now),
            hop_started: now,
            sent_at: now,
            first_byte: None,
            now,
            outcome: Outcome::default(),
            trace: request.trace.then(Box::default),
        }
    }

    /// Begins a hop to `node`, and returns its account.
    pub(super) fn visit(&mut self, node: usize) -> usize {
        let mut tally = self.tally.borrow_mut();
        let account = tally.account(node, self.operation);
        if let Some(before) = self.account.replace(account) {
            tally.leave(before, self.now);
        }
        tally.enter(account, self.now);
        account
    }

    pub(super) fn charge(&self, change: impl FnOnce(&mut Stats)) {
        if let Some(account) = self.account {
            change(&mut self.tally.borrow_mut().accounts[account].stats);
        }
    }

    pub(super) fn count_overhead(&mut self, bytes: u64) {
        self.charge(|stats| stats.bytes.overhead += bytes);
    }

    /// Counts body bytes that are good so far.
    pub(super) fn count_good(&mut self, bytes: u64) {
        match self.account {
            Some(account) if self.payload => {
                self.tally.borrow_mut().credit(account, &mut self.credit, bytes)
            }
            _ => self.count_overhead(bytes),
        }
    }

    pub(super) fn count_failed(&mut self, bytes: u64) {
        if self.tally.borrow().opened.is_some() {
            self.failed_bytes += bytes;
        }
    }

    /// Forgets an attempt that will be made again: an upload counts once.
    pub(super) fn start_over(&mut self) {
        if let Some(account) = self.account {
            self.tally.borrow_mut().withdraw(account, &mut self.credit);
        }
        (self.first_byte, self.sent_at, self.outcome) = (None, self.now, Outcome::default());
    }

    pub(super) fn note_write(&mut self) {
        if let Some(Trace { written, .. }) = self.trace.as_deref_mut() {
            let now = Instant::now();
            *written = Some((written.map_or(now, |(head, _)| head), now));
        }
    }

    fn trace_hop(&mut self) {
        if let Some(Trace { hops, written }) = self.trace.as_deref_mut()
            && let (Some((head, body)), Some(first_byte)) = (written.take(), self.first_byte)
        {
            hops[usize::from(self.redirected)].add(&Phases {
                connect: self.sent_at - self.hop_started,
                head: head - self.sent_at,
                upload: body - head,
                wait: first_byte - body,
                download: self.now - first_byte,
            });
        }
    }

    /// Ends a hop that was answered with a redirect.
    pub(super) fn redirect(&mut self) {
        self.trace_hop();
        self.charge(|stats| {
            stats.redirects += 1;
            stats.latency_ms.redirect.record(self.now - self.hop_started);
        });
        (self.redirected, self.hop_started) = (true, self.now);
        self.start_over();
    }

    /// Counts the request: `Ok(true)` is a success, and `Ok(false)` is unfinished.
    pub(super) fn land(&mut self, result: Result<bool, Failure>) -> Outcome {
        let mut outcome = std::mem::take(&mut self.outcome);
        let Some(account) = self.account.take() else { return outcome };
        outcome.account = Some(account);
        let mut tally = self.tally.borrow_mut();
        let now = if matches!(result, Ok(true)) { self.now } else { Instant::now() };
        let (first_byte, latency) = (self.first_byte.unwrap_or(now), now - self.started);
        (outcome.wait, outcome.transfer) = (first_byte - self.sent_at, now - first_byte);
        let busy = tally.opened.map_or(Duration::ZERO, |opened| now - self.sent_at.max(opened));
        match &result {
            Ok(true) => {
                tally.succeed(account, latency);
                self.trace_hop();
                if let Some(trace) = &self.trace {
                    tally.accounts[account].live.add_trace(&trace.hops);
                }
            }
            Ok(false) => {}
            Err(failure) => {
                let mut failure = failure.clone();
                failure.detail = format!("{}: {}", tally.node_name(account), failure.detail);
                self.failed_bytes += tally.withdraw(account, &mut self.credit);
                tally.fail(account, &failure);
                outcome.failure = Some(failure);
            }
        }
        let count = |stats: &mut Stats| {
            stats.bytes.failed += self.failed_bytes;
            match result {
                Ok(true) => {
                    stats.requests.ok += 1;
                    stats.bytes.ok += self.credit.counted;
                    stats.busy_s += busy.as_secs_f64();
                    stats.latency_ms.total.record(latency);
                    stats.latency_ms.first_byte.record(first_byte - self.started);
                    stats.latency_ms.service.record(now - self.sent_at);
                }
                Ok(false) => {
                    stats.requests.unfinished += 1;
                    stats.latency_ms.unfinished.record(latency);
                    stats.bytes.unfinished += self.credit.counted;
                    stats.busy_s += busy.as_secs_f64();
                }
                Err(_) => {
                    stats.requests.failed += 1;
                    stats.latency_ms.failed.record(latency);
                }
            }
        };
        self.epoch.and_then(|epoch| tally.epoch(epoch, self.started, now)).map(count);
        tally.last_end = tally.last_end.max(now);
        tally.leave(account, now);
        let account = &mut tally.accounts[account];
        count(&mut account.stats);
        let service = now - self.sent_at;
        if outcome.body_bytes >= SHOWS_A_RATE.0
            && result.as_ref().is_ok_and(|&whole| whole || service >= SHOWS_A_RATE.1)
        {
            let mebibytes = outcome.body_bytes as f64 / f64::from(1 << 20);
            account.stats.latency_ms.per_mib.record(service.div_f64(mebibytes));
        }
        account.stats.redirected += u64::from(self.redirected);
        if let Some(status) = outcome.status.filter(|_| !matches!(result, Ok(false))) {
            *account.stats.statuses.entry(status).or_default() += 1;
        }
        outcome
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        if self.account.is_some() {
            self.land(Ok(false));
        }
    }
}
