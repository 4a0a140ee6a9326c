//! Removes objects, versions and open uploads, and accounts for what is left.

mod account;
mod commands;
mod removal;
mod search;

pub use account::Cleaned;
pub(crate) use account::{Cleanup, SETTLE};
pub(crate) use removal::Target;
pub(crate) use search::{Listable, open_uploads};
