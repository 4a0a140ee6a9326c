//! S3 and AIStore buckets for objload: addressing, credentials, listing, mixed workloads and cleanup.
//!
//! ```no_run
//! use objload_core::{Control, Plan, Selection};
//! use objload_stores::{Access, Dataset};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let (plan, control, mut access) = (Plan::default(), Control::default(), Access::default());
//! access.endpoint = Some("http://127.0.0.1:9000".parse()?);
//! let mut dataset = Dataset::under(&["s3://data/shards/".parse()?], access)?;
//! dataset.prepare(&plan.network, &control).await?;
//! let report = dataset.load(&plan, &Selection::default(), Default::default(), plan.share, &control).await?;
//! # Ok(()) }
//! ```

mod access;
mod ais;
mod archive;
mod bucket;
mod cleanup;
mod dataset;
mod error;
mod keys;
mod load;
mod loader;
mod location;
mod mix;
mod names;
mod payload;
mod s3;
mod verify;

pub use access::{Access, Addressing};
pub use ais::{AisOptions, Checksum, Etl};
pub use bucket::Bucket;
pub use cleanup::Cleaned;
pub use dataset::Dataset;
pub use error::Error;
pub use keys::Keys;
pub use loader::{Loader, LoaderId};
pub use location::Location;
pub use mix::Mix;
