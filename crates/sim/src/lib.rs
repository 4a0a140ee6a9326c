//! A storage cluster on loopback, with a known speed and switchable faults. Each worker owns some
//! of the keys and answers 307 for the others. It is built on hyper, and shares no code with the
//! client that it tests.
//!
//! ```
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! let cluster = objload_sim::Cluster::start(objload_sim::Config::default()).await?;
//! assert_eq!(cluster.urls().len(), 64);
//! # Ok(()) }
//! ```

mod ais;
mod ais_metadata;
mod cluster;
mod config;
mod ledger;
mod message;
mod objects;
mod s3;
mod server;
mod state;
mod throttle;
mod transfer;
mod uploads;
mod worker;

pub use cluster::Cluster;
pub use config::{Config, Fault};
pub use ledger::Ledger;
pub use objects::{BUCKET, content};
