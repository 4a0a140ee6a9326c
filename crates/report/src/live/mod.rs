//! Metrics while a load runs. They are made from its progress events, away from the load threads.

mod board;
mod counts;
mod intervals;
mod prometheus;
mod statsd;

pub use board::NodeBoard;
pub use counts::Counts;
pub use intervals::{Interval, Intervals, News};
pub use prometheus::Prometheus;
pub use statsd::Statsd;
