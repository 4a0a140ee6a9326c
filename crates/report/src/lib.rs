//! Draws conclusions from an objload [`Report`](objload_core::Report), and renders it for people.
//! Everything here follows from the report alone, so a saved or merged one reads as a fresh one does.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut report = objload_core::Report::from_json(&std::fs::read("run.json")?)?;
//! objload_report::conclude(&mut report, &["p99<50ms".parse()?]);
//! print!("{}", objload_report::text(&report));
//! std::fs::write("run.html", objload_report::html(&report))?;
//! # Ok(()) }
//! ```

mod compare;
mod conclude;
mod findings;
mod html;
pub mod live;
mod require;
mod summary;
mod table;
mod tables;
mod text;
pub mod units;

pub use compare::{Change, Comparison, Verdict, compare};
pub use conclude::conclude;
pub use html::html;
pub use require::{Requirement, RequirementError};
pub use table::Table;
pub use text::text;
