//! Load patterns for clusters that answer with redirects, and fleets of clients to run them.
//!
//! A [`Job`] is a plan and what to load. An [`OwnerMap`] narrows it to a pattern, and a [`Fleet`]
//! runs it on many hosts.
//!
//! ```
//! use objload_core::{Control, Plan, Url};
//! use objload_patterns::{Job, OwnerMap, Source};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = objload_sim::Cluster::start(Default::default()).await?;
//! let urls: Vec<Url> = cluster.urls().iter().map(|url| url.parse()).collect::<Result<_, _>>()?;
//! let (mut job, control) = (Job::new(Plan::default(), Source::Urls(urls.into())), Control::default());
//! job.plan.requests = Some(100);
//! let owners = OwnerMap::probe(&job, false, &control).await?;
//! let worker = cluster.addresses()[2].to_string();
//! let report = job.single(&owners, &worker, &control).await?.run(&control).await?;
//! assert_eq!((report.nodes.len(), report.total.redirects), (1, 0));
//! # Ok(()) }
//! ```

mod cat;
mod error;
mod fleet;
mod job;
mod merge;
mod owners;
mod pattern;
pub mod sessions;
mod source;
mod sweep;

pub use cat::Cat;
pub use error::Error;
pub use fleet::{Fleet, serve_agent};
pub use job::Job;
pub use merge::merge;
pub use owners::{OwnerFile, OwnerMap};
pub use source::Source;
pub use sweep::Sweep;
