//! Spans: named pieces of work that are made of several requests and waits.

use std::{
    cell::RefCell,
    fmt,
    rc::Rc,
    time::{Duration, Instant},
};

use super::tally::{Delivery, Tally};

/// A named piece of work, such as an upload in parts or a training step. It is counted in
/// [`Report::spans`](crate::Report::spans) as a request is: ok, failed or unfinished, with its time.
///
/// [`Client::span`](crate::Client::span) starts one. If it is dropped without a call of
/// [`succeed`](Self::succeed) or [`fail`](Self::fail), as when the window closes, it is unfinished.
#[must_use = "a span that is dropped at once counts as unfinished"]
pub struct Span {
    tally: Rc<RefCell<Tally>>,
    name: String,
    started: Instant,
    /// The bytes of finished requests that count only as far as the span does.
    pub(super) deliveries: RefCell<Vec<Delivery>>,
    end: End,
}

#[derive(Clone, Copy)]
enum End {
    Succeeded,
    Failed,
    Unfinished,
}

impl Span {
    pub(super) fn new(tally: Rc<RefCell<Tally>>, name: &str, started: Instant) -> Self {
        Self {
            tally,
            name: name.to_owned(),
            started,
            deliveries: RefCell::default(),
            end: End::Unfinished,
        }
    }

    /// The time since the span began.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Ends the span as a success.
    pub fn succeed(mut self) {
        self.end = End::Succeeded;
    }

    /// Ends the span as a failure.
    pub fn fail(mut self) {
        self.end = End::Failed;
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let now = Instant::now();
        let mut tally = self.tally.borrow_mut();
        tally.last_end = tally.last_end.max(now);
        let row = tally.report.span_row(&self.name);
        let deliveries = self.deliveries.take();
        match self.end {
            End::Succeeded => {
                row.ok += 1;
                row.latency_ms.record(now - self.started);
            }
            End::Failed => {
                row.failed += 1;
                for delivery in deliveries {
                    tally.reclass_as_failed(delivery);
                }
            }
            End::Unfinished => {
                row.unfinished += 1;
                row.unfinished_ms.record(now - self.started);
                for delivery in deliveries {
                    tally.reclass_as_unfinished(&delivery);
                }
            }
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Span").field("name", &self.name).finish_non_exhaustive()
    }
}
