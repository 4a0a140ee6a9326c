//! Measures how fast an HTTP or S3 storage cluster is, which node is slow, and whether the number
//! can be trusted.
//!
//! [`Load`] is the place to start. It does what the `objload` command does, and returns a
//! [`Report`]:
//!
//! ```no_run
//! # #[tokio::main] async fn main() -> Result<(), objload::Error> {
//! let report = objload::Load::new("s3://data/bench")?
//!     .endpoint("http://localhost:9000")
//!     .concurrency(32)
//!     .requests(1000)
//!     .require("p99<50ms")?
//!     .run()
//!     .await?;
//! print!("{}", objload::text(&report));
//! objload::verdict(&report)?;
//! # Ok(()) }
//! ```
//!
//! [`Qualify`] runs a whole [`Suite`] of loads, as `objload qualify` does.
//!
//! Add it with `default-features = false` to leave out the command and its dependencies. The
//! library never prints, exits or handles signals.
//!
//! # Extending it
//!
//! | To change | Implement | And give it to |
//! |---|---|---|
//! | What one turn requests | [`Workload`] | [`run`], inside a scenario |
//! | What is prepared, and how it is shared between clients | [`Scenario`] | [`Load::of`] |
//! | How a key is addressed, signed, listed and deleted | [`Store`] | [`Load::in_store`] |
//!
//! The items that most programs need are at the top of this crate. The modules hold the rest.

mod drill;
mod error;
mod load;
mod metrics;
mod objects;
mod rank;
mod search;
mod sizes;
mod sources;
pub mod suite;
mod target;
mod timing;
mod train;
mod verdict;

/// Makes doctests of the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

pub use error::Error;
pub use load::Load;
pub use metrics::Metrics;
pub use objects::{Objects, Pattern};
pub use rank::{Scheduler, rank_from_environment};
pub use sizes::Sizes;
pub use suite::{Qualify, Suite};
pub use target::{AsUrl, Target, TargetError};
pub use verdict::{NotPassed, verdict};

/// The engine: HTTP/1.1, TLS, the run loop and the report's types.
pub use objload_core as engine;
/// Runs a scenario on many hosts.
pub use objload_fleet as fleet;
/// The built-in scenarios, owner maps and downloads.
pub use objload_patterns as patterns;
/// Findings, requirements, comparisons, text, HTML and live metrics.
pub use objload_report as report;
/// S3, AIStore, and the trait for other stores.
pub use objload_stores as stores;

pub use objload_core::{
    Client, Collect, Control, Discard, ErrorLimit, Failure, Network, Order, Outcome, Pace, Plan,
    Progress, Report, Request, Scenario, Selection, Share, Span, Turn, Url, Workload, run,
};
pub use objload_fleet::{Agent, Fleet};
pub use objload_patterns::Sweep;
pub use objload_report::{Requirement, compare, html, text};
pub use objload_stores::{Access, Mix, Store};

/// The agent that the `objload` command serves, which knows the built-in scenarios. A program with
/// scenarios of its own adds them with [`Agent::with`].
pub fn agent() -> Agent {
    Agent::new()
        .with::<Objects>()
        .with::<patterns::Job>()
        .with::<patterns::model::Model>()
        .with::<patterns::checkpoint::Checkpoint>()
        .with::<patterns::replay::Replay>()
        .with::<patterns::sessions::Sessions>()
        .with::<patterns::train::Train>()
}
