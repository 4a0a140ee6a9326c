//! S3 and AIStore buckets for objload: addressing, credentials, listing, mixed workloads and cleanup.
//!
//! ```
//! use objload_core::{Control, Plan, Selection};
//! use objload_stores::{Access, Dataset};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = objload_sim::Cluster::start(Default::default()).await?;
//! let (mut plan, control, mut access) = (Plan::default(), Control::default(), Access::default());
//! plan.requests = Some(100);
//! access.endpoint = Some(format!("http://{}", cluster.addresses()[0]).parse()?);
//! let mut dataset = Dataset::under(&["ais://data".parse()?], access)?;
//! dataset.prepare(&plan.network, &control).await?;
//! let report = dataset.load(&plan, &Selection::default(), Default::default(), plan.share, &control).await?;
//! assert_eq!((dataset.keys().len(), report.total.requests.ok), (64, 100));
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
pub use location::Location;
pub use mix::Mix;

// For the other objload crates, which ask for this exact version. Not a stable interface.
#[doc(hidden)]
pub use loader::{Loader, LoaderId};
