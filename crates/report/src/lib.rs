//! Renders an objload [`Report`](objload_core::Report) for people. Everything here follows from
//! the report alone, so a saved or merged one reads the same as a fresh one.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let report = objload_core::Report::from_json(&std::fs::read("run.json")?)?;
//! print!("{}", objload_report::text(&report));
//! # Ok(()) }
//! ```

pub mod live;
mod table;
mod text;
pub mod units;

pub use table::Table;
pub use text::text;
