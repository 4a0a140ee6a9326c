//! The one run loop. [`run`] starts a *shard* on each load thread; a shard runs *lanes*; a lane
//! takes turns of the workload with its [`Client`]; and each request is a *flight* in the tally.

mod client;
mod connection;
mod exchange;
mod flight;
mod lane;
mod link;
mod occupancy;
mod progress;
mod reading;
mod run;
mod shard;
mod tally;
mod upload;
mod watch;

pub use client::Client;
pub use flight::Outcome;
pub use link::Link;
pub use progress::{Control, Live, Phases, Progress};
pub use run::{run, with_client};
