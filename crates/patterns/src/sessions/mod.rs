//! Connection churn, pipelined bursts, and sessions with think time and a cookie. Each turn of the
//! plan is one connection or session, so a pace counts those and not requests.
//!
//! Beside the usual figures, the report gets the [`counter`]s and [`timing`]s named here.

mod script;
mod targets;
mod visit;
mod wire;

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::{Duration, Instant},
};

use objload_core::{Client, Control, Plan, Report, Turn, Url, Workload, run};

pub use script::{Burst, Call, read_sessions};
pub use targets::Targets;
pub use wire::{Tap, Wire};

use crate::Error;
use visit::Visit;

/// The keys of the report's `counters`.
pub mod counter {
    /// Connections attempted.
    pub const CONNECTIONS: &str = "connections";
    /// The most that were open at once.
    pub const MOST_OPEN: &str = "most_open";
    /// The most that were begun back to back, because the client was late.
    pub const LONGEST_BURST: &str = "longest_connect_burst";
    /// Requests sent.
    pub const REQUESTS: &str = "requests";
    /// Their bytes.
    pub const REQUEST_BYTES: &str = "request_bytes";
    /// The bytes of the heads of whole replies.
    pub const HEAD_BYTES: &str = "head_bytes";
    /// The bytes of their content.
    pub const CONTENT_BYTES: &str = "content_bytes";
    /// The bytes after their last chunks.
    pub const TRAILER_BYTES: &str = "trailer_bytes";
    /// Followed by a digit: whole replies by the class of their status.
    pub const REPLIES_OF_CLASS: &str = "replies_of_class.";
    /// Followed by a kind of error: connections that ended with it.
    pub const BROKEN_BY: &str = "broken_by.";
    /// Followed by a number: whole replies in that [`SAMPLE`](super::SAMPLE) of the run.
    pub const REPLIES_IN_SAMPLE: &str = "replies_in_sample.";
    /// The same for sessions that succeeded.
    pub const SESSIONS_IN_SAMPLE: &str = "sessions_in_sample.";
    /// Followed by a number: sessions that got so many replies.
    pub const SESSIONS_OF_LENGTH: &str = "sessions_of_length.";
    /// The connections of the sessions that succeeded.
    pub const SESSION_CONNECTIONS: &str = "session_connections";
}

/// The keys of the report's `timings_ms`.
pub mod timing {
    /// The lives of connections that got a reply.
    pub const CONNECTION: &str = "connection";
    /// From sending a request to the first byte of its reply, whatever the status.
    pub const RESPONSE: &str = "response";
    /// From there to the last byte.
    pub const TRANSFER: &str = "transfer";
    /// The lives of sessions that succeeded.
    pub const SESSION: &str = "session";
    /// The lives of those that failed.
    pub const FAILED_SESSION: &str = "failed session";
}

/// The span over which rates are sampled.
pub const SAMPLE: Duration = Duration::from_secs(5);

/// What one turn does.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Shape {
    /// One connection, with `calls` in pipelined bursts of `burst`.
    Connection {
        /// Requests in all.
        calls: u64,
        /// Requests at once.
        burst: u64,
    },
    /// A session. The first call of each burst is answered before the rest go together.
    Session {
        /// Requests in all.
        calls: u64,
        /// Requests in a burst.
        burst: u64,
        /// The pause between bursts.
        think: Duration,
    },
    /// These sessions, in turn.
    Scripted(Vec<Vec<Burst>>),
}

/// A load of connections or sessions.
#[non_exhaustive]
pub struct Sessions {
    /// The servers, used in turn.
    pub servers: Vec<Url>,
    /// What one turn does.
    pub shape: Shape,
    /// What is requested, unless the sessions are scripted.
    pub targets: Targets,
    /// How requests are written.
    pub wire: Wire,
    /// Whether a session sends back the last cookie that it was given.
    pub cookie: bool,
    /// A status that fails a session.
    pub failure_status: Option<u16>,
    /// Repeat a call that gets that status, up to 10,000 times a session, instead.
    pub retry_on_failure: bool,
    /// The most connections of one session.
    pub max_connections: usize,
    /// The most calls of a session in one pipeline.
    pub max_pipelined: usize,
    /// Is shown the traffic.
    pub tap: Option<Box<dyn Tap>>,
}

