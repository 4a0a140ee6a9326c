//! The engine of objload: an HTTP/1.1 load client that counts every byte without copying it.
//!
//! [`run`] is the one loop. A [`Workload`] says what to request and where bodies go, a [`Plan`]
//! says how hard and how long, and the result is a mergeable [`Report`]. The load runs on threads
//! of its own; nothing here prints, exits or handles signals.
//!
//! ```
//! use objload_core::{Control, Plan, Selection, UrlReads, run};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = objload_sim::Cluster::start(Default::default()).await?;
//! let mut plan = Plan::default();
//! plan.requests = Some(100);
//! let urls = vec![cluster.urls()[0].parse()?];
//! let reads = UrlReads::new(urls, &Selection::default(), plan.seed, plan.share)?;
//! let report = run(&plan, reads.into(), &Control::default()).await?;
//! assert_eq!(report.total.bytes.ok, 100 << 20);
//! # Ok(()) }
//! ```

mod engine;
mod error;
mod failure;
mod http;
mod net;
mod pace;
mod plan;
pub mod report;
mod url;
mod workload;

pub use engine::{Client, Control, Link, Live, Outcome, Phases, Progress, run};
pub use error::Error;
pub use failure::{Failure, FailureKind};
pub use http::{
    ByteRange, ContentRange, Dialect, Head, Header, Hop, Piece, Request, Trust, Upload,
};
pub use pace::{Gaps, Pace, Step};
pub use plan::{Drain, Network, Pin, Plan, Share, Tuning};
pub use report::Report;
pub use url::Url;
pub use workload::{
    Collect, Discard, ListError, Order, Placement, Selection, Sink, Take, Turn, UrlReads, Workload,
    read_list,
};

// For the other objload crates, which ask for this exact version. Not a stable interface.
#[doc(hidden)]
pub use {
    engine::with_client,
    workload::{Pick, Picker, read_bounded, seeded},
};

/// Exposed for the project's own tests and benchmarks; not a stable interface.
#[doc(hidden)]
pub mod framing {
    pub use crate::http::{Event, Framer};
}
