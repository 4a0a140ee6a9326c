//! Connection churn, pipelined bursts, and sessions with think time and a cookie. Each turn of the
//! plan is one connection or session, so a pace counts those and not requests.
//!
//! Beside the usual figures, the report gets the [`counter`]s and [`timing`]s named here.

pub mod counter;
mod scenario;
mod script;
mod session;
mod settings;
mod state;
mod targets;
pub mod timing;
mod wire;

pub use script::{Burst, Call, read_session_bytes, read_sessions};
pub use settings::{Sessions, Shape};
pub use state::SAMPLE;
pub use targets::Targets;
pub use wire::{Tap, Wire};
