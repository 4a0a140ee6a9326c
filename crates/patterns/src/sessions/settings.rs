//! What a load of connections or sessions is made of.

use std::{fmt, sync::Arc, time::Duration};

use objload_core::Url;
use serde::{Deserialize, Serialize, Serializer};

use super::{
    script::Burst,
    targets::Targets,
    wire::{Tap, Wire},
};

pub(super) const TAP_CANNOT_TRAVEL: &str =
    "`Sessions::tap` works only on this host, not in a fleet";

/// What one turn does.
#[derive(Debug, Clone, Serialize, Deserialize)]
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

/// A load of connections or sessions. It is a [`Scenario`](objload_core::Scenario), so it runs on
/// fleets and in sweeps.
///
/// ```
/// use std::time::Duration;
///
/// use objload_core::{Control, Plan};
/// use objload_patterns::sessions::{Sessions, Shape, counter};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let cluster = objload_sim::Cluster::start(Default::default()).await?;
/// # let url = cluster.urls()[0].parse()?;
/// let shape = Shape::Session { calls: 4, burst: 2, think: Duration::from_millis(10) };
/// let report = Sessions::new(&url, shape).run(&Plan::counted(5), &Control::default()).await?;
/// assert_eq!(report.counters[counter::REQUESTS], 20);
/// # Ok(()) }
/// ```
#[derive(Serialize, Deserialize)]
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
    /// Whether a call that gets that status is repeated instead, up to 10,000 times a session.
    pub retry_on_failure: bool,
    /// The most connections of one session.
    pub max_connections: usize,
    /// The most calls of a session in one pipeline.
    pub max_pipelined: usize,
    /// An observer of the traffic. It cannot be sent to a fleet. A clone has it only if the original has
    /// been through [`Scenario::prepare`](objload_core::Scenario::prepare), which takes it from here.
    #[serde(
        skip_deserializing,
        skip_serializing_if = "Option::is_none",
        serialize_with = "refuse"
    )]
    pub tap: Option<Box<dyn Tap>>,
    /// The tap, once prepared.
    #[serde(
        skip_deserializing,
        skip_serializing_if = "Option::is_none",
        serialize_with = "refuse"
    )]
    pub(super) shared_tap: Option<Arc<dyn Tap>>,
    /// This is a clone that could not have the original's tap. A fleet or a sweep then refuses it,
    /// because it would run unobserved.
    #[serde(
        skip_deserializing,
        skip_serializing_if = "std::ops::Not::not",
        serialize_with = "refuse"
    )]
    pub(super) lacks_tap: bool,
}

impl Sessions {
    /// A load that requests `url` in the given shape.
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
            shared_tap: None,
            lacks_tap: false,
        }
    }
}

impl Clone for Sessions {
    fn clone(&self) -> Self {
        Self {
            servers: self.servers.clone(),
            shape: self.shape.clone(),
            targets: self.targets.clone(),
            wire: self.wire.clone(),
            tap: None,
            shared_tap: self.shared_tap.clone(),
            lacks_tap: self.lacks_tap || self.tap.is_some(),
            ..*self
        }
    }
}

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `wire` is left out because its headers may hold secrets.
        f.debug_struct("Sessions")
            .field("servers", &self.servers)
            .field("shape", &self.shape)
            .field("targets", &self.targets)
            .finish_non_exhaustive()
    }
}

fn refuse<T, S: Serializer>(_tap: &T, _: S) -> Result<S::Ok, S::Error> {
    Err(serde::ser::Error::custom(TAP_CANNOT_TRAVEL))
}