impl Sessions {
    /// Requests `url` in the given shape.
    pub fn new(url: &Url, shape: Shape) -> Self {
        Self {
            servers: vec![url.clone()],
            shape,
            targets: Targets::List { targets: vec![url.target().into()], wrap: true },
            wire: Wire::default(),
            cookie: false,
            failure_status: None,
            retry_on_failure: false,
            max_connections: 4,
            max_pipelined: 32,
            tap: None,
        }
    }

    /// Runs as many connections or sessions as `plan` has turns.
    pub async fn run(self, plan: &Plan, control: &Control) -> Result<Report, Error> {
        let sound = match &self.shape {
            Shape::Connection { calls, burst } | Shape::Session { calls, burst, .. } => {
                *calls > 0 && (1..=10_000).contains(burst)
            }
            Shape::Scripted(sessions) => !sessions.is_empty(),
        };
        if !sound || self.servers.is_empty() || self.max_connections == 0 || self.max_pipelined == 0
        {
            return Err(Error::invalid(
                "servers, calls, connections and pipelines must number at least 1, and a burst from 1 to 10,000",
            ));
        }
        let (began, gauge, calls) = Default::default();
        let load = Arc::new(Load { sessions: self, began, gauge, calls });
        let mut report = run(plan, load.clone(), control).await?;
        let gauge = load.gauge();
        report.counters.extend([
            (counter::MOST_OPEN.into(), gauge.most_open),
            (counter::LONGEST_BURST.into(), gauge.longest_burst),
        ]);
        Ok(report)
    }
}

struct Load {
    sessions: Sessions,
    began: OnceLock<Instant>,
    gauge: Mutex<Gauge>,
    /// Calls made so far.
    calls: std::sync::atomic::AtomicU64,
}

#[derive(Default)]
struct Gauge {
    open: u64,
    most_open: u64,
    last_opened: Option<Instant>,
    burst: u64,
    longest_burst: u64,
}

impl Gauge {
    const BACK_TO_BACK: Duration = Duration::from_micros(100);

    fn opened(&mut self, now: Instant) {
        let follows =
            self.last_opened.replace(now).is_some_and(|last| now - last < Self::BACK_TO_BACK);
        (self.open, self.burst) = (self.open + 1, if follows { self.burst + 1 } else { 1 });
        (self.most_open, self.longest_burst) =
            (self.most_open.max(self.open), self.longest_burst.max(self.burst));
    }
}

impl Load {
    fn gauge(&self) -> std::sync::MutexGuard<'_, Gauge> {
        self.gauge.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The counter `prefix` for the present sample.
    fn sampled(&self, prefix: &str) -> String {
        format!(
            "{prefix}{}",
            self.began.get_or_init(Instant::now).elapsed().as_secs() / SAMPLE.as_secs()
        )
    }
}

impl Workload for Load {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        self.began.get_or_init(Instant::now);
        if self.sessions.targets.at(self.calls.load(std::sync::atomic::Ordering::Relaxed)).is_none()
        {
            return ControlFlow::Break(());
        }
        Visit::new(self, turn.number).run(client).await;
        ControlFlow::Continue(())
    }

    fn describe(&self) -> serde_json::Value {
        let shape = match &self.sessions.shape {
            Shape::Scripted(sessions) => format!("{} scripted sessions", sessions.len()),
            shape => format!("{shape:?}"),
        };
        serde_json::json!({ "targets": self.sessions.servers.iter().map(Url::to_string).collect::<Vec<_>>(), "shape": shape })
    }

    fn origins(&self) -> Vec<Url> {
        self.sessions.servers.clone()
    }
}
