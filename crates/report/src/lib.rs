//! Draws conclusions from an objload [`Report`](objload_core::Report), and renders it for people.
//! Everything here follows from the report alone, so a saved or merged one reads as a fresh one does.
//!
//! ```
//! # use objload_core::{Control, Plan, Selection, UrlReads, run};
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (cluster, mut plan) = (objload_sim::Cluster::start(Default::default()).await?, Plan::default());
//! # plan.requests = Some(100);
//! # let reads = UrlReads::new(vec![cluster.urls()[0].parse()?], &Selection::default(), 0, plan.share)?;
//! let mut report = run(&plan, reads.into(), &Control::default()).await?;
//! objload_report::conclude(&mut report, &["errors<0.1%".parse()?]);
//! assert!(report.requirements[0].met);
//! print!("{}", objload_report::text(&report));
//! let page: String = objload_report::html(&report);
//! # Ok(()) }
//! ```

mod compare;
mod conclude;
mod failure;
mod findings;
mod html;
pub mod live;
mod require;
mod summary;
mod table;
mod tables;
mod text;

pub use compare::{Change, Comparison, Verdict, compare};
pub use conclude::conclude;
pub use failure::failure;
pub use html::html;
pub use require::{Requirement, RequirementError};
pub use text::text;

// For the other objload crates, which ask for this exact version. Not a stable interface.
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub use table::Table;
