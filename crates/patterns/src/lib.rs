//! Load patterns for clusters that answer with redirects, and fleets of clients to run them.
//!
//! A [`Job`] is a plan and what to load. An [`OwnerMap`] narrows it to a pattern, and a [`Fleet`]
//! runs it on many hosts.
//!
//! ```no_run
//! use objload_core::{Control, Plan};
//! use objload_patterns::{Job, OwnerMap, Source};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let urls = vec!["http://127.0.0.1:29998/data/shard-0000000".parse()?];
//! let (job, control) = (Job::new(Plan::default(), Source::Urls(urls.into())), Control::default());
//! let owners = OwnerMap::probe(&job, false, &control).await?;
//! let report = job.single(&owners, "127.0.0.1:29998", &control).await?.run(&control).await?;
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
