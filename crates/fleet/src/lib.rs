//! Runs any [`Scenario`](objload_core::Scenario) on many hosts at once.
//!
//! A [`Fleet`] starts a program on each host, by ssh or another launcher, and talks to it over its
//! standard input and output. No port is opened. That program serves an [`Agent`], which runs the
//! host's part of the scenario. The load starts when every member is ready, and their reports are
//! merged into one.
//!
//! One program can be both the coordinator and the agent:
//!
//! ```no_run
//! use objload_core::{Control, Error, Plan, Report, Scenario, Selection, Url, UrlReads, run};
//! use objload_fleet::{Agent, Fleet};
//!
//! #[derive(Clone, serde::Serialize, serde::Deserialize)]
//! struct Hammer(Url);
//!
//! impl Scenario for Hammer {
//!     const NAME: &str = "hammer";
//!     type Error = Error;
//!
//!     async fn run(&self, plan: &Plan, control: &Control) -> Result<Report, Error> {
//!         let reads = UrlReads::for_plan(vec![self.0.clone()], &Selection::default(), plan)?;
//!         run(plan, reads.into(), control).await
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     if Agent::is_requested() {
//!         return Ok(Agent::new().with::<Hammer>().serve_stdio().await?);
//!     }
//!     let mut fleet = Fleet::new(["client1", "client2"]);
//!     fleet.deploy = Some(std::env::current_exe()?);
//!     let hammer = Hammer("http://server/object".parse()?);
//!     let report = fleet.run(&hammer, &Plan::counted(1000), &Control::default()).await?;
//!     assert_eq!(report.clients.len(), 2);
//!     Ok(())
//! }
//! ```

mod agent;
mod coordinator;
mod fleet;
mod launch;
mod meetings;
mod member;
mod results;
mod waiters;
mod wire;

pub use agent::Agent;
pub use coordinator::run_on;
pub use fleet::Fleet;
