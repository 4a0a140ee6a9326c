//! The engine of objload: an HTTP/1.1 load client that counts every byte without copying it.
//!
//! [`run`] is the one loop. A [`Workload`] says what to request and where bodies go, a [`Plan`]
//! says how hard and how long, and the result is a mergeable [`Report`]. The load runs on threads
//! of its own; nothing here prints, exits or handles signals.
//!
//! ```no_run
//! use objload_core::{Control, Plan, Selection, UrlReads, run};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let mut plan = Plan::default();
//! plan.requests = Some(1000);
//! let urls = vec!["http://127.0.0.1:8080/shard-0".parse()?];
//! let reads = UrlReads::new(urls, &Selection::default(), plan.seed, plan.share)?;
//! let report = run(&plan, reads.into(), &Control::default()).await?;
//! println!("{:.2} GB/s", report.total.bytes_per_s / 1e9);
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

pub use engine::{Client, Control, Link, Live, Outcome, Phases, Progress, run, with_client};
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
    Collect, Discard, ListError, Order, Pick, Picker, Placement, Selection, Sink, Take, Turn,
    UrlReads, Workload, read_list, seeded,
};

/// Exposed for the project's own tests and benchmarks; not a stable interface.
#[doc(hidden)]
pub mod framing {
    pub use crate::http::{Event, Framer};
}
