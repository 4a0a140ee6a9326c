//! Stand-ins: objects that have the names and sizes that a job needs, and made-up content.

mod content;
mod fill;
mod removal;
mod set;
mod unlisted;

pub use set::StandIns;
